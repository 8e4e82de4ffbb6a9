// SPDX-License-Identifier: Apache-2.0
/* citadel why, with a question: gets the policy, and prints the answer. */
#include "cli/ask/ask.h"

#include <stdlib.h>
#include <string.h>

#include "cli/analysis/obstacle.h"
#include "cli/compiler/compiler.h"
#include "cli/compiler/draft.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"

#define EXIT_REFUSED 1
/* Not 1, which would pass for a verdict. */
#define EXIT_NO_ANSWER 2

struct report {
	const Citadel__Policy *policy;
	const struct query *query;
	const struct answer *answer;
};

static struct citadel_label label_of(const struct names *names)
{
	return (struct citadel_label){ names->secrecy.items, names->integrity.items };
}

static char *names_text(const struct names *names)
{
	struct citadel_label label = label_of(names);

	return label_text(&label);
}

static json_t *json_of_names(const struct names *names)
{
	struct citadel_label label = label_of(names);

	return json_of_label(&label);
}

/* What a row has to do with the answer, in JSON and in text. */
struct bearing {
	const char *role, *heading;
};

static struct bearing bearing_of(const struct report *report, const struct row *row)
{
	if (row->effect == EFFECT_PATH)
		return (struct bearing){ "labels", "labelled by" };
	if (row->effect == EFFECT_CONFLICT)
		return (struct bearing){ "forbids", "forbidden by" };
	if (has_ended(row, report->query->now))
		return (struct bearing){ "expired", "expired row" };
	if (row->effect == EFFECT_CREDENTIAL)
		return (struct bearing){ "credential", "credential" };
	return (struct bearing){ "allows", "allowed by" };
}

static char *sql_of(const struct row *row)
{
	static const char *const tables[] = {
		[EFFECT_PATH] = "paths",	 [EFFECT_ADD] = "grants",
		[EFFECT_CREATE] = "grants",	 [EFFECT_REMOVE] = "grants",
		[EFFECT_RELEASE] = "releases",	 [EFFECT_ENDORSEMENT] = "endorsements",
		[EFFECT_CONFLICT] = "conflicts", [EFFECT_REVIEW] = "reviews",
		[EFFECT_TRIAL] = "trials",	 [EFFECT_CREDENTIAL] = "credentials",
		[EFFECT_SIGN] = "signers",
	};

	return row_sql(schema_find(tables[row->effect]), row->message);
}

static struct obstacle_report report_of(const struct query *query, const struct hindrance *obstacle)
{
	return (struct obstacle_report){
		.tag = obstacle->tag,
		.problem = obstacle->problem,
		.suggestion = &obstacle->suggestion,
		.command = "",
		.object = "",
		.executable = "",
		.program = "",
		.on_terminal = query->action == ACTION_TERMINAL,
		.scrutiny = SCRUTINY_FULL,
	};
}

/* In permissive mode no flow changes a label, whatever enforcing would do. */
static bool has_result(const struct report *report)
{
	return report->answer->allowed &&
	       (report->query->action >= ACTION_ADD || !permissive_row(report->policy));
}

static void print_labels(const struct report *report)
{
	const struct query *query = report->query;
	AUTO_FREE char *subject = names_text(&query->label);
	AUTO_FREE char *object = names_text(&report->answer->object);
	AUTO_FREE char *result = names_text(&report->answer->result);

	if (query->action >= ACTION_ADD || query->action == ACTION_PEER)
		say("  %-13sprocess %s", "labels", subject);
	else
		say("  %-13sprocess %s; object %s", "labels", subject, object);
	if (has_result(report) && query->action == ACTION_CREATE)
		print_field("new file", result);
	else if (has_result(report) && strcmp(result, subject) != 0)
		say("  %-13sprocess %s", "afterwards", result);
}

static void print_answer(const struct report *report)
{
	const struct answer *answer = report->answer;
	const struct query *query = report->query;
	bool destination = query->action >= ACTION_CONNECT && query->action <= ACTION_BACKUP;
	bool by_rule = answer->allowed && !answer->obstacle_count && query->action < ACTION_ADD;

	say("%s: user %s, %s%s%s", answer->allowed ? "Allowed" : "Refused", user_name(query->uid),
	    destination ? "" : query->verb, destination ? "" : " ", query->object);
	print_field("program", query->program);
	print_labels(report);
	for (size_t i = 0; i < answer->ground_count; i++) {
		const struct row *row = &answer->grounds[i];
		AUTO_FREE char *sql = sql_of(row);

		say("  %-13s%s:%u: %s", bearing_of(report, row).heading, report->policy->source,
		    row->line, sql);
		by_rule = by_rule && row->effect == EFFECT_PATH;
	}
	if (by_rule)
		print_field("reason", "the flow rule allows it, so it needs no row");
	for (size_t i = 0; i < answer->obstacle_count; i++) {
		struct obstacle_report obstacle = report_of(query, &answer->obstacles[i]);

		print_obstacle(&obstacle);
	}
	for (size_t i = 0; i < answer->because.count; i++)
		print_field("because", answer->because.items[i]);
	for (size_t i = 0; i < answer->notes.count; i++)
		print_field("note", answer->notes.items[i]);
}

static json_t *json_of_answer(const struct report *report)
{
	json_t *rows = must(json_array()), *obstacles = must(json_array());
	const struct answer *answer = report->answer;
	const struct query *query = report->query;

	for (size_t i = 0; i < answer->ground_count; i++) {
		const struct row *row = &answer->grounds[i];
		AUTO_FREE char *sql = sql_of(row);

		json_array_append_new(
			rows, json_pack("{ss sI so so}", "role", bearing_of(report, row).role,
					"line", (json_int_t)row->line, "sql", json_of_text(sql),
					"because", json_of_text(row->because)));
	}
	for (size_t i = 0; i < answer->obstacle_count; i++) {
		struct obstacle_report obstacle = report_of(query, &answer->obstacles[i]);

		json_array_append_new(obstacles, json_of_obstacle(&obstacle));
	}
	/* clang-format off */
	return json_pack("{sb so ss sI so so ss so so so so so so so so}",
		"allowed", answer->allowed,
		"source", json_of_text(report->policy->source),
		"mode", permissive_row(report->policy) ? "permissive" : "enforcing",
		"uid", (json_int_t)query->uid,
		"user", json_of_text(user_name(query->uid)),
		"program", json_of_text(query->program),
		"operation", query->verb,
		"object", json_of_text(query->object),
		"subject_label", json_of_names(&query->label),
		"object_label", query->action < ACTION_ADD ? json_of_names(&answer->object) : json_null(),
		"result_label", has_result(report) ? json_of_names(&answer->result) : json_null(),
		"rows", rows,
		"obstacles", obstacles,
		"because", json_of_list(answer->because.items),
		"notes", json_of_list(answer->notes.items));
	/* clang-format on */
}

static void list_named_tags(const struct query *query, struct list *tags)
{
	list_add_all(tags, query->label.secrecy.items);
	list_add_all(tags, query->label.integrity.items);
	list_add_all(tags, query->file_tags.items);
	if (*query->token_tag)
		list_add(tags, query->token_tag);
	if (query->action == ACTION_ADD || query->action == ACTION_REMOVE)
		list_add(tags, query->object);
	list_sort(tags);
}

/* The policy in force names the file that was at that path then, which the engine cannot know. */
static bool is_replaced(const char *program)
{
	for (uint32_t from = 0; *program;) {
		AUTO_RESULT struct citadel_survey *file = NULL;

		/* Programs come first. */
		if (citadel_survey(from, true, &file) < 0 || !file ||
		    strcmp(file->kind, "program") != 0)
			break;
		if (strcmp(file->path, program) == 0)
			return file->replaced;
		from = file->next;
	}
	return false;
}

/* No row for the program counts now. If one would, what is missing is no row. */
static bool ask_again_without_program(struct engine *engine, const struct query *query,
				      struct answer *answer)
{
	struct query nameless = *query;

	nameless.program[0] = '\0';
	answer_free(answer);
	*answer = (struct answer){ 0 };
	if (!answer_query(engine, &nameless, answer))
		return false;
	for (size_t i = 0; i < answer->obstacle_count; i++) {
		struct hindrance *obstacle = &answer->obstacles[i];

		replace(&obstacle->problem, replaced_problem(query->program));
		replace(&obstacle->suggestion.verbatim, must(strdup("")));
	}
	if (answer->obstacle_count)
		list_add(&answer->notes, REFRESH_ADVICE);
	return true;
}

static int answer_from(const Citadel__Policy *policy, const struct query *query, bool in_force,
		       bool json)
{
	AUTO_CATALOG struct catalog catalog = catalog_of(policy);
	AUTO_LIST struct list tags = { 0 };
	__attribute__((cleanup(engine_close))) struct engine engine = { 0 };
	__attribute__((cleanup(answer_free))) struct answer answer = { 0 };
	const struct report report = { policy, query, &answer };

	list_named_tags(query, &tags);
	if (!engine_open(&engine, &catalog, &tags) || !answer_query(&engine, query, &answer) ||
	    (in_force && answer.allowed && query->action != ACTION_PEER &&
	     is_replaced(query->program) && !ask_again_without_program(&engine, query, &answer))) {
		complain("%s", engine.problem.cause);
		return EXIT_NO_ANSWER;
	}
	if (answer.allowed && answer.obstacle_count)
		list_add(&answer.notes, permissive_row(policy) ? "only permissive mode allows it"
							       : "only a trial allows it");
	if (json)
		print_json(json_of_answer(&report));
	else
		print_answer(&report);
	return answer.allowed ? EXIT_SUCCESS : EXIT_REFUSED;
}

int ask_policy(const struct arguments *arguments)
{
	__attribute__((cleanup(query_free))) struct query query = { 0 };
	AUTO_DRAFT struct draft draft = { 0 };

	if (query_parse(arguments, &query) != EXIT_SUCCESS)
		return EXIT_USAGE;
	if ((arguments->policy ? load_draft(&draft, arguments->policy) : load_in_force(&draft)) < 0)
		return EXIT_NO_ANSWER;
	return answer_from(draft.policy.rows, &query, !arguments->policy, arguments->json);
}
