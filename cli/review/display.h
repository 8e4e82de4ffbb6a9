/* SPDX-License-Identifier: Apache-2.0 */
/* Prints a submission's files for a reviewer. */
#ifndef CITADEL_CLI_REVIEW_DISPLAY_H
#define CITADEL_CLI_REVIEW_DISPLAY_H

#include <jansson.h>

#include "cli/review/contents.h"

/* The width of the terminal that is standard output, or 0. Ask before taking on a label. */
unsigned int terminal_columns(void);

/* Unless `columns` is 0 it folds long lines, so that no part of one can pose as a heading. */
void display_files(const struct contents *contents, unsigned int columns);

json_t *json_of_files(const struct contents *contents);

#endif
