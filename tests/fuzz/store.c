// SPDX-License-Identifier: Apache-2.0
/*
 * The state folder. A store is taken through a history with two compactions and a fork, and an
 * input picks one moment of it and edits the files. They must then be refused and left alone, or
 * open at a state that the store really had. Likewise for the log and the mailbox.
 */
#include <endian.h>
#include <stddef.h>
#include <sys/mman.h>

#include "common/formats/mailbox.h"
#include "monitor/store/paths.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/site.h"

enum {
	STORE,
	LOG,
	ENTRIES,
	MAILBOX,
	SUMMED_MAILBOX,
	MODES
};

const unsigned int target_modes = MODES;

#define MAX_MOMENTS 12
#define MAX_EDITS 16
#define BLOCKS 3
/* Of a mailbox message: the checksum, the magic and the format; the size; the id. */
#define MAILBOX_SUM_SIZE 32
#define MAILBOX_SIZE_AT 44
#define MAILBOX_HEADER 56

static struct moment {
	struct image image;
	struct mark mark;
	uint64_t snapshot_version;
	uint8_t content[crypto_generichash_BYTES];
	const struct moment *before;
} moments[MAX_MOMENTS];
static size_t moment_count;

static struct monitor monitor;
static struct public_keys keys;
static bytes_t log_file;
static int mailbox;

enum {
	FLIP,
	CUT,
	REMOVE,
	REPLACE,
	COPY,
	ZERO,
	SUM_KEY,
	OPERATIONS
};

/* An input for STORE or LOG is a struct start, and then any number of these. */
struct edit {
	uint8_t operation, file;
	/* Where REPLACE and COPY take from. The first is also FLIP's mask. */
	uint8_t moment, source;
	uint16_t offset, source_offset, size;
};

struct start {
	uint8_t moment;
	/* Unless 0, one more than the moment that the kernel remembers. */
	uint8_t known;
};

static void hash_rows(sqlite3 *db, const char *query, crypto_generichash_state *state)
{
	sqlite3_stmt *row;

	CHECK(sqlite3_prepare_v2(db, query, -1, &row, NULL) == SQLITE_OK);
	crypto_generichash_update(state, (const uint8_t *)query, strlen(query));
	while (sqlite3_step(row) == SQLITE_ROW) {
		for (int i = 0; i < sqlite3_column_count(row); i++) {
			const void *data = sqlite3_column_blob(row, i);
			int size = sqlite3_column_bytes(row, i);

			crypto_generichash_update(state, (const uint8_t *)&size, sizeof(size));
			crypto_generichash_update(state, data, (size_t)size);
		}
	}
	CHECK(sqlite3_finalize(row) == SQLITE_OK);
}

/* The open store's mark, and a hash of every row of every table. */
static struct moment present(void)
{
	const struct head *head = &monitor.store.journal.head;
	struct moment now = { .mark = head->latest, .snapshot_version = head->base.version };
	crypto_generichash_state state;
	sqlite3_stmt *table;

	crypto_generichash_init(&state, NULL, 0, sizeof(now.content));
	CHECK(sqlite3_prepare_v2(monitor.store.db,
				 "SELECT 'SELECT * FROM main.' || name FROM main.sqlite_schema"
				 " WHERE type = 'table' ORDER BY name",
				 -1, &table, NULL) == SQLITE_OK);
	while (sqlite3_step(table) == SQLITE_ROW)
		hash_rows(monitor.store.db, (const char *)sqlite3_column_text(table, 0), &state);
	CHECK(sqlite3_finalize(table) == SQLITE_OK);
	crypto_generichash_final(&state, now.content, sizeof(now.content));
	return now;
}

static bool same_mark(const struct moment *one, const struct moment *other)
{
	return memcmp(&one->mark, &other->mark, sizeof(one->mark)) == 0;
}

static const struct moment *note(const struct moment *before)
{
	struct moment *moment = &moments[moment_count++];

	CHECK(moment_count <= MAX_MOMENTS);
	*moment = present();
	moment->image = site_save();
	moment->before = before;
	return moment;
}

static void compact(void)
{
	monitor.store.journal.compact_at = 0;
	store_tidy(&monitor.store);
}

static void make_history(void)
{
	const struct moment *last, *fork;

	site_open(&monitor);
	last = note(NULL);
	site_apply(&monitor, 1);
	last = note(last);
	site_label(&monitor, "secret", NULL);
	last = note(last);
	compact();
	last = note(last);
	site_label(&monitor, "rival", NULL);
	fork = last = note(last);
	site_apply(&monitor, 2);
	last = note(last);
	site_label(&monitor, NULL, "vetted");
	last = note(last);
	compact();
	last = note(last);
	site_label(&monitor, "secret", "vetted");
	note(last);
	site_close(&monitor);

	site_restore(&fork->image);
	site_open(&monitor);
	site_label(&monitor, "rival", "vetted");
	note(fork);
	site_close(&monitor);
}

static void open_log(struct mark known)
{
	const struct audit_start start = { .folder = site_path,
					   .owner_key = owner.public_key,
					   .known = known };

	audit_open(&monitor.audit, &start, 1);
}

static void make_log(void)
{
	open_log((struct mark){ 0 });
	for (int i = 1; i < BLOCKS; i++)
		audit_announce(&monitor.audit, CITADEL__LOG_KIND__LOG_KIND_OWNER, 1, "block %d", i);
	CHECK(audit_close(&monitor.audit, 1).version == BLOCKS);
	log_file = site_save().files[SITE_LOG];
}

static void seed_edits(unsigned int mode, struct start start, struct edit edit)
{
	uint8_t input[sizeof(start) + sizeof(edit)];

	memcpy(mempcpy(input, &start, sizeof(start)), &edit, sizeof(edit));
	add_seed(mode, BYTES(input));
}

static void seed_mailbox(void)
{
	const Citadel__Call *call =
		MESSAGE(Call, call, .call_case = CITADEL__CALL__CALL_ATTEST,
			.attest = MESSAGE(AttestCall, attest_call, .nonce = BYTES(keys.link)));
	bytes_t message = copy_of(NULL, MAILBOX_HEADER + pack(call).len);

	mailbox = memfd_create("mailbox", MFD_CLOEXEC);
	CHECK(mailbox >= 0 && mailbox_write(mailbox, 1, call));
	CHECK(pread(mailbox, message.data, message.len, 0) == (ssize_t)message.len);
	add_seed(MAILBOX, message);
	add_seed(SUMMED_MAILBOX, message);
}

void target_start(void)
{
	const struct block *first;

	site_make();
	keys = vault_public_keys();
	make_history();
	make_log();
	for (int i = 0; i < OPERATIONS * SITE_LOG; i++) {
		struct edit edit = { i % OPERATIONS, i / OPERATIONS, 5, i / OPERATIONS, 60, 0, 90 };

		seed_edits(STORE, (struct start){ i % moment_count, i % 3 ? 0 : 5 }, edit);
		if (i < OPERATIONS)
			seed_edits(LOG, (struct start){ 0, i }, edit);
	}
	first = (const struct block *)log_file.data;
	add_seed(ENTRIES, pack(block_open(first, owner.secret_key, scratch)));
	seed_mailbox();
}

/* The key file has only a checksum, which anyone can mend. */
static void sum_key(bytes_t file)
{
	bytes_t summed;

	if (file.len < VAULT_TAG_SIZE)
		return;
	summed = copy_of(NULL, sizeof(struct mark) + file.len - VAULT_TAG_SIZE);
	memcpy(summed.data + sizeof(struct mark), file.data, file.len - VAULT_TAG_SIZE);
	crypto_generichash(file.data + file.len - VAULT_TAG_SIZE, VAULT_TAG_SIZE, summed.data,
			   summed.len, NULL, 0);
}

static bytes_t resized(bytes_t file, size_t size)
{
	bytes_t copy = copy_of(NULL, size);

	if (file.len)
		memcpy(copy.data, file.data, file.len < size ? file.len : size);
	return copy;
}

static bytes_t edited(bytes_t file, const struct edit *edit, bytes_t source)
{
	size_t offset = edit->offset % (file.len + 1);
	size_t from = edit->source_offset % (source.len + 1);
	size_t size = edit->size % (source.len - from + 1);

	switch (edit->operation % OPERATIONS) {
	case CUT:
		return resized(file, offset);
	case REMOVE:
		return (bytes_t){ 0 };
	case REPLACE:
		return source;
	case FLIP:
		file = resized(file, file.len + (offset == file.len));
		file.data[offset] ^= edit->moment;
		return file;
	case SUM_KEY:
		file = resized(file, file.len);
		sum_key(file);
		return file;
	default:
		file = resized(file, offset + size > file.len ? offset + size : file.len);
		if (edit->operation % OPERATIONS == ZERO)
			memset(file.data + offset, 0, size);
		else if (size)
			memcpy(file.data + offset, source.data + from, size);
		return file;
	}
}

static bool take(bytes_t *input, void *to, size_t size)
{
	if (input->len < size)
		return false;
	memcpy(to, input->data, size);
	*input = (bytes_t){ input->len - size, input->data + size };
	return true;
}

static void check_refusal(const struct problem *problem, const struct image *image)
{
	struct image after = site_save();

	check_problem(problem);
	CHECK(strstr(problem->cause, site_path));
	for (int file = 0; file < SITE_FILES; file++)
		CHECK(same_bytes(after.files[file], image->files[file]));
}

/* Returns the moment that the folder opens at, or NULL. @fresh says that it was made anew. */
static const struct moment *open_store(const struct moment *known, bool *fresh,
				       struct problem *problem)
{
	const struct moment *found = NULL;
	Citadel__Stage stage;
	bool ok;

	site_said[0] = '\0';
	ok = folder_open(&monitor.folder, site_path, CITADEL__HOST__HOST_NATIVE, !known, &stage,
			 problem);
	*fresh = strstr(site_said, "made a new store");
	if (ok && stage == CITADEL__STAGE__STAGE_RUNNING &&
	    store_open(&monitor.store, &monitor.folder, state_create_tables,
		       known ? &known->mark : NULL, problem)) {
		struct moment now = present();

		for (size_t i = 0; i < moment_count; i++)
			if (same_mark(&moments[i], &now))
				found = &moments[i];
		CHECK(found && same_bytes(BYTES(found->content), BYTES(now.content)));
	}
	store_close(&monitor.store);
	folder_close(&monitor.folder);
	return found;
}

static bool descends(const struct moment *moment, const struct moment *from)
{
	while (moment && !same_mark(moment, from))
		moment = moment->before;
	return moment;
}

static bool run_store(struct start start, bytes_t input)
{
	const struct moment *base = &moments[start.moment % moment_count], *found;
	const struct moment *known =
		start.known ? &moments[(start.known - 1) % moment_count] : NULL;
	bool borrowed = false, touched = false, fresh;
	struct image image = base->image;
	struct problem problem = { 0 };
	struct edit edit;

	for (int i = 0; i < MAX_EDITS && take(&input, &edit, sizeof(edit)); i++) {
		const struct moment *other = &moments[edit.moment % moment_count];
		unsigned int operation = edit.operation % OPERATIONS;
		bytes_t *file = &image.files[edit.file % SITE_LOG];

		*file = edited(*file, &edit, other->image.files[edit.source % SITE_LOG]);
		borrowed |= other != base && (operation == REPLACE || operation == COPY);
		touched = true;
	}
	site_restore(&image);
	found = open_store(known, &fresh, &problem);
	if (!found) {
		/* The kernel hears of each version before a snapshot can hide the way from it. */
		CHECK(touched || (known && (!descends(base, known) ||
					    known->mark.version < base->snapshot_version)));
		check_refusal(&problem, &image);
		return false;
	}
	CHECK(!known || descends(found, known));
	/* Without older files, the most that can go unnoticed is the last commit with its head. */
	if (!borrowed && !fresh)
		CHECK(descends(base, found) && found->mark.version + 1 >= base->mark.version);
	/* What was repaired stays repaired. */
	CHECK(open_store(found, &fresh, &problem) == found && !site_said[0]);
	return true;
}

static struct mark mark_of_block(uint64_t number)
{
	struct mark mark = { .version = number };

	if (number)
		block_hash((const struct block *)(log_file.data + block_offset(number)), mark.hash);
	return mark;
}

static bool is_genuine(const struct block *block)
{
	for (uint64_t number = 1; number <= BLOCKS; number++)
		if (memcmp(block, log_file.data + block_offset(number), BLOCK_SIZE) == 0)
			return true;
	return false;
}

/* Only the monitor's own blocks verify, and the log goes on from one of them. */
static bool run_log(struct start start, bytes_t input)
{
	struct mark known = mark_of_block(start.known % (BLOCKS + 1)), head, real;
	struct image image = { .files[SITE_LOG] = log_file };
	bytes_t *file = &image.files[SITE_LOG];
	struct block block;
	struct edit edit;

	/* The vault holds whichever key the last input left there. */
	vault_set_keys(&site_keys);
	for (int i = 0; i < MAX_EDITS && take(&input, &edit, sizeof(edit)); i++)
		*file = edited(*file, &edit, log_file);
	for (bytes_t rest = *file; take(&rest, &block, sizeof(block));)
		CHECK(block_is_signed_by(&block, keys.signer) == is_genuine(&block));
	site_restore(&image);
	memset(&monitor.audit, 0, sizeof(monitor.audit));
	open_log(known);
	head = vault_log_head();
	writer_stop(&monitor.audit.writer);
	keep_close(&monitor.audit.keep);
	CHECK(head.version >= known.version && head.version <= BLOCKS);
	real = mark_of_block(head.version);
	CHECK(memcmp(&head, &real, sizeof(head)) == 0);
	return head.version > known.version;
}

/* Anyone can seal a block to the owner. The input is padded, unless it fills the block. */
static bool run_entries(bytes_t input)
{
	bytes_t padded = resized(input, BLOCK_ROOM);
	const Citadel__LogEntries *entries, *again;
	struct block_reader reader;
	struct block block = { 0 };

	if (input.len < BLOCK_ROOM)
		padded.data[input.len] = 0x80;
	CHECK(block_set_reader(&reader, owner.public_key));
	CHECK(crypto_box_seal(block.sealed, padded.data, padded.len, reader.box_key) == 0);
	entries = block_open(&block, owner.secret_key, scratch);
	if (!entries)
		return false;
	CHECK(block_fill(&block, entries, &reader));
	again = block_open(&block, owner.secret_key, scratch);
	CHECK(again && same_bytes(pack(again), pack(entries)));
	return true;
}

/* A mailbox message is read only if it is whole, and then as it was written. */
static bool run_mailbox(bytes_t input, bool mend)
{
	bytes_t message = copy_of(input.data, input.len), body = { 0 };
	uint8_t sum[MAILBOX_SUM_SIZE];
	bool whole = false;
	uint32_t size = 0;
	uint64_t id = 0, read;

	if (message.len >= MAILBOX_HEADER) {
		memcpy(&size, message.data + MAILBOX_SIZE_AT, sizeof(size));
		memcpy(&id, message.data + MAILBOX_SIZE_AT + sizeof(size), sizeof(id));
		size = le32toh(size);
		whole = size <= MAILBOX_MAX_BODY && size <= message.len - MAILBOX_HEADER;
	}
	if (whole) {
		crypto_generichash(sum, sizeof(sum), message.data + sizeof(sum),
				   MAILBOX_HEADER - sizeof(sum) + size, NULL, 0);
		if (mend)
			memcpy(message.data, sum, sizeof(sum));
		whole = memcmp(message.data, sum, sizeof(sum)) == 0 &&
			memcmp(message.data + sizeof(sum), "CITADELM\1\0\0", 12) == 0;
	}
	CHECK(ftruncate(mailbox, 0) == 0 && write_at(mailbox, 0, message.data, message.len));
	read = mailbox_read(mailbox, scratch, &body);
	CHECK(read == (whole ? le64toh(id) : 0));
	CHECK(!read || same_bytes(body, (bytes_t){ size, message.data + MAILBOX_HEADER }));
	return read;
}

bool target_run(unsigned int mode, bytes_t input)
{
	struct start start;

	if (mode == MAILBOX || mode == SUMMED_MAILBOX)
		return run_mailbox(input, mode == SUMMED_MAILBOX);
	if (mode == ENTRIES)
		return run_entries(input);
	return take(&input, &start, sizeof(start)) &&
	       (mode == STORE ? run_store : run_log)(start, input);
}
