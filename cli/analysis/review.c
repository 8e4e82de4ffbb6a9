// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/review.h"

#include <time.h>

#include "cli/analysis/lockout.h"
#include "cli/host/request.h"

int review_draft(const struct draft *draft, const char *state, struct warnings *warnings)
{
	const Citadel__Policy *rows = draft->policy.rows;
	AUTO_CATALOG struct catalog catalog = catalog_of(rows);
	struct problem problem;

	if (!check_lockout(&catalog, state, &problem))
		return complain_at(rows->source, problem.line, problem.cause);
	*warnings = warnings_of(&catalog, &draft->hidden, (uint64_t)time(NULL));
	return 0;
}

void review_against_monitor(const struct draft *draft, struct warnings *warnings)
{
	const Citadel__Policy *rows = draft->policy.rows;
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	const Citadel__Keys *keys = rows && rows->n_signers ? request_keys(&arena) : NULL;
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_LIST struct list names = { 0 };

	if (rows && rows->n_peers && citadel_monitor_status(&status) == 0)
		warnings_drop_for_monitor(
			warnings,
			(ProtobufCBinaryData){ CITADEL_KEY_SIZE, (uint8_t *)status->monitor_key });
	if (!keys)
		return;
	for (size_t i = 0; i < keys->n_keys; i++)
		list_add(&names, keys->keys[i]->name);
	list_sort(&names);
	warnings_add_missing_keys(warnings, rows, &names);
}
