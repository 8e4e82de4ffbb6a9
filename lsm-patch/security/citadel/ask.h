/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Asking the monitor, and waiting
 */

#ifndef _SECURITY_CITADEL_ASK_H
#define _SECURITY_CITADEL_ASK_H

#include <linux/cleanup.h>
#include <linux/slab.h>

#include "question.h"

/* The monitor's reply to a relayed request. Zero it before the first use. */
struct citadel_relayed {
	struct citadel_pb_relay_reply reply;
	/* What the reply grants, it grants while this is citadel_era. */
	unsigned long era;
	/* What the reply's bytes point into. */
	void *storage;
};

static inline void citadel_relayed_free(struct citadel_relayed *relayed)
{
	kvfree(relayed->storage);
	memset(relayed, 0, sizeof(*relayed));
}

/*
 * For the current task, which holds no lock that others could need. They return
 * 0 or an error that citadel_ask_failure() can put in words.
 */
int citadel_ask(const struct citadel_question *question);
int citadel_ask_all(const struct citadel_question *list, unsigned int count);
int citadel_relay(struct citadel_pb_relay *relay, struct citadel_relayed *relayed);
const char *citadel_ask_failure(int err);

u64 citadel_question_count(void);
bool citadel_is_connected(void);

/* For the link. */
bool citadel_connect(void);
void citadel_disconnect(void);
int citadel_wait_for_records(void);
void citadel_send_records(struct citadel_buffer *out);
int citadel_receive_records(struct citadel_bytes in);
void citadel_wake_link(void);

#endif /* _SECURITY_CITADEL_ASK_H */
