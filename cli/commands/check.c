// SPDX-License-Identifier: Apache-2.0
/* citadel check. */
#include "cli/analysis/review.h"
#include "cli/analysis/warnings.h"
#include "cli/commands/commands.h"
#include "cli/compiler/compiler.h"
#include "cli/compiler/draft.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

static void print_json_with(json_t *report, const struct warnings *warnings)
{
	json_object_set_new(must(report), "warnings", json_of_warnings(warnings));
	print_json(report);
}

int command_check(const struct arguments *arguments)
{
	AUTO_DRAFT struct draft draft = { 0 };
	AUTO_WARNINGS struct warnings warnings = { 0 };
	size_t count;

	if (read_draft(&draft, arguments->operands[0]) < 0 || compile_draft(&draft) < 0 ||
	    review_draft(&draft, state_folder(arguments), &warnings) < 0)
		return EXIT_FAILURE;
	print_warnings(&warnings, draft.policy.rows->source);
	count = count_rows(draft.policy.rows);
	if (arguments->json)
		print_json_with(json_of_rows(draft.policy.rows), &warnings);
	else if (arguments->print)
		print_rows(draft.policy.rows);
	else
		say("%s: valid, %zu row%s", draft.name, count, plural(count));
	return EXIT_SUCCESS;
}
