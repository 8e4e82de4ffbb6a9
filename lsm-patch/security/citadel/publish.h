/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Publishing a file
 */

#ifndef _SECURITY_CITADEL_PUBLISH_H
#define _SECURITY_CITADEL_PUBLISH_H

#include "request.h"

int citadel_serve_publish(struct citadel_exchange *exchange);

#endif /* _SECURITY_CITADEL_PUBLISH_H */
