/* SPDX-License-Identifier: Apache-2.0 */
/* citadel log --rows: the rows that the logged work lacked, as SQL to append to the policy. */
#ifndef CITADEL_CLI_LOG_ROWS_H
#define CITADEL_CLI_LOG_ROWS_H

#include <jansson.h>

#include "bundle.pb-c.h"
#include "cli/log/entry.h"
#include "cli/util/list.h"

/* Start with `filter` and `local`, which is as for entry_print(). */
struct needed_rows {
	const struct filter *filter;
	bool local;
	/* In the order that they came; and the index of each, by its SQL with the user's number. */
	struct needed_row *items;
	json_t *indexes;
	size_t count;
	/* Where permissive mode or a trial let files be made, each as a tag, a line end and a
	 * folder. */
	struct list folders;
	/* Events that were lost or cut short, or that had no room here. */
	uint64_t lost;
	/* The last entry put another policy in force, unless the next one retracts it. */
	bool superseded;
};

/* Takes every entry, oldest first, whether or not it matches the filter. */
void needed_rows_add(struct needed_rows *rows, const struct entry *entry);
void needed_rows_print(struct needed_rows *rows, bool json);
void needed_rows_free(struct needed_rows *rows);

/* own.c: the same for a user who cannot read the log. Returns the exit status. */
int own_rows_show(const struct filter *filter, bool json);

/* strays.c */

/* Notes the folder, if the entry is of a file that was made where no release covers. */
void strays_note(struct list *folders, const struct entry *entry);
/* Those that still have the tag, and that the policy does not name. Prints them if `array` is NULL.
 */
void strays_show(struct list *folders, const Citadel__Policy *policy, json_t *array);

#endif
