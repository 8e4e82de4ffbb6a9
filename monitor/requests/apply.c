// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/apply.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#include "monitor/core/commit.h"
#include "monitor/core/epoch.h"
#include "monitor/core/identity.h"
#include "monitor/core/lost_labels.h"
#include "monitor/requests/status.h"

/* For each file: its identity, its handle and its digest, with room to spare. */
#define IDENTITIES_BUDGET ((size_t)POLICY_MAX_FILES * 256)

static bool verify(struct monitor *monitor, struct problem *problem)
{
	struct staging *staging = &monitor->staging;
	struct state state = state_read(&monitor->sql);
	const Citadel__Policy *rows;

	if (staging->received < staging->file.len)
		return FAIL(problem, INVALID, "only %zu of the bundle's %zu bytes were uploaded",
			    staging->received, staging->file.len);
	if (!sql_succeeded(&monitor->sql, problem))
		return false;
	staging_forget_verification(staging);
	if (!bundle_open(&staging->bundle, staging->file, state.owner_key, problem))
		return false;
	rows = staging->bundle.rows;
	if (rows->monitor_key.len != KEY_SIZE ||
	    memcmp(rows->monitor_key.data, monitor->keys.link, rows->monitor_key.len) != 0)
		return FAIL(problem, REFUSED, "the bundle was signed for another monitor");
	if (rows->serial <= state.serial)
		return FAIL(
			problem, REFUSED,
			"the bundle is no newer than the policy in force (serial %llu against %llu), so it may be a replay; sign the policy again, with --after %llu if a clock was ahead",
			(unsigned long long)rows->serial, (unsigned long long)state.serial,
			(unsigned long long)state.serial);
	if (!policy_check(rows, problem) || !policy_files_list(rows, &staging->files, problem))
		return false;
	staging->arena.budget = IDENTITIES_BUDGET;
	staging->identities =
		arena_alloc(&staging->arena, staging->files.count * sizeof(*staging->identities));
	return arena_succeeded(&staging->arena, problem);
}

static bool take_resolved(struct staging *staging, const Citadel__Relay *relay,
			  struct problem *problem)
{
	const Citadel__Resolved *resolved = relay->resolved;
	const struct policy_file *file;
	struct identity *identity;

	if (!staging->identities || relay->index != staging->resolving || !resolved)
		return FAIL(problem, INVALID,
			    "the kernel reported on an errand that it was not given");
	file = &staging->files.files[staging->resolving];
	identity = &staging->identities[staging->resolving++];
	if (!identity_read(file->kind, file->path, resolved, identity, problem)) {
		problem->line = file->line;
		return false;
	}
	identity->handle = arena_copy(&staging->arena, identity->handle);
	if (identity->digest.len)
		identity->digest = arena_copy(&staging->arena, identity->digest);
	return arena_succeeded(&staging->arena, problem);
}

static bool put_in_force(struct monitor *monitor, const struct bundle *bundle,
			 struct problem *problem)
{
	char hash[2 * BUNDLE_HASH_SIZE + 1];

	return monitor_commit_act(
		monitor, LOG_KIND(POLICY), problem, "%.400s is in force: serial %llu, SHA-256 %s%s",
		bundle->rows->source, (unsigned long long)bundle->rows->serial,
		sodium_bin2hex(hash, sizeof(hash), bundle->hash, sizeof(bundle->hash)),
		policy_settings(monitor->policy)->permissive ? ", permissive" : "");
}

static bool commit(struct monitor *monitor, struct problem *problem)
{
	struct staging *staging = &monitor->staging;
	struct policy_files *files = &staging->files;
	bool committed = false;

	lost_labels_clear(&monitor->sql);
	identity_number_files(&monitor->sql, files, staging->identities);
	state_set_bundle(&monitor->sql, staging->file, &staging->bundle, files,
			 staging->identities);
	if (sql_succeeded(&monitor->sql, problem) &&
	    policy_load(monitor->policy, staging->bundle.rows, files, problem)) {
		committed = put_in_force(monitor, &staging->bundle, problem);
		policy_end_load(monitor->policy, committed);
	}
	if (!committed)
		store_rollback(&monitor->store);
	return committed;
}

/* Sends the kernel to the next path, if there is one. Either way the result is the status. */
static bool label_from(struct monitor *monitor, struct exchange *exchange, uint32_t index)
{
	Citadel__Instruction *instruction =
		state_file_from(&monitor->sql, index, true, &exchange->arena);

	exchange->reply.instruction = instruction;
	monitor->labelling.active = instruction;
	monitor->labelling.index = instruction ? instruction->index : 0;
	return handle_status(monitor, exchange);
}

/* The store is written only after the last path, since only then are the labels on the disk. */
static bool take_labelled(struct monitor *monitor, struct exchange *exchange)
{
	struct labelling *labelling = &monitor->labelling;
	uint32_t index = labelling->index;

	if (exchange->relay->incomplete)
		labelling->incomplete[index / 8] |= 1U << index % 8;
	if (!label_from(monitor, exchange, index + 1))
		return false;
	if (labelling->active)
		return true;
	state_end_labelling(&monitor->sql, labelling->incomplete, index + 1);
	if (!sql_succeeded(&monitor->sql, &exchange->problem) ||
	    !monitor_commit_owners(monitor, &exchange->problem))
		return FAIL(
			&exchange->problem, FAILED,
			"the policy is in force, but the store could not note that its paths are labelled; apply it again");
	return handle_status(monitor, exchange);
}

static bool ask_to_resolve(const struct staging *staging, struct exchange *exchange)
{
	Citadel__Instruction *instruction =
		arena_message(&exchange->arena, &citadel__instruction__descriptor);
	const struct policy_file *file = &staging->files.files[staging->resolving];

	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	instruction->kind = CITADEL__INSTRUCTION_KIND__INSTRUCTION_KIND_RESOLVE;
	instruction->index = (uint32_t)staging->resolving;
	instruction->path = (ProtobufCBinaryData){ strlen(file->path), (uint8_t *)file->path };
	instruction->file_kind = file->kind;
	exchange->reply.instruction = instruction;
	return true;
}

/* Sends the kernel for the next file or, when all are known, puts the bundle in force. */
static bool advance(struct monitor *monitor, struct exchange *exchange)
{
	struct staging *staging = &monitor->staging;

	for (; staging->resolving < staging->files.count; staging->resolving++)
		if (staging->files.files[staging->resolving].kind !=
		    CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_SOCKET)
			return ask_to_resolve(staging, exchange);
	if (!commit(monitor, &exchange->problem))
		return false;
	staging_discard(staging);
	wants_clear(&monitor->wants);
	monitor_send_epoch(monitor, exchange->now);
	monitor->labelling = (struct labelling){ .handle = exchange->relay->handle };
	return label_from(monitor, exchange, 0);
}

static bool step_before_commit(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	struct problem *problem = &exchange->problem;
	bool ok;

	if (!staging_belongs_to(&monitor->staging, relay))
		return FAIL(problem, REFUSED,
			    "no bundle is uploaded on this descriptor: " STAGING_GONE);
	ok = relay->step == CITADEL__STEP__STEP_FIRST
		     ? verify(monitor, problem)
		     : take_resolved(&monitor->staging, relay, problem);
	if (ok && advance(monitor, exchange))
		return true;
	staging_discard(&monitor->staging);
	return false;
}

bool apply_transition(struct monitor *monitor, struct exchange *exchange, bool only_secrecy)
{
	const Citadel__Relay *relay = exchange->relay;
	const Citadel__Instruction *instruction =
		state_file_from(&monitor->sql, relay->index, true, &exchange->arena);

	exchange->reply.descend = true;
	if (!check_undamaged(exchange))
		return false;
	if (!instruction || !arena_succeeded(&exchange->arena, &exchange->problem))
		return FAIL(&exchange->problem, LIMIT, "out of memory");
	if (!policy_transition(monitor->policy, (const char *)instruction->path.data, only_secrecy,
			       relay->object, &exchange->label, &exchange->problem))
		return false;
	grant_label(exchange);
	return true;
}

bool handle_apply(struct monitor *monitor, struct exchange *exchange)
{
	const struct labelling *labelling = &monitor->labelling;
	const Citadel__Relay *relay = exchange->relay;

	if (relay->step == CITADEL__STEP__STEP_FIRST || relay->step == CITADEL__STEP__STEP_RESOLVED)
		return step_before_commit(monitor, exchange);
	if (!labelling->active || labelling->handle != relay->handle ||
	    labelling->index != relay->index)
		return FAIL(
			&exchange->problem, REFUSED,
			"the policy's paths are not all labelled: another policy has come into force, or the monitor has restarted; apply it again");
	if (relay->step == CITADEL__STEP__STEP_TRANSITION)
		return apply_transition(monitor, exchange, false);
	if (relay->step == CITADEL__STEP__STEP_LABELLED)
		return take_labelled(monitor, exchange);
	return FAIL(&exchange->problem, INVALID, "the kernel sent a step that is not known");
}
