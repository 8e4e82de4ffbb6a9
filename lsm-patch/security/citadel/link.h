/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - /dev/citadel-monitor
 */

#ifndef _SECURITY_CITADEL_LINK_H
#define _SECURITY_CITADEL_LINK_H

#include "messages.h"

void citadel_link_status(struct citadel_pb_status *status);
int citadel_link_register(void);

#endif /* _SECURITY_CITADEL_LINK_H */
