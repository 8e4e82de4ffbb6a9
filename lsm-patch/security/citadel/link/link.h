/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Asking the monitor, and relaying requests to it
 */

#ifndef _SECURITY_CITADEL_LINK_LINK_H
#define _SECURITY_CITADEL_LINK_LINK_H

#include <linux/cleanup.h>
#include <linux/slab.h>

#include "state/question.h"

struct citadel_audit_data;

/**
 * struct citadel_relayed - The monitor's reply to a relayed request
 * @reply: the reply
 * @epoch: what the reply grants, it grants while this is citadel_epoch()
 * @storage: what the reply's bytes point into
 *
 * The task that asked owns it, zeroes it before the first use, and ends with
 * citadel_relayed_free().
 */
struct citadel_relayed {
	struct citadel_pb_relay_reply reply;
	unsigned long epoch;
	void *storage;
};

static inline void citadel_relayed_free(struct citadel_relayed *relayed)
{
	kvfree(relayed->storage);
	memset(relayed, 0, sizeof(*relayed));
}

int citadel_ask(const struct citadel_question *question);
int citadel_ask_all(const struct citadel_question *list, unsigned int count);
int citadel_relay(struct citadel_pb_relay *relay, struct citadel_relayed *relayed);
int citadel_relay_for(const struct citadel_audit_data *caller, struct citadel_pb_relay *relay,
		      struct citadel_relayed *relayed);
const char *citadel_ask_failure(int err);

u64 citadel_question_count(void);
bool citadel_is_connected(void);
void citadel_link_status(struct citadel_pb_kernel_status *status);
int citadel_link_register(void);

/* For device.c, which carries what queue.c has to send. */
bool citadel_connect(void);
void citadel_disconnect(void);
int citadel_wait_for_records(void);
void citadel_send_records(struct citadel_buffer *out);
int citadel_receive_records(struct citadel_bytes in);

#endif /* _SECURITY_CITADEL_LINK_LINK_H */
