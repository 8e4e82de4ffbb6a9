/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - What one monitor leaves for the next
 */

#ifndef _SECURITY_CITADEL_MEMENTO_H
#define _SECURITY_CITADEL_MEMENTO_H

#include "messages.h"

/* For the link, which serialises them. */
int citadel_memento_keep(const struct citadel_pb_memento *memento);
void citadel_memento_send(struct citadel_buffer *out);

#endif /* _SECURITY_CITADEL_MEMENTO_H */
