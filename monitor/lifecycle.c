// SPDX-License-Identifier: Apache-2.0
#include "monitor/lifecycle.h"

#include <inttypes.h>

#include "monitor/core/checkpoint.h"
#include "monitor/core/secrets.h"
#include "monitor/host/clock.h"
#include "monitor/host/detect.h"
#include "monitor/host/diagnostics.h"
#include "monitor/serve.h"

/* A snapshot then replaces the records that hold them as they were. */
static bool wrap_old_secrets(struct monitor *monitor, struct problem *problem)
{
	bool found;

	if (!secrets_wrap_old(&monitor->sql, &found, problem))
		return false;
	if (found)
		journal_want_snapshot(&monitor->store.journal);
	return true;
}

static bool load(struct monitor *monitor, struct problem *problem)
{
	const struct mark *known = monitor->checkpoint.format ? &monitor->checkpoint.store : NULL;

	if (!store_open(&monitor->store, &monitor->folder, state_create_tables, known, problem))
		return false;
	monitor->sql.db = monitor->store.db;
	if (!state_read(&monitor->sql).has_owner)
		state_set_owner(&monitor->sql, monitor->folder.first_owner, 0);
	monitor->policy = policy_open(monitor->store.db, randombytes_buf, problem);
	store_note_new_tables(&monitor->store);
	return monitor->policy && state_load_policy(&monitor->sql, monitor->policy, problem) &&
	       wrap_old_secrets(monitor, problem) && store_commit_owners(&monitor->store, problem);
}

static void open_log(struct monitor *monitor, const struct state *state, bool recovered)
{
	struct head *head = &monitor->store.journal.head;
	struct mark kept = monitor->checkpoint.log;
	const struct audit_start start = {
		.folder = monitor->folder.path,
		.owner_key = state->owner_key,
		.known = kept.version > head->log.version ? kept : head->log,
		.former = head->lineage.last_block,
		.state = state_digest(*state),
		.unlogged = head->unlogged,
	};
	uint64_t now = clock_ms() / 1000;
	struct problem problem;

	audit_open(&monitor->audit, &start, now);
	/* Gramine ends the enclave at once, so only the next monitor can explain. */
	if (monitor->audit.was_cut_off && monitor->host == CITADEL__HOST__HOST_GRAMINE_SGX)
		say("the last monitor did not stop in good order; if Gramine then spoke of OCALL_GETTIME, the host's clock was stepped back, which ends an enclave");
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

static void open_binding(struct monitor *monitor)
{
	const struct lineage *lineage = &monitor->store.journal.head.lineage;
	struct binding *binding = &monitor->binding;

	if (!binding->device)
		binding->device = "";
	binding->store = &monitor->store;
	binding->sql = &monitor->sql;
	binding->monitor_key = is_rotated(lineage) ? lineage->first_key : monitor->keys.link;
	binding_open(binding, monitor->folder.needs_tpm);
}

void monitor_run(struct monitor *monitor, bool recovered)
{
	struct problem problem;
	struct state state;

	if (!monitor_receive_checkpoint(monitor))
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
	open_binding(monitor);

	monitor_serve(monitor);

	binding_close(&monitor->binding);
	postponed_clear(&monitor->postponed);
	quotes_clear(&monitor->quotes);
	journal_note_log(&monitor->store.journal, audit_close(&monitor->audit, clock_ms() / 1000));
	journal_save_heads(&monitor->store.journal);
	staging_discard(&monitor->staging);
	wants_clear(&monitor->wants);
	networks_clear(&monitor->networks);
	policy_close(monitor->policy);
	sql_finalize(&monitor->sql);
	store_close(&monitor->store);
}
