/* SPDX-License-Identifier: Apache-2.0 */
/* Compares the files that lie beside a receipt with what it says. */
#ifndef CITADEL_CLI_REVIEW_BESIDE_H
#define CITADEL_CLI_REVIEW_BESIDE_H

#include "cli/review/receipt.h"
#include "cli/util/list.h"

enum finding {
	/* None of the files is there, so the receipt has travelled alone. */
	FINDING_UNCHECKED,
	FINDING_MATCHES,
	FINDING_DIFFERS,
	FINDING_MISSING,
	FINDING_UNREADABLE,
};

/*
 * Gives a finding for each file, which the caller frees. For a submission, `others` gets what else
 * lies among the files. `path` is the receipt's.
 */
enum finding *check_beside(const char *path, const struct receipts *receipts, struct list *others);

#endif
