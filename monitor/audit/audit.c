// SPDX-License-Identifier: Apache-2.0
#include "monitor/audit/audit.h"

#include <endian.h>
#include <stdarg.h>
#include <string.h>

#include "monitor/log.h"
#include "monitor/store/paths.h"
#include "monitor/vault.h"

/* The most that an entry takes in a block beside its event. */
#define ENTRY_OVERHEAD 32
/* Each block keeps this for the count of drops, and for its padding. */
#define SPARE 128
#define MAX_EVENT (BLOCK_ROOM - SPARE - ENTRY_OVERHEAD)
/* Blocks in the writer's queue that only an announcement may take. */
#define KEPT_BLOCKS 32

_Static_assert(AUDIT_MAX_ENTRIES <= UINT8_MAX && AUDIT_MAX_ENTRIES < AUDIT_SLOTS,
	       "a slot can name any entry, and one is always free");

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

/* Can the block's entries grow by @size bytes and one entry, and leave room for that of drops? */
static bool fits(const struct audit *audit, size_t size)
{
	return audit->count + 1 < AUDIT_MAX_ENTRIES &&
	       audit->packed_size + size <= BLOCK_ROOM - SPARE;
}

static void append(struct audit *audit, ProtobufCBinaryData event, uint64_t time, uint64_t count)
{
	Citadel__LogEntry *entry = &audit->entries[audit->count++];

	citadel__log_entry__init(entry);
	entry->time = time;
	entry->count = count;
	entry->event.len = event.len;
	entry->event.data = memcpy(audit->bytes + audit->used, event.data, event.len);
	audit->used += event.len;
	audit->packed_size += entry_size(event.len, time, count);
}

void audit_drop(struct audit *audit, uint64_t count)
{
	audit->dropped += count;
}

static void append_drops(struct audit *audit, uint64_t now)
{
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;
	uint8_t packed[SPARE - ENTRY_OVERHEAD - 1];

	event.kind = LOG_KIND(DROPPED);
	event.text = "the log could not be written fast enough";
	append(audit, (ProtobufCBinaryData){ citadel__log_event__pack(&event, packed), packed },
	       now, audit->dropped);
	audit->dropped = 0;
}

/* Returns false, having done nothing, unless the writer has room for more than @kept blocks. */
static bool seal(struct audit *audit, size_t kept, uint32_t flags, uint64_t now)
{
	Citadel__LogEntries list = CITADEL__LOG_ENTRIES__INIT;
	Citadel__LogEntry *entries[AUDIT_MAX_ENTRIES];
	struct block block;

	if (writer_room(&audit->writer) <= kept)
		return false;
	if (audit->dropped)
		append_drops(audit, now);
	for (size_t i = 0; i < audit->count; i++)
		entries[i] = &audit->entries[i];
	list.n_entries = audit->count;
	list.entries = entries;
	if (!block_fill(&block, &list, &audit->reader))
		DIE("cannot seal the log to the owner");
	block.flags = htole32(flags);
	vault_append_block(&block);
	writer_queue(&audit->writer, &block);
	audit->count = audit->used = audit->packed_size = 0;
	memset(audit->slots, 0, sizeof(audit->slots));
	audit->sealed_at = now;
	return true;
}

void audit_flush(struct audit *audit, uint64_t now)
{
	if (audit->count || audit->dropped)
		seal(audit, KEPT_BLOCKS, 0, now);
}

void audit_tick(struct audit *audit, uint64_t now)
{
	if (now != audit->sealed_at)
		audit_flush(audit, now);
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

/* The slot that has @event's entry, or the free one where that belongs. */
static uint8_t *slot_for(struct audit *audit, ProtobufCBinaryData event)
{
	/* Whoever makes events collide gains only a search of one block. */
	static const uint8_t key[crypto_shorthash_KEYBYTES];
	uint64_t hash;

	crypto_shorthash((uint8_t *)&hash, event.data, event.len, key);
	for (;; hash++) {
		uint8_t *slot = &audit->slots[hash % AUDIT_SLOTS];
		const ProtobufCBinaryData *other = *slot ? &audit->entries[*slot - 1].event : NULL;

		if (!other ||
		    (other->len == event.len && memcmp(other->data, event.data, event.len) == 0))
			return slot;
	}
}

/* Fails if the larger number would not fit. */
static bool count_repeat(struct audit *audit, Citadel__LogEntry *entry, uint64_t count)
{
	size_t size = audit->packed_size - entry_size(entry->event.len, entry->time, entry->count) +
		      entry_size(entry->event.len, entry->time, entry->count + count);

	if (size > BLOCK_ROOM - SPARE)
		return false;
	entry->count += count;
	audit->packed_size = size;
	return true;
}

static void add(struct audit *audit, Citadel__LogEvent *event, uint64_t time, uint64_t count,
		size_t kept)
{
	uint8_t bytes[MAX_EVENT];
	ProtobufCBinaryData packed = { .data = bytes };
	uint8_t *slot;

	while (citadel__log_event__get_packed_size(event) > sizeof(bytes)) {
		if (!abridge(event)) {
			audit_drop(audit, count);
			return;
		}
	}
	packed.len = citadel__log_event__pack(event, bytes);
	slot = slot_for(audit, packed);
	if (*slot && count_repeat(audit, &audit->entries[*slot - 1], count))
		return;
	if (!fits(audit, entry_size(packed.len, time, count))) {
		if (!seal(audit, kept, 0, time)) {
			audit_drop(audit, count);
			return;
		}
		slot = slot_for(audit, packed);
	}
	append(audit, packed, time, count);
	*slot = (uint8_t)audit->count;
}

bool audit_has_room(struct audit *audit, uint64_t count)
{
	if (writer_room(&audit->writer) > KEPT_BLOCKS)
		return true;
	audit_drop(audit, count);
	return false;
}

void audit_add(struct audit *audit, Citadel__LogEvent *event, uint64_t time, uint64_t count)
{
	add(audit, event, time, count, KEPT_BLOCKS);
}

static void add_words(struct audit *audit, Citadel__LogKind kind, const char *text, uint64_t now)
{
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;

	event.kind = kind;
	event.text = (char *)text;
	add(audit, &event, now, 1, 0);
}

void audit_announce(struct audit *audit, Citadel__LogKind kind, uint64_t now, const char *format,
		    ...)
{
	va_list arguments;
	char text[1024];

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	add_words(audit, kind, text, now);
	seal(audit, 0, 0, now);
}

/* Reads the slot of block @number. Returns the number of the monitor's block there, or 0. */
static uint64_t read_slot(int fd, uint64_t number, const uint8_t *signer, struct block *block)
{
	if (pread(fd, block, sizeof(*block), block_offset(number)) != sizeof(*block) ||
	    !block_is_signed_by(block, signer) ||
	    block_offset(le64toh(block->number)) != block_offset(number))
		return 0;
	return le64toh(block->number);
}

static bool is_in_file(int fd, const struct mark *mark, const uint8_t *signer, struct block *block)
{
	uint8_t hash[BLOCK_HASH_SIZE];

	if (read_slot(fd, mark->version, signer, block) != mark->version)
		return false;
	block_hash(block, hash);
	return memcmp(hash, mark->hash, sizeof(hash)) == 0;
}

/* Moves @head on to the last block that follows from it. Returns NULL, or what may be lost. */
static const char *find_end(const char *folder, struct mark *head)
{
	SCOPED_FD fd = open_in(folder, LOG_FILE, O_RDONLY);
	struct public_keys keys = vault_public_keys();
	bool lapped = false;
	struct block block;
	uint64_t next;

	while ((next = read_slot(fd, head->version + 1, keys.signer, &block)) > head->version) {
		if (next > head->version + 1)
			lapped = true;
		else if (memcmp(block.previous, head->hash, sizeof(head->hash)) != 0)
			return "the log had been forked when the monitor started";
		head->version = next;
		block_hash(&block, head->hash);
	}
	if (lapped)
		return "the log had overwritten its last known block, so nothing shows that it is the same log";
	if (!head->version)
		return NULL;
	if (!is_in_file(fd, head, keys.signer, &block))
		return "the log had lost its end, or was damaged, when the monitor started";
	if (!(le32toh(block.flags) & BLOCK_FINAL))
		return "the monitor did not stop in good order, so its last events may be missing";
	return NULL;
}

void audit_set_owner(struct audit *audit, const uint8_t owner_key[KEY_SIZE])
{
	if (!block_set_reader(&audit->reader, owner_key))
		DIE("cannot seal the log to the owner");
}

void audit_open(struct audit *audit, const char *folder, const uint8_t owner_key[KEY_SIZE],
		struct mark known, uint64_t now)
{
	const char *loss = find_end(folder, &known);

	audit_set_owner(audit, owner_key);
	vault_resume_log(known);
	writer_start(&audit->writer, folder, known);
	if (loss)
		add_words(audit, LOG_KIND(DROPPED), loss, now);
}

struct mark audit_close(struct audit *audit, uint64_t now)
{
	add_words(audit, LOG_KIND(MONITOR), "stopped", now);
	seal(audit, 0, BLOCK_FINAL, now);
	writer_stop(&audit->writer);
	return writer_written(&audit->writer);
}
