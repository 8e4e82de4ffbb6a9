// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - What one monitor leaves for the next
 *
 * An enclave cannot tell whether the host has put back an older copy of its
 * store. The kernel outlives it, and so keeps a note of how far the store had got.
 */

#include <linux/bug.h>
#include <linux/errno.h>
#include <linux/string.h>

#include "limits.h"
#include "memento.h"

static u8 kept[CITADEL_MAX_MEMENTO];
static size_t kept_len;

int citadel_memento_keep(const struct citadel_pb_memento *memento)
{
	if (!memento->data.len || memento->data.len > sizeof(kept))
		return -EBADMSG;
	kept_len = memento->data.len;
	memcpy(kept, memento->data.data, kept_len);
	return 0;
}

void citadel_memento_send(struct citadel_buffer *out)
{
	struct citadel_pb_kernel_record record = {
		.memento = { .present = true, .data = { kept, kept_len } },
	};

	WARN_ON_ONCE(citadel_pb_append(out, &citadel_kernel_record_table, &record));
}
