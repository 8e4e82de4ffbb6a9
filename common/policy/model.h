/* SPDX-License-Identifier: Apache-2.0 */
/* What the files behind policy.h share. Nothing outside the module includes this. */
#ifndef CITADEL_COMMON_POLICY_MODEL_H
#define CITADEL_COMMON_POLICY_MODEL_H

#include "common/policy/index.h"
#include "common/policy/policy.h"
#include "common/rows/syntax.h"
#include "common/util/sql.h"

struct policy {
	struct sql sql;
	policy_random_fn *random_bytes;
	struct cache *cache;
	struct index index;
	/* From policy_load() until policy_end_load(), the index of the rows before. */
	struct index replaced;
};

/* quotas.c: each user may make only so many labels and tags. */

/* The user whose quotas @subject counts against. It gives no privilege. */
static inline uint32_t account_of(const Citadel__Subject *subject)
{
	return subject->account ? subject->account : subject->uid;
}

/* Who a new label is counted against: an account, with this added for its labelled processes. */
#define MAKER_LABELLED ((int64_t)1 << 32)
#define MAKER_OWNER (-1)

static inline int64_t maker_of(const Citadel__Subject *subject)
{
	return account_of(subject) + (subject->label.len ? MAKER_LABELLED : 0);
}

MUST_CHECK bool quota_allows_label(struct policy *policy, int64_t maker, struct problem *problem);
MUST_CHECK bool quota_allows_tag(struct policy *policy, uint32_t account, struct problem *problem);

/* labels.c */

/* A tag is a number that is never 0, and odd if its kind is integrity. */
static inline bool is_integrity(uint32_t tag)
{
	return tag & 1;
}

static inline const char *kind_name(uint32_t tag)
{
	return is_integrity(tag) ? "integrity" : "secrecy";
}

struct tag_name {
	char text[POLICY_MAX_TAG_NAME + 1];
};

/* 0 if no policy has ever declared it. */
uint32_t tag_find(struct policy *policy, const char *name);
/* The tag, made if it is new. 0 on failure. */
uint32_t tag_declare(struct policy *policy, const char *name, bool integrity,
		     struct problem *problem);

struct tag_facts {
	uint32_t family;
	struct tag_name name;
};

/* Valid until the next call for any tag. Zeros if there is no such tag. */
const struct tag_facts *tag_facts(struct policy *policy, uint32_t tag);
struct tag_name tag_name(struct policy *policy, uint32_t tag);

/* In rising order. */
struct label {
	size_t count;
	uint32_t tags[POLICY_MAX_LABEL_TAGS];
};

bool label_has(const struct label *label, uint32_t tag);
bool label_equal(const struct label *a, const struct label *b);
/* Does @other have every tag of that kind that @label has? */
bool label_within(const struct label *label, const struct label *other, bool integrity);
/* False if there is no room. */
MUST_CHECK bool label_add(struct label *label, uint32_t tag);
void label_remove(struct label *label, uint32_t tag);

MUST_CHECK bool label_read(struct policy *policy, ProtobufCBinaryData id, struct label *label,
			   struct problem *problem);
/* Would label_identify() succeed? */
MUST_CHECK bool label_is_available(struct policy *policy, const struct label *label, int64_t maker,
				   struct problem *problem);
/* The id of @label, made if it is new. */
MUST_CHECK bool label_identify(struct policy *policy, const struct label *label, int64_t maker,
			       struct policy_label_id *id, struct problem *problem);
/* Check @arena->exhausted afterwards. */
Citadel__Label *label_names(struct policy *policy, const struct label *label, struct arena *arena);

/* cache.c */

/* It takes @db's rollback hook. NULL if there is no memory. */
struct cache *cache_open(sqlite3 *db);
void cache_close(struct cache *cache, sqlite3 *db);
void cache_clear(struct cache *cache);

MUST_CHECK bool cache_get_label(struct cache *cache, const uint8_t id[POLICY_LABEL_ID_SIZE],
				struct label *label);
/* A hidden label is one that only labelled processes have needed. */
MUST_CHECK bool cache_get_id(struct cache *cache, const struct label *label, bool even_if_hidden,
			     uint8_t id[POLICY_LABEL_ID_SIZE]);
void cache_put_label(struct cache *cache, const uint8_t id[POLICY_LABEL_ID_SIZE],
		     const struct label *label, bool in_the_open);
/* NULL if it is not there. */
const struct tag_facts *cache_get_tag(struct cache *cache, uint32_t tag);
/* Returns the cache's copy. */
const struct tag_facts *cache_put_tag(struct cache *cache, uint32_t tag,
				      const struct tag_facts *facts);

/* families.c */

/* The family that the policy declares for a tag called @name, of whatever kind; or 0. */
uint32_t declared_family(struct policy *policy, const char *name);
/* The family that the policy declares for @tag, or 0. */
uint32_t tag_family(struct policy *policy, uint32_t tag);
/* Does the policy declare it, or its family? */
bool tag_is_declared(struct policy *policy, uint32_t tag);
/* The uid that made it at run time, or -1. */
int64_t tag_creator(struct policy *policy, uint32_t tag);

/* tokens.c */

/* A number, not 0, for a key that a row on @tag names. It lasts until the next policy_load(). */
uint32_t signer_declare(struct policy *policy, ProtobufCBinaryData key, uint32_t tag);
/* The number of the key that @subject counts as for @tag, or 0. */
uint32_t signer_for(struct policy *policy, const Citadel__Subject *subject, uint32_t tag);

/* rules.c: a rule is a row of grants, releases or endorsements, as it is looked up. */

/* The kernel keeps these numbers, in delegations, for as long as it runs. */
enum power {
	POWER_ADD,
	POWER_REMOVE,
	POWER_CREATE,
	POWER_AUTOMATIC,
	/* A release or an endorsement, according to the tag's kind. */
	POWER_EXCEPTION,
};

struct rule {
	uint32_t tag;
	enum power power;
	/* NULL in a grant. */
	const struct policy_place *place;
	/* Of the place, if it is a directory or a socket. */
	uint64_t anchor;
	const Citadel__Who *who;
	uint64_t program;
	uint64_t until;
	const char *because;
};

void rule_insert(struct policy *policy, const struct rule *rule);

/* Each gives a rule, on @tag or its family, that counts; or NULL. */
const struct indexed_rule *rule_find_grant(struct policy *policy, const Citadel__Subject *subject,
					   uint32_t tag, enum power power, uint64_t now);
const struct indexed_rule *rule_find_exception(struct policy *policy,
					       const Citadel__Subject *subject, uint32_t tag,
					       const Citadel__Place *place, uint64_t now);

void conflict_insert(struct policy *policy, uint32_t one, uint32_t other, const char *because);
/* Finds two tags of @label that conflict, the lower first. */
bool conflict_find(struct policy *policy, const struct label *label, uint32_t pair[2]);

/* privileges.c: what a process holds by a rule, as a tag's creator, or by delegation. */

MUST_CHECK bool power_from_word(const char *word, enum power *power, struct problem *problem);
bool privilege_is_held(struct policy *policy, const Citadel__Subject *subject, uint32_t tag,
		       enum power power, uint64_t now);
/* @context starts the refusal, if the need for the privilege is not plain. */
MUST_CHECK bool privilege_require(struct policy *policy, const Citadel__Subject *subject,
				  uint32_t tag, enum power power, uint64_t now, const char *context,
				  struct problem *problem);
/* Requires `remove` on each secrecy tag that @has has and @lacks lacks. */
MUST_CHECK bool privilege_to_let_out(struct policy *policy, const Citadel__Subject *subject,
				     const struct label *has, const struct label *lacks,
				     uint64_t now, const char *context, struct problem *problem);

/* decide.c */

/* What an operation needs beyond the flow rule. */
enum need {
	/* A rule can meet these. */
	NEED_RELEASE,
	NEED_ENDORSEMENT,
	NEED_AUTOMATIC,
	/* No rule meets these: the subject must have the tag already. */
	NEED_INTEGRITY,
	NEED_SECRECY,
};

struct finding {
	enum need need;
	uint32_t tag;
	/* The rule that meets the need, or NULL. */
	const struct indexed_rule *rule;
};

struct judgement {
	struct label subject;
	struct label object;
	/* The subject's label after a READ or LOOKUP, or the new object's after a CREATE. */
	struct label next;
	/* @next would have too many tags. */
	bool overflow;
	/* Two tags that @next must not hold together, or zeros. */
	uint32_t conflict[2];
	size_t count;
	struct finding findings[2 * POLICY_MAX_LABEL_TAGS];
};

/* Reads the labels of @question into @judgement. Fails if it is malformed or one is unknown. */
MUST_CHECK bool judge_prepare(struct policy *policy, const Citadel__Question *question,
			      struct judgement *judgement, struct problem *problem);

/* The verdict when enforcing, with all that it rests on. Decisions and explanations share it. */
Citadel__Verdict judge(struct policy *policy, const Citadel__Question *question, uint64_t now,
		       struct judgement *judgement);

/* The rule that meets @finding's need at @now, or NULL. */
const struct indexed_rule *judge_find_rule(struct policy *policy, const Citadel__Question *question,
					   const struct finding *finding, uint64_t now);

/* advice.c */

/* How a policy would write the place of @refusal; "" if only `anywhere` covers it. */
char *advice_destination(const Citadel__Refusal *refusal, struct arena *arena);

/* Words and a row for a need that is not met. @explanation has its destination and program. */
void advice_for(struct policy *policy, const Citadel__Question *question,
		const struct finding *finding, const Citadel__Explanation *explanation,
		uint64_t now, struct arena *arena, Citadel__Obstacle *obstacle);

#endif
