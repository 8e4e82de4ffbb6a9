/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Delegated privileges
 */

#ifndef _SECURITY_CITADEL_STATE_DELEGATION_H
#define _SECURITY_CITADEL_STATE_DELEGATION_H

#include <linux/types.h>

#include "limits.h"
#include "state/domain.h"
#include "state/label.h"
#include "wire/messages.h"

/**
 * struct citadel_gift - A delegation that the monitor has granted, on its way to the receiver
 * @privilege: the privilege, which the kernel does not understand. If it is empty,
 *	the giver is only to think that it gave
 * @basis: the serial of the giver's own delegation that it rests on, or 0
 * @label: the receiver's label, as the monitor was told
 * @peer: the receiver's pid, as the giver knows it
 * @for_good: it cannot be taken back
 * @may_tell: the giver may learn why the receiver cannot have it
 * @number: set to the number by which the giver can take it back
 * @reason: set to the reason for an error, if there is more to say
 */
struct citadel_gift {
	struct citadel_bytes privilege;
	u64 basis;
	const struct citadel_label *label;
	pid_t peer;
	bool for_good;
	bool may_tell;

	u64 number;
	const char *reason;
};

int citadel_delegate(struct citadel_gift *gift, struct task_struct *task);
int citadel_describe_given(u64 number, struct citadel_pb_relay *relay,
			   u8 room[CITADEL_MAX_PRIVILEGE]);
void citadel_take_back(u64 number);
unsigned long citadel_take_backs(void);

/* Fills @out, which has room for CITADEL_MAX_HELD bytes, with a Delegations. */
void citadel_encode_delegations(struct citadel_buffer *out, const struct citadel_domain *domain);

void citadel_move_delegations(struct citadel_domain *from, struct citadel_domain *to);
void citadel_drop_delegations(struct citadel_domain *domain);

#endif /* _SECURITY_CITADEL_STATE_DELEGATION_H */
