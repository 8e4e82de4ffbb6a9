// SPDX-License-Identifier: Apache-2.0
#include "monitor/audit/audit.h"

#include <endian.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "monitor/audit/resume.h"
#include "monitor/crypto/vault.h"
#include "monitor/host/diagnostics.h"
#include "monitor/store/paths.h"

/* What one new block may take of the writer's queue. */
#define STRIDE (1 + KEEP_PACE)
/* The room in that queue which must be left by: an event that was let in; any other. */
#define OWNER_ROOM (32 * STRIDE)
#define PROMISED_ROOM (OWNER_ROOM + (AUDIT_MAX_PROMISED + 2) * STRIDE)
/* One holder's entries in that queue, in bytes. */
#define SHARE ((size_t)256 << 10)
/* With fewer blocks than this waiting, a labelled process's releases may exceed its share. */
#define BURST (WRITER_QUEUE / 4)
/* With more blocks than this waiting, one that is not full is sealed only on demand. */
#define BEHIND 8
#define USER_PATIENCE_SECONDS 3
#define OWNER_PATIENCE_SECONDS 30

_Static_assert((WRITER_BATCH + 2) * STRIDE <= WRITER_QUEUE, "a start can write over every stray");

static bool has_stride(struct audit *audit, size_t left)
{
	return writer_backlog(&audit->writer) + STRIDE + left <= WRITER_QUEUE;
}

void audit_drop(struct audit *audit, uint64_t count)
{
	audit->dropped += count;
}

/* @block has its entries, flags and origin. */
static void append(struct audit *audit, struct block *block, const struct kept *kept)
{
	block->number = htole64(++audit->last);
	keep_claim(&audit->keep, block, kept);
	vault_append_block(block);
	writer_queue(&audit->writer, block);
}

static void carry(struct audit *audit, uint64_t number)
{
	struct kept kept = audit->keep.blocks[(number - 1) % LOG_BLOCKS];
	SCOPED_FD fd = writer_open_to_read(&audit->writer);
	struct block block;

	if (!resume_read_block(fd, number, &block)) {
		say("block %" PRIu64 " of the log is damaged, and cannot be kept", number);
		audit_drop(audit, 1);
		return;
	}
	block.flags = htole32((le32toh(block.flags) & BLOCK_LOSS) | BLOCK_CARRIED);
	memset(kept.holders.sizes, 0, sizeof(kept.holders.sizes));
	/* An export that is under way may have passed the new slot, and be too late for the old. */
	if (kept.sealed_as > audit->keep.exported)
		kept.sealed_as = audit->last + 1;
	append(audit, &block, &kept);
}

/* Before each new block, and so never between the record of an act and the act. */
static void carry_due(struct audit *audit)
{
	uint64_t number;

	for (int i = 0; i < KEEP_PACE && (number = keep_next_due(&audit->keep, audit->last)); i++)
		carry(audit, number);
}

static void append_page(struct audit *audit, struct page *page, uint64_t origin, uint32_t flags)
{
	struct kept kept = { .sealed_as = audit->last + 1, .holders = page->holders };
	struct block block;

	page_fill_block(page, &audit->reader, &block);
	block.flags = htole32(flags | (page->loss ? BLOCK_LOSS : 0));
	block.origin = htole64(origin);
	append(audit, &block, &kept);
}

/* There must be room. @promised is as in struct keep. */
static void seal(struct audit *audit, uint32_t flags, uint64_t promised, uint64_t now)
{
	carry_due(audit);
	if (audit->dropped)
		page_add_drops(&audit->page, now, audit->dropped);
	audit->keep.promised = promised;
	append_page(audit, &audit->page, audit->last + 1, flags);
	audit->dropped = 0;
	page_clear(&audit->page);
	audit->sealed_at = now;
}

static void seal_publications(struct audit *audit)
{
	struct page *page = &audit->publications;

	if (!page->count || page->entries[page->count - 1].block)
		return;
	carry_due(audit);
	for (size_t i = 0; i < page->count; i++)
		if (!page->entries[i].block)
			page->entries[i].block = audit->last + 1;
	audit->keep.promised = 0;
	holders_put_largest_first(&page->holders);
	append_page(audit, page, page->entries[0].block, 0);
}

static void flush(struct audit *audit, size_t left, uint64_t now)
{
	if ((audit->page.count || audit->dropped) && has_stride(audit, left))
		seal(audit, 0, 0, now);
}

void audit_flush(struct audit *audit, uint64_t now)
{
	flush(audit, PROMISED_ROOM, now);
}

void audit_tick(struct audit *audit, uint64_t now)
{
	if (now != audit->sealed_at)
		flush(audit, WRITER_QUEUE - BEHIND - STRIDE, now);
}

bool audit_has_room(struct audit *audit, struct holder holder)
{
	size_t backlog = writer_backlog(&audit->writer);

	return backlog * BLOCK_ROOM < SHARE ||
	       (holder.kind == (HOLDER_RELEASER | HOLDER_LABELLED) && backlog < BURST) ||
	       (has_stride(audit, PROMISED_ROOM) &&
		keep_size_of(&audit->keep, holder, audit->last, backlog) < SHARE);
}

static bool check_writer(struct audit *audit, struct problem *problem)
{
	int error = writer_error(&audit->writer);

	return !error || FAIL(problem, FAILED, "the log cannot be written: %s", strerror(error));
}

static bool too_slow(struct problem *problem)
{
	return FAIL(problem, FAILED, "the log cannot be written: the disk does not keep up");
}

/* No account may have more blocks than are left for the others. */
static bool check_publications(struct audit *audit, uint32_t account, struct problem *problem)
{
	size_t own, all = keep_publications(&audit->keep, account, &own);

	return own + all < KEEP_PUBLICATION_BLOCKS ||
	       FAIL(problem, LIMIT,
		    "the log has no room for more of this user's publications until root runs 'citadel log --export'");
}

bool audit_can_record(struct audit *audit, struct holder holder, struct problem *problem)
{
	return check_writer(audit, problem) && (audit_has_room(audit, holder) || too_slow(problem));
}

bool audit_can_sync(struct audit *audit, struct holder holder, struct problem *problem)
{
	if (!audit_can_record(audit, holder, problem))
		return false;
	if (writer_written(&audit->writer).version < audit->overdue)
		return too_slow(problem);
	return holder.kind != HOLDER_PUBLISHER ||
	       check_publications(audit, holder.account, problem);
}

/* Fails unless the writer's queue could take the block too, with room for @left more. */
static bool add(struct audit *audit, struct holder holder, Citadel__LogEvent *event, uint64_t time,
		uint64_t count, size_t left)
{
	struct page *page = holder.kind == HOLDER_PUBLISHER ? &audit->publications : &audit->page;
	uint8_t bytes[PAGE_MAX_EVENT];
	ProtobufCBinaryData packed = { page_pack_event(event, bytes), bytes };

	if (!packed.len || !has_stride(audit, left + STRIDE)) {
		audit_drop(audit, count);
		return false;
	}
	while (!page_add(page, holder, packed, time, count)) {
		if (page == &audit->page)
			seal(audit, 0, 0, time);
		else
			seal_publications(audit);
		page_clear(page);
	}
	page->loss |= event->kind == LOG_KIND(DROPPED);
	return true;
}

bool audit_add(struct audit *audit, struct holder holder, Citadel__LogEvent *event, uint64_t time,
	       uint64_t count)
{
	return add(audit, holder, event, time, count, OWNER_ROOM);
}

static bool await_disk(struct audit *audit, unsigned int seconds, struct problem *problem)
{
	if (writer_await(&audit->writer, audit->last, seconds))
		return true;
	audit->overdue = audit->last;
	return check_writer(audit, problem) && too_slow(problem);
}

bool audit_sync(struct audit *audit, uint64_t now, struct problem *problem)
{
	if (!has_stride(audit, STRIDE))
		return too_slow(problem);
	flush(audit, 0, now);
	seal_publications(audit);
	return await_disk(audit, USER_PATIENCE_SECONDS, problem);
}

static bool add_words(struct audit *audit, Citadel__LogKind kind, const char *text, bool retracts,
		      uint64_t now)
{
	bool owners = kind == LOG_KIND(POLICY) || kind == LOG_KIND(OWNER);
	struct holder holder = { .kind = owners ? HOLDER_OWNER : HOLDER_MONITOR };
	Citadel__LogEvent event = CITADEL__LOG_EVENT__INIT;

	event.kind = kind;
	event.text = (char *)text;
	event.retracts = retracts;
	return add(audit, holder, &event, now, 1, 0);
}

void audit_announce(struct audit *audit, Citadel__LogKind kind, uint64_t now, const char *format,
		    ...)
{
	va_list arguments;
	char text[1024];

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (add_words(audit, kind, text, false, now))
		seal(audit, 0, 0, now);
}

void audit_retract(struct audit *audit, const char *cause, uint64_t now)
{
	char text[1024];

	(void)snprintf(text, sizeof(text), "the owner's last act did not take effect: %s", cause);
	if (add_words(audit, LOG_KIND(OWNER), text, true, now))
		seal(audit, 0, 0, now);
}

bool audit_record_act(struct audit *audit, Citadel__LogKind kind, const char *text, uint64_t state,
		      uint64_t now, struct problem *problem)
{
	if (!check_writer(audit, problem))
		return false;
	/* Enough for its retraction too. */
	if (!has_stride(audit, 3 * STRIDE) || !add_words(audit, kind, text, false, now))
		return too_slow(problem);
	seal(audit, 0, state, now);
	if (await_disk(audit, OWNER_PATIENCE_SECONDS, problem))
		return true;
	audit_retract(audit, problem->cause, now);
	return false;
}

void audit_note_export(struct audit *audit, uint64_t number, uint64_t now)
{
	size_t own, before = keep_publications(&audit->keep, 0, &own);

	if (number <= audit->keep.exported || number > writer_written(&audit->writer).version)
		return;
	audit->keep.exported = number;
	if (keep_publications(&audit->keep, 0, &own) < before)
		audit_announce(audit, LOG_KIND(MONITOR), now,
			       "the log was exported up to block %" PRIu64, number);
}

bool audit_check(struct audit *audit, struct problem *problem)
{
	int error = audit->writer.unreserved;
	size_t own;

	if (!check_writer(audit, problem))
		return false;
	if (writer_busy_seconds(&audit->writer) > USER_PATIENCE_SECONDS)
		return too_slow(problem);
	if (error)
		return FAIL(problem, FAILED, "cannot reserve the log's %d MiB: %s",
			    LOG_BLOCKS * BLOCK_SIZE >> 20, strerror(error));
	return keep_publications(&audit->keep, 0, &own) < KEEP_PUBLICATION_BLOCKS / 3 ||
	       FAIL(problem, LIMIT,
		    "publications are filling their share of the log; run 'citadel log --export'");
}

void audit_set_owner(struct audit *audit, const uint8_t owner_key[KEY_SIZE])
{
	if (!block_set_reader(&audit->reader, owner_key))
		DIE("cannot seal the log to the owner");
	page_clear(&audit->publications);
}

void audit_note_rotation(struct audit *audit, struct mark former)
{
	resume_trace_former(audit->writer.folder, former);
}

void audit_open(struct audit *audit, const struct audit_start *start, uint64_t now)
{
	struct mark head = start->known;
	const char *loss;
	uint64_t stray;

	keep_open(&audit->keep);
	resume_trace_former(start->folder, start->former);
	loss = resume_log(start->folder, &head, &audit->keep);
	audit->was_cut_off = loss == resume_cut_off;
	stray = resume_last_stray(start->folder, head.version);
	if (!loss && stray)
		loss = "the log's oldest blocks were damaged when the monitor started";
	if (!loss && start->unlogged)
		loss = "the last monitor could not write the log, so its events are missing";
	audit->last = head.version;
	audit_set_owner(audit, start->owner_key);
	vault_resume_log(head);
	writer_start(&audit->writer, start->folder, head);
	if (audit->keep.promised && audit->keep.promised != start->state)
		audit_retract(audit, "the monitor stopped first", now);
	if (loss)
		add_words(audit, LOG_KIND(DROPPED), loss, false, now);
	/* Left where they are, strays would look like tampering. */
	while (audit->last < stray)
		seal(audit, 0, 0, now);
}

struct mark audit_close(struct audit *audit, uint64_t now)
{
	if (add_words(audit, LOG_KIND(MONITOR), "stopped", false, now))
		seal(audit, BLOCK_FINAL, 0, now);
	writer_stop(&audit->writer);
	keep_close(&audit->keep);
	return writer_written(&audit->writer);
}
