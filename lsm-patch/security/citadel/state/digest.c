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

static ssize_t read_chunk(struct file *file, u8 *chunk, loff_t *pos)
{
	guard(citadel_internal)();
	return kernel_read(file, chunk, CHUNK, pos);
}

/*
 * Hashes @file and, unless @copy is NULL, writes the very same bytes there. The
 * writing is judged as the current task's, but the reading only by other modules.
 */
int citadel_hash_file(struct file *file, struct file *copy, u8 digest[SHA256_DIGEST_SIZE])
{
	u8 *chunk __free(kvfree) = kvmalloc(CHUNK, GFP_KERNEL_ACCOUNT);
	struct sha256_state state;
	loff_t from = 0, to = 0;
	ssize_t len;

	if (!chunk)
		return -ENOMEM;
	sha256_init(&state);
	while ((len = read_chunk(file, chunk, &from)) > 0) {
		sha256_update(&state, chunk, len);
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
