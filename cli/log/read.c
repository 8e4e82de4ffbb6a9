// SPDX-License-Identifier: Apache-2.0
/* Reading and following the log, one block at a time. */
#include <endian.h>
#include <inttypes.h>

#include "cli/log/log.h"
#include "cli/log/rows.h"
#include "cli/util/arguments.h"
#include "cli/util/clock.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define BLOCK_BUDGET ((size_t)8 << 20)
#define FOLLOW_POLL_MS 500

struct reader {
	struct log *log;
	const struct filter *filter;
	/* The owner's key, then the old ones. */
	struct owner *keys;
	size_t key_count;
	/* The ring's oldest block, and the blocks that keep entries from before it. */
	uint64_t first, kept[LOG_BLOCKS];
	size_t kept_count;
	/* Matching entries to pass over before printing any. */
	uint64_t skip;
	/* Blocks that were opened; and those that were not, since the last warning and in all. */
	uint64_t opened, sealed, left_out;
	/* Neighbouring slots with one fault, not yet warned of. SLOT_GOOD if there are none. */
	enum slot fault;
	uint64_t fault_first, fault_last;
	/* With --rows, every entry goes here and none is printed. */
	struct needed_rows rows;
};

static void reader_free(struct reader *reader)
{
	for (size_t i = 0; i < reader->key_count; i++)
		owner_free(&reader->keys[i]);
	free(reader->keys);
	needed_rows_free(&reader->rows);
}

static int load_keys(struct reader *reader)
{
	const struct arguments *arguments = reader->log->arguments;

	reader->keys = must(calloc(arguments->old_keys.count + 1, sizeof(*reader->keys)));
	reader->key_count = arguments->old_keys.count + 1;
	for (size_t i = 0; i < reader->key_count; i++)
		if (owner_require(&reader->keys[i],
				  i ? arguments->old_keys.items[i - 1] : arguments->key) < 0)
			return -1;
	return 0;
}

/* The entries of one block that match the filter. */
struct page {
	struct arena arena;
	struct entry *entries;
	size_t count;
};

static void page_free(struct page *page)
{
	arena_clear(&page->arena);
	free(page->entries);
}

#define AUTO_PAGE __attribute__((cleanup(page_free)))

/* Takes the entries that the block was the first to hold or, if `kept`, those from before the ring.
 */
static bool open_page(const struct reader *reader, const struct block *block, bool kept,
		      struct page *page)
{
	static const Citadel__LogEvent unknown = CITADEL__LOG_EVENT__INIT;
	const Citadel__LogEntries *wire = NULL;

	page->arena.budget = BLOCK_BUDGET;
	for (size_t i = 0; !wire && i < reader->key_count; i++)
		if (same_key(reader->keys[i].public_key, block->owner_key))
			wire = block_open(block, reader->keys[i].secret_key, &page->arena);
	if (!wire)
		return false;
	page->entries = must(calloc(wire->n_entries + 1, sizeof(*page->entries)));
	for (size_t i = 0; i < wire->n_entries; i++) {
		const Citadel__LogEntry *item = wire->entries[i];
		const Citadel__LogEvent *event =
			arena_unpack(&page->arena, &citadel__log_event__descriptor, item->event);
		struct entry entry = { item->block ? item->block : block_origin(block), item->time,
				       item->count, event ? event : &unknown };

		if (kept ? entry.block >= reader->first : entry.block != le64toh(block->number))
			continue;
		if (reader->log->arguments->rows || filter_matches(reader->filter, &entry))
			page->entries[page->count++] = entry;
	}
	return true;
}

static void warn_of_fault(struct reader *reader)
{
	static const char *const words[] = {
		[SLOT_MISSING] = "missing",
		[SLOT_OVERWRITTEN] = "overwritten before being read",
		[SLOT_MOVED] = "out of place",
		[SLOT_EDITED] = "not signed by the monitor",
		[SLOT_UNREADABLE] = "unreadable",
	};
	AUTO_FREE char *blocks = blocks_text(reader->fault_first, reader->fault_last);

	if (reader->fault != SLOT_GOOD)
		complain("warning: %s: %s, so not shown", blocks, words[reader->fault]);
	reader->fault = SLOT_GOOD;
}

static void note_slots(struct reader *reader, enum slot slot, uint64_t first, uint64_t last)
{
	if (slot != reader->fault) {
		warn_of_fault(reader);
		reader->fault = slot;
		reader->fault_first = first;
	}
	reader->fault_last = last;
	reader->left_out += slot != SLOT_GOOD;
}

static void finish_round(struct reader *reader)
{
	warn_of_fault(reader);
	if (reader->sealed)
		complain("%" PRIu64
			 " block%s could not be opened; give the owner's other keys with "
			 "--old-key",
			 reader->sealed, plural(reader->sealed));
	reader->left_out += reader->sealed;
	reader->sealed = 0;
}

static void show_block(struct reader *reader, uint64_t number, bool kept)
{
	const struct arguments *arguments = reader->log->arguments;
	AUTO_PAGE struct page page = { 0 };
	struct block block;
	enum slot slot = ring_read(&reader->log->ring, number, &block);

	note_slots(reader, slot, number, number);
	if (slot == SLOT_GOOD && !kept && le32toh(block.flags) & BLOCK_CARRIED)
		return;
	if (slot == SLOT_GOOD && open_page(reader, &block, kept, &page))
		reader->opened++;
	else if (slot == SLOT_GOOD)
		reader->sealed++;
	for (size_t i = reader->skip; i < page.count; i++) {
		if (arguments->rows)
			needed_rows_add(&reader->rows, &page.entries[i]);
		else
			entry_print(&page.entries[i], !arguments->from, arguments->json);
	}
	reader->skip = 0;
}

/* In the order of reading: the kept blocks, and then the ring. */
static uint64_t block_at(const struct reader *reader, uint64_t position)
{
	return position < reader->kept_count ? reader->kept[position]
					     : reader->first + position - reader->kept_count;
}

/* For -n: goes back until enough entries match. Returns the position to start from. */
static uint64_t find_start(struct reader *reader, uint64_t positions)
{
	uint64_t start = positions, matches = 0;

	while (start && matches < reader->filter->count) {
		AUTO_PAGE struct page page = { 0 };
		struct block block;

		start--;
		if (ring_read(&reader->log->ring, block_at(reader, start), &block) == SLOT_GOOD &&
		    open_page(reader, &block, start < reader->kept_count, &page))
			matches += page.count;
	}
	if (matches > reader->filter->count)
		reader->skip = matches - reader->filter->count;
	return start;
}

/* Has the monitor seal what it holds. Returns the last block on the disk, or 0 if it is away. */
static uint64_t poll_monitor(const struct ring *ring)
{
	AUTO_RESULT struct citadel_log_end *end = NULL;
	static bool warned;

	if (citadel_log_end(NULL, 0, &end) < 0)
		return 0;
	if (keys_signer_matches(end->signer, ring->link_key))
		return end->written;
	if (!warned)
		complain(
			"warning: the monitor has another key now, as after a rotation, so its entries are not shown");
	warned = true;
	return 0;
}

/* Returns only when the output fails, which main() reports. */
static void follow(struct reader *reader, uint64_t next)
{
	struct ring *ring = &reader->log->ring;
	struct block block;

	while (fflush(stdout) == 0 && !ferror(stdout)) {
		uint64_t written;

		sleep_ms(FOLLOW_POLL_MS);
		written = poll_monitor(ring);
		/* The file may have been replaced while the monitor was away. */
		if (ring_open(ring, state_folder(reader->log->arguments)) < 0)
			continue;
		if (next < ring_first(written)) {
			note_slots(reader, SLOT_OVERWRITTEN, next, ring_first(written) - 1);
			next = ring_first(written);
		}
		while (next <= written || ring_read(ring, next, &block) == SLOT_GOOD)
			show_block(reader, next++, false);
		finish_round(reader);
	}
}

int log_read(struct log *log, const struct filter *filter)
{
	__attribute__((cleanup(reader_free))) struct reader reader = {
		.log = log,
		.filter = filter,
		.rows = { .filter = filter, .local = !log->arguments->from },
	};
	uint64_t highest, last, position, positions;

	if (load_keys(&reader) < 0)
		return -1;
	highest = ring_highest(&log->ring);
	/* Slots past the last good block are gone through too, for the warning. */
	last = ring_slots(&log->ring);
	last = highest > last ? highest : last;
	reader.first = ring_first(last);
	reader.kept_count = ring_kept(&log->ring, last, reader.kept);
	positions = reader.kept_count + last + 1 - reader.first;
	position = filter->limited ? find_start(&reader, positions) : 0;
	for (; position < positions && !ferror(stdout); position++)
		show_block(&reader, block_at(&reader, position), position < reader.kept_count);
	if (log->has_head && log->head.number > last)
		note_slots(&reader, SLOT_MISSING, last + 1, log->head.number);
	finish_round(&reader);
	if (log->arguments->follow)
		follow(&reader, highest + 1);
	if (reader.left_out && !reader.opened)
		return complain("none of the log could be read");
	if (log->arguments->rows)
		needed_rows_print(&reader.rows, log->arguments->json);
	return 0;
}
