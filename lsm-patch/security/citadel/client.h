/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - /dev/citadel
 */

#ifndef _SECURITY_CITADEL_CLIENT_H
#define _SECURITY_CITADEL_CLIENT_H

#include <linux/types.h>

dev_t citadel_client_devnum(void);
int citadel_client_register(void);

#endif /* _SECURITY_CITADEL_CLIENT_H */
