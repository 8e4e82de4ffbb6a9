// SPDX-License-Identifier: Apache-2.0
/*
 * Finding the row that allows something. Every look-up is a seek in one index, and their number
 * depends on the question and on how many prefix lengths are in use, not on the number of rows.
 */
#include <stddef.h>
#include <string.h>

#include "monitor/policy/model.h"

/* Where a rule holds. A grant holds ANYWHERE. */
struct place_key {
	uint8_t kind;
	uint8_t prefix;
	uint16_t port;
	/* A masked address, or an anchor id. */
	uint8_t where[16];
};

/* Whom a rule is for. Ordered as bytes; `anyone` with no program comes first. */
struct holder {
	uint8_t kind;
	uint32_t id;
	uint64_t program;
} __attribute__((packed));

/* One blob, because SQLite compares that faster than four columns. */
struct rule_key {
	uint32_t tag;
	uint8_t power;
	struct place_key place;
	struct holder holder;
} __attribute__((packed));

/* What is being looked for, but for the place. */
struct search {
	struct policy *policy;
	const Citadel__Subject *subject;
	uint32_t tag;
	enum power power;
	uint64_t now;
	/* The key that the subject counts as, or 0. */
	uint32_t signer;
};

static struct place_key anchor_key(enum policy_place_kind kind, uint64_t anchor)
{
	struct place_key key = { .kind = kind };

	memcpy(key.where, &anchor, sizeof(anchor));
	return key;
}

static struct place_key connect_key(const uint8_t address[16], uint8_t prefix, uint16_t port)
{
	struct place_key key = { .kind = POLICY_PLACE_CONNECT, .prefix = prefix, .port = port };

	memcpy(key.where, address, sizeof(key.where));
	policy_address_mask(key.where, prefix);
	return key;
}

static struct place_key key_of_place(const struct rule *rule)
{
	const struct policy_place *place = rule->place;

	if (!place)
		return (struct place_key){ .kind = POLICY_PLACE_ANYWHERE };
	if (place->kind == POLICY_PLACE_CONNECT)
		return connect_key(place->address, place->prefix, place->port);
	if (place->kind == POLICY_PLACE_ACCEPT)
		return (struct place_key){ .kind = place->kind, .port = place->port };
	return anchor_key(place->kind, rule->anchor);
}

void rule_insert(struct policy *policy, const struct rule *rule)
{
	uint32_t id = rule->who->key.len ? signer_declare(policy, rule->who->key, rule->tag)
					 : rule->who->id;
	struct rule_key key = { rule->tag,
				rule->power,
				key_of_place(rule),
				{ (uint8_t)rule->who->kind, id, rule->program } };

	sql_run(&policy->sql, "INSERT INTO rules VALUES (?, ?, ?)",
		SQL_VALUES(SQL_BLOB(&key, sizeof(key)),
			   SQL_INT(rule->until ? rule->until : INT64_MAX),
			   SQL_TEXT(rule->because)));
	if (rule->until)
		sql_run(&policy->sql, "INSERT OR IGNORE INTO untils VALUES (?)",
			SQL_VALUES(SQL_INT(rule->until)));
	if (key.place.kind == POLICY_PLACE_CONNECT)
		sql_run(&policy->sql, "INSERT OR IGNORE INTO prefixes VALUES (?, ?)",
			SQL_VALUES(SQL_INT(policy_address_is_ipv4(key.place.where)),
				   SQL_INT(key.place.prefix)));
}

/* The holders that the subject counts as: each `who`, with its program and without. */
static size_t count_holders(const struct search *search)
{
	return 2 * (3 + search->subject->n_groups + (search->signer != 0));
}

static struct holder nth_holder(const struct search *search, size_t n)
{
	const Citadel__Subject *subject = search->subject;
	uint64_t program = n % 2 ? subject->program : 0;
	size_t who = n / 2;

	if (who == 0)
		return (struct holder){ CITADEL__WHO_KIND__WHO_KIND_ANYONE, 0, program };
	if (who == 1)
		return (struct holder){ CITADEL__WHO_KIND__WHO_KIND_USER, subject->uid, program };
	if (who == 3 + subject->n_groups)
		return (struct holder){ CITADEL__WHO_KIND__WHO_KIND_KEY, search->signer, program };
	return (struct holder){ CITADEL__WHO_KIND__WHO_KIND_GROUP,
				who == 2 ? subject->gid : subject->groups[who - 3], program };
}

static bool counts_as(const struct search *search, const struct holder *holder)
{
	for (size_t n = 0; n < count_holders(search); n++) {
		struct holder own = nth_holder(search, n);

		if (memcmp(&own, holder, sizeof(own)) == 0)
			return true;
	}
	return false;
}

/* Finds the first of the subject's holders that comes after @last. */
static bool holder_after(const struct search *search, const struct holder *last,
			 struct holder *next)
{
	bool found = false;

	for (size_t n = 0; n < count_holders(search); n++) {
		struct holder own = nth_holder(search, n);

		if (memcmp(&own, last, sizeof(own)) > 0 &&
		    (!found || memcmp(&own, next, sizeof(own)) < 0)) {
			*next = own;
			found = true;
		}
	}
	return found;
}

/*
 * Walks the place's holders and the subject's in step, each skipping to the other, so that neither
 * many rows nor many groups make it slow. A holder's first row is the one that lasts longest.
 */
static int64_t find_at(const struct search *search, struct place_key place)
{
	struct rule_key from = { search->tag, search->power, place, nth_holder(search, 0) };
	struct holder found;

	do {
		SCOPED_ROW *row = sql_query(
			&search->policy->sql,
			"SELECT key, ends, rowid FROM rules WHERE key >= ? ORDER BY key, ends DESC",
			SQL_VALUES(SQL_BLOB(&from, sizeof(from))));
		ProtobufCBinaryData key = row ? sql_bytes(row, 0) : (ProtobufCBinaryData){ 0 };

		if (key.len != sizeof(from) ||
		    memcmp(key.data, &from, offsetof(struct rule_key, holder)) != 0)
			return 0;
		memcpy(&found, key.data + offsetof(struct rule_key, holder), sizeof(found));
		if (search->now < (uint64_t)sqlite3_column_int64(row, 1) &&
		    counts_as(search, &found))
			return sqlite3_column_int64(row, 2);
	} while (holder_after(search, &found, &from.holder));
	return 0;
}

/* Only lengths of the address's own family are tried, so [::]/0 covers no IPv4 address. */
static int64_t find_connect(const struct search *search, const Citadel__Place *place)
{
	const uint8_t *address = place->address.data;
	bool ipv4 = policy_address_is_ipv4(address);
	int64_t rule = 0;

	for (size_t i = 0; !rule && i < search->policy->prefixes[ipv4].count; i++)
		rule = find_at(search,
			       connect_key(address, search->policy->prefixes[ipv4].lengths[i],
					   (uint16_t)place->port));
	return rule;
}

static int64_t find_anchored(const struct search *search, enum policy_place_kind kind,
			     const Citadel__Place *place)
{
	int64_t rule = 0;

	for (size_t i = 0; !rule && i < place->n_anchors; i++)
		rule = find_at(search, anchor_key(kind, place->anchors[i]));
	return rule;
}

static int64_t find_named(const struct search *search, const Citadel__Place *place)
{
	switch (place->kind) {
	case CITADEL__PLACE_KIND__PLACE_KIND_CONNECT:
		return find_connect(search, place);
	case CITADEL__PLACE_KIND__PLACE_KIND_ACCEPT:
		return find_at(search, (struct place_key){ .kind = POLICY_PLACE_ACCEPT,
							   .port = (uint16_t)place->port });
	case CITADEL__PLACE_KIND__PLACE_KIND_SOCKET:
		return find_anchored(search, POLICY_PLACE_SOCKET, place);
	case CITADEL__PLACE_KIND__PLACE_KIND_DIRECTORY:
		return find_anchored(search, POLICY_PLACE_DIRECTORY, place);
	default:
		return 0;
	}
}

static int64_t find_covering(const struct search *search, const Citadel__Place *place)
{
	int64_t rule = place ? find_named(search, place) : 0;

	if (!rule && place && place->output)
		rule = find_at(search, (struct place_key){ .kind = POLICY_PLACE_OUTPUT });
	return rule ? rule : find_at(search, (struct place_key){ .kind = POLICY_PLACE_ANYWHERE });
}

static int64_t find(struct search search, const Citadel__Place *place)
{
	int64_t rule;

	search.signer = signer_for(search.policy, search.subject, search.tag);
	rule = find_covering(&search, place);
	if (rule)
		return rule;
	search.tag = tag_family(search.policy, search.tag);
	return search.tag ? find_covering(&search, place) : 0;
}

int64_t rule_find_grant(struct policy *policy, const Citadel__Subject *subject, uint32_t tag,
			enum power power, uint64_t now)
{
	return subject->frozen ? 0
			       : find((struct search){ policy, subject, tag, power, now, 0 }, NULL);
}

int64_t rule_find_exception(struct policy *policy, const Citadel__Subject *subject, uint32_t tag,
			    const Citadel__Place *place, uint64_t now)
{
	return find((struct search){ policy, subject, tag, POWER_EXCEPTION, now, 0 }, place);
}

/* The lowest tag from @from up that conflicts with @tag, or 0. */
static uint32_t next_rival(struct policy *policy, uint32_t tag, uint32_t from)
{
	return (uint32_t)sql_number(
		&policy->sql,
		"SELECT high FROM conflicts WHERE low = ? AND high >= ? ORDER BY high",
		SQL_VALUES(SQL_INT(tag), SQL_INT(from)));
}

static bool are_rivals(struct policy *policy, uint32_t one, uint32_t other)
{
	uint32_t high = one < other ? other : one;

	return one && other && next_rival(policy, one < other ? one : other, high) == high;
}

/* A row on a family stands for one on each member, so every pair has to be tried. */
static bool find_among_families(struct policy *policy, const struct label *label, uint32_t pair[2])
{
	uint32_t families[POLICY_MAX_LABEL_TAGS];
	const uint32_t *tags = label->tags;

	for (size_t j = 0; j < label->count; j++) {
		families[j] = tag_family(policy, tags[j]);
		for (size_t i = 0; i < j; i++) {
			if (are_rivals(policy, tags[i], tags[j]) ||
			    are_rivals(policy, tags[i], families[j]) ||
			    are_rivals(policy, families[i], tags[j]) ||
			    are_rivals(policy, families[i], families[j])) {
				pair[0] = tags[i];
				pair[1] = tags[j];
				return true;
			}
		}
	}
	return false;
}

bool conflict_find(struct policy *policy, const struct label *label, uint32_t pair[2])
{
	if (policy->has_family_conflicts)
		return find_among_families(policy, label, pair);
	for (size_t i = 0; i < label->count; i++) {
		for (size_t j = i + 1; j < label->count; j++) {
			uint32_t rival = next_rival(policy, label->tags[i], label->tags[j]);

			if (!rival)
				break;
			if (label_has(label, rival)) {
				pair[0] = label->tags[i];
				pair[1] = rival;
				return true;
			}
		}
	}
	return false;
}
