// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/review.h"

#include <time.h>

#include "cli/analysis/lockout.h"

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
