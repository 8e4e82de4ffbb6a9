/* SPDX-License-Identifier: Apache-2.0 */
/* The tables of policies/schema.sql, each paired with its field of a Policy. */
#ifndef CITADEL_CLI_COMPILER_SCHEMA_H
#define CITADEL_CLI_COMPILER_SCHEMA_H

#include <sqlite3.h>
#include <stdbool.h>

#include "bundle.pb-c.h"

#define SCHEMA_MAX_TABLES 16
#define SCHEMA_MAX_COLUMNS 12

struct column {
	char name[32];
	const ProtobufCFieldDescriptor *field;
};

struct table {
	const char *name;
	const ProtobufCFieldDescriptor *field;
	/* The SQL that creates it. */
	const char *definition;
	/* Added after the first release, so a policy may have its own table of this name. */
	bool can_be_hidden;
	/* In the schema's order. The last has no field. */
	struct column columns[SCHEMA_MAX_COLUMNS + 1];
};

/* For each of schema_tables(), the line where a policy hides it with its own; or 0. */
struct hidden_tables {
	uint32_t lines[SCHEMA_MAX_TABLES];
};

/* The last has no name. */
const struct table *schema_tables(void);
/* In any letter case. NULL if the schema has no such table. */
const struct table *schema_find(const char *name);
/* A new database in memory, with no tables. */
sqlite3 *schema_open_blank(void);

/* The member of `message` that `field` describes. */
#define MEMBER(type, message, field) (*(type *)((char *)(message) + (field)->offset))
/* The rows of `table` in `policy`, and how many there are. */
#define ROWS(policy, table) MEMBER(ProtobufCMessage **, policy, (table)->field)
#define ROW_COUNT(policy, table) (*(size_t *)((char *)(policy) + (table)->field->quantifier_offset))

#endif
