/* SPDX-License-Identifier: Apache-2.0 */
/* The files of a submission, and their frozen copy (common/formats/frozen.h). */
#ifndef CITADEL_CLI_REVIEW_CONTENTS_H
#define CITADEL_CLI_REVIEW_CONTENTS_H

#include "common/formats/frozen.h"
#include "common/util/arena.h"

#define MAX_SUBMITTED_FILES 4096
#define MAX_SUBMITTED_BYTES ((uint64_t)256 << 20)
#define MAX_NAME_LENGTH 1024
#define MAX_FROZEN_HEAD                 \
	(sizeof(struct frozen_header) + \
	 MAX_SUBMITTED_FILES * (MAX_NAME_LENGTH + 1 + sizeof(struct frozen_file)))
#define MAX_FROZEN_SIZE (MAX_FROZEN_HEAD + MAX_SUBMITTED_BYTES)
/* Enough for the items of one submission and for their head. */
#define CONTENTS_BUDGET (2 * MAX_FROZEN_HEAD)

/* It is published beside the files, so none of them may have this name. */
#define RECEIPT_NAME "citadel-receipt.txt"

struct item {
	const char *name;
	uint64_t size;
	uint8_t sha256[crypto_hash_sha256_BYTES];
	/* Only from contents_parse(). */
	const uint8_t *data;
};

struct contents {
	size_t count;
	struct item *items;
};

/* The order of a list: bytewise, but with '/' before every other byte. */
int compare_names(const char *one, const char *other);

/* Is it a relative path, each of whose parts is a name other than "." and ".."? */
bool is_plain_path(const char *name);

/* Checks the names, their order and the limits. */
MUST_CHECK bool contents_check(const struct contents *contents, struct problem *problem);

/* The header and the list; or no bytes if the arena is exhausted. */
ProtobufCBinaryData contents_head(const struct contents *contents, struct arena *arena);

/*
 * The submitter may have made @copy by hand. So this accepts it only if its names and its files'
 * bytes decide every other byte, which leaves no room that a reviewer would not be shown. The items
 * point into @copy.
 */
MUST_CHECK bool contents_parse(ProtobufCBinaryData copy, struct arena *arena,
			       struct contents *contents, struct problem *problem);

#endif
