// SPDX-License-Identifier: Apache-2.0
#include "common/rows/check.h"

#include <stdlib.h>
#include <string.h>

#include "common/rows/credential.h"
#include "common/rows/files.h"
#include "common/rows/peer.h"
#include "common/rows/site.h"
#include "common/rows/syntax.h"
#include "common/util/arena.h"
#include "common/util/text.h"

/* A row of any table. Two are duplicates if their words and numbers are the same. */
struct summary {
	const char *words[5];
	uint64_t numbers[4];
	uint32_t line;
	const char *because;
	/* Only in `tags`. */
	const char *kind;
};

struct checker {
	const Citadel__Policy *rows;
	/* The summaries of `tags`, sorted, once that table has been checked. */
	const struct summary *tags;
	struct problem *problem;
};

/* Fills in @summary for row @index of one table, whether or not the row is good. */
typedef bool check_row_fn(struct checker *checker, size_t index, struct summary *summary);

static int compare_summaries(const void *left, const void *right)
{
	const struct summary *a = left;
	const struct summary *b = right;

	for (size_t i = 0; i < ARRAY_SIZE(a->words) && a->words[i]; i++) {
		int order = strcmp(a->words[i], b->words[i]);

		if (order)
			return order;
	}
	return memcmp(a->numbers, b->numbers, sizeof(a->numbers));
}

static bool check_spelling(const char *text, const char *canonical, struct problem *problem)
{
	if (strcmp(text, canonical) != 0)
		return FAIL(problem, INVALID, "'%.200s' must be written '%.200s'", text, canonical);
	return true;
}

static bool check_name(const char *text, struct problem *problem)
{
	char name[POLICY_MAX_TAG_NAME + 1];

	return policy_parse_tag(text, name, problem) && check_spelling(text, name, problem);
}

static bool check_path(const char *text, struct problem *problem)
{
	char path[POLICY_MAX_PATH + 1];

	return policy_parse_path(text, path, problem) && check_spelling(text, path, problem);
}

static bool check_word(const char *column, const char *word, const char *one, const char *other,
		       struct problem *problem)
{
	if (strcmp(word, one) != 0 && strcmp(word, other) != 0)
		return FAIL(problem, INVALID, "%s must be '%s' or '%s', not '%.100s'", column, one,
			    other, word);
	return true;
}

static const struct summary *find_declared(const struct checker *checker, const char *name)
{
	struct summary key = { .words = { name } };

	return bsearch(&key, checker->tags, checker->rows->n_tags, sizeof(key), compare_summaries);
}

static const struct summary *find_family(const struct checker *checker, const char *name)
{
	char family[POLICY_MAX_TAG_NAME + 1];

	return policy_family_of(name, family) ? find_declared(checker, family) : NULL;
}

/* The kind of the tag @name, or NULL if neither it nor its family is declared. */
static const char *kind_of(struct checker *checker, const char *name)
{
	struct text_nearest nearest = { .word = name };
	const struct summary *tag;

	if (!check_name(name, checker->problem))
		return NULL;
	tag = find_declared(checker, name);
	if (!tag)
		tag = find_family(checker, name);
	if (tag)
		return tag->kind;
	for (size_t i = 0; i < checker->rows->n_tags; i++)
		text_nearest_offer(&nearest, checker->tags[i].words[0]);
	if (nearest.best)
		problem_set(checker->problem, CITADEL__CODE__CODE_INVALID,
			    "unknown tag '%s'; did you mean '%s'?", name, nearest.best);
	else
		problem_set(checker->problem, CITADEL__CODE__CODE_INVALID,
			    "unknown tag '%s'; declare it in tags", name);
	return NULL;
}

/* The columns that grants, releases and endorsements share. */
static bool check_holder(const Citadel__Who *who, const char *program, uint64_t until,
			 struct summary *summary, struct problem *problem)
{
	if (!who || who->kind < CITADEL__WHO_KIND__WHO_KIND_ANYONE ||
	    who->kind > CITADEL__WHO_KIND__WHO_KIND_KEY)
		return FAIL(problem, INVALID,
			    "who must be anyone, user:NAME, group:NAME or key:HEX");
	if (who->key.len != (who->kind == CITADEL__WHO_KIND__WHO_KIND_KEY ? 32 : 0))
		return FAIL(problem, INVALID,
			    "key: takes a key of 32 bytes, and nothing else does");
	if ((who->kind == CITADEL__WHO_KIND__WHO_KIND_ANYONE || who->key.len) &&
	    (who->id || *who->name))
		return FAIL(problem, INVALID, "%s takes no name or number",
			    who->key.len ? "key:" : "anyone");
	if (who->key.len)
		memcpy(&summary->numbers[3], who->key.data, sizeof(summary->numbers[3]));
	if (who->id == UINT32_MAX)
		return FAIL(problem, INVALID, "no user or group can have the number %u", who->id);
	if (until > POLICY_MAX_UNTIL)
		return FAIL(problem, INVALID, "until is after the year 9999");
	summary->words[2] = program;
	summary->numbers[0] = (uint64_t)who->kind << 32 | who->id;
	summary->numbers[1] = until;
	return policy_check_text("the name", who->name, POLICY_MAX_WHO_NAME, "", problem) &&
	       (!*program || check_path(program, problem));
}

#define SUMMARY(row, ...)  \
	((struct summary){ \
		.words = { __VA_ARGS__ }, .line = (row)->line, .because = (row)->because })

static bool check_tag(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__TagRow *row = checker->rows->tags[index];

	*summary = SUMMARY(row, row->name);
	summary->kind = row->kind;
	return check_name(row->name, checker->problem) &&
	       check_word("kind", row->kind, "secrecy", "integrity", checker->problem);
}

static bool check_path_row(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__PathRow *row = checker->rows->paths[index];

	*summary = SUMMARY(row, row->path, row->tag);
	if (!check_path(row->path, checker->problem) || !kind_of(checker, row->tag))
		return false;
	return !policy_is_family(row->tag) ||
	       FAIL(checker->problem, INVALID, "a file takes a tag, and '%s' is a whole family",
		    row->tag);
}

static bool check_privilege(const Citadel__GrantRow *row, struct problem *problem)
{
	if (strcmp(row->privilege, "create") == 0)
		return policy_is_family(row->tag) ||
		       FAIL(problem, INVALID,
			    "create is for a family, such as '%s/*', not for a tag", row->tag);
	if (strcmp(row->privilege, "add") != 0 && strcmp(row->privilege, "remove") != 0)
		return FAIL(
			problem, INVALID,
			"privilege must be 'add' or 'remove' or, on a family, 'create', not '%.100s'",
			row->privilege);
	return true;
}

static bool check_grant(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__GrantRow *row = checker->rows->grants[index];
	const char *kind = kind_of(checker, row->tag);
	struct problem *problem = checker->problem;

	*summary = SUMMARY(row, row->tag, row->privilege);
	summary->numbers[2] = row->automatic != 0;
	if (!kind || !check_privilege(row, problem))
		return false;
	if (row->automatic && (strcmp(row->privilege, "add") != 0 || strcmp(kind, "secrecy") != 0))
		return FAIL(problem, INVALID,
			    "only add on a secrecy tag can be automatic, not %s on the %s tag '%s'",
			    row->privilege, kind, row->tag);
	return check_holder(row->who, row->program, row->until, summary, problem);
}

static bool check_peer_is_named(const struct checker *checker, const Citadel__ExceptionRow *row)
{
	const char *name = row->destination + strlen(POLICY_PEER_PREFIX);

	if (*row->program)
		return FAIL(
			checker->problem, INVALID,
			"a row for %s takes no program, since all the programs in a network share its link",
			row->destination);
	for (size_t i = 0; i < checker->rows->n_peers; i++)
		if (strcmp(checker->rows->peers[i]->name, name) == 0)
			return true;
	return FAIL(checker->problem, INVALID, "no row of peers has the name '%s'", name);
}

static bool check_exception(struct checker *checker, const Citadel__ExceptionRow *row,
			    const char *table, const char *wanted, struct summary *summary)
{
	const char *kind = kind_of(checker, row->tag);
	struct problem *problem = checker->problem;
	struct policy_destination destination;

	*summary = SUMMARY(row, row->tag, row->destination);
	if (!kind)
		return false;
	if (strcmp(kind, wanted) != 0)
		return FAIL(problem, INVALID, "%s are for %s tags, and the kind of '%s' is %s",
			    table, wanted, row->tag, kind);
	if (strcmp(kind, "integrity") == 0 && strcmp(row->destination, "backup") == 0)
		return FAIL(problem, INVALID,
			    "backup is no source: an archive keeps integrity tags without a row");
	return policy_parse_destination(row->destination, &destination, problem) &&
	       check_spelling(row->destination, destination.text, problem) &&
	       (destination.kind != POLICY_DESTINATION_PEER || check_peer_is_named(checker, row)) &&
	       check_holder(row->who, row->program, row->until, summary, problem);
}

static bool check_release(struct checker *checker, size_t index, struct summary *summary)
{
	return check_exception(checker, checker->rows->releases[index], "releases", "secrecy",
			       summary);
}

static bool check_endorsement(struct checker *checker, size_t index, struct summary *summary)
{
	return check_exception(checker, checker->rows->endorsements[index], "endorsements",
			       "integrity", summary);
}

static bool check_conflict(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__ConflictRow *row = checker->rows->conflicts[index];

	*summary = SUMMARY(row, row->tag, row->other);
	if (!kind_of(checker, row->tag) || !kind_of(checker, row->other))
		return false;
	if (strcmp(row->tag, row->other) == 0 && !policy_is_family(row->tag))
		return FAIL(checker->problem, INVALID, "'%s' cannot conflict with itself",
			    row->tag);
	return true;
}

static bool read_number(const char *name, const char *value, uint32_t limit, uint32_t *number,
			struct problem *problem)
{
	if (!text_to_number(value, limit, number) || !*number)
		return FAIL(problem, INVALID,
			    "%s must be a whole number from 1 to %u, not '%.100s'", name, limit,
			    value);
	return true;
}

static bool read_setting(const Citadel__SettingRow *row, struct policy_settings *settings,
			 struct problem *problem)
{
	struct text_nearest nearest = { .word = row->name };

	if (strcmp(row->name, "lease_seconds") == 0)
		return read_number(row->name, row->value, POLICY_MAX_LEASE_SECONDS,
				   &settings->lease_seconds, problem);
	if (strcmp(row->name, "wait_seconds") == 0)
		return read_number(row->name, row->value, POLICY_MAX_WAIT_SECONDS,
				   &settings->wait_seconds, problem);
	if (strcmp(row->name, "tags_per_user") == 0)
		return read_number(row->name, row->value, POLICY_MAX_QUOTA,
				   &settings->tags_per_user, problem);
	if (strcmp(row->name, "labels_per_user") == 0)
		return read_number(row->name, row->value, POLICY_MAX_QUOTA,
				   &settings->labels_per_user, problem);
	if (strcmp(row->name, "submissions_per_user") == 0)
		return read_number(row->name, row->value, POLICY_MAX_SUBMISSIONS,
				   &settings->submissions_per_user, problem);
	if (strcmp(row->name, "submission_days") == 0)
		return read_number(row->name, row->value, POLICY_MAX_SUBMISSION_DAYS,
				   &settings->submission_days, problem);
	if (strcmp(row->name, "mode") == 0) {
		settings->permissive = strcmp(row->value, "permissive") == 0;
		return check_word("mode", row->value, "enforcing", "permissive", problem);
	}
	if (strcmp(row->name, "refresh") == 0) {
		settings->refresh = strcmp(row->value, "on") == 0;
		return check_word("refresh", row->value, "on", "off", problem);
	}
	text_nearest_offer(&nearest, "refresh");
	text_nearest_offer(&nearest, "lease_seconds");
	text_nearest_offer(&nearest, "wait_seconds");
	text_nearest_offer(&nearest, "tags_per_user");
	text_nearest_offer(&nearest, "labels_per_user");
	text_nearest_offer(&nearest, "submissions_per_user");
	text_nearest_offer(&nearest, "submission_days");
	text_nearest_offer(&nearest, "mode");
	if (nearest.best)
		return FAIL(problem, INVALID, "unknown setting '%.100s'; did you mean '%s'?",
			    row->name, nearest.best);
	return FAIL(
		problem, INVALID,
		"unknown setting '%.100s'; there are lease_seconds, wait_seconds, tags_per_user, labels_per_user, submissions_per_user, submission_days, mode and refresh",
		row->name);
}

static bool check_setting(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__SettingRow *row = checker->rows->settings[index];
	struct policy_settings unused;

	*summary = SUMMARY(row, row->name);
	return read_setting(row, &unused, checker->problem);
}

static bool check_quota(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__QuotaRow *row = checker->rows->quotas[index];
	struct problem *problem = checker->problem;
	uint32_t unused;

	*summary = SUMMARY(row, row->name);
	if (!row->who || row->who->kind != CITADEL__WHO_KIND__WHO_KIND_USER)
		return FAIL(
			problem, INVALID,
			"a quota is for one user, so who must be user:NAME; settings gives every user's");
	if (!check_holder(row->who, "", 0, summary, problem))
		return false;
	if (strcmp(row->name, "submissions_per_user") == 0)
		return read_number(row->name, row->value, POLICY_MAX_SUBMISSIONS, &unused, problem);
	if (strcmp(row->name, "labels_per_user") != 0 && strcmp(row->name, "tags_per_user") != 0)
		return FAIL(
			problem, INVALID,
			"a quota's name must be 'labels_per_user' or 'tags_per_user' or 'submissions_per_user', not '%.100s'",
			row->name);
	return read_number(row->name, row->value, POLICY_MAX_QUOTA, &unused, problem);
}

static bool check_review(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__ReviewRow *row = checker->rows->reviews[index];
	const char *kind = kind_of(checker, row->tag);
	struct problem *problem = checker->problem;
	uint32_t approvals;

	*summary = SUMMARY(row, row->tag, "");
	if (!kind || !check_holder(row->who, "", 0, summary, problem) ||
	    !read_number("approvals", row->approvals, POLICY_MAX_NEEDED_APPROVALS, &approvals,
			 problem))
		return false;
	summary->numbers[2] = approvals;
	if (strcmp(kind, "secrecy") != 0)
		return FAIL(problem, INVALID,
			    "reviews are for secrecy tags, and the kind of '%s' is %s", row->tag,
			    kind);
	return row->who->kind != CITADEL__WHO_KIND__WHO_KIND_KEY ||
	       FAIL(problem, INVALID, "reviewers are counted by user, so who cannot be a key:");
}

static bool check_trial(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__TrialRow *row = checker->rows->trials[index];

	*summary = SUMMARY(row, row->tag, "");
	if (!row->until)
		return FAIL(checker->problem, INVALID, "a trial must end: give it an until");
	return kind_of(checker, row->tag) &&
	       check_holder(row->who, "", row->until, summary, checker->problem);
}

static bool check_host(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__HostRow *row = checker->rows->hosts[index];
	char name[POLICY_MAX_HOST_NAME + 1], network[POLICY_NETWORK_SIZE];
	struct problem *problem = checker->problem;
	uint8_t address[16], prefix;

	*summary = SUMMARY(row, row->name, row->address, row->ca);
	if (!*row->address && !*row->ca)
		return FAIL(problem, INVALID, "a row of hosts needs an address, or a ca");
	return policy_parse_host_name(row->name, name, problem) &&
	       check_spelling(row->name, name, problem) &&
	       (!*row->address ||
		(policy_parse_host_address(row->address, address, &prefix, network, problem) &&
		 check_spelling(row->address, network, problem))) &&
	       (!*row->ca || policy_check_authority(row->ca, problem));
}

static bool check_credential(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__CredentialRow *row = checker->rows->credentials[index];
	struct problem *problem = checker->problem;
	struct policy_destination destination;
	struct policy_site site;

	*summary = SUMMARY(row, row->tag, row->destination, "", row->secret, row->header);
	if (!kind_of(checker, row->tag) ||
	    !policy_parse_destination(row->destination, &destination, problem) ||
	    !check_spelling(row->destination, destination.text, problem))
		return false;
	if (destination.kind != POLICY_DESTINATION_SITE ||
	    !policy_parse_site(destination.text, &site, problem) || !*site.path)
		return FAIL(problem, INVALID,
			    "a secret can go only to an https:// destination, not to '%.200s'",
			    row->destination);
	if (policy_is_wildcard(site.name))
		return FAIL(problem, INVALID,
			    "a secret goes to one host, so '%s' must have no wildcard", site.name);
	return policy_check_secret_name(row->secret, problem) &&
	       policy_check_header(row->header, problem) &&
	       check_holder(row->who, row->program, row->until, summary, problem);
}

static bool check_signer(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__SignerRow *row = checker->rows->signers[index];
	struct problem *problem = checker->problem;

	*summary = SUMMARY(row, row->key, row->tag);
	if (!policy_check_key_name(row->key, problem) ||
	    (*row->tag && !kind_of(checker, row->tag)) ||
	    !check_holder(row->who, row->program, row->until, summary, problem))
		return false;
	return *row->tag || row->who->kind != CITADEL__WHO_KIND__WHO_KIND_KEY ||
	       FAIL(problem, INVALID, "a token is for one tag, so a row for a key: needs a tag");
}

static bool check_peer(struct checker *checker, size_t index, struct summary *summary)
{
	const Citadel__PeerRow *row = checker->rows->peers[index];
	uint8_t own[POLICY_INNER_ADDRESS_SIZE], others[POLICY_INNER_ADDRESS_SIZE];
	struct problem *problem = checker->problem;
	struct policy_peer peer, other;

	*summary = SUMMARY(row, row->name);
	if (index >= POLICY_MAX_PEERS)
		return FAIL(problem, LIMIT, "the policy has more than %d peers", POLICY_MAX_PEERS);
	if (!policy_parse_peer(row->name, row->key, row->address, &peer, problem) ||
	    !check_spelling(row->name, peer.name, problem) ||
	    !check_spelling(row->key, peer.key_text, problem) ||
	    !check_spelling(row->address, peer.address_text, problem))
		return false;
	policy_inner_address(peer.key, own);
	for (size_t i = 0; i < index; i++) {
		row = checker->rows->peers[i];
		if (!policy_parse_peer(row->name, row->key, row->address, &other, problem))
			return false;
		policy_inner_address(other.key, others);
		if (strcmp(peer.name, other.name) != 0 && memcmp(own, others, sizeof(own)) == 0)
			return FAIL(
				problem, INVALID,
				strcmp(peer.key_text, other.key_text) == 0
					? "the peers '%s' and '%s' have the same key"
					: "the keys of '%s' and '%s' give them the same address in shared networks; run 'citadel rotate --data-key' on one",
				other.name, peer.name);
	}
	return true;
}

bool policy_read_settings(const Citadel__Policy *rows, struct policy_settings *settings,
			  struct problem *problem)
{
	*settings = (struct policy_settings){ .lease_seconds = 15,
					      .wait_seconds = 5,
					      .tags_per_user = POLICY_DEFAULT_QUOTA,
					      .labels_per_user = POLICY_DEFAULT_QUOTA,
					      .submissions_per_user = 16,
					      .submission_days = 14 };
	for (size_t i = 0; i < rows->n_settings; i++)
		if (!read_setting(rows->settings[i], settings, problem))
			return false;
	return true;
}

struct table {
	const char *name;
	size_t count;
	check_row_fn *check_row;
};

/* Leaves @summaries, which has room for the table, sorted. */
static bool check_table(struct checker *checker, const struct table *table,
			struct summary *summaries)
{
	struct problem *problem = checker->problem;

	for (size_t i = 0; i < table->count; i++) {
		if (!table->check_row(checker, i, &summaries[i]) ||
		    !policy_check_text("because", summaries[i].because, POLICY_MAX_BECAUSE,
				       "\t\r\n", problem)) {
			problem->line = summaries[i].line;
			return false;
		}
	}
	qsort(summaries, table->count, sizeof(*summaries), compare_summaries);
	for (size_t i = 1; i < table->count; i++) {
		const struct summary *a = &summaries[i - 1];
		const struct summary *b = &summaries[i];

		if (compare_summaries(a, b) == 0) {
			problem_set(problem, CITADEL__CODE__CODE_INVALID,
				    "duplicate row for '%.200s' in %s: line %u has it already",
				    a->words[0], table->name,
				    a->line < b->line ? a->line : b->line);
			problem->line = a->line < b->line ? b->line : a->line;
			return false;
		}
	}
	return true;
}

static bool check_members(const struct checker *checker)
{
	for (size_t i = 0; i < checker->rows->n_tags; i++) {
		const struct summary *tag = &checker->tags[i];
		const struct summary *family = find_family(checker, tag->words[0]);

		if (family && strcmp(family->kind, tag->kind) != 0) {
			problem_set(checker->problem, CITADEL__CODE__CODE_INVALID,
				    "the kind of '%s' must be %s, as that of its family is",
				    tag->words[0], family->kind);
			checker->problem->line = tag->line;
			return false;
		}
	}
	return true;
}

static bool check_tables(const Citadel__Policy *rows, struct problem *problem)
{
	const struct table tables[] = {
		{ "tags", rows->n_tags, check_tag },
		{ "peers", rows->n_peers, check_peer },
		{ "paths", rows->n_paths, check_path_row },
		{ "grants", rows->n_grants, check_grant },
		{ "releases", rows->n_releases, check_release },
		{ "endorsements", rows->n_endorsements, check_endorsement },
		{ "conflicts", rows->n_conflicts, check_conflict },
		{ "settings", rows->n_settings, check_setting },
		{ "quotas", rows->n_quotas, check_quota },
		{ "trials", rows->n_trials, check_trial },
		{ "hosts", rows->n_hosts, check_host },
		{ "credentials", rows->n_credentials, check_credential },
		{ "reviews", rows->n_reviews, check_review },
		{ "signers", rows->n_signers, check_signer },
	};
	SCOPED_ARENA arena = { .budget = SIZE_MAX / 2 };
	struct checker checker = { .rows = rows, .problem = problem };
	struct summary *summaries;
	size_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		total += tables[i].count;
	if (total > POLICY_MAX_ROWS)
		return FAIL(problem, LIMIT, "the policy has %zu rows; the limit is %d", total,
			    POLICY_MAX_ROWS);
	summaries = arena_alloc(&arena, total * sizeof(*summaries));
	if (!summaries)
		return FAIL(problem, FAILED, "out of memory");
	checker.tags = summaries;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		if (!check_table(&checker, &tables[i], summaries))
			return false;
		summaries += tables[i].count;
	}
	return check_members(&checker);
}

static bool check_sockets(const struct policy_files *list, struct problem *problem)
{
	size_t count = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct policy_file *file = &list->files[i];

		if (file->kind != CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_SOCKET)
			continue;
		if (++count > POLICY_MAX_SOCKETS)
			return FAIL(problem, LIMIT, "the policy names more than %d sockets",
				    POLICY_MAX_SOCKETS);
		if (!policy_check_text("the socket's path", file->path, POLICY_MAX_SOCKET_PATH, "",
				       problem)) {
			problem->line = file->line;
			return false;
		}
	}
	return true;
}

bool policy_check(const Citadel__Policy *rows, struct problem *problem)
{
	__attribute__((cleanup(policy_files_free))) struct policy_files files = { 0 };

	return policy_check_text("the source's name", rows->source, POLICY_MAX_PATH, "", problem) &&
	       check_tables(rows, problem) && policy_files_list(rows, &files, problem) &&
	       check_sockets(&files, problem);
}
