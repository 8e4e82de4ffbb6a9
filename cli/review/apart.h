/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Work that needs secrecy tags is done in a child, so that the command stays unlabelled. What the
 * child says may hold secret names, and comes out only where a release allows. Otherwise the parent
 * learns only the kind of trouble, from the exit status.
 */
#ifndef CITADEL_CLI_REVIEW_APART_H
#define CITADEL_CLI_REVIEW_APART_H

#include <stdbool.h>

#include "cli/util/list.h"

enum trouble {
	TROUBLE_NONE,
	TROUBLE_TAG,
	TROUBLE_READ,
	TROUBLE_WRITE,
	TROUBLE_TYPE,
	TROUBLE_CONTENTS,
	TROUBLE_CHANGED,
	TROUBLE_MALFORMED,
	/* The policy refused it its standard output. */
	TROUBLE_OUTPUT,
	/* It could not be started, or was killed. */
	TROUBLE_LOST,
};

struct failure {
	enum trouble trouble;
	char *text;
};

void failure_free(struct failure *failure);

#define AUTO_FAILURE __attribute__((cleanup(failure_free)))

/* Fills in `failure`, and returns false. */
bool fail_with(struct failure *failure, enum trouble trouble, const char *pattern, ...) PRINTF(3);

/* The same, in the words that are used where the details cannot be given. */
bool fail_plainly(struct failure *failure, enum trouble trouble);

/* Runs `work` in a child, and complains of any trouble but TROUBLE_OUTPUT. */
enum trouble work_apart(bool (*work)(const void *context, struct failure *failure),
			const void *context);

/* Adds secrecy tags to this process. The failure names the row that is missing. */
bool take_tags(const struct list *tags, struct failure *failure);

/* Adds to `tags` the secrecy tags of `fd` that this process lacks. */
bool find_lacking_tags(int fd, struct list *tags, struct failure *failure);

/* After TROUBLE_OUTPUT: names the releases that these tags lack. */
void explain_output(const struct list *tags);

#endif
