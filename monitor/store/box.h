/* SPDX-License-Identifier: Apache-2.0 */
/* A box is the unit that every file of the store is made of: see docs/internals/storage.md. */
#ifndef CITADEL_STORE_BOX_H
#define CITADEL_STORE_BOX_H

#include <sodium.h>
#include <sys/types.h>

#include "common/util/problem.h"
#include "monitor/crypto/mark.h"

#define BOX_FORMAT 1
/* The same layout, for the heads of a store that is bound to a TPM. Older monitors refuse it. */
#define BOX_FORMAT_BOUND 2
/* Added to either, for heads that have a lineage. */
#define BOX_FORMAT_ROTATED 2
#define BOX_LAST_FORMAT (BOX_FORMAT_BOUND + BOX_FORMAT_ROTATED)

enum box_kind {
	BOX_KEY = 1,
	BOX_HEAD = 2,
	BOX_SNAPSHOT = 3,
	BOX_RECORD = 4,
};

/* A box opens only if all of this is as it was when the box was sealed. */
struct box_context {
	enum box_kind kind;
	/* For a snapshot, the state that it holds; for a record, the one before. Otherwise zeros.
	 */
	struct mark mark;
};

struct box {
	/* Readable without the key, but authenticated. */
	ProtobufCBinaryData clear;
	ProtobufCBinaryData secret;

	/* Set by box_read() and box_write(): its size in the file, and the mark that follows it. */
	size_t size;
	struct mark next;
	/* What the header claims, even if the box is damaged. box_write() takes 0 for BOX_FORMAT.
	 */
	uint32_t format;
	uint8_t *memory;
	size_t memory_size;
};

enum box_result {
	BOX_OK,
	/* The file ends at or before the offset, or has padding there. */
	BOX_ABSENT,
	BOX_DAMAGED,
	/* See errno. */
	BOX_ERROR,
};

/*
 * An @fd of -1 is an empty file. Release @box with box_free(), whatever the result. A box that is
 * whole but does not open still gives its clear part, for which nothing then vouches.
 */
MUST_CHECK enum box_result box_read(int fd, off_t offset, const struct box_context *context,
				    struct box *box);

/* Seals @box->clear and @box->secret, writes them and syncs the file. On failure sets errno. */
MUST_CHECK bool box_write(int fd, off_t offset, const struct box_context *context, struct box *box);

/* Wipes, too. */
void box_free(struct box *box);

#define SCOPED_BOX __attribute__((cleanup(box_free))) struct box

#endif
