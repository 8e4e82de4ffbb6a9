/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Hooks for a host whose root is not trusted
 */

#ifndef _SECURITY_CITADEL_HARDENED_H
#define _SECURITY_CITADEL_HARDENED_H

#include "messages.h"

void citadel_hardened_status(struct citadel_pb_status *status);

#endif /* _SECURITY_CITADEL_HARDENED_H */
