// SPDX-License-Identifier: Apache-2.0
/* The module's tables, and filling them from a policy's rows. */
#include <stdlib.h>
#include <string.h>

#include "common/policy/cache.h"
#include "common/policy/conflicts.h"
#include "common/policy/credentials.h"
#include "common/policy/internal.h"
#include "common/policy/key_users.h"
#include "common/policy/named.h"
#include "common/policy/peers.h"
#include "common/policy/privileges.h"
#include "common/policy/rules.h"
#include "common/policy/sites.h"
#include "common/policy/tag_set.h"
#include "common/policy/tags.h"
#include "common/rows/syntax.h"

/*
 * These are part of the store's format: see docs/internals/storage.md.
 * A `standing` is a token number.
 */
static const char lasting_tables[] =
	"CREATE TABLE IF NOT EXISTS tags (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);"
	"CREATE TABLE IF NOT EXISTS labels (id BLOB PRIMARY KEY, tags BLOB NOT NULL UNIQUE,"
	" hidden INTEGER NOT NULL) WITHOUT ROWID;"
	"CREATE TABLE IF NOT EXISTS makers (uid INTEGER PRIMARY KEY, labels INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS members (tag INTEGER PRIMARY KEY, uid INTEGER NOT NULL,"
	" name TEXT NOT NULL, UNIQUE (uid, name));"
	"CREATE TABLE IF NOT EXISTS creators (uid INTEGER PRIMARY KEY, tags INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS standings (id INTEGER PRIMARY KEY, key BLOB NOT NULL,"
	" tag INTEGER NOT NULL, UNIQUE (key, tag));"
	"CREATE TABLE IF NOT EXISTS spent (expires INTEGER, id BLOB, PRIMARY KEY (expires, id))"
	" WITHOUT ROWID;"
	"CREATE TABLE IF NOT EXISTS spending (id INTEGER PRIMARY KEY, count INTEGER NOT NULL,"
	" horizon INTEGER NOT NULL);"
	"CREATE TABLE IF NOT EXISTS horizons (standing INTEGER PRIMARY KEY, horizon INTEGER NOT NULL);";

/* These are never stored, so their layout is free to change. */
static const char row_tables[] =
	"CREATE TEMP TABLE declared (tag INTEGER PRIMARY KEY, because, is_family);"
	"CREATE TEMP TABLE signers (id INTEGER PRIMARY KEY, key BLOB UNIQUE);"
	"CREATE TEMP TABLE signed (signer, tag, PRIMARY KEY (signer, tag)) WITHOUT ROWID;"
	"CREATE TEMP TABLE paths (path, tag, because, PRIMARY KEY (path, tag)) WITHOUT ROWID;"
	"CREATE TEMP TABLE conflicts (low, high, because, PRIMARY KEY (low, high)) WITHOUT ROWID;"
	"CREATE TEMP TABLE untils (until INTEGER PRIMARY KEY);"
	"CREATE TEMP TABLE named (kind, id, path, PRIMARY KEY (kind, id, path)) WITHOUT ROWID;"
	"CREATE TEMP TABLE quotas (uid, name, value INTEGER, PRIMARY KEY (uid, name)) WITHOUT ROWID;"
	"CREATE TEMP TABLE sites (id INTEGER PRIMARY KEY, text UNIQUE, name, port, methods, path);"
	"CREATE INDEX temp.sites_by_name ON sites (name, port);"
	"CREATE TEMP TABLE key_names (id INTEGER PRIMARY KEY, name UNIQUE);"
	"CREATE TEMP TABLE hosts (name, address, prefix, ca);"
	"CREATE INDEX temp.hosts_by_name ON hosts (name);"
	"CREATE TEMP TABLE credentials (id INTEGER PRIMARY KEY, site, secret, header, breadth);"
	"CREATE INDEX temp.credentials_by_site ON credentials (site, breadth, secret, header);";

static const char clear_rows[] = "DELETE FROM declared; DELETE FROM paths; DELETE FROM conflicts;"
				 "DELETE FROM untils; DELETE FROM named; DELETE FROM key_names;"
				 "DELETE FROM signers; DELETE FROM signed; DELETE FROM quotas;"
				 "DELETE FROM sites; DELETE FROM hosts; DELETE FROM credentials;";

bool policy_create_tables(sqlite3 *db, struct problem *problem)
{
	struct sql sql = { .db = db };

	sql_script(&sql, lasting_tables);
	return sql_succeeded(&sql, problem);
}

struct policy *policy_open(sqlite3 *db, policy_random_fn *random_bytes, struct problem *problem)
{
	const Citadel__Policy no_rows = CITADEL__POLICY__INIT;
	const struct policy_files no_files = { 0 };
	struct policy *policy = calloc(1, sizeof(*policy));

	if (policy)
		policy->cache = cache_open(db);
	if (!policy || !policy->cache) {
		free(policy);
		problem_set(problem, CITADEL__CODE__CODE_FAILED, "out of memory");
		return NULL;
	}
	policy->sql.db = db;
	policy->random_bytes = random_bytes;
	sql_script(&policy->sql, lasting_tables);
	sql_script(&policy->sql, row_tables);
	if (policy_load(policy, &no_rows, &no_files, problem))
		return policy;
	policy_close(policy);
	return NULL;
}

void policy_close(struct policy *policy)
{
	if (!policy)
		return;
	index_free(&policy->index);
	index_free(&policy->replaced);
	cache_close(policy->cache, policy->sql.db);
	sql_finalize(&policy->sql);
	free(policy);
}

/* Its creator holds privileges that whoever declares it, or puts it on files, would not expect. */
static bool check_not_made(struct policy *policy, uint32_t tag, const char *name,
			   struct problem *problem)
{
	int64_t creator = tag_creator(policy, tag);

	return creator < 0 ||
	       FAIL(problem, INVALID,
		    "user %ld made '%s' at run time and can remove it, so neither tags nor paths may name it",
		    (long)creator, name);
}

static bool load_tags(struct policy *policy, const Citadel__Policy *rows, struct problem *problem)
{
	for (size_t i = 0; i < rows->n_tags; i++) {
		const Citadel__TagRow *row = rows->tags[i];
		uint32_t tag = tag_declare(policy, row->name, strcmp(row->kind, "integrity") == 0,
					   problem);

		if (!tag || !check_not_made(policy, tag, row->name, problem)) {
			problem->line = row->line;
			return false;
		}
		sql_run(&policy->sql, "INSERT INTO declared VALUES (?, ?, ?)",
			SQL_VALUES(SQL_INT(tag), SQL_TEXT(row->because),
				   SQL_INT(policy_is_family(row->name))));
	}
	return true;
}

/* A row may name a member of a family that nobody has made yet. Returns 0 on failure. */
static uint32_t named_tag(struct policy *policy, const char *name, struct problem *problem)
{
	char family[POLICY_MAX_TAG_NAME + 1];
	uint32_t tag = tag_find(policy, name);

	if (!policy_family_of(name, family) ||
	    sql_number(&policy->sql, "SELECT count(*) FROM declared WHERE tag = ?",
		       SQL_VALUES(SQL_INT(tag))))
		return tag;
	return tag_declare(policy, name, is_integrity(tag_find(policy, family)), problem);
}

/* An empty path has the id 0. Any other must have a real one, or its rule would be wider. */
static bool find_named_file(const struct policy_files *files, Citadel__NamedFileKind kind,
			    const char *path, uint64_t *named_file, struct problem *problem)
{
	const struct policy_file *file = *path ? policy_files_find(files, kind, path) : NULL;

	*named_file = file ? file->id : 0;
	if (*path && !*named_file)
		return FAIL(problem, FAILED, "'%.200s' has not been resolved", path);
	return true;
}

static bool load_grant(struct policy *policy, const Citadel__GrantRow *row,
		       const struct policy_files *files, struct problem *problem)
{
	struct rule rule = {
		.tag = named_tag(policy, row->tag, problem),
		.who = row->who,
		.until = row->until,
		.because = row->because,
	};

	if (!rule.tag || !power_from_word(row->privilege, &rule.power, problem) ||
	    !find_named_file(files, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM, row->program,
			     &rule.program, problem))
		return false;
	named_insert(policy, row->who, row->program);
	rule_insert(policy, &rule);
	if (row->automatic) {
		rule.power = POWER_AUTOMATIC;
		rule_insert(policy, &rule);
	}
	return true;
}

static void note_requests(struct policy *policy, const struct rule *rule)
{
	rule_insert(policy, &(struct rule){ .tag = rule->tag,
					    .power = POWER_REQUESTS,
					    .who = rule->who,
					    .until = rule->until,
					    .because = "" });
}

static bool load_exception(struct policy *policy, const Citadel__ExceptionRow *row,
			   const struct policy_files *files, struct problem *problem)
{
	struct policy_destination destination;
	struct rule rule = {
		.tag = named_tag(policy, row->tag, problem),
		.power = POWER_EXCEPTION,
		.destination = &destination,
		.who = row->who,
		.until = row->until,
		.because = row->because,
	};

	if (!rule.tag || !policy_parse_destination(row->destination, &destination, problem) ||
	    !find_named_file(files, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM, row->program,
			     &rule.program, problem) ||
	    !find_named_file(files,
			     destination.kind == POLICY_DESTINATION_SOCKET
				     ? CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_SOCKET
				     : CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_DIRECTORY,
			     destination.path_offset ? destination.text + destination.path_offset
						     : "",
			     &rule.id, problem))
		return false;
	if (destination.kind == POLICY_DESTINATION_SITE)
		rule.id = site_insert(policy, destination.text);
	if (destination.kind == POLICY_DESTINATION_PEER)
		rule.id = policy_peer_named(policy, destination.text + strlen(POLICY_PEER_PREFIX));
	if (policy_names_requests(row->destination))
		note_requests(policy, &rule);
	named_insert(policy, row->who, row->program);
	if (destination.path_offset)
		named_insert(policy, row->who, destination.text + destination.path_offset);
	rule_insert(policy, &rule);
	return true;
}

static bool load_trial(struct policy *policy, const Citadel__TrialRow *row, struct problem *problem)
{
	struct rule rule = {
		.tag = named_tag(policy, row->tag, problem),
		.power = POWER_TRIAL,
		.who = row->who,
		.until = row->until,
		.because = row->because,
	};

	if (rule.tag)
		rule_insert(policy, &rule);
	policy->index.has_trials = true;
	return rule.tag;
}

static bool load_credential(struct policy *policy, const Citadel__CredentialRow *row,
			    const struct policy_files *files, struct problem *problem)
{
	struct rule rule = {
		.tag = named_tag(policy, row->tag, problem),
		.power = POWER_CREDENTIAL,
		.id = credential_insert(policy, row),
		.who = row->who,
		.until = row->until,
		.because = row->because,
	};

	if (!rule.tag || !find_named_file(files, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM,
					  row->program, &rule.program, problem))
		return false;
	named_insert(policy, row->who, row->program);
	note_requests(policy, &rule);
	rule_insert(policy, &rule);
	return true;
}

static bool load_review(struct policy *policy, const Citadel__ReviewRow *row,
			struct problem *problem)
{
	struct rule rule = {
		.tag = named_tag(policy, row->tag, problem),
		.power = POWER_REVIEW,
		.id = strtoul(row->approvals, NULL, 10),
		.who = row->who,
		.because = row->because,
	};

	if (rule.tag)
		rule_insert(policy, &rule);
	return rule.tag;
}

static bool load_signer(struct policy *policy, const Citadel__SignerRow *row,
			const struct policy_files *files, struct problem *problem)
{
	struct rule rule = {
		.tag = *row->tag ? named_tag(policy, row->tag, problem) : 0,
		.power = POWER_SIGN,
		.id = key_name_insert(policy, row->key),
		.who = row->who,
		.until = row->until,
		.because = row->because,
	};

	if ((*row->tag && !rule.tag) ||
	    !find_named_file(files, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM, row->program,
			     &rule.program, problem))
		return false;
	named_insert(policy, row->who, row->program);
	rule_insert(policy, &rule);
	return true;
}

static bool load_rules(struct policy *policy, const Citadel__Policy *rows,
		       const struct policy_files *files, struct problem *problem)
{
	bool ok = true;

	for (size_t i = 0; ok && i < rows->n_grants; i++)
		ok = load_grant(policy, rows->grants[i], files, problem);
	for (size_t i = 0; ok && i < rows->n_releases; i++)
		ok = load_exception(policy, rows->releases[i], files, problem);
	for (size_t i = 0; ok && i < rows->n_endorsements; i++)
		ok = load_exception(policy, rows->endorsements[i], files, problem);
	for (size_t i = 0; ok && i < rows->n_trials; i++)
		ok = load_trial(policy, rows->trials[i], problem);
	for (size_t i = 0; ok && i < rows->n_credentials; i++)
		ok = load_credential(policy, rows->credentials[i], files, problem);
	for (size_t i = 0; ok && i < rows->n_reviews; i++)
		ok = load_review(policy, rows->reviews[i], problem);
	for (size_t i = 0; ok && i < rows->n_signers; i++)
		ok = load_signer(policy, rows->signers[i], files, problem);
	for (size_t i = 0; i < rows->n_hosts; i++)
		host_insert(policy, rows->hosts[i]);
	return ok;
}

static bool load_paths(struct policy *policy, const Citadel__Policy *rows, struct problem *problem)
{
	for (size_t i = 0; i < rows->n_paths; i++) {
		const Citadel__PathRow *row = rows->paths[i];
		uint32_t tag = named_tag(policy, row->tag, problem);

		if (!tag || !check_not_made(policy, tag, row->tag, problem)) {
			problem->line = row->line;
			return false;
		}
		sql_run(&policy->sql, "INSERT INTO paths VALUES (?, ?, ?)",
			SQL_VALUES(SQL_TEXT(row->path), SQL_INT(tag), SQL_TEXT(row->because)));
	}
	return true;
}

static bool load_conflicts(struct policy *policy, const Citadel__Policy *rows,
			   struct problem *problem)
{
	for (size_t i = 0; i < rows->n_conflicts; i++) {
		const Citadel__ConflictRow *row = rows->conflicts[i];
		uint32_t tag = named_tag(policy, row->tag, problem);
		uint32_t other = named_tag(policy, row->other, problem);

		if (!tag || !other)
			return false;
		conflict_insert(policy, tag, other, row->because);
	}
	return true;
}

static void load_named_files(struct policy *policy, const struct policy_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		const struct policy_file *file = &files->files[i];

		if (file->kind != CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PATH)
			index_add_file(&policy->index, file->id, file->path);
	}
}

static bool load_settings(struct policy *policy, const Citadel__Policy *rows,
			  struct problem *problem)
{
	struct index *index = &policy->index;
	const char *because = "";

	if (!policy_read_settings(rows, &index->settings, problem))
		return false;
	for (size_t i = 0; i < rows->n_settings; i++)
		if (strcmp(rows->settings[i]->name, "mode") == 0)
			because = rows->settings[i]->because;
	index->mode_because = arena_text(&index->arena, because);
	for (size_t i = 0; i < rows->n_quotas; i++) {
		const Citadel__QuotaRow *row = rows->quotas[i];

		sql_run(&policy->sql, "INSERT INTO quotas VALUES (?, ?, ?)",
			SQL_VALUES(SQL_INT(row->who->id), SQL_TEXT(row->name),
				   SQL_TEXT(row->value)));
	}
	return true;
}

/* An `automatic` grant is two, and so is a row that names requests. */
static size_t count_rules(const Citadel__Policy *rows)
{
	size_t count = rows->n_releases + rows->n_endorsements + rows->n_conflicts +
		       rows->n_trials + rows->n_reviews + rows->n_signers + 2 * rows->n_credentials;

	for (size_t i = 0; i < rows->n_releases; i++)
		count += policy_names_requests(rows->releases[i]->destination);
	for (size_t i = 0; i < rows->n_endorsements; i++)
		count += policy_names_requests(rows->endorsements[i]->destination);
	for (size_t i = 0; i < rows->n_grants; i++)
		count += rows->grants[i]->automatic ? 2 : 1;
	return count;
}

static bool load_rows(struct policy *policy, const Citadel__Policy *rows,
		      const struct policy_files *files, struct problem *problem)
{
	struct index *index = &policy->index;

	sql_script(&policy->sql, clear_rows);
	index_start(index, count_rules(rows), files->count);
	if (!load_tags(policy, rows, problem) || !peers_load(policy, rows, problem) ||
	    !load_rules(policy, rows, files, problem) || !load_settings(policy, rows, problem) ||
	    !load_paths(policy, rows, problem) || !load_conflicts(policy, rows, problem))
		return false;
	load_named_files(policy, files);
	index->has_families =
		sql_number(&policy->sql, "SELECT 1 FROM declared WHERE is_family", NULL);
	index->has_family_conflicts = sql_number(
		&policy->sql,
		"SELECT 1 FROM conflicts CROSS JOIN declared ON tag IN (low, high) WHERE is_family",
		NULL);
	return index_finish(index, problem);
}

bool policy_load(struct policy *policy, const Citadel__Policy *rows,
		 const struct policy_files *files, struct problem *problem)
{
	bool ok;

	index_free(&policy->replaced);
	policy->replaced = policy->index;
	policy->index = (struct index){ 0 };
	ok = load_rows(policy, rows, files, problem);
	cache_clear(policy->cache);
	if (sql_succeeded(&policy->sql, problem) && ok)
		return true;
	policy_end_load(policy, false);
	return false;
}

void policy_end_load(struct policy *policy, bool committed)
{
	if (!committed) {
		index_free(&policy->index);
		policy->index = policy->replaced;
		policy->replaced = (struct index){ 0 };
		cache_clear(policy->cache);
	}
	index_free(&policy->replaced);
}

const struct policy_settings *policy_settings(const struct policy *policy)
{
	return &policy->index.settings;
}

bool policy_is_lenient(const struct policy *policy)
{
	return policy->index.settings.permissive || policy->index.has_trials;
}

bool policy_next_until(struct policy *policy, uint64_t now, uint64_t *until,
		       struct problem *problem)
{
	*until = (uint64_t)sql_number(&policy->sql, "SELECT min(until) FROM untils WHERE until > ?",
				      SQL_VALUES(SQL_INT(now)));
	return sql_succeeded(&policy->sql, problem);
}
