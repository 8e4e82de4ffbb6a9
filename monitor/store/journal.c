// SPDX-License-Identifier: Apache-2.0
#include "monitor/store/journal.h"

#include <string.h>
#include <unistd.h>

#include "monitor/crypto/vault.h"
#include "monitor/host/diagnostics.h"
#include "monitor/store/space.h"

#define LEAST_ALLOWANCE ((size_t)256 << 10)
#define LEAST_RESERVE ((size_t)1 << 20)

/* Playing a record costs far more than loading its bytes in a snapshot, so the share is small. */
static void allow_growth(struct journal *journal, off_t from, size_t snapshot_size)
{
	size_t allowance = snapshot_size / 8;

	journal->compact_at =
		from + (off_t)(allowance > LEAST_ALLOWANCE ? allowance : LEAST_ALLOWANCE);
}

static int snapshot_file(const struct journal *journal, bool spare)
{
	return FILE_SNAPSHOT + (journal->head.snapshot != spare);
}

static bool sync_file(const struct journal *journal, int file, struct problem *problem)
{
	return fsync(journal->folder->files[file]) == 0 ||
	       folder_failed(journal->folder, file, "sync", problem);
}

/* A file system that never overwrites in place may have no room for the zeros. */
static bool cut(const struct journal *journal, int file, off_t size, struct problem *problem)
{
	int fd = journal->folder->files[file];

	return space_erase(fd, size) || ftruncate(fd, size) == 0 ||
	       folder_failed(journal->folder, file, "truncate", problem);
}

static bool cut_journal(const struct journal *journal, struct problem *problem)
{
	return cut(journal, FILE_JOURNAL, journal->size, problem) &&
	       sync_file(journal, FILE_JOURNAL, problem);
}

static bool write_head(struct journal *journal, struct problem *problem)
{
	if (!folder_write_head(journal->folder, journal->next_head, &journal->head, problem))
		return false;
	journal->next_head = !journal->next_head;
	return true;
}

/*
 * Brings the files into line with @journal. Records that a killed monitor never synced are synced
 * before a head vouches for them, and nothing is cut while either head may still need it.
 */
static bool settle(struct journal *journal, struct problem *problem)
{
	if (journal->settled)
		return true;
	if (!sync_file(journal, FILE_JOURNAL, problem))
		return false;
	for (int i = 0; i < 2; i++)
		if (!write_head(journal, problem))
			return false;
	journal->settled = cut_journal(journal, problem) &&
			   cut(journal, snapshot_file(journal, true), 0, problem);
	return journal->settled;
}

static bool play_snapshot(struct journal *journal, const struct journal_reader *reader,
			  struct problem *problem)
{
	struct box_context context = { BOX_SNAPSHOT, journal->head.base };
	int file = snapshot_file(journal, false);
	enum box_result result = BOX_OK;
	SCOPED_BOX box = { 0 };

	if (journal->head.base.version)
		result = box_read(journal->folder->files[file], 0, &context, &box);
	if (result == BOX_ERROR)
		return folder_failed(journal->folder, file, "read", problem);
	if (result != BOX_OK)
		return folder_damaged(journal->folder, file,
				      "is missing or damaged, or from another time than the heads",
				      problem);
	allow_growth(journal, 0, box.secret.len);
	return reader->snapshot(reader->context, box.secret, problem);
}

static bool is_same(const struct mark *one, const struct mark *other)
{
	return memcmp(one, other, sizeof(*one)) == 0;
}

/* A rotation raises the version and keeps the hash, since it has no record. */
static bool comes_from(const struct mark *mark, const struct mark *known)
{
	return mark->version >= known->version &&
	       memcmp(mark->hash, known->hash, sizeof(mark->hash)) == 0;
}

static bool rolled_back(const struct journal *journal, const struct mark *known,
			struct problem *problem)
{
	uint64_t version = journal->head.latest.version;

	return FAIL(
		problem, REFUSED,
		"the store in %.300s (head.0, head.1, journal) is at version %llu, %s the version %llu that the kernel has seen in this boot; put the latest store back, or reboot to use this one",
		journal->folder->path, (unsigned long long)version,
		version < known->version ? "older than" : "and does not come from",
		(unsigned long long)known->version);
}

/* Plays records for as long as they follow on. Only one that no head vouches for may be torn. */
static bool play_records(struct journal *journal, const struct journal_reader *reader,
			 struct problem *problem)
{
	const struct mark vouched = journal->head.latest;
	struct mark *mark = &journal->head.latest;
	enum box_result result = BOX_OK;
	bool descends = !reader->known;
	bool reached = false;

	for (*mark = journal->head.base; result == BOX_OK;) {
		struct box_context context = { BOX_RECORD, *mark };
		SCOPED_BOX box = { 0 };

		reached = reached || is_same(mark, &vouched);
		descends = descends || comes_from(mark, reader->known);
		result = box_read(journal->folder->files[FILE_JOURNAL], journal->size, &context,
				  &box);
		if (result == BOX_ERROR)
			return folder_failed(journal->folder, FILE_JOURNAL, "read", problem);
		if (result != BOX_OK)
			continue;
		if (!reader->record(reader->context, box.secret, problem))
			return false;
		*mark = box.next;
		journal->size += (off_t)box.size;
	}
	if (!reached)
		return folder_damaged(
			journal->folder, FILE_JOURNAL,
			"is missing, damaged or cut short, and lacks changes that were acknowledged",
			problem);
	if (!descends)
		return rolled_back(journal, reader->known, problem);
	if (result == BOX_DAMAGED)
		say("repairing %s/journal: it ends in an unfinished write", journal->folder->path);
	return true;
}

bool journal_open(struct journal *journal, struct folder *folder,
		  const struct journal_reader *reader, struct problem *problem)
{
	struct problem trouble;
	struct heads heads;

	*journal = (struct journal){ .folder = folder };
	if (!folder_take(folder, problem) || !folder_read_heads(folder, &heads, problem))
		return false;
	journal->head = heads.newest;
	journal->format = journal->head.format;
	journal->next_head = !heads.newest_index;
	if (!play_snapshot(journal, reader, problem) || !play_records(journal, reader, problem))
		return false;
	if (!heads.both)
		say("repairing %s/%s: it is missing or damaged", folder->path,
		    folder_file_name(FILE_HEAD + journal->next_head));
	/* A store that can only be read still decides, and the next append tries again. */
	if (!settle(journal, &trouble) || !folder_settle_keys(folder, &trouble))
		say("%s", trouble.cause);
	return true;
}

bool journal_append(struct journal *journal, ProtobufCBinaryData record, struct problem *problem)
{
	struct box_context context = { BOX_RECORD, journal->head.latest };
	SCOPED_BOX box = { .secret = record };
	struct problem trouble;

	if (!settle(journal, problem))
		return false;
	if (!box_write(journal->folder->files[FILE_JOURNAL], journal->size, &context, &box)) {
		folder_failed(journal->folder, FILE_JOURNAL, "write", problem);
		/* The record may be whole on disk, so saying that nothing changed could be a lie.
		 */
		if (!cut_journal(journal, &trouble))
			DIE("%s, and then %s", problem->cause, trouble.cause);
		return false;
	}
	journal->size += (off_t)box.size;
	journal->head.latest = box.next;
	/* Any start will now play the record, so it is committed even if no head can say so yet. */
	if (!write_head(journal, &trouble)) {
		journal->settled = false;
		say("%s", trouble.cause);
	}
	return true;
}

/* The store is whole without this, and the next append or start tries again. */
void journal_save_heads(struct journal *journal)
{
	struct problem trouble;

	journal->settled = false;
	if (!settle(journal, &trouble))
		say("%s", trouble.cause);
}

void journal_want_snapshot(struct journal *journal)
{
	journal->compact_at = -1;
}

void journal_set_format(struct journal *journal, uint32_t format)
{
	if (format != journal->head.format)
		journal_want_snapshot(journal);
	journal->format = format;
}

void journal_set_owner(struct journal *journal, const uint8_t owner_key[KEY_SIZE])
{
	if (memcmp(journal->head.owner_key, owner_key, KEY_SIZE) == 0)
		return;
	if (!vault_wrap(owner_key, &journal->head.wrapped))
		DIE("cannot seal the data key to the owner");
	memcpy(journal->head.owner_key, owner_key, KEY_SIZE);
	journal_save_heads(journal);
}

/*
 * The journal has room for a record as large as the whole database, on top of its allowance, and
 * either snapshot for the result. So compacting restores the reserve, any number of times.
 */
bool journal_reserve(struct journal *journal, size_t snapshot_size, struct problem *problem)
{
	off_t room = (off_t)(snapshot_size + snapshot_size / 4 + LEAST_RESERVE);

	for (int file = FILE_JOURNAL; file >= FILE_SNAPSHOT; file--)
		if (!space_reserve(journal->folder->files[file],
				   room + (file == FILE_JOURNAL ? journal->size : 0)))
			return folder_failed(journal->folder, file, "reserve space in", problem);
	return true;
}

bool journal_is_long(const struct journal *journal)
{
	return journal->size > journal->compact_at;
}

bool journal_compact(struct journal *journal, ProtobufCBinaryData snapshot, struct problem *problem)
{
	struct box_context context = { BOX_SNAPSHOT, journal->head.latest };
	int spare = snapshot_file(journal, true);
	SCOPED_BOX box = { .secret = snapshot };
	struct problem ignored;

	/* If this fails, it is not tried again after every record. */
	allow_growth(journal, journal->size, snapshot.len);
	if (!settle(journal, problem))
		return false;
	if (!box_write(journal->folder->files[spare], 0, &context, &box)) {
		folder_failed(journal->folder, spare, "write", problem);
		cut(journal, spare, 0, &ignored);
		return false;
	}
	journal->head.base = journal->head.latest;
	journal->head.snapshot = !journal->head.snapshot;
	journal->head.format = journal->format;
	journal->size = 0;
	journal->settled = false;
	allow_growth(journal, 0, snapshot.len);
	return settle(journal, problem);
}

bool journal_stage_keys(struct journal *journal, const struct keys *keys, struct problem *problem)
{
	return settle(journal, problem) && folder_stage_keys(journal->folder, keys, problem);
}

bool journal_rekey(struct journal *journal, ProtobufCBinaryData snapshot,
		   const uint8_t owner_key[KEY_SIZE], struct problem *problem)
{
	struct public_keys before = vault_public_keys();
	struct head *head = &journal->head;
	struct problem trouble;

	if (!is_rotated(&head->lineage))
		memcpy(head->lineage.first_key, before.link, KEY_SIZE);
	head->lineage.last_block = head->log;
	head->latest.version++;
	memcpy(head->owner_key, owner_key, KEY_SIZE);
	if (!rotation_switch(&head->lineage.former) || !vault_wrap(owner_key, &head->wrapped))
		return FAIL(problem, FAILED, "cannot take the new data key into use");
	if (!journal_compact(journal, snapshot, problem))
		return false;
	/* The store opens without this, and the next start tries again. */
	journal->folder->has_moved_on = true;
	if (!folder_settle_keys(journal->folder, &trouble))
		say("%s", trouble.cause);
	return true;
}

void journal_note_log(struct journal *journal, struct mark written)
{
	struct head *head = &journal->head;

	if (written.version > head->log.version)
		head->unlogged = 0;
	head->log = written;
}
