/* SPDX-License-Identifier: Apache-2.0 */
/* The entries that are being gathered for one block, and whose they are. */
#ifndef CITADEL_AUDIT_PAGE_H
#define CITADEL_AUDIT_PAGE_H

#include "monitor/audit/keep.h"

#define LOG_KIND(name) CITADEL__LOG_KIND__LOG_KIND_##name

#define PAGE_MAX_ENTRIES (BLOCK_ROOM / 32)
#define PAGE_SLOTS 512
/* The most that an entry takes in a block beside its event. */
#define ENTRY_OVERHEAD 48
/* Each block keeps this for the count of drops, and for its padding. */
#define PAGE_SPARE 128
#define PAGE_MAX_EVENT (BLOCK_ROOM - PAGE_SPARE - ENTRY_OVERHEAD)

/* Zeros are an empty one. */
struct page {
	size_t count, used;
	/* At least what the entries take when they are packed. */
	size_t packed_size;
	/* Has an entry that says that events were lost. */
	bool loss;
	struct holders holders;
	/* A hash table of the entries' numbers, from 1, for finding repeats. */
	uint8_t slots[PAGE_SLOTS];
	/* They point into @bytes. */
	Citadel__LogEntry entries[PAGE_MAX_ENTRIES];
	uint8_t bytes[BLOCK_ROOM];
};

void page_clear(struct page *page);

/* May cut @event down. Returns its size, or 0 if it cannot be made to fit. */
size_t page_pack_event(Citadel__LogEvent *event, uint8_t bytes[PAGE_MAX_EVENT]);

/* Returns false if there is no room. A publication is never counted as a repeat. */
bool page_add(struct page *page, struct holder holder, ProtobufCBinaryData event, uint64_t time,
	      uint64_t count);

/* There is always room to do this once. */
void page_add_drops(struct page *page, uint64_t time, uint64_t count);

/* Starts @block afresh, with the entries sealed to @reader. */
void page_fill_block(struct page *page, const struct block_reader *reader, struct block *block);

#endif
