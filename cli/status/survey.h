/* SPDX-License-Identifier: Apache-2.0 */
/* What has happened, since `apply`, to the files that the policy names. */
#ifndef CITADEL_CLI_STATUS_SURVEY_H
#define CITADEL_CLI_STATUS_SURVEY_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct file_survey {
	/* False if it was not made: that takes root, and a monitor that answers. */
	bool made;
	/* It stopped at its limit. */
	bool partial;
	/* Applying the policy again would do away with some of the findings. */
	bool mendable;
	uint64_t files;
	/* An object for each thing that is wrong, and NULL if nothing is. */
	json_t *findings;
	/* Why it ended early, or NULL. */
	char *trouble;
};

void file_survey_make(struct file_survey *survey, bool all_files);
void file_survey_free(struct file_survey *survey);
void file_survey_print(const struct file_survey *survey);
json_t *json_of_file_survey(const struct file_survey *survey);

#endif
