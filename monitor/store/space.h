/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Holding on to disk space. A file is padded with zeros and then overwritten, never cut: whoever
 * is filling the disk would take what a cut gave back. On failure these set errno.
 */
#ifndef CITADEL_STORE_SPACE_H
#define CITADEL_STORE_SPACE_H

#include <stdbool.h>
#include <sys/types.h>

/* Pads the file to at least @size bytes. It must be open for reading too. */
bool space_reserve(int fd, off_t size);

/* Turns all from @offset on into padding. Does not sync. */
bool space_erase(int fd, off_t offset);

#endif
