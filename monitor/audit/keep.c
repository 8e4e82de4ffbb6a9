// SPDX-License-Identifier: Apache-2.0
#include "monitor/audit/keep.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/crypto/vault.h"
#include "monitor/host/diagnostics.h"

/* A block is due when its slot is this far from being used again. */
#define LEAD 2048
#define PLAN_EVERY 512
#define MOST_KEPT (KEEP_OWNER_BLOCKS + KEEP_PUBLICATION_BLOCKS + KEEP_SHARED_BLOCKS)
#define CONTEXT "citadel claims 1"

_Static_assert(MOST_KEPT / KEEP_PACE + PLAN_EVERY < LEAD,
	       "the longest run of kept blocks is carried before the ring catches up with it");
_Static_assert(MOST_KEPT + MOST_KEPT / KEEP_PACE < LOG_BLOCKS - LEAD,
	       "a lap has enough new blocks to carry all the kept ones");

/* Stored as it lies, sealed under the store's key. Numbers are little-endian. */
struct claims {
	uint64_t sealed_as, passed, exported, promised;
	uint32_t accounts[BLOCK_MAX_HOLDERS];
	/* Zeros after the last. */
	uint8_t kinds[BLOCK_MAX_HOLDERS];
	uint8_t tag[VAULT_TAG_SIZE];
};

_Static_assert(sizeof(struct claims) == BLOCK_CLAIMS_SIZE, "it must have no padding");

static size_t slot_of(uint64_t number)
{
	return (number - 1) % LOG_BLOCKS;
}

/* Returns the count if it is not there. */
static uint32_t holders_find(const struct holders *holders, struct holder holder)
{
	uint32_t i = 0;

	while (i < holders->count &&
	       (holders->accounts[i] != holder.account || holders->kinds[i] != holder.kind))
		i++;
	return i;
}

bool holders_add(struct holders *holders, struct holder holder, size_t size)
{
	uint32_t i = holders_find(holders, holder);

	if (i == BLOCK_MAX_HOLDERS)
		return false;
	holders->count += i == holders->count;
	holders->accounts[i] = holder.account;
	holders->kinds[i] = holder.kind;
	holders->sizes[i] += (uint16_t)size;
	return true;
}

void holders_put_largest_first(struct holders *holders)
{
	const struct holders before = *holders;
	uint32_t largest = 0;

	for (uint32_t i = 1; i < before.count; i++)
		if (before.sizes[i] > before.sizes[largest])
			largest = i;
	holders->accounts[0] = before.accounts[largest];
	holders->kinds[0] = before.kinds[largest];
	holders->sizes[0] = before.sizes[largest];
	holders->accounts[largest] = before.accounts[0];
	holders->kinds[largest] = before.kinds[0];
	holders->sizes[largest] = before.sizes[0];
}

void keep_open(struct keep *keep)
{
	*keep = (struct keep){
		.origins = calloc(LOG_BLOCKS, sizeof(*keep->origins)),
		.blocks = calloc(LOG_BLOCKS, sizeof(*keep->blocks)),
	};
	if (!keep->origins || !keep->blocks)
		DIE("out of memory");
}

void keep_close(struct keep *keep)
{
	free(keep->origins);
	free(keep->blocks);
	*keep = (struct keep){ 0 };
}

/* A block stands for all earlier ones with its origin. */
static void note(struct keep *keep, const struct block *block, const struct kept *kept)
{
	uint64_t number = le64toh(block->number), origin = le64toh(block->origin);

	for (size_t slot = 0; origin != number && slot < LOG_BLOCKS; slot++)
		if (keep->origins[slot] == origin)
			keep->origins[slot] = 0;
	keep->origins[slot_of(number)] = origin;
	keep->blocks[slot_of(number)] = *kept;
}

/* Ties the claims to their block. */
struct binding {
	uint8_t context[sizeof(CONTEXT) - 1];
	uint64_t number, origin;
};

static struct sealing sealing_of(const struct block *block, struct binding *binding,
				 struct claims *claims)
{
	*binding = (struct binding){ CONTEXT, block->number, block->origin };
	return (struct sealing){
		.text = { sizeof(*claims) - sizeof(claims->tag), (uint8_t *)claims },
		.associated = { sizeof(*binding), (uint8_t *)binding },
		.nonce = block->nonce,
	};
}

void keep_claim(struct keep *keep, struct block *block, const struct kept *kept)
{
	struct claims claims = {
		.sealed_as = htole64(kept->sealed_as),
		.passed = htole64(keep->passed),
		.exported = htole64(keep->exported),
		.promised = htole64(keep->promised),
	};
	struct binding binding;

	for (size_t i = 0; i < kept->holders.count; i++) {
		claims.accounts[i] = htole32(kept->holders.accounts[i]);
		claims.kinds[i] = kept->holders.kinds[i];
	}
	randombytes_buf(block->nonce, sizeof(block->nonce));
	vault_seal(sealing_of(block, &binding, &claims));
	memcpy(block->claims, &claims, sizeof(claims));
	note(keep, block, kept);
}

bool keep_recall(struct keep *keep, const struct block *block, uint8_t age)
{
	struct kept kept = { 0 };
	struct binding binding;
	struct claims claims;
	struct sealing sealing = sealing_of(block, &binding, &claims);

	sealing.age = age;
	memcpy(&claims, block->claims, sizeof(claims));
	if (!vault_unseal(sealing))
		return false;
	kept.sealed_as = le64toh(claims.sealed_as);
	for (size_t i = 0; i < BLOCK_MAX_HOLDERS && claims.kinds[i]; i++)
		holders_add(&kept.holders,
			    (struct holder){ le32toh(claims.accounts[i]), claims.kinds[i] }, 0);
	note(keep, block, &kept);
	keep->passed = le64toh(claims.passed);
	keep->exported = le64toh(claims.exported);
	keep->promised = le64toh(claims.promised);
	return true;
}

static bool awaits_export(const struct keep *keep, size_t slot)
{
	const struct kept *kept = &keep->blocks[slot];

	return keep->origins[slot] && kept->holders.kinds[0] == HOLDER_PUBLISHER &&
	       kept->sealed_as > keep->exported;
}

/* Sorted by @key, and then the newest first. */
struct item {
	uint64_t key, origin;
	size_t slot;
};

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->origin < b->origin) - (a->origin > b->origin);
}

static uint64_t key_of(uint8_t kind, uint32_t account)
{
	return (uint64_t)kind << 32 | account;
}

/* One item for each holder of each block after those passed. Without @items, only counts. */
static size_t list_claims(const struct keep *keep, uint64_t last, struct item *items)
{
	size_t count = 0;

	for (uint64_t number = keep->passed + 1; number <= last; number++) {
		size_t slot = slot_of(number);
		const struct holders *holders = &keep->blocks[slot].holders;

		for (size_t i = 0; keep->origins[slot] && i < holders->count; i++, count++)
			if (items)
				items[count] = (struct item){ key_of(holders->kinds[i],
								     holders->accounts[i]),
							      keep->origins[slot], slot };
	}
	return count;
}

/*
 * A block's rank is the fewest newer blocks that any of its holders has. The shared room goes to
 * the lowest ranks: to everyone's newest block, then to everyone's next, and so on.
 */
static void plan(struct keep *keep, uint64_t last)
{
	size_t count = list_claims(keep, last, NULL);
	struct item *ranks = calloc(LOG_BLOCKS + count, sizeof(*ranks)), *claims;
	uint64_t rank = 0;

	if (!ranks)
		DIE("out of memory");
	claims = ranks + LOG_BLOCKS;
	list_claims(keep, last, claims);
	qsort(claims, count, sizeof(*claims), compare_items);
	for (size_t slot = 0; slot < LOG_BLOCKS; slot++) {
		ranks[slot] = (struct item){ UINT64_MAX, keep->origins[slot], slot };
		keep->blocks[slot].spare = !awaits_export(keep, slot);
	}
	for (size_t i = 0; i < count; i++) {
		size_t slot = claims[i].slot;

		rank = i && claims[i].key == claims[i - 1].key ? rank + 1 : 0;
		if (claims[i].key == key_of(HOLDER_OWNER, 0) && rank < KEEP_OWNER_BLOCKS)
			keep->blocks[slot].spare = false;
		if (keep->blocks[slot].spare && rank < ranks[slot].key)
			ranks[slot].key = rank;
	}
	qsort(ranks, LOG_BLOCKS, sizeof(*ranks), compare_items);
	for (size_t i = 0; i < KEEP_SHARED_BLOCKS && ranks[i].key != UINT64_MAX; i++)
		keep->blocks[ranks[i].slot].spare = false;
	free(ranks);
	keep->planned_at = last;
}

uint64_t keep_next_due(struct keep *keep, uint64_t last)
{
	if (keep->passed + 1 < ring_first(last))
		keep->passed = ring_first(last) - 1;
	while (keep->passed + LOG_BLOCKS - LEAD < last) {
		size_t slot = slot_of(keep->passed + 1);

		if (last >= keep->planned_at + PLAN_EVERY)
			plan(keep, last);
		keep->passed++;
		if (keep->origins[slot] && !keep->blocks[slot].spare)
			return keep->passed;
	}
	return 0;
}

size_t keep_size_of(const struct keep *keep, struct holder holder, uint64_t last, size_t count)
{
	size_t size = 0;

	for (; count; count--, last--) {
		const struct holders *holders = &keep->blocks[slot_of(last)].holders;
		uint32_t i = holders_find(holders, holder);

		size += i < holders->count ? holders->sizes[i] : 0;
	}
	return size;
}

size_t keep_publications(const struct keep *keep, uint32_t account, size_t *own)
{
	size_t all = 0;

	*own = 0;
	for (size_t slot = 0; slot < LOG_BLOCKS; slot++) {
		if (!awaits_export(keep, slot))
			continue;
		all++;
		*own += keep->blocks[slot].holders.accounts[0] == account;
	}
	return all;
}
