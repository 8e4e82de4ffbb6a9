// SPDX-License-Identifier: Apache-2.0
#include "monitor/audit/page.h"

#include <stddef.h>
#include <string.h>

#include "monitor/host/diagnostics.h"

_Static_assert(PAGE_MAX_ENTRIES <= UINT8_MAX && PAGE_MAX_ENTRIES < PAGE_SLOTS,
	       "a slot can name any entry, and one is always free");

void page_clear(struct page *page)
{
	memset(page, 0, offsetof(struct page, entries));
}

static bool drop_last_tag(Citadel__Label *label)
{
	if (!label || label->n_secrecy + label->n_integrity == 0)
		return false;
	--*(label->n_secrecy > label->n_integrity ? &label->n_secrecy : &label->n_integrity);
	return true;
}

/* Takes a little away, the least useful parts first. Returns false if there is no more to take. */
static bool abridge(Citadel__LogEvent *event)
{
	Citadel__Explanation *detail = event->detail;
	bool dropped;

	event->abridged = true;
	if (!detail)
		return drop_last_tag(event->label);
	if (detail->n_obstacles) {
		detail->n_obstacles--;
		return true;
	}
	dropped = drop_last_tag(event->label);
	dropped |= drop_last_tag(detail->subject_label);
	dropped |= drop_last_tag(detail->object_label);
	if (dropped || !(*detail->program || *detail->destination))
		return dropped;
	detail->program = detail->destination = "";
	return true;
}

size_t page_pack_event(Citadel__LogEvent *event, uint8_t bytes[PAGE_MAX_EVENT])
{
	while (citadel__log_event__get_packed_size(event) > PAGE_MAX_EVENT)
		if (!abridge(event))
			return 0;
	return citadel__log_event__pack(event, bytes);
}

/* Of a field that holds @number, or of the header of one that holds so many bytes. */
static size_t field_size(uint64_t number)
{
	size_t size = 2;

	for (; number >= 0x80; number >>= 7)
		size++;
	return size;
}

static size_t entry_size(size_t event_size, uint64_t time, uint64_t count)
{
	size_t size = field_size(time) + field_size(count) + field_size(event_size) + event_size;

	return field_size(size) + size;
}

static void append(struct page *page, ProtobufCBinaryData event, uint64_t time, uint64_t count)
{
	Citadel__LogEntry *entry = &page->entries[page->count++];

	citadel__log_entry__init(entry);
	entry->time = time;
	entry->count = count;
	entry->event.len = event.len;
	entry->event.data = memcpy(page->bytes + page->used, event.data, event.len);
	page->used += event.len;
}

/* The slot that has @event's entry, or the free one where that belongs. */
static uint8_t *slot_for(struct page *page, ProtobufCBinaryData event)
{
	/* Whoever makes events collide gains only a search of one block. */
	static const uint8_t key[crypto_shorthash_KEYBYTES];
	uint64_t hash;

	crypto_shorthash((uint8_t *)&hash, event.data, event.len, key);
	for (;; hash++) {
		uint8_t *slot = &page->slots[hash % PAGE_SLOTS];
		const ProtobufCBinaryData *other = *slot ? &page->entries[*slot - 1].event : NULL;

		if (!other ||
		    (other->len == event.len && memcmp(other->data, event.data, event.len) == 0))
			return slot;
	}
}

bool page_add(struct page *page, struct holder holder, ProtobufCBinaryData event, uint64_t time,
	      uint64_t count)
{
	bool publication = holder.kind == HOLDER_PUBLISHER;
	uint8_t *slot = slot_for(page, event);
	size_t size = publication ? event.len + ENTRY_OVERHEAD : entry_size(event.len, time, count);
	Citadel__LogEntry *first = NULL;

	if (page->count + 1 == PAGE_MAX_ENTRIES && !*slot)
		return false;
	if (*slot) {
		first = &page->entries[*slot - 1];
		size = entry_size(event.len, first->time, first->count + count) -
		       entry_size(event.len, first->time, first->count);
	}
	if (page->packed_size + size > BLOCK_ROOM - PAGE_SPARE ||
	    !holders_add(&page->holders, holder, size))
		return false;
	page->packed_size += size;
	if (first) {
		first->count += count;
		return true;
	}
	append(page, event, time, count);
	if (!publication)
		*slot = (uint8_t)page->count;
	return true;
}

void page_add_drops(struct page *page, uint64_t time, uint64_t count)
{
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	uint8_t packed[PAGE_SPARE - ENTRY_OVERHEAD - 1];

	event.kind = LOG_KIND(DROPPED);
	event.text = "the log could not be written fast enough";
	append(page, (ProtobufCBinaryData){ citadel__log_event__pack(&event, packed), packed },
	       time, count);
	page->loss = true;
	/* Lest a flood push it out. Where there is no room, the many other holders keep it. */
	holders_add(&page->holders, (struct holder){ .kind = HOLDER_KERNEL }, 0);
}

void page_fill_block(struct page *page, const struct block_reader *reader, struct block *block)
{
	Citadel__LogEntries list = CITADEL__LOG_ENTRIES__INIT;
	Citadel__LogEntry *entries[PAGE_MAX_ENTRIES];

	for (size_t i = 0; i < page->count; i++)
		entries[i] = &page->entries[i];
	list.n_entries = page->count;
	list.entries = entries;
	if (!block_fill(block, &list, reader))
		DIE("cannot seal the log to the owner");
}
