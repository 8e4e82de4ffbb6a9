/* SPDX-License-Identifier: Apache-2.0 */
/* What has happened, since `apply`, to the files that the policy names. */
#ifndef CITADEL_CLI_SURVEY_H
#define CITADEL_CLI_SURVEY_H

#include <jansson.h>

#include "cli/base.h"

struct survey {
	/* False if it was not made: that takes root, and a monitor that answers. */
	bool made;
	/* It stopped at its limit. */
	bool partial;
	uint64_t files;
	/* An object for each thing that is wrong, and NULL if nothing is. */
	json_t *findings;
	/* Why it ended early, or NULL. */
	char *trouble;
};

void survey_make(struct survey *survey, bool all_files);
void survey_free(struct survey *survey);
void survey_print(const struct survey *survey);
json_t *json_of_survey(const struct survey *survey);

#endif
