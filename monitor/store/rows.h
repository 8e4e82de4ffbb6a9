/* SPDX-License-Identifier: Apache-2.0 */
/* Copies rows between two databases, and nothing of how the first defines or lays them out. */
#ifndef CITADEL_MONITOR_STORE_ROWS_H
#define CITADEL_MONITOR_STORE_ROWS_H

#include <sqlite3.h>

/* Fills each table of @to from the same columns of @from. Returns an SQLite result. */
int rows_copy(sqlite3 *to, sqlite3 *from);

#endif
