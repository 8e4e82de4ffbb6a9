// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/obstacle.h"

#include <string.h>

#include "cli/util/memory.h"
#include "cli/util/text.h"

void print_field(const char *name, const char *value)
{
	if (*value)
		say("  %-13s%s", name, value);
}

static char *row_of(const struct obstacle_report *report, const struct advice *advice)
{
	return advice->useless ? must(strdup("")) : suggestion_sql(report->suggestion, true);
}

static char *narrower_row_of(const struct obstacle_report *report, const struct advice *advice)
{
	/* Finding the program means looking at this machine's files. */
	bool may_look = !advice->useless && report->scrutiny == SCRUTINY_LOCAL;

	if (report->on_terminal && !advice->useless)
		return suggestion_for_terminal(report->suggestion, true);
	return suggestion_narrower(report->suggestion, may_look ? report->command : "");
}

void print_obstacle(const struct obstacle_report *report)
{
	AUTO_ADVICE struct advice advice = advice_on(report);
	AUTO_FREE char *row = row_of(report, &advice), *narrower = narrower_row_of(report, &advice);

	print_field("obstacle", advice.problem ? advice.problem : report->problem);
	for (size_t i = 0; i < advice.count; i++)
		print_field(i ? "or" : "safe fix", advice.fixes[i].text);
	print_field("missing row", row);
	print_field("narrower row", narrower);
	for (size_t i = 0; i < advice.warnings.count; i++)
		print_field("warning", advice.warnings.items[i]);
}

json_t *json_of_fixes(const struct advice *advice)
{
	json_t *array = must(json_array());

	for (const struct fix *fix = advice->fixes; fix < advice->fixes + advice->count; fix++)
		json_array_append_new(array,
				      json_pack("{so so so so}", "text", json_of_text(fix->text),
						"option", json_of_text(fix->option), "command",
						json_of_text(fix->command), "row",
						json_of_text(fix->row)));
	return array;
}

json_t *json_of_obstacle(const struct obstacle_report *report)
{
	AUTO_ADVICE struct advice advice = advice_on(report);
	AUTO_FREE char *row = row_of(report, &advice), *narrower = narrower_row_of(report, &advice);

	/* clang-format off */
	return must(json_pack("{so so so so so so}",
		"tag", json_of_text(report->tag),
		"problem", json_of_text(advice.problem ? advice.problem : report->problem),
		"fixes", json_of_fixes(&advice),
		"row", json_of_text(row),
		"narrower_row", json_of_text(narrower),
		"warnings", json_of_list(advice.warnings.items)));
	/* clang-format on */
}
