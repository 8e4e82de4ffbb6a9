/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The mailbox: two files in the state folder, through which a monitor that has no data key, and so
 * no link, is spoken to. The monitor makes both, empty, and removes them when it stops waiting. A
 * client holds flock() on MAILBOX_IN, writes a Call there, and reads MAILBOX_OUT until it finds a
 * Result with the same id. Nothing in it is secret or trusted.
 */
#ifndef CITADEL_COMMON_FORMATS_MAILBOX_H
#define CITADEL_COMMON_FORMATS_MAILBOX_H

#include "common/util/arena.h"

#define MAILBOX_IN "mailbox.in"
#define MAILBOX_OUT "mailbox.out"
#define MAILBOX_MAX_BODY 32768
/* How often each side looks. */
#define MAILBOX_POLL_MS 50

/* Replaces the message in @fd. @id is random, and not 0. On failure sets errno. */
MUST_CHECK bool mailbox_write(int fd, uint64_t id, const void *body);

/* The id of the message in @fd, with its body in @arena; or 0 if there is none that is whole. */
uint64_t mailbox_read(int fd, struct arena *arena, ProtobufCBinaryData *body);

#endif
