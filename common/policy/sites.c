// SPDX-License-Identifier: Apache-2.0
#include "common/policy/sites.h"

#include <stdio.h>
#include <string.h>

#include "common/policy/internal.h"
#include "common/rows/address.h"

/* The name ?1, and each wildcard that covers it. The range is for the index. */
#define NAME_MATCHES "(name = ?1 OR name > '*' AND name < '+' AND ?1 GLOB name)"

uint64_t site_insert(struct policy *policy, const char *text)
{
	struct policy_site site;
	struct problem problem;

	if (!policy_parse_site(text, &site, &problem))
		return 0;
	sql_run(&policy->sql,
		"INSERT OR IGNORE INTO sites (text, name, port, methods, path) VALUES (?, ?, ?, ?, ?)",
		SQL_VALUES(SQL_TEXT(text), SQL_TEXT(site.name), SQL_INT(site.port),
			   SQL_INT(site.methods), SQL_TEXT(site.path)));
	return (uint64_t)sql_number(&policy->sql, "SELECT id FROM sites WHERE text = ?",
				    SQL_VALUES(SQL_TEXT(text)));
}

void host_insert(struct policy *policy, const Citadel__HostRow *row)
{
	char canonical[POLICY_NETWORK_SIZE];
	uint8_t address[16] = { 0 }, prefix = 0;
	struct problem problem;
	bool placed =
		policy_parse_host_address(row->address, address, &prefix, canonical, &problem);

	sql_run(&policy->sql, "INSERT INTO hosts VALUES (?, ?, ?, ?)",
		SQL_VALUES(SQL_TEXT(row->name), SQL_BLOB(address, placed ? sizeof(address) : 0),
			   SQL_INT(prefix), SQL_TEXT(row->ca)));
}

bool site_of(const Citadel__Destination *destination, struct policy_site *site)
{
	char text[POLICY_MAX_DESTINATION + 1];
	struct problem problem;

	if (!destination || destination->kind != CITADEL__DESTINATION_KIND__DESTINATION_KIND_SITE ||
	    !destination->site.len || destination->site.len >= sizeof(text))
		return false;
	*(char *)mempcpy(text, destination->site.data, destination->site.len) = '\0';
	return policy_parse_site(text, site, &problem);
}

/* The query only narrows the search. What covers what is for policy_site_covers() to say. */
size_t sites_covering(struct policy *policy, const struct policy_site *wanted,
		      uint64_t ids[POLICY_MAX_COVERING_SITES])
{
	struct sql *sql = &policy->sql;
	SCOPED_ROW *row = sql_query(
		sql,
		"SELECT id, name, methods, path FROM sites WHERE " NAME_MATCHES
		" AND port = ?2 AND path = substr(?3 || '/', 1, length(path))"
		" ORDER BY path != '', length(path) DESC, text",
		SQL_VALUES(SQL_TEXT(wanted->name), SQL_INT(wanted->port), SQL_TEXT(wanted->path)));
	struct policy_site site;
	size_t count = 0;

	site.port = wanted->port;
	for (bool more = row; more && count < POLICY_MAX_COVERING_SITES;
	     more = sql_next(sql, row)) {
		(void)snprintf(site.name, sizeof(site.name), "%s", sql_text(sql, row, 1));
		site.methods = (uint8_t)sqlite3_column_int(row, 2);
		(void)snprintf(site.path, sizeof(site.path), "%s", sql_text(sql, row, 3));
		if (policy_site_covers(&site, wanted))
			ids[count++] = (uint64_t)sqlite3_column_int64(row, 0);
	}
	return count;
}

bool site_has_requests(struct policy *policy, const struct policy_site *wanted)
{
	return sql_number(&policy->sql,
			  "SELECT 1 FROM sites WHERE " NAME_MATCHES " AND port = ?2 AND path != ''",
			  SQL_VALUES(SQL_TEXT(wanted->name), SQL_INT(wanted->port)));
}

char *site_spell(struct policy *policy, uint64_t id, struct arena *arena)
{
	SCOPED_ROW *row = sql_query(&policy->sql, "SELECT text FROM sites WHERE id = ?",
				    SQL_VALUES(SQL_INT(id)));

	return row ? arena_text(arena, sql_text(&policy->sql, row, 0)) : "";
}

size_t site_path_length(struct policy *policy, uint64_t id)
{
	return (size_t)sql_number(&policy->sql, "SELECT length(path) FROM sites WHERE id = ?",
				  SQL_VALUES(SQL_INT(id)));
}

static sqlite3_stmt *host_rows(struct policy *policy, const char *name)
{
	return sql_query(&policy->sql,
			 "SELECT address, prefix, ca, name FROM hosts WHERE " NAME_MATCHES,
			 SQL_VALUES(SQL_TEXT(name)));
}

bool host_may_be_at(struct policy *policy, const char *name, const uint8_t address[16])
{
	bool found = policy_address_is_public(address);
	SCOPED_ROW *row = found ? NULL : host_rows(policy, name);

	for (bool more = row; more && !found; more = sql_next(&policy->sql, row))
		found = sql_bytes(row, 0).len == 16 &&
			policy_address_is_in(address, sql_bytes(row, 0).data,
					     (uint8_t)sqlite3_column_int(row, 1));
	return found;
}

void host_describe(struct policy *policy, const char *name, Citadel__Reach *reach,
		   struct arena *arena)
{
	SCOPED_ROW *row = host_rows(policy, name);

	reach->addresses =
		arena_alloc(arena, POLICY_MAX_HOST_ADDRESSES * sizeof(*reach->addresses));
	for (bool more = row && reach->addresses; more; more = sql_next(&policy->sql, row)) {
		const char *ca = sql_text(&policy->sql, row, 2);

		reach->direct |= sql_bytes(row, 0).len != 0;
		if (sqlite3_column_int(row, 1) == 128 &&
		    reach->n_addresses < POLICY_MAX_HOST_ADDRESSES)
			reach->addresses[reach->n_addresses++] =
				arena_copy(arena, sql_bytes(row, 0));
		if (!strstr(reach->ca, ca) && strlen(reach->ca) <= POLICY_MAX_AUTHORITY)
			reach->ca = arena_printf(arena, "%s%s\n", reach->ca, ca);
	}
}

static Citadel__RuleHost *host_of(struct sql *sql, sqlite3_stmt *row, struct arena *arena)
{
	Citadel__RuleHost *host = arena_message(arena, &citadel__rule_host__descriptor);
	char network[POLICY_NETWORK_SIZE] = "";

	if (!host)
		return NULL;
	if (sql_bytes(row, 0).len == 16)
		*policy_put_network(network, sql_bytes(row, 0).data,
				    (uint8_t)sqlite3_column_int(row, 1)) = '\0';
	host->address = arena_text(arena, network);
	host->has_ca = *sql_text(sql, row, 2) != '\0';
	host->name = arena_text(arena, sql_text(sql, row, 3));
	return host;
}

void hosts_list(struct policy *policy, Citadel__Rule *rule, struct arena *arena)
{
	struct policy_site site;
	struct problem problem;
	SCOPED_ROW *row = policy_parse_site(rule->destination, &site, &problem)
				  ? host_rows(policy, site.name)
				  : NULL;

	if (row)
		rule->hosts = arena_alloc(arena, POLICY_MAX_HOST_ADDRESSES * sizeof(void *));
	for (bool more = rule->hosts; more && rule->n_hosts < POLICY_MAX_HOST_ADDRESSES;
	     more = sql_next(&policy->sql, row)) {
		rule->hosts[rule->n_hosts] = host_of(&policy->sql, row, arena);
		if (!rule->hosts[rule->n_hosts])
			return;
		rule->n_hosts++;
	}
}
