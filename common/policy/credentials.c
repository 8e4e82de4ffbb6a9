// SPDX-License-Identifier: Apache-2.0
#include "common/policy/credentials.h"

#include <string.h>
#include <strings.h>

#include "common/policy/internal.h"
#include "common/policy/rules.h"
#include "common/policy/sites.h"

/* Of two rows that set one header at one destination, the one with the lower number wins. */
static int breadth(const Citadel__CredentialRow *row)
{
	int who = 0;

	if (row->who->kind == CITADEL__WHO_KIND__WHO_KIND_GROUP)
		who = 1;
	if (row->who->kind == CITADEL__WHO_KIND__WHO_KIND_ANYONE)
		who = 2;
	return 2 * who + !*row->program;
}

uint64_t credential_insert(struct policy *policy, const Citadel__CredentialRow *row)
{
	sql_run(&policy->sql,
		"INSERT INTO credentials (site, secret, header, breadth) VALUES (?, ?, ?, ?)",
		SQL_VALUES(SQL_INT(site_insert(policy, row->destination)), SQL_TEXT(row->secret),
			   SQL_TEXT(row->header), SQL_INT(breadth(row))));
	return (uint64_t)sql_number(&policy->sql, "SELECT max(id) FROM credentials", NULL);
}

void credential_describe(struct policy *policy, uint64_t id, Citadel__Rule *into,
			 struct arena *arena)
{
	struct sql *sql = &policy->sql;
	SCOPED_ROW *row =
		sql_query(sql, "SELECT site, secret, header FROM credentials WHERE id = ?",
			  SQL_VALUES(SQL_INT(id)));

	if (!row)
		return;
	into->destination = site_spell(policy, (uint64_t)sqlite3_column_int64(row, 0), arena);
	into->secret = arena_text(arena, sql_text(sql, row, 1));
	into->header = arena_text(arena, sql_text(sql, row, 2));
}

static bool sets_header(const struct credential *found, size_t count, const char *header)
{
	for (size_t i = 0; i < count; i++)
		if (strncasecmp(found[i].header, header, strcspn(header, ":") + 1) == 0)
			return true;
	return false;
}

size_t credentials_find(struct policy *policy, const Citadel__Subject *subject,
			const struct label *label, const struct policy_site *request, uint64_t now,
			struct arena *arena, struct credential found[POLICY_MAX_CREDENTIALS])
{
	uint64_t sites[POLICY_MAX_COVERING_SITES];
	size_t site_count = sites_covering(policy, request, sites), count = 0;
	struct sql *sql = &policy->sql;

	for (size_t i = 0; i < site_count; i++) {
		SCOPED_ROW *row =
			sql_query(sql,
				  "SELECT id, secret, header FROM credentials WHERE site = ?"
				  " ORDER BY breadth, secret, header",
				  SQL_VALUES(SQL_INT(sites[i])));

		for (bool more = row; more && count < POLICY_MAX_CREDENTIALS;
		     more = sql_next(sql, row)) {
			const struct indexed_rule *rule = NULL;

			for (size_t tag = 0; !rule && tag < label->count; tag++)
				rule = rule_find_by_id(policy, subject, label->tags[tag],
						       POWER_CREDENTIAL,
						       (uint64_t)sqlite3_column_int64(row, 0), now);
			if (rule && !sets_header(found, count, sql_text(sql, row, 2)))
				found[count++] = (struct credential){
					rule, arena_text(arena, sql_text(sql, row, 1)),
					arena_text(arena, sql_text(sql, row, 2))
				};
		}
	}
	return count;
}
