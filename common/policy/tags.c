// SPDX-License-Identifier: Apache-2.0
#include "common/policy/tags.h"

#include <string.h>

#include "common/policy/internal.h"
#include "common/policy/tag_set.h"
#include "common/rows/syntax.h"

uint32_t tag_find(struct policy *policy, const char *name)
{
	return (uint32_t)sql_number(&policy->sql, "SELECT id FROM tags WHERE name = ?",
				    SQL_VALUES(SQL_TEXT(name)));
}

uint32_t tag_declare(struct policy *policy, const char *name, bool integrity,
		     struct problem *problem)
{
	uint32_t tag = tag_find(policy, name);
	uint32_t count;

	if (tag && is_integrity(tag) != integrity) {
		problem_set(
			problem, CITADEL__CODE__CODE_INVALID,
			"the kind of '%s' is %s, and a tag keeps its kind for ever; choose another name",
			name, kind_name(tag));
		return 0;
	}
	if (tag)
		return tag;
	count = (uint32_t)sql_number(&policy->sql, "SELECT max(id) FROM tags", NULL) / 2;
	if (count >= POLICY_MAX_TAGS) {
		problem_set(problem, CITADEL__CODE__CODE_LIMIT,
			    "the monitor holds %d tags already, which is the limit",
			    POLICY_MAX_TAGS);
		return 0;
	}
	tag = 2 * (count + 1) + integrity;
	sql_run(&policy->sql, "INSERT INTO tags VALUES (?, ?)",
		SQL_VALUES(SQL_INT(tag), SQL_TEXT(name)));
	return tag;
}

uint32_t declared_family(struct policy *policy, const char *name)
{
	char family[POLICY_MAX_TAG_NAME + 1];

	if (!policy_family_of(name, family))
		return 0;
	return (uint32_t)sql_number(&policy->sql,
				    "SELECT id FROM tags JOIN declared ON tag = id WHERE name = ?",
				    SQL_VALUES(SQL_TEXT(family)));
}

static const struct tag_facts *read_tag(struct policy *policy, uint32_t tag)
{
	static const struct tag_facts unknown;
	SCOPED_ROW *row = sql_query(&policy->sql, "SELECT name FROM tags WHERE id = ?",
				    SQL_VALUES(SQL_INT(tag)));
	struct tag_facts facts = { 0 };

	if (!row)
		return &unknown;
	strncpy(facts.name.text, sql_text(&policy->sql, row, 0), POLICY_MAX_TAG_NAME);
	if (policy->index.has_families)
		facts.family = declared_family(policy, facts.name.text);
	/* An earlier policy may have declared the tag with the other kind. */
	if (is_integrity(facts.family) != is_integrity(tag))
		facts.family = 0;
	return policy->sql.error ? &unknown : cache_put_tag(policy->cache, tag, &facts);
}

const struct tag_facts *tag_facts(struct policy *policy, uint32_t tag)
{
	const struct tag_facts *facts = cache_get_tag(policy->cache, tag);

	return facts ? facts : read_tag(policy, tag);
}

struct tag_name tag_name(struct policy *policy, uint32_t tag)
{
	return tag_facts(policy, tag)->name;
}

uint32_t tag_family(struct policy *policy, uint32_t tag)
{
	return policy->index.has_families ? tag_facts(policy, tag)->family : 0;
}

bool tag_is_declared(struct policy *policy, uint32_t tag)
{
	return sql_number(&policy->sql, "SELECT 1 FROM declared WHERE tag = ?",
			  SQL_VALUES(SQL_INT(tag))) ||
	       tag_family(policy, tag);
}

int64_t tag_creator(struct policy *policy, uint32_t tag)
{
	return sql_number(&policy->sql, "SELECT uid + 1 FROM members WHERE tag = ?",
			  SQL_VALUES(SQL_INT(tag))) -
	       1;
}
