/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which blocks outlive the ring's lap. Each block names the holders who have entries in it. Well
 * before its slot comes round again, a block that is still within a holder's share is carried
 * forward: its sealed entries are appended again. docs/log.md states the shares.
 */
#ifndef CITADEL_AUDIT_KEEP_H
#define CITADEL_AUDIT_KEEP_H

#include "common/formats/block.h"

#define KEEP_OWNER_BLOCKS 512
#define KEEP_PUBLICATION_BLOCKS 1536
#define KEEP_SHARED_BLOCKS 2048
/* At most so many are carried for each new block. */
#define KEEP_PACE 3

/* These numbers are stored. */
enum holder_kind {
	HOLDER_OWNER = 1,
	HOLDER_MONITOR = 2,
	HOLDER_KERNEL = 3,
	/* The rest go with an account. */
	HOLDER_PUBLISHER = 4,
	HOLDER_REMOVER = 5,
	HOLDER_RELEASER = 6,
	HOLDER_USER = 7,
	/* Added for a labelled process, so that it uses up nothing that an unlabelled one sees. */
	HOLDER_LABELLED = 16,
};

struct holder {
	uint32_t account;
	uint8_t kind;
};

struct holders {
	uint32_t count;
	uint32_t accounts[BLOCK_MAX_HOLDERS];
	uint8_t kinds[BLOCK_MAX_HOLDERS];
	/* The bytes of each one's entries. They are not stored. */
	uint16_t sizes[BLOCK_MAX_HOLDERS];
};

/* What is known of the block in one slot. */
struct kept {
	/* An export up to this block has its entries: it was sealed, or last carried, as that. */
	uint64_t sealed_as;
	/* The last plan did not choose it. */
	bool spare;
	struct holders holders;
};

struct keep {
	/* By slot. An origin of 0 means that the block will not be carried, or has been. */
	uint64_t *origins;
	struct kept *blocks;
	/* The last block that has been carried or let go. */
	uint64_t passed;
	uint64_t planned_at;
	/* Root has a copy of the log up to this block. */
	uint64_t exported;
	/* If the last new block records an act of the owner's, the state that it leads to; else 0.
	 */
	uint64_t promised;
};

/* Fails if @holder is new and there is no room for another. */
bool holders_add(struct holders *holders, struct holder holder, size_t size);
void holders_put_largest_first(struct holders *holders);

/* Ends the process if it cannot. */
void keep_open(struct keep *keep);
void keep_close(struct keep *keep);

/* Notes a block that has its number and origin, and seals its claims into it. */
void keep_claim(struct keep *keep, struct block *block, const struct kept *kept);
/* The reverse, at a start, oldest first. Fails unless it was sealed @age rotations ago. */
MUST_CHECK bool keep_recall(struct keep *keep, const struct block *block, uint8_t age);

/* The next block that is due to be carried, when the log ends at @last; or 0. */
uint64_t keep_next_due(struct keep *keep, uint64_t last);

/* The bytes of @holder's entries in the @count blocks that end at @last. */
size_t keep_size_of(const struct keep *keep, struct holder holder, uint64_t last, size_t count);

/*
 * Blocks of publications that have not been exported: all, and those where @account has the most.
 * So whoever fills the rest of another's block pays for it.
 */
size_t keep_publications(const struct keep *keep, uint32_t account, size_t *own);

#endif
