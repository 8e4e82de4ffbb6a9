/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The digest of a file
 */

#ifndef _SECURITY_CITADEL_STATE_DIGEST_H
#define _SECURITY_CITADEL_STATE_DIGEST_H

#include <crypto/sha2.h>

struct file;

int citadel_hash_file(struct file *file, struct file *copy, u8 digest[SHA256_DIGEST_SIZE]);

#endif /* _SECURITY_CITADEL_STATE_DIGEST_H */
