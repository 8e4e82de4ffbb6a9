// SPDX-License-Identifier: Apache-2.0
/* The tags that programs make at run time, each in a family. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/policy/cache.h"
#include "common/policy/internal.h"
#include "common/policy/privileges.h"
#include "common/policy/quotas.h"
#include "common/policy/rules.h"
#include "common/policy/tag_set.h"
#include "common/policy/tags.h"
#include "common/rows/syntax.h"

/* A family stands for a member whose name is random. */
static bool choose_name(struct policy *policy, const char *given, struct tag_name *name,
			struct problem *problem)
{
	char chosen[POLICY_MAX_TAG_NAME + 32];
	uint64_t number;

	if (!policy_parse_tag(given, name->text, problem))
		return false;
	if (!policy_is_family(name->text))
		return true;
	policy->random_bytes(&number, sizeof(number));
	(void)snprintf(chosen, sizeof(chosen), "%.*s%016" PRIx64, (int)strlen(name->text) - 1,
		       name->text, number);
	return policy_parse_tag(chosen, name->text, problem);
}

static bool create(struct policy *policy, const Citadel__Subject *caller, const char *name,
		   uint64_t now, Citadel__Tag *made, struct problem *problem)
{
	uint32_t family = declared_family(policy, name);
	uint32_t tag;

	/* Anyone can learn that a name is taken. */
	if (caller->label.len)
		return FAIL(problem, REFUSED, "only an unlabelled process may make a tag");
	if (!family)
		return FAIL(problem, NOT_FOUND, "the policy declares no family for '%s'", name);
	if (!privilege_require(policy, caller, family, POWER_CREATE, now, "", problem))
		return false;
	if (tag_find(policy, name))
		return FAIL(problem, EXISTS, "there is a tag '%s' already", name);
	if (!quota_allows_tag(policy, account_of(caller), problem))
		return false;
	tag = tag_declare(policy, name, is_integrity(family), problem);
	if (!tag)
		return false;
	sql_run(&policy->sql, "INSERT INTO members VALUES (?, ?, ?)",
		SQL_VALUES(SQL_INT(tag), SQL_INT(caller->uid), SQL_TEXT(name)));
	sql_run(&policy->sql,
		"INSERT INTO creators VALUES (?, 1) ON CONFLICT (uid) DO UPDATE SET tags = tags + 1",
		SQL_VALUES(SQL_INT(account_of(caller))));
	made->integrity = is_integrity(tag);
	made->uid = caller->uid;
	return true;
}

static Citadel__Tags *new_page(struct arena *arena)
{
	Citadel__Tags *page = arena_message(arena, &citadel__tags__descriptor);

	if (page)
		page->tags = arena_alloc(arena, POLICY_TAGS_PER_PAGE * sizeof(void *));
	return arena->exhausted ? NULL : page;
}

static Citadel__Tag *add_to_page(Citadel__Tags *page, const char *name, struct arena *arena)
{
	Citadel__Tag *tag = page ? arena_message(arena, &citadel__tag__descriptor) : NULL;

	if (tag) {
		tag->name = arena_text(arena, name);
		page->tags[page->n_tags++] = tag;
	}
	return tag;
}

Citadel__Tags *policy_create_tag(struct policy *policy, const Citadel__Subject *caller,
				 const char *given, uint64_t now, struct arena *arena,
				 struct problem *problem)
{
	Citadel__Tags *page = new_page(arena);
	struct tag_name name;
	Citadel__Tag *made;
	bool ok;

	if (!choose_name(policy, given, &name, problem))
		return NULL;
	made = add_to_page(page, name.text, arena);
	ok = arena_succeeded(arena, problem) &&
	     create(policy, caller, name.text, now, made, problem);
	return sql_succeeded(&policy->sql, problem) && ok ? page : NULL;
}

Citadel__Tags *policy_list_tags(struct policy *policy, int64_t uid, const char *after,
				struct arena *arena, struct problem *problem)
{
	/* Each goes along an index. Only an admin's can pass over rows. */
	static const char all[] =
		"SELECT tags.name, tag, uid FROM tags CROSS JOIN members ON tag = id"
		" WHERE tags.name > ? ORDER BY tags.name";
	static const char own[] =
		"SELECT name, tag, uid FROM members WHERE name > ? AND uid = ? ORDER BY name";
	SCOPED_ROW *row = sql_query(&policy->sql, uid < 0 ? all : own,
				    SQL_VALUES(SQL_TEXT(after), SQL_INT(uid)));
	Citadel__Tags *page = new_page(arena);
	bool more = row && page;

	for (; more && page->n_tags < POLICY_TAGS_PER_PAGE; more = sql_next(&policy->sql, row)) {
		Citadel__Tag *tag = add_to_page(page, sql_text(&policy->sql, row, 0), arena);

		if (!tag)
			break;
		tag->integrity = is_integrity((uint32_t)sqlite3_column_int64(row, 1));
		tag->uid = (uint32_t)sqlite3_column_int64(row, 2);
	}
	return sql_succeeded(&policy->sql, problem) && arena_succeeded(arena, problem) ? page
										       : NULL;
}
