/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The latest refusals, for `citadel why`
 */

#ifndef _SECURITY_CITADEL_DECIDE_REFUSAL_H
#define _SECURITY_CITADEL_DECIDE_REFUSAL_H

#include "link/audit.h"

struct citadel_object;

/* Holds a full ring as a Refusals message. */
#define CITADEL_REFUSALS_SIZE \
	(CITADEL_RING_SIZE * \
	 (sizeof(struct citadel_groups) + sizeof(struct citadel_audit_data) + 512))

void citadel_keep_refusal(const struct citadel_audit_data *refusal);
void citadel_record_refusal(const struct citadel_question *question,
			    const struct citadel_object *object, const char *reason);
void citadel_record_denial(const struct citadel_object *object, struct citadel_bytes cause);
void citadel_record_change(const struct citadel_label *from, const struct citadel_label *to);
const struct citadel_label *citadel_encode_refusals(struct citadel_buffer *out, bool admin,
						    bool own_label);
const struct citadel_label *citadel_last_label(void);
u64 citadel_refusal_count(void);

#endif /* _SECURITY_CITADEL_DECIDE_REFUSAL_H */
