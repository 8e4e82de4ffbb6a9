// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The digest of a file
 */

#include <linux/fs.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "state/digest.h"
#include "state/task.h"

#define CHUNK	SZ_32K

static ssize_t read_chunk(struct file *file, const struct inode *real, u8 *chunk, loff_t *pos)
{
	guard(citadel_internal)();
	ssize_t len = kernel_read(file, chunk, CHUNK, pos);

	/* After a copy-up, an overlay reads from another file, which may have any label. */
	return real && d_real_inode(file->f_path.dentry) != real ? -EBUSY : len;
}

/**
 * citadel_hash_file() - Hash a file, and pass on the very same bytes
 * @file: the file. Only other modules judge the reading
 * @pass: NULL, or what else to do with the bytes
 * @digest: gets the SHA-256
 *
 * Context: Sleeps.
 * Return: 0 or an error.
 */
int citadel_hash_file(struct file *file, struct citadel_hash_pass *pass,
		      u8 digest[SHA256_DIGEST_SIZE])
{
	u8 *chunk __free(kvfree) = kvmalloc(CHUNK, GFP_KERNEL_ACCOUNT);
	const struct inode *real = pass ? pass->real : NULL;
	struct file *copy = pass ? pass->copy : NULL;
	struct sha256_state state;
	loff_t from = 0, to = 0;
	ssize_t len;

	if (!chunk)
		return -ENOMEM;
	sha256_init(&state);
	while ((len = read_chunk(file, real, chunk, &from)) > 0) {
		sha256_update(&state, chunk, len);
		if (pass && from == len) {
			pass->head_len = min(len, CITADEL_HEAD_SIZE);
			memcpy(pass->head, chunk, pass->head_len);
		}
		for (ssize_t done = 0, written; copy && done < len; done += written) {
			written = kernel_write(copy, chunk + done, len - done, &to);
			if (written <= 0)
				return written ?: -EIO;
		}
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	sha256_final(&state, digest);
	return len;
}
