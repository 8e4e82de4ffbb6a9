// SPDX-License-Identifier: Apache-2.0
/* Judging a refusal again, and saying what stands in its way. */
#include <stdio.h>
#include <string.h>

#include "common/policy/advice.h"
#include "common/policy/decide.h"
#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/peers.h"
#include "common/policy/quotas.h"
#include "common/policy/rules.h"
#include "common/policy/tag_set.h"
#include "common/policy/tags.h"
#include "common/util/text.h"

#define MAX_BECAUSE 8
#define MAX_COMMAND 256
#define MAX_OBJECT 4096
#define MAX_REASON 512
/* Every finding, a conflict and an address. */
#define MAX_OBSTACLES (2 * (size_t)POLICY_MAX_LABEL_TAGS + 2)

struct explainer {
	struct policy *policy;
	const Citadel__Refusal *refusal;
	uint64_t now;
	struct arena *arena;
	Citadel__Explanation *explanation;
};

/* Each text once, and only the first few. */
static void add_because(const struct explainer *explainer, const char *because)
{
	Citadel__Explanation *explanation = explainer->explanation;
	bool fresh = *because && explanation->n_because < MAX_BECAUSE;

	for (size_t i = 0; fresh && i < explanation->n_because; i++)
		fresh = strcmp(explanation->because[i], because) != 0;
	if (fresh)
		explanation->because[explanation->n_because++] =
			arena_text(explainer->arena, because);
}

/* The first column of each row that @query finds. */
static void add_because_of_rows(const struct explainer *explainer, const char *query,
				const struct sql_value *values)
{
	struct sql *sql = &explainer->policy->sql;
	SCOPED_ROW *row = sql_query(sql, query, values);

	for (bool more = row; more; more = sql_next(sql, row))
		add_because(explainer, sql_text(sql, row, 0));
}

/* Of the `paths` rows for @tag that name the object or a directory above it. */
static void add_because_of_paths(const struct explainer *explainer, uint32_t tag)
{
	ProtobufCBinaryData object = explainer->explanation->object;

	for (size_t end = 1; end <= object.len; end++)
		if (end == 1 || end == object.len || object.data[end] == '/')
			add_because_of_rows(
				explainer,
				"SELECT because FROM paths WHERE path = CAST(? AS TEXT) AND tag = ?",
				SQL_VALUES(SQL_BLOB(object.data, end), SQL_INT(tag)));
}

static Citadel__Obstacle *add_obstacle(const struct explainer *explainer, uint32_t tag)
{
	Citadel__Obstacle *obstacle =
		arena_message(explainer->arena, &citadel__obstacle__descriptor);
	Citadel__Explanation *explanation = explainer->explanation;

	if (obstacle) {
		obstacle->tag = arena_text(explainer->arena, tag_name(explainer->policy, tag).text);
		explanation->obstacles[explanation->n_obstacles++] = obstacle;
	}
	return obstacle;
}

/* It may be the very program that a row names, replaced since the policy was applied. */
static void note_namesake(const struct explainer *explainer, const struct finding *finding,
			  Citadel__Obstacle *obstacle)
{
	ProtobufCBinaryData path = explainer->refusal->executable;
	const struct indexed_rule *rule;

	if (!path.len || path.len > MAX_OBJECT || finding->need > NEED_AUTOMATIC)
		return;
	rule = rule_find_for_namesake(
		explainer->policy, explainer->refusal->question, finding->tag,
		finding->need == NEED_AUTOMATIC ? POWER_AUTOMATIC : POWER_EXCEPTION,
		arena_printf(explainer->arena, "%.*s", (int)path.len, path.data), explainer->now);
	if (!rule)
		return;
	obstacle->program = arena_text(explainer->arena,
				       index_path(&explainer->policy->index, rule->holder.program));
	explainer->explanation->executable = path;
}

static void explain_finding(const struct explainer *explainer, const struct finding *finding)
{
	const Citadel__Question *question = explainer->refusal->question;
	Citadel__Obstacle *obstacle = finding->rule ? NULL : add_obstacle(explainer, finding->tag);
	/* A rule that has ended still bears on it. */
	const struct indexed_rule *rule =
		finding->rule ? finding->rule
			      : judge_find_rule(explainer->policy, question, finding, 0);

	if (obstacle) {
		note_namesake(explainer, finding, obstacle);
		advice_for(explainer->policy, question, finding, explainer->explanation,
			   explainer->now, explainer->arena, obstacle);
		add_because_of_rows(
			explainer, "SELECT because FROM declared WHERE tag IN (?, ?)",
			SQL_VALUES(SQL_INT(finding->tag),
				   SQL_INT(tag_family(explainer->policy, finding->tag))));
		add_because_of_paths(explainer, finding->tag);
	}
	if (rule)
		add_because(explainer, rule->because);
}

static void explain_conflict(const struct explainer *explainer, const struct judgement *judgement)
{
	const uint32_t *pair = judgement->conflict;
	bool has_first = label_has(&judgement->subject, pair[0]);
	Citadel__Obstacle *obstacle = add_obstacle(explainer, pair[has_first]);

	if (obstacle)
		obstacle->problem = arena_printf(
			explainer->arena, "%s conflicts with %s: no label may hold both",
			obstacle->tag, tag_name(explainer->policy, pair[!has_first]).text);
	add_because_of_rows(
		explainer,
		"SELECT because FROM conflicts WHERE low IN (?1, ?2) AND high IN (?3, ?4)"
		" OR low IN (?3, ?4) AND high IN (?1, ?2)",
		SQL_VALUES(SQL_INT(pair[0]), SQL_INT(tag_family(explainer->policy, pair[0])),
			   SQL_INT(pair[1]), SQL_INT(tag_family(explainer->policy, pair[1]))));
}

/* What there is to say beyond the obstacles. */
static char *reason_for(const struct explainer *explainer, Citadel__Verdict verdict,
			const struct judgement *judgement)
{
	struct policy *policy = explainer->policy;
	struct problem problem;

	if (policy->index.settings.permissive &&
	    !is_loopback(explainer->refusal->question->destination)) {
		add_because(explainer, policy->index.mode_because);
		return "the policy now in force would allow it, since its mode is permissive";
	}
	if (judgement->overflow)
		return arena_printf(explainer->arena,
				    "the process's label would hold more than %d tags",
				    POLICY_MAX_LABEL_TAGS);
	if (verdict == CITADEL__VERDICT__VERDICT_REFUSE)
		return explainer->refusal->question->subject->frozen
			       ? "the process has given up all its privileges, so no grant counts for it"
			       : "";
	if (!label_is_available(policy, &judgement->next,
				maker_of(explainer->refusal->question->subject), &problem))
		return arena_text(explainer->arena, problem.cause);
	return "the policy now in force would allow it";
}

/* No trial lets a name be at a private address. Returns whether that is an obstacle. */
static bool explain_address(const struct explainer *explainer)
{
	Citadel__Explanation *explanation = explainer->explanation;
	Citadel__Obstacle *obstacle =
		arena_message(explainer->arena, &citadel__obstacle__descriptor);

	if (!obstacle ||
	    !advice_for_address(explainer->policy, explainer->refusal->question->destination,
				explainer->arena, obstacle))
		return false;
	explanation->obstacles[explanation->n_obstacles++] = obstacle;
	return true;
}

static void explain_verdict(const struct explainer *explainer)
{
	const Citadel__Question *question = explainer->refusal->question;
	struct judgement judgement;
	struct problem problem;
	Citadel__Verdict verdict;

	if (!judge_prepare(explainer->policy, question, &judgement, &problem)) {
		explainer->explanation->reason = arena_text(explainer->arena, problem.cause);
		return;
	}
	if (is_peer(question->destination) &&
	    !policy_peer_at(explainer->policy, question->destination)) {
		explainer->explanation->reason = "no row of peers is for the host at that address";
		return;
	}
	if (explain_address(explainer))
		return;
	verdict = judge(explainer->policy, question, explainer->now, &judgement);
	for (size_t i = 0; i < judgement.count; i++)
		explain_finding(explainer, &judgement.findings[i]);
	if (judgement.conflict[0])
		explain_conflict(explainer, &judgement);
	explainer->explanation->reason = reason_for(explainer, verdict, &judgement);
	if (verdict == CITADEL__VERDICT__VERDICT_REFUSE && !is_loopback(question->destination) &&
	    judge_trials(explainer->policy, question, explainer->now, &judgement) != verdict)
		explainer->explanation->reason =
			"the policy now in force would allow it, as part of a trial";
}

static ProtobufCBinaryData clip(ProtobufCBinaryData bytes, size_t limit)
{
	return (ProtobufCBinaryData){ bytes.len < limit ? bytes.len : limit, bytes.data };
}

static char *kernel_reason(const struct explainer *explainer)
{
	ProtobufCBinaryData bytes = clip(explainer->refusal->reason, MAX_REASON);
	char *reason = arena_printf(explainer->arena, "%.*s", (int)bytes.len, bytes.data);

	text_make_printable(reason);
	return reason;
}

static char *operation_name(Citadel__Operation operation)
{
	switch (operation) {
	case CITADEL__OPERATION__OPERATION_READ:
		return "read";
	case CITADEL__OPERATION__OPERATION_WRITE:
		return "write";
	case CITADEL__OPERATION__OPERATION_LOOKUP:
		return "look up";
	case CITADEL__OPERATION__OPERATION_CREATE:
		return "create";
	default:
		return "";
	}
}

/* NULL if the label is unknown. */
static Citadel__Label *names_of(const struct explainer *explainer, ProtobufCBinaryData id)
{
	struct problem problem;
	struct label label;

	if (!label_read(explainer->policy, id, &label, &problem))
		return NULL;
	return label_names(explainer->policy, &label, explainer->arena);
}

/* "" if the policy names no such file. */
static char *spell_named_file(const struct explainer *explainer, const char *prefix,
			      uint64_t named_file)
{
	const char *path = index_path(&explainer->policy->index, named_file);
	char *text = path ? arena_alloc(explainer->arena, strlen(prefix) + strlen(path) + 1) : NULL;

	if (!text)
		return "";
	stpcpy(stpcpy(text, prefix), path);
	return text;
}

/* A terminal is also the process's `output`. It goes by the name that a row gives it. */
static bool is_released_to_terminal(const struct explainer *explainer)
{
	const Citadel__Question *question = explainer->refusal->question;
	struct problem unknown;
	struct label label;

	if (!has_output(question->destination, OUTPUT_KIND(TERMINAL)) ||
	    !label_read(explainer->policy, question->subject->label, &label, &unknown))
		return false;
	for (size_t i = 0; i < label.count; i++) {
		const struct indexed_rule *rule =
			rule_find_exception(explainer->policy, question->subject, label.tags[i],
					    question->destination, explainer->now);

		if (rule && rule->scope.destination.kind == POLICY_DESTINATION_TERMINAL)
			return true;
	}
	return false;
}

static char *output_name(const Citadel__Destination *destination)
{
	static char *const names[] = {
		[OUTPUT_KIND(NONE)] = "",	  [OUTPUT_KIND(TERMINAL)] = "terminal",
		[OUTPUT_KIND(FILE)] = "file",	  [OUTPUT_KIND(PIPE)] = "pipe",
		[OUTPUT_KIND(SOCKET)] = "socket", [OUTPUT_KIND(DEVICE)] = "device",
	};

	return destination && (size_t)destination->output_kind < ARRAY_SIZE(names)
		       ? names[destination->output_kind]
		       : "";
}

/* A question that comes with no path still has a destination: the nearest that a row names. */
static char *destination_of(const struct explainer *explainer)
{
	const Citadel__Destination *destination = explainer->refusal->question->destination;
	uint32_t peer = policy_peer_at(explainer->policy, destination);

	if (peer)
		return arena_printf(explainer->arena, POLICY_PEER_PREFIX "%s",
				    policy_peer(explainer->policy, peer)->name);
	if (is_released_to_terminal(explainer))
		return "terminal";
	if (explainer->refusal->object.len || !destination || destination->output ||
	    !destination->n_named_files)
		return advice_destination(explainer->refusal, explainer->arena);
	return spell_named_file(explainer,
				destination->kind ==
						CITADEL__DESTINATION_KIND__DESTINATION_KIND_SOCKET
					? "connect:"
					: "directory:",
				destination->named_files[0]);
}

static bool state_facts(struct explainer *explainer, struct problem *problem)
{
	const Citadel__Refusal *refusal = explainer->refusal;
	const Citadel__Subject *subject = refusal->question ? refusal->question->subject : NULL;
	Citadel__Explanation *explanation =
		arena_message(explainer->arena, &citadel__explanation__descriptor);

	if (!subject)
		return FAIL(problem, INVALID, "the refusal names no subject");
	if (!arena_succeeded(explainer->arena, problem))
		return false;
	explainer->explanation = explanation;
	explanation->time = refusal->time;
	explanation->pid = refusal->pid;
	explanation->uid = subject->uid;
	explanation->command = clip(refusal->command, MAX_COMMAND);
	explanation->object = clip(refusal->object, MAX_OBJECT);
	explanation->program = spell_named_file(explainer, "", subject->program);
	explanation->operation = operation_name(refusal->question->operation);
	explanation->subject_label = names_of(explainer, subject->label);
	explanation->object_label = names_of(explainer, refusal->question->object);
	explanation->destination = destination_of(explainer);
	explanation->output = output_name(refusal->question->destination);
	return true;
}

static Citadel__Explanation *conclude(const struct explainer *explainer, struct problem *problem)
{
	bool ok = sql_succeeded(&explainer->policy->sql, problem) &&
		  arena_succeeded(explainer->arena, problem);

	return ok ? explainer->explanation : NULL;
}

Citadel__Explanation *policy_state_facts(struct policy *policy, const Citadel__Refusal *facts,
					 struct arena *arena, struct problem *problem)
{
	struct explainer explainer = { policy, facts, .arena = arena };

	return state_facts(&explainer, problem) ? conclude(&explainer, problem) : NULL;
}

Citadel__Explanation *policy_explain(struct policy *policy, const Citadel__Refusal *refusal,
				     uint64_t now, struct arena *arena, struct problem *problem)
{
	Citadel__Obstacle **obstacles = arena_alloc(arena, MAX_OBSTACLES * sizeof(void *));
	char **because = arena_alloc(arena, MAX_BECAUSE * sizeof(*because));
	struct explainer explainer = { policy, refusal, now, arena, NULL };

	if (!state_facts(&explainer, problem))
		return NULL;
	explainer.explanation->obstacles = obstacles;
	explainer.explanation->because = because;
	if (refusal->reason.len)
		explainer.explanation->reason = kernel_reason(&explainer);
	else
		explain_verdict(&explainer);
	return conclude(&explainer, problem);
}
