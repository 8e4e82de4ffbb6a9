/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Events for the audit log
 */

#ifndef _SECURITY_CITADEL_EVENT_H
#define _SECURITY_CITADEL_EVENT_H

#include <linux/path.h>

#include "facts.h"

/* For the current task. None of them sleeps. */
void citadel_report_refusal(const struct citadel_facts *facts);
void citadel_report_permitted(const struct citadel_question *question,
			      const struct citadel_object *object);
void citadel_report_change(const struct citadel_label *from, const struct citadel_label *to);
void citadel_report_relabel(const struct path *top, const struct citadel_label *from,
			    const struct citadel_label *to, u64 files);

/* For the link. */
long citadel_events_due_in(void);
void citadel_send_events(struct citadel_buffer *out);

#endif /* _SECURITY_CITADEL_EVENT_H */
