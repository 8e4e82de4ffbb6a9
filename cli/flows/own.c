// SPDX-License-Identifier: Apache-2.0
/* Making a policy of the rules that the monitor shows to a user who is no admin. */
#include "cli/flows/flows.h"

#include <grp.h>
#include <inttypes.h>
#include <string.h>

#include "calls.pb-c.h"
#include "cli/analysis/peers.h"
#include "cli/host/monitor.h"
#include "cli/host/request.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"
#include "common/rows/syntax.h"

#define BUDGET (5 * BUNDLE_MAX_SIZE)

struct builder {
	Citadel__Policy *policy;
	struct arena *arena;
	/* The declared tags, the plain grants of `add`, the hosts and the peers that rules name,
	 * each by a text of its own. */
	json_t *declared, *adds, *hosts, *peers;
};

/* Adds an empty row to a table. The array doubles whenever its count is a power of two. */
static void *add_row(const struct builder *builder, const char *table_name)
{
	const struct table *table = schema_find(table_name);
	size_t count = ROW_COUNT(builder->policy, table)++;
	ProtobufCMessage **rows = ROWS(builder->policy, table);

	if (!(count & (count - 1))) {
		ROWS(builder->policy, table) =
			must(arena_alloc(builder->arena, (2 * count + 1) * sizeof(void *)));
		if (count)
			memcpy(ROWS(builder->policy, table), rows, count * sizeof(void *));
	}
	return ROWS(builder->policy, table)[count] =
		       must(arena_message(builder->arena, table->field->descriptor));
}

static void declare(const struct builder *builder, const char *name, bool integrity)
{
	Citadel__TagRow *row;

	if (json_object_get(builder->declared, name))
		return;
	json_object_set_new_nocheck(builder->declared, name, json_true());
	row = add_row(builder, "tags");
	row->name = arena_text(builder->arena, name);
	row->kind = integrity ? "integrity" : "secrecy";
}

static Citadel__Who *who_of(const struct builder *builder, const Citadel__Rule *rule)
{
	Citadel__Who *who = must(arena_message(builder->arena, &citadel__who__descriptor));
	const struct group *group;

	who->kind = rule->who;
	who->id = rule->id;
	who->key = rule->key;
	if (who->kind == CITADEL__WHO_KIND__WHO_KIND_USER)
		who->name = arena_text(builder->arena, user_name(rule->id));
	else if (who->kind == CITADEL__WHO_KIND__WHO_KIND_GROUP && (group = getgrgid(rule->id)))
		who->name = arena_text(builder->arena, group->gr_name);
	return who;
}

#define FILL(row)                                                                                \
	((row)->who = who_of(builder, rule), (row)->tag = rule->tag, (row)->until = rule->until, \
	 (row)->because = rule->because)

static void add_grant(const struct builder *builder, const Citadel__Rule *rule)
{
	AUTO_FREE char *key = hex_text(rule->key.data, rule->key.len);
	AUTO_FREE char *text = format("%u %u %s %" PRIu64 " %s\n%s", rule->who, rule->id, key,
				      rule->until, rule->tag, rule->program);
	const json_t *index = json_object_get(builder->adds, text);
	Citadel__GrantRow *row;

	if (strcmp(rule->power, "automatic") == 0) {
		if (index)
			builder->policy->grants[json_integer_value(index)]->automatic = true;
		return;
	}
	if (strcmp(rule->power, "add") == 0)
		json_object_set_new_nocheck(builder->adds, text,
					    json_integer((json_int_t)builder->policy->n_grants));
	row = add_row(builder, "grants");
	FILL(row);
	row->program = rule->program;
	row->privilege = rule->power;
}

static void add_host(const struct builder *builder, const Citadel__RuleHost *host)
{
	AUTO_FREE char *text = format("%s %s %d", host->name, host->address, host->has_ca);
	Citadel__HostRow *row;

	if (json_object_get(builder->hosts, text))
		return;
	json_object_set_new_nocheck(builder->hosts, text, json_true());
	row = add_row(builder, "hosts");
	row->name = host->name;
	row->address = host->address;
	row->ca = host->has_ca ? "not shown" : "";
}

static void add_rule(const struct builder *builder, const Citadel__Rule *rule)
{
	if (*rule->tag)
		declare(builder, *rule->family ? rule->family : rule->tag, rule->integrity);
	for (size_t i = 0; i < rule->n_hosts; i++)
		add_host(builder, rule->hosts[i]);
	if (strcmp(rule->power, "trial") == 0) {
		Citadel__TrialRow *row = add_row(builder, "trials");

		FILL(row);
	} else if (strcmp(rule->power, "exception") == 0) {
		Citadel__ExceptionRow *row =
			add_row(builder, rule->integrity ? "endorsements" : "releases");

		FILL(row);
		row->program = rule->program;
		row->destination = rule->destination;
		if (peer_named_by(row->destination))
			json_object_set_new_nocheck(builder->peers, peer_named_by(row->destination),
						    json_true());
	} else if (strcmp(rule->power, "credential") == 0) {
		Citadel__CredentialRow *row = add_row(builder, "credentials");

		FILL(row);
		row->program = rule->program;
		row->destination = rule->destination;
		row->secret = rule->secret;
		row->header = rule->header;
	} else if (strcmp(rule->power, "sign") == 0) {
		Citadel__SignerRow *row = add_row(builder, "signers");

		FILL(row);
		row->program = rule->program;
		row->key = rule->key_name;
	} else if (strcmp(rule->power, "review") == 0) {
		Citadel__ReviewRow *row = add_row(builder, "reviews");

		row->who = who_of(builder, rule);
		row->tag = rule->tag;
		row->because = rule->because;
		row->approvals = arena_printf(builder->arena, "%u", rule->approvals);
	} else {
		add_grant(builder, rule);
	}
}

static int add_rules(const struct builder *builder, uint64_t serial)
{
	uint32_t from = 0;

	do {
		AUTO_RESULT struct citadel_bytes *packed = NULL;
		const Citadel__Result *result;

		if (citadel_own_rules(from, &packed) < 0)
			return complain_reason();
		result = must(arena_unpack(
			builder->arena, &citadel__result__descriptor,
			(ProtobufCBinaryData){ packed->size, (uint8_t *)packed->data }));
		if (result->result_case != CITADEL__RESULT__RESULT_RULES ||
		    result->rules->serial != serial)
			return complain("the policy changed while it was being fetched");
		for (size_t i = 0; i < result->rules->n_rules; i++)
			add_rule(builder, result->rules->rules[i]);
		from = result->rules->next;
	} while (from);
	return 0;
}

static int add_peers(const struct builder *builder)
{
	const Citadel__Peers *all;

	if (!json_object_size(builder->peers))
		return 0;
	all = request_peers(builder->arena);
	if (!all)
		return complain_reason();
	for (size_t i = 0; i < all->n_peers; i++) {
		const Citadel__Peer *peer = all->peers[i];
		Citadel__PeerRow *row;

		if (!json_object_get(builder->peers, peer->name))
			continue;
		row = add_row(builder, "peers");
		row->name = peer->name;
		row->key = (char *)arena_hex(builder->arena, peer->key);
		row->address = peer->address;
	}
	return 0;
}

int load_own_rows(struct draft *draft)
{
	AUTO_JSON json_t *declared = must(json_object()), *adds = must(json_object());
	AUTO_JSON json_t *hosts = must(json_object()), *peers = must(json_object());
	struct builder builder = { NULL, &draft->policy.arena, declared, adds, hosts, peers };
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_RESULT struct citadel_tags *made = NULL;
	char family[POLICY_MAX_TAG_NAME + 1];

	if (citadel_monitor_status(&status) < 0 || citadel_tag_list(&made) < 0)
		return complain_reason();
	builder.arena->budget = BUDGET;
	builder.policy = draft->policy.rows =
		must(arena_message(builder.arena, &citadel__policy__descriptor));
	if (status->permissive) {
		Citadel__SettingRow *row = add_row(&builder, "settings");

		row->name = "mode";
		row->value = "permissive";
	}
	for (const struct citadel_tag *const *tag = made->tags; *tag; tag++)
		if (policy_family_of((*tag)->name, family))
			declare(&builder, family, (*tag)->integrity);
	return add_rules(&builder, status->policy_serial) < 0 ? -1 : add_peers(&builder);
}
