// SPDX-License-Identifier: Apache-2.0
/* Rows as SQL and as JSON. */
#include <string.h>

#include "cli/compiler/compiler.h"
#include "cli/compiler/schema.h"
#include "cli/compiler/values.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

size_t count_rows(const Citadel__Policy *policy)
{
	size_t count = 0;

	for (const struct table *table = schema_tables(); table->name; table++)
		count += ROW_COUNT(policy, table);
	return count;
}

static bool is_set(const ProtobufCMessage *row, const ProtobufCFieldDescriptor *field)
{
	switch (field->type) {
	case PROTOBUF_C_TYPE_MESSAGE:
		return MEMBER(Citadel__Who *, row, field);
	case PROTOBUF_C_TYPE_UINT64:
		return MEMBER(uint64_t, row, field);
	case PROTOBUF_C_TYPE_BOOL:
		return MEMBER(protobuf_c_boolean, row, field);
	default:
		return *MEMBER(char *, row, field);
	}
}

/* Of a cell that is set, and is not a truth value. */
static char *cell_text(const ProtobufCMessage *row, const ProtobufCFieldDescriptor *field)
{
	if (field->type == PROTOBUF_C_TYPE_MESSAGE)
		return who_text(MEMBER(Citadel__Who *, row, field));
	if (field->type == PROTOBUF_C_TYPE_UINT64)
		return time_text(MEMBER(uint64_t, row, field));
	return format("%s", MEMBER(char *, row, field));
}

static char *cell_literal(const ProtobufCMessage *row, const ProtobufCFieldDescriptor *field)
{
	AUTO_FREE char *text = NULL;

	if (field->type == PROTOBUF_C_TYPE_BOOL)
		return format("TRUE");
	text = cell_text(row, field);
	return sql_literal(text);
}

static char *cell_key(const ProtobufCMessage *row, const ProtobufCFieldDescriptor *field)
{
	Citadel__Who who;

	if (field->type != PROTOBUF_C_TYPE_MESSAGE)
		return cell_literal(row, field);
	who = *MEMBER(Citadel__Who *, row, field);
	who.name = "";
	return who_text(&who);
}

typedef char *spell_cell(const ProtobufCMessage *row, const ProtobufCFieldDescriptor *field);

/* A whole statement for each row, so that one can be removed or moved by itself. */
static char *statement(const struct table *table, const ProtobufCMessage *row, spell_cell *spell)
{
	AUTO_LIST struct list names = { 0 };
	AUTO_LIST struct list values = { 0 };
	AUTO_FREE char *name_list = NULL;
	AUTO_FREE char *value_list = NULL;

	for (const struct column *column = table->columns; column->field; column++) {
		AUTO_FREE char *value = NULL;

		if (!is_set(row, column->field))
			continue;
		value = spell(row, column->field);
		list_add(&names, column->name);
		list_add(&values, value);
	}
	name_list = join(names.items, ", ");
	value_list = join(values.items, ", ");
	return format("INSERT INTO %s (%s) VALUES (%s);", table->name, name_list, value_list);
}

char *row_sql(const struct table *table, const ProtobufCMessage *row)
{
	return statement(table, row, cell_literal);
}

char *row_key(const struct table *table, const ProtobufCMessage *row)
{
	return statement(table, row, cell_key);
}

uint32_t row_line(const ProtobufCMessage *row)
{
	return MEMBER(uint32_t, row,
		      protobuf_c_message_descriptor_get_field_by_name(row->descriptor, "line"));
}

static void print_row(const struct table *table, const ProtobufCMessage *row)
{
	AUTO_FREE char *sql = row_sql(table, row);

	puts(sql);
}

void print_rows(const Citadel__Policy *policy)
{
	for (const struct table *table = schema_tables(); table->name; table++)
		for (size_t i = 0; i < ROW_COUNT(policy, table); i++)
			print_row(table, ROWS(policy, table)[i]);
}

static json_t *json_of_cell(const ProtobufCMessage *row, const ProtobufCFieldDescriptor *field)
{
	AUTO_FREE char *text = NULL;

	if (field->type == PROTOBUF_C_TYPE_BOOL)
		return json_boolean(is_set(row, field));
	if (is_set(row, field))
		text = cell_text(row, field);
	return json_of_text(text);
}

static json_t *json_of_row(const struct table *table, const ProtobufCMessage *row)
{
	json_t *object = must(json_pack("{sI}", "line", (json_int_t)row_line(row)));

	for (const struct column *column = table->columns; column->field; column++)
		json_object_set_new(object, column->name, json_of_cell(row, column->field));
	return object;
}

json_t *json_of_rows(const Citadel__Policy *policy)
{
	json_t *tables = must(json_object());

	for (const struct table *table = schema_tables(); table->name; table++) {
		json_t *rows = must(json_array());

		for (size_t i = 0; i < ROW_COUNT(policy, table); i++)
			json_array_append_new(rows, json_of_row(table, ROWS(policy, table)[i]));
		json_object_set_new(tables, table->name, rows);
	}
	return tables;
}
