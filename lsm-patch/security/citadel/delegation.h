/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Delegated privileges
 */

#ifndef _SECURITY_CITADEL_DELEGATION_H
#define _SECURITY_CITADEL_DELEGATION_H

#include "request.h"
#include "task.h"

int citadel_serve_delegate(struct citadel_exchange *exchange);
int citadel_serve_take_back(struct citadel_exchange *exchange);

/* Fills @out, which has room for CITADEL_MAX_HELD bytes, with a Delegations. */
void citadel_encode_delegations(struct citadel_buffer *out, const struct citadel_space *space);

unsigned long citadel_take_backs(void);
void citadel_move_delegations(struct citadel_space *from, struct citadel_space *to);
void citadel_drop_delegations(struct citadel_space *space);

#endif /* _SECURITY_CITADEL_DELEGATION_H */
