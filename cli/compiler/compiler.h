/* SPDX-License-Identifier: Apache-2.0 */
/* From SQL to a policy's rows, and back. Errors follow common/util/problem.h. */
#ifndef CITADEL_CLI_COMPILER_COMPILER_H
#define CITADEL_CLI_COMPILER_COMPILER_H

#include <jansson.h>

#include "bundle.pb-c.h"
#include "cli/compiler/schema.h"
#include "cli/util/file.h"
#include "common/util/arena.h"
#include "common/util/problem.h"

#define SOURCE_MAX_SIZE ((size_t)64 << 20)

/*
 * Runs the SQL in `source`, in a child process, and gives checked rows with no monitor or serial.
 * They belong to `arena`.
 */
MUST_CHECK Citadel__Policy *compile(const char *name, struct buffer *source, struct arena *arena,
				    struct hidden_tables *hidden, struct problem *problem);

size_t count_rows(const Citadel__Policy *policy);
/* Of a row of any table. */
uint32_t row_line(const ProtobufCMessage *row);
char *row_sql(const struct table *table, const ProtobufCMessage *row);
/* The same for two rows only if they say the same, however they name their user or group. */
char *row_key(const struct table *table, const ProtobufCMessage *row);
/* As SQL that compiles to the same rows. */
void print_rows(const Citadel__Policy *policy);
/* An object with an array of rows for each table. */
json_t *json_of_rows(const Citadel__Policy *policy);

#endif
