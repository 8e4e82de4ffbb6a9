// SPDX-License-Identifier: Apache-2.0
#include "cli/compiler/schema.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "cli/util/memory.h"
#include "common/util/macros.h"

/* rules.mk makes this object depend on the file. */
__asm__(".pushsection .rodata\n"
	".globl schema_sql\n"
	"schema_sql: .incbin \"policies/schema.sql\"\n"
	".byte 0\n"
	".popsection");
extern const char schema_sql[];

/* This list never grows: a policy that was once accepted may use any other name. */
static const char *const reserved_names[] = { "tags",	      "paths",	   "grants",  "releases",
					      "endorsements", "conflicts", "settings" };

static bool is_reserved(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(reserved_names); i++)
		if (strcmp(name, reserved_names[i]) == 0)
			return true;
	return false;
}

sqlite3 *schema_open_blank(void)
{
	sqlite3 *db = NULL;
	bool opened = sqlite3_open(":memory:", &db) == SQLITE_OK &&
		      sqlite3_exec(db, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL) == SQLITE_OK;

	return must(opened ? db : NULL);
}

static char *definition_of(sqlite3 *db, const char *name)
{
	AUTO_FREE char *query = format("SELECT sql FROM sqlite_master WHERE name = '%s'", name);
	sqlite3_stmt *statement = NULL;
	char *definition;

	sqlite3_prepare_v2(db, query, -1, &statement, NULL);
	sqlite3_step(must(statement));
	definition = must(strdup(must((void *)sqlite3_column_text(statement, 0))));
	sqlite3_finalize(statement);
	return definition;
}

static void describe(sqlite3 *db, struct table *table)
{
	AUTO_FREE char *query = format("SELECT * FROM %s", table->name);
	sqlite3_stmt *statement = NULL;

	sqlite3_prepare_v2(db, query, -1, &statement, NULL);
	for (int i = 0; i < sqlite3_column_count(must(statement)); i++) {
		const char *name = must((char *)sqlite3_column_name(statement, i));
		bool source = strcmp(name, "source") == 0;
		struct column *column = &table->columns[i];

		assert(i < SCHEMA_MAX_COLUMNS);
		snprintf(column->name, sizeof(column->name), "%s", name);
		column->field = protobuf_c_message_descriptor_get_field_by_name(
			table->field->descriptor, source ? "destination" : name);
		assert(column->field);
	}
	sqlite3_finalize(statement);
}

const struct table *schema_tables(void)
{
	static struct table tables[SCHEMA_MAX_TABLES + 1];
	const ProtobufCMessageDescriptor *policy = &citadel__policy__descriptor;
	struct table *table = tables;
	sqlite3 *db;

	if (tables[0].name)
		return tables;
	db = schema_open_blank();
	must(sqlite3_exec(db, schema_sql, NULL, NULL, NULL) == SQLITE_OK ? db : NULL);
	for (unsigned int i = 0; i < policy->n_fields; i++) {
		if (policy->fields[i].label != PROTOBUF_C_LABEL_REPEATED)
			continue;
		assert(table < tables + SCHEMA_MAX_TABLES);
		table->field = &policy->fields[i];
		table->name = table->field->name;
		table->definition = definition_of(db, table->name);
		table->can_be_hidden = !is_reserved(table->name);
		describe(db, table++);
	}
	sqlite3_close(db);
	return tables;
}

const struct table *schema_find(const char *name)
{
	for (const struct table *table = schema_tables(); name && table->name; table++)
		if (strcasecmp(name, table->name) == 0)
			return table;
	return NULL;
}
