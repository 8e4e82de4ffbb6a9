// SPDX-License-Identifier: Apache-2.0
/*
 * Finding the row that allows something. Every look-up is a seek in the index, and their number
 * depends on the question and on how many prefix lengths are in use, not on the number of rows.
 */
#include "common/policy/rules.h"

#include <stdio.h>
#include <string.h>

#include "common/policy/internal.h"
#include "common/policy/peers.h"
#include "common/policy/signers.h"
#include "common/policy/sites.h"
#include "common/policy/tags.h"
#include "common/rows/syntax.h"

/* What is being looked for, but for the destination. */
struct search {
	struct policy *policy;
	const Citadel__Subject *subject;
	uint32_t tag;
	enum power power;
	uint64_t now;
	/* The key that the subject counts as, or 0. */
	uint32_t signer;
	/* If set, the path of a program: rules for one with a like name count, and no others. */
	const char *namesake;
};

static struct holder holder_of(Citadel__WhoKind kind, uint32_t id, uint64_t program)
{
	return (struct holder){ (uint64_t)kind << 32 | id, program };
}

static struct destination_key id_key(enum policy_destination_kind kind, uint64_t id)
{
	struct destination_key key = { .kind = kind };

	memcpy(key.where, &id, sizeof(id));
	return key;
}

uint64_t rule_id(const struct indexed_rule *rule)
{
	uint64_t id;

	memcpy(&id, rule->scope.destination.where, sizeof(id));
	return id;
}

static struct destination_key connect_key(const uint8_t address[16], uint8_t prefix, uint16_t port)
{
	struct destination_key key = { .kind = POLICY_DESTINATION_CONNECT,
				       .prefix = prefix,
				       .port = port };

	memcpy(key.where, address, sizeof(key.where));
	policy_address_mask(key.where, prefix);
	return key;
}

static struct destination_key key_of_destination(const struct rule *rule)
{
	const struct policy_destination *destination = rule->destination;

	if (!destination)
		return id_key(POLICY_DESTINATION_ANYWHERE, rule->id);
	if (destination->kind == POLICY_DESTINATION_CONNECT)
		return connect_key(destination->address, destination->prefix, destination->port);
	if (destination->kind == POLICY_DESTINATION_ACCEPT)
		return (struct destination_key){ .kind = destination->kind,
						 .port = destination->port };
	return id_key(destination->kind, rule->id);
}

void rule_insert(struct policy *policy, const struct rule *rule)
{
	uint32_t id = rule->who->key.len ? signer_declare(policy, rule->who->key, rule->tag)
					 : rule->who->id;
	struct rule_scope scope = { rule->tag, rule->power, key_of_destination(rule) };

	index_add_rule(&policy->index, scope, holder_of(rule->who->kind, id, rule->program),
		       rule->until, rule->because);
	if (rule->until)
		sql_run(&policy->sql, "INSERT OR IGNORE INTO untils VALUES (?)",
			SQL_VALUES(SQL_INT(rule->until)));
}

/* How many of `anyone`, users, groups and keys the subject counts as. */
static size_t count_whos(const struct search *search)
{
	return 3 + search->subject->n_groups + (search->signer != 0);
}

/* With no program. */
static struct holder nth_who(const struct search *search, size_t n)
{
	const Citadel__Subject *subject = search->subject;

	if (n == 0)
		return holder_of(CITADEL__WHO_KIND__WHO_KIND_ANYONE, 0, 0);
	if (n == 1)
		return holder_of(CITADEL__WHO_KIND__WHO_KIND_USER, subject->uid, 0);
	if (n == 3 + subject->n_groups)
		return holder_of(CITADEL__WHO_KIND__WHO_KIND_KEY, search->signer, 0);
	return holder_of(CITADEL__WHO_KIND__WHO_KIND_GROUP,
			 n == 2 ? subject->gid : subject->groups[n - 3], 0);
}

/* A link such as python3 usually leads to a longer name. */
static bool is_namesake(const struct search *search, uint64_t program)
{
	const char *path = program ? index_path(&search->policy->index, program) : NULL;
	const char *name = path ? strrchr(path, '/') : NULL;

	return name && strncmp(strrchr(search->namesake, '/'), name, strlen(name)) == 0;
}

static bool counts_as(const struct search *search, struct holder holder)
{
	if (search->namesake ? !is_namesake(search, holder.program)
			     : holder.program && holder.program != search->subject->program)
		return false;
	for (size_t n = 0; n < count_whos(search); n++)
		if (nth_who(search, n).who == holder.who)
			return true;
	return false;
}

/* Finds the first holder after @last that the subject counts as, with its program or without. */
static bool holder_after(const struct search *search, struct holder last, struct holder *next)
{
	bool found = false;

	for (size_t n = 0; n < count_whos(search); n++) {
		struct holder own = nth_who(search, n);

		if (own.who == last.who)
			own.program =
				search->namesake ? last.program + 1 : search->subject->program;
		if (holder_is_before(last, own) && (!found || holder_is_before(own, *next))) {
			*next = own;
			found = true;
		}
	}
	return found;
}

/*
 * Walks the destination's holders and the subject's in step, each skipping to the other, so that
 * neither many rows nor many groups make it slow. A holder's first row lasts the longest.
 */
static const struct indexed_rule *find_at(const struct search *search,
					  struct destination_key destination)
{
	struct rule_scope scope = { search->tag, search->power, destination };
	struct holder from = nth_who(search, 0);
	const struct indexed_rule *rule;

	do {
		rule = index_seek(&search->policy->index, &scope, from);
		if (!rule)
			return NULL;
		if (search->now < rule->ends && counts_as(search, rule->holder))
			return rule;
	} while (holder_after(search, rule->holder, &from));
	return NULL;
}

/* Only lengths of the address's own family are tried, so [::]/0 covers no IPv4 address. */
static const struct indexed_rule *find_connect(const struct search *search,
					       const Citadel__Destination *destination)
{
	const uint8_t *address = destination->address.data;
	const struct prefix_lengths *in_use =
		&search->policy->index.prefixes[policy_address_is_ipv4(address)];
	const struct indexed_rule *rule = NULL;

	for (size_t i = 0; !rule && i < in_use->count; i++)
		rule = find_at(search, connect_key(address, in_use->lengths[i],
						   (uint16_t)destination->port));
	return rule;
}

static const struct indexed_rule *find_at_named_files(const struct search *search,
						      enum policy_destination_kind kind,
						      const Citadel__Destination *destination)
{
	const struct indexed_rule *rule = NULL;

	for (size_t i = 0; !rule && i < destination->n_named_files; i++)
		rule = find_at(search, id_key(kind, destination->named_files[i]));
	return rule;
}

static const struct indexed_rule *find_at_sites(const struct search *search,
						const struct policy_site *site)
{
	uint64_t ids[POLICY_MAX_COVERING_SITES];
	size_t count = sites_covering(search->policy, site, ids);
	const struct indexed_rule *rule = NULL;

	for (size_t i = 0; !rule && i < count; i++)
		rule = find_at(search, id_key(POLICY_DESTINATION_SITE, ids[i]));
	return rule;
}

/*
 * A request that counts as two methods may have a row for each, and then this gives the one with
 * the longer path. Never inlined, for its stack.
 */
__attribute__((noinline)) static const struct indexed_rule *
find_site(const struct search *search, const Citadel__Destination *destination)
{
	const struct indexed_rule *rule = NULL;
	struct policy_site site;
	unsigned int methods;

	if (!site_of(destination, &site))
		return NULL;
	if (site.methods == POLICY_ANY_METHOD)
		return find_at_sites(search, &site);
	for (methods = site.methods; methods; methods &= methods - 1) {
		const struct indexed_rule *next;

		site.methods = (uint8_t)(methods & -methods);
		next = find_at_sites(search, &site);
		if (!next)
			return NULL;
		if (!rule || site_path_length(search->policy, rule_id(next)) >
				     site_path_length(search->policy, rule_id(rule)))
			rule = next;
	}
	return rule;
}

static const struct indexed_rule *find_named(const struct search *search,
					     const Citadel__Destination *destination)
{
	switch (destination->kind) {
	case CITADEL__DESTINATION_KIND__DESTINATION_KIND_CONNECT:
	case CITADEL__DESTINATION_KIND__DESTINATION_KIND_LOOPBACK:
		return find_connect(search, destination);
	case CITADEL__DESTINATION_KIND__DESTINATION_KIND_SITE:
		return find_site(search, destination);
	case CITADEL__DESTINATION_KIND__DESTINATION_KIND_PEER:
		return find_at(search, id_key(POLICY_DESTINATION_PEER,
					      policy_peer_at(search->policy, destination)));
	case CITADEL__DESTINATION_KIND__DESTINATION_KIND_ACCEPT:
		return find_at(search,
			       (struct destination_key){ .kind = POLICY_DESTINATION_ACCEPT,
							 .port = (uint16_t)destination->port });
	case CITADEL__DESTINATION_KIND__DESTINATION_KIND_SOCKET:
		return find_at_named_files(search, POLICY_DESTINATION_SOCKET, destination);
	case CITADEL__DESTINATION_KIND__DESTINATION_KIND_DIRECTORY:
		return find_at_named_files(search, POLICY_DESTINATION_DIRECTORY, destination);
	default:
		return NULL;
	}
}

static const struct indexed_rule *find_at_word(const struct search *search,
					       enum policy_destination_kind kind)
{
	return find_at(search, (struct destination_key){ .kind = kind });
}

static const struct indexed_rule *find_covering(const struct search *search,
						const Citadel__Destination *destination)
{
	const struct indexed_rule *rule = destination ? find_named(search, destination) : NULL;

	if (is_loopback(destination))
		return rule;
	if (!rule && destination && destination->output)
		rule = find_at_word(search, POLICY_DESTINATION_OUTPUT);
	if (!rule && has_output(destination, OUTPUT_KIND(TERMINAL)))
		rule = find_at_word(search, POLICY_DESTINATION_TERMINAL);
	if (!rule && has_output(destination, OUTPUT_KIND(ARCHIVE)))
		rule = find_at_word(search, POLICY_DESTINATION_BACKUP);
	return rule ? rule : find_at_word(search, POLICY_DESTINATION_ANYWHERE);
}

static const struct indexed_rule *find(struct search search,
				       const Citadel__Destination *destination)
{
	const struct indexed_rule *rule;

	search.signer = signer_for(search.policy, search.subject, search.tag);
	rule = find_covering(&search, destination);
	if (rule)
		return rule;
	search.tag = tag_family(search.policy, search.tag);
	return search.tag ? find_covering(&search, destination) : NULL;
}

const struct indexed_rule *rule_find_grant(struct policy *policy, const Citadel__Subject *subject,
					   uint32_t tag, enum power power, uint64_t now)
{
	return subject->frozen
		       ? NULL
		       : find((struct search){ policy, subject, tag, power, now, 0, NULL }, NULL);
}

const struct indexed_rule *rule_find_exception(struct policy *policy,
					       const Citadel__Subject *subject, uint32_t tag,
					       const Citadel__Destination *destination,
					       uint64_t now)
{
	return find((struct search){ policy, subject, tag, POWER_EXCEPTION, now, 0, NULL },
		    destination);
}

const struct indexed_rule *rule_find_trial(struct policy *policy, const Citadel__Subject *subject,
					   uint32_t tag, uint64_t now)
{
	return find((struct search){ policy, subject, tag, POWER_TRIAL, now, 0, NULL }, NULL);
}

const struct indexed_rule *rule_find_by_id(struct policy *policy, const Citadel__Subject *subject,
					   uint32_t tag, enum power power, uint64_t id,
					   uint64_t now)
{
	struct search search = { policy, subject, tag, power, now, signer_for(policy, subject, tag),
				 NULL };
	const struct indexed_rule *rule = find_at(&search, id_key(POLICY_DESTINATION_ANYWHERE, id));

	search.tag = rule ? 0 : tag_family(policy, tag);
	return search.tag ? find_at(&search, id_key(POLICY_DESTINATION_ANYWHERE, id)) : rule;
}

const struct indexed_rule *rule_find_for_namesake(struct policy *policy,
						  const Citadel__Question *question, uint32_t tag,
						  enum power power, const char *executable,
						  uint64_t now)
{
	struct search search = { policy, question->subject, tag, power, now, 0, executable };

	if (*executable != '/')
		return NULL;
	return find(search, power == POWER_EXCEPTION ? question->destination : NULL);
}

size_t rule_range(struct policy *policy, uint32_t tag, enum power power, uint64_t id,
		  const struct indexed_rule **first)
{
	struct rule_scope scope = { tag, power, id_key(POLICY_DESTINATION_ANYWHERE, id) };
	const struct indexed_rule *end = policy->index.rules + policy->index.rule_count;
	size_t count = 0;

	*first = index_seek(&policy->index, &scope, (struct holder){ 0 });
	while (*first && *first + count < end &&
	       memcmp(&(*first)[count].scope, &scope, sizeof(scope)) == 0)
		count++;
	return count;
}

bool rule_exists_for_peer(struct policy *policy, uint32_t tag, uint32_t peer)
{
	struct rule_scope scope = { tag, POWER_EXCEPTION, id_key(POLICY_DESTINATION_PEER, peer) };
	const struct indexed_rule *anywhere;

	return tag && (index_seek(&policy->index, &scope, (struct holder){ 0 }) ||
		       rule_range(policy, tag, POWER_EXCEPTION, 0, &anywhere));
}

bool rule_names(const struct indexed_rule *rule, const Citadel__Subject *subject)
{
	return counts_as(&(struct search){ .subject = subject },
			 (struct holder){ rule->holder.who, 0 });
}

char *rule_spell_destination(struct policy *policy, const struct indexed_rule *rule,
			     struct arena *arena)
{
	const struct destination_key *key = &rule->scope.destination;
	struct policy_destination endpoint = { .kind = key->kind,
					       .prefix = key->prefix,
					       .port = key->port };
	uint64_t id = rule_id(rule);

	switch (endpoint.kind) {
	case POLICY_DESTINATION_SITE:
		return site_spell(policy, id, arena);
	case POLICY_DESTINATION_CONNECT:
	case POLICY_DESTINATION_ACCEPT:
		memcpy(endpoint.address, key->where, sizeof(key->where));
		policy_spell_endpoint(&endpoint);
		return arena_text(arena, endpoint.text);
	case POLICY_DESTINATION_SOCKET:
		return arena_printf(arena, "connect:%s", index_path(&policy->index, id));
	case POLICY_DESTINATION_DIRECTORY:
		return arena_printf(arena, "directory:%s", index_path(&policy->index, id));
	case POLICY_DESTINATION_PEER:
		return arena_printf(arena, POLICY_PEER_PREFIX "%s", policy_peer(policy, id)->name);
	case POLICY_DESTINATION_OUTPUT:
		return "output";
	case POLICY_DESTINATION_TERMINAL:
		return "terminal";
	case POLICY_DESTINATION_BACKUP:
		return "backup";
	case POLICY_DESTINATION_ANYWHERE:
		break;
	}
	return "anywhere";
}
