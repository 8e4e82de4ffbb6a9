/* SPDX-License-Identifier: Apache-2.0 */
/* Rows that are valid, but very wide or of no effect. */
#ifndef CITADEL_CLI_ANALYSIS_WARNINGS_H
#define CITADEL_CLI_ANALYSIS_WARNINGS_H

#include <jansson.h>

#include "cli/analysis/catalog.h"
#include "cli/compiler/schema.h"
#include "cli/util/list.h"

struct warnings {
	/* In order of line. */
	struct warning {
		uint32_t line;
		/* "wide" or "void". */
		const char *kind;
		char *text;
		/* The key of a monitor for which the row is right, or NULL. It points into the
		 * rows. */
		const char *unless_monitor;
	} * items;
	size_t count;
};

struct warnings warnings_of(const struct catalog *catalog, const struct hidden_tables *hidden,
			    uint64_t now);
/* For each row of `signers` whose key is not among `keys`, which are sorted. */
void warnings_add_missing_keys(struct warnings *warnings, const Citadel__Policy *policy,
			       const struct list *keys);
/* A host's own row of `peers` needs no use. `key` may be empty. */
void warnings_drop_for_monitor(struct warnings *warnings, ProtobufCBinaryData key);
void warnings_free(struct warnings *warnings);

#define AUTO_WARNINGS __attribute__((cleanup(warnings_free)))

/* The first hundred, to standard error. */
void print_warnings(const struct warnings *warnings, const char *source);
json_t *json_of_warnings(const struct warnings *warnings);

#endif
