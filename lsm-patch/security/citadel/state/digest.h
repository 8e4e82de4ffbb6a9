/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The digest of a file
 */

#ifndef _SECURITY_CITADEL_STATE_DIGEST_H
#define _SECURITY_CITADEL_STATE_DIGEST_H

#include <crypto/sha2.h>

#include "limits.h"

struct file;
struct inode;

/**
 * struct citadel_hash_pass - What becomes of the bytes that are hashed
 * @real: the inode that they must come from, which in an overlay is a layer's
 * @copy: NULL, or where to write them. That is judged as the current task's writing
 * @head_len: set to how much of @head is filled
 * @head: set to the first of them
 */
struct citadel_hash_pass {
	struct inode *real;
	struct file *copy;
	size_t head_len;
	u8 head[CITADEL_HEAD_SIZE];
};

int citadel_hash_file(struct file *file, struct citadel_hash_pass *pass,
		      u8 digest[SHA256_DIGEST_SIZE]);

#endif /* _SECURITY_CITADEL_STATE_DIGEST_H */
