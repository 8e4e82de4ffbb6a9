/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The mailbox: two files in the state folder, through which a monitor that has no data key, and so
 * no link, is spoken to. The monitor makes both, empty, and removes them when it stops waiting. A
 * client holds flock() on MAIL_IN, writes a Call there, and reads MAIL_OUT until it finds a Result
 * with the same id. Nothing in it is secret or trusted.
 */
#ifndef CITADEL_COMMON_FORMATS_MAILBOX_H
#define CITADEL_COMMON_FORMATS_MAILBOX_H

#include "common/util/arena.h"

#define MAIL_IN "mailbox.in"
#define MAIL_OUT "mailbox.out"
#define MAIL_MAX_BODY 32768
/* How often each side looks. */
#define MAIL_POLL_MS 50

/* Replaces the mail in @fd with @message. @id is random, and not 0. On failure sets errno. */
MUST_CHECK bool mail_write(int fd, uint64_t id, const void *message);

/* The id of the mail in @fd, with its body in @arena; or 0 if there is none that is whole. */
uint64_t mail_read(int fd, struct arena *arena, ProtobufCBinaryData *body);

#endif
