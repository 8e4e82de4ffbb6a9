// SPDX-License-Identifier: Apache-2.0
/* Opening and closing the store and the log, and keeping the kernel's memento of both up to date.
 */
#include <endian.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "monitor/host.h"
#include "monitor/log.h"
#include "monitor/monitor.h"

#define MEMENTO_FORMAT 1

_Static_assert(sizeof(struct memento) == 88, "it is sent as it lies, so it must have no padding");

/* Turns a memento into the form that the kernel keeps, which is little-endian, or back. */
static struct memento convert(struct memento memento)
{
	memento.format = htole64(memento.format);
	memento.store.version = htole64(memento.store.version);
	memento.log.version = htole64(memento.log.version);
	return memento;
}

static void note_log_mark(struct head *head, struct mark written)
{
	if (written.version > head->log.version)
		head->unlogged = 0;
	head->log = written;
}

void monitor_send_memento(struct monitor *monitor)
{
	Citadel__Memento record = CITADEL__MEMENTO__INIT;
	struct head *head = &monitor->store.journal.head;
	struct memento memento;

	note_log_mark(head, writer_written(&monitor->audit.writer));
	memento = (struct memento){ MEMENTO_FORMAT, head->latest, head->log };
	if (memcmp(&memento, &monitor->memento, sizeof(memento)) == 0)
		return;
	monitor->memento = memento;
	memento = convert(memento);
	record.data = (ProtobufCBinaryData){ sizeof(memento), (uint8_t *)&memento };
	LINK_SEND(&monitor->link, MEMENTO, .memento = &record);
}

/* Ahead of the reply, so that nobody is told of a change that could still be taken back. */
static bool tell_kernel(struct monitor *monitor)
{
	if (store_version(&monitor->store) != monitor->memento.store.version)
		monitor_send_memento(monitor);
	return true;
}

bool monitor_commit(struct monitor *monitor, struct problem *problem)
{
	return store_commit(&monitor->store, problem) && tell_kernel(monitor);
}

bool monitor_commit_owners(struct monitor *monitor, struct problem *problem)
{
	return store_commit_owners(&monitor->store, problem) && tell_kernel(monitor);
}

/* Each act of the owner's changes one of the serials, and nothing else does. Never 0. */
static uint64_t digest_of(struct state state)
{
	uint64_t serials[] = { htole64(state.serial), htole64(state.order_serial) }, digest;
	uint8_t hash[crypto_hash_sha256_BYTES];

	crypto_hash_sha256(hash, (const uint8_t *)serials, sizeof(serials));
	memcpy(&digest, hash, sizeof(digest));
	return le64toh(digest) | 1;
}

bool monitor_commit_act(struct monitor *monitor, Citadel__LogKind kind, struct problem *problem,
			const char *format, ...)
{
	uint64_t now = clock_ms() / 1000;
	uint64_t state = digest_of(state_read(&monitor->sql));
	va_list arguments;
	char text[1024];

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (!sql_succeeded(&monitor->sql, problem))
		return false;
	if (!audit_record_act(&monitor->audit, kind, text, state, now, problem))
		return FAIL(problem, FAILED, "%.700s; nothing was changed", problem->cause);
	/* The heads then vouch for the record as they do for the act. */
	monitor_send_memento(monitor);
	if (monitor_commit_owners(monitor, problem))
		return true;
	audit_retract(&monitor->audit, problem->cause, now);
	return false;
}

/* Leaves the format 0 if this is the first monitor of the boot. */
static bool receive_memento(struct monitor *monitor)
{
	SCOPED_ARENA arena = { .budget = BATCH_BUDGET };
	struct memento *memento = &monitor->memento;
	Citadel__ToMonitor *batch;
	ProtobufCBinaryData data;

	if (!link_receive(&monitor->link, &arena, &batch))
		return false;
	if (batch->n_records != 1 ||
	    batch->records[0]->record_case != CITADEL__KERNEL_RECORD__RECORD_MEMENTO)
		DIE("the kernel sent a frame that is malformed or out of turn");
	data = batch->records[0]->memento->data;
	if (data.len == sizeof(*memento))
		*memento = convert(*(struct memento *)memcpy(memento, data.data, data.len));
	if (data.len && memento->format != MEMENTO_FORMAT)
		DIE("a newer monitor has run in this boot; start that one, or reboot");
	return true;
}

static bool load(struct monitor *monitor, struct problem *problem)
{
	const struct mark *known = monitor->memento.format ? &monitor->memento.store : NULL;

	if (!store_open(&monitor->store, &monitor->folder, state_create_tables, known, problem))
		return false;
	monitor->sql.db = monitor->store.db;
	if (!state_read(&monitor->sql).has_owner)
		state_set_owner(&monitor->sql, monitor->folder.first_owner, 0);
	monitor->policy = policy_open(monitor->store.db, randombytes_buf, problem);
	store_note_new_tables(&monitor->store);
	return monitor->policy && state_load_policy(&monitor->sql, monitor->policy, problem) &&
	       store_commit_owners(&monitor->store, problem);
}

static void open_log(struct monitor *monitor, const struct state *state, bool recovered)
{
	struct head *head = &monitor->store.journal.head;
	struct mark kept = monitor->memento.log;
	const struct audit_start start = {
		.folder = monitor->folder.path,
		.owner_key = state->owner_key,
		.known = kept.version > head->log.version ? kept : head->log,
		.state = digest_of(*state),
		.unlogged = head->unlogged,
	};
	uint64_t now = clock_ms() / 1000;
	struct problem problem;

	audit_open(&monitor->audit, &start, now);
	audit_announce(&monitor->audit, LOG_KIND(MONITOR), now,
		       "started%s: version " CITADEL_VERSION ", host %s, store version %" PRIu64,
		       recovered ? " after a recovery" : "", host_name(monitor->host),
		       store_version(&monitor->store));
	if (audit_sync(&monitor->audit, now, &problem))
		return;
	head->log = writer_written(&monitor->audit.writer);
	head->unlogged = 1;
	journal_save_heads(&monitor->store.journal);
}

void monitor_live(struct monitor *monitor, bool recovered)
{
	struct problem problem;
	struct state state;

	if (!receive_memento(monitor))
		return;
	if (!load(monitor, &problem))
		DIE("%s", problem.cause);
	state = state_read(&monitor->sql);
	if (!sql_succeeded(&monitor->sql, &problem))
		DIE("%s", problem.cause);
	journal_set_owner(&monitor->store.journal, state.owner_key);
	if (!store_reserve(&monitor->store, &problem))
		say("%s", problem.cause);
	open_log(monitor, &state, recovered);

	monitor_serve(monitor);

	note_log_mark(&monitor->store.journal.head,
		      audit_close(&monitor->audit, clock_ms() / 1000));
	journal_save_heads(&monitor->store.journal);
	staging_discard(&monitor->staging);
	policy_close(monitor->policy);
	sql_finalize(&monitor->sql);
	store_close(&monitor->store);
}
