// SPDX-License-Identifier: Apache-2.0
#include "common/policy/reach.h"

#include <stdio.h>
#include <string.h>

#include "common/policy/credentials.h"
#include "common/policy/decide.h"
#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/rules.h"
#include "common/policy/sites.h"
#include "common/policy/tags.h"
#include "common/rows/address.h"

#define DNS_PORT 53
/* What the kernel keeps of a refused site. */
#define MAX_RECORDED_SITE 319

struct inquiry {
	struct policy *policy;
	uint64_t now;
	struct arena *arena;
	struct policy_reach *reach;
	struct policy_site site;
	struct judgement judgement;
	/* Of the rows that allow it: whether all are `host:`, and the longest path. */
	bool all_hosts;
	size_t path_length;
};

static ProtobufCBinaryData spell(const struct inquiry *inquiry, const struct policy_site *site)
{
	char text[POLICY_MAX_DESTINATION + 1];

	policy_spell_site(site, text);
	return arena_copy(inquiry->arena, (ProtobufCBinaryData){ strlen(text), (uint8_t *)text });
}

/* A shorter path gives a row that covers the whole one too. */
static ProtobufCBinaryData spell_for_record(const struct inquiry *inquiry)
{
	char text[POLICY_MAX_DESTINATION + 1];
	struct policy_site site = inquiry->site;
	size_t excess, kept;

	policy_spell_site(&site, text);
	excess = strlen(text) > MAX_RECORDED_SITE ? strlen(text) - MAX_RECORDED_SITE : 0;
	if (excess) {
		kept = strlen(site.path) - excess;
		((char *)memrchr(site.path, '/', kept))[1] = '\0';
	}
	return spell(inquiry, &site);
}

/* Returns why the request can never be allowed, or NULL. */
static const char *read_request(const Citadel__ReachCall *call, struct inquiry *inquiry)
{
	uint8_t methods = policy_method(call->method);
	struct policy_site *site = &inquiry->site;
	struct problem problem;

	if (!methods)
		return "the gateway never allows TRACE or CONNECT";
	if (!policy_parse_url_path(call->path, site->path, &problem)) {
		site->path[0] = '\0';
		return arena_text(inquiry->arena, problem.cause);
	}
	/* These two exist to send a body. */
	if (call->has_more && !(methods & (POLICY_PUT | POLICY_PATCH)))
		methods |= POLICY_POST;
	site->methods = methods & POLICY_OTHER_METHOD ? POLICY_ANY_METHOD : methods;
	return NULL;
}

/* The kernel sends a connection to the unspecified address there too. */
static bool leads_to_loopback(const uint8_t address[16])
{
	static const uint8_t v6[16] = { 0 }, v4[16] = { [10] = 0xff, 0xff, 127 },
			     v4_any[16] = { [10] = 0xff, 0xff };

	return policy_address_is_in(address, v6, 127) || policy_address_is_in(address, v4, 104) ||
	       policy_address_is_in(address, v4_any, 128);
}

static bool read_call(const Citadel__ReachCall *call, struct inquiry *inquiry,
		      struct problem *problem)
{
	Citadel__Destination *destination = &inquiry->reach->destination;
	struct policy_site *site = &inquiry->site;

	if (!call->port || call->port > UINT16_MAX || call->address.len != (*call->name ? 0 : 16))
		return FAIL(problem, INVALID, "the gateway's question is malformed");
	destination->port = call->port;
	if (!*call->name) {
		destination->kind = leads_to_loopback(call->address.data)
					    ? CITADEL__DESTINATION_KIND__DESTINATION_KIND_LOOPBACK
					    : CITADEL__DESTINATION_KIND__DESTINATION_KIND_CONNECT;
		destination->address = call->address;
		return true;
	}
	if (!policy_parse_host_name(call->name, site->name, problem))
		return false;
	if (policy_is_wildcard(site->name))
		return FAIL(problem, INVALID, "'%s' is not one host", site->name);
	site->port = (uint16_t)call->port;
	site->methods = POLICY_ANY_METHOD;
	if (*call->method)
		inquiry->reach->cause = read_request(call, inquiry);
	destination->kind = CITADEL__DESTINATION_KIND__DESTINATION_KIND_SITE;
	destination->site = inquiry->reach->asked = spell(inquiry, site);
	return true;
}

static bool allows(struct inquiry *inquiry, Citadel__Operation operation)
{
	Citadel__Question *question = &inquiry->reach->question;
	struct judgement *judgement = &inquiry->judgement;
	struct policy *policy = inquiry->policy;
	Citadel__Verdict verdict;

	question->operation = operation;
	verdict = judge(policy, question, inquiry->now, judgement);
	for (size_t i = 0; i < judgement->count; i++) {
		const struct indexed_rule *rule = judgement->findings[i].rule;
		bool by_site = rule && rule->scope.destination.kind == POLICY_DESTINATION_SITE;
		size_t length = by_site ? site_path_length(policy, rule_id(rule)) : 0;

		inquiry->all_hosts = inquiry->all_hosts && by_site && !length;
		/* The log of a trial must show the row that is missing. */
		length = rule ? length : SIZE_MAX;
		if (length > inquiry->path_length)
			inquiry->path_length = length;
	}
	if (verdict == CITADEL__VERDICT__VERDICT_ALLOW || is_loopback(question->destination))
		return verdict == CITADEL__VERDICT__VERDICT_ALLOW;
	return policy->index.settings.permissive ||
	       judge_trials(policy, question, inquiry->now, judgement) ==
		       CITADEL__VERDICT__VERDICT_ALLOW;
}

/* For what the rows allow. A private address is left to the explanation, which names the row. */
static bool may_pass(struct inquiry *inquiry, const Citadel__Destination *pass, bool look_up)
{
	Citadel__Destination *destination = &inquiry->reach->destination;

	if (pass->address.len != 16 || pass->port != (look_up ? DNS_PORT : destination->port) ||
	    (destination->address.len &&
	     (look_up || memcmp(pass->address.data, destination->address.data, 16) != 0))) {
		inquiry->reach->cause = "the gateway asked to dial another place than was judged";
		return false;
	}
	if (look_up || destination->address.len ||
	    host_may_be_at(inquiry->policy, inquiry->site.name, pass->address.data))
		return true;
	destination->address = pass->address;
	return false;
}

static bool label_has_requests(struct policy *policy, const Citadel__Subject *subject,
			       const struct label *label, uint64_t now)
{
	for (size_t i = 0; i < label->count; i++)
		if (rule_find_by_id(policy, subject, label->tags[i], POWER_REQUESTS, 0, now))
			return true;
	return false;
}

/* The record is of each direction that takes a row. */
static void choose_record(const struct inquiry *inquiry)
{
	const struct label *label = &inquiry->judgement.subject;
	size_t endorsed = 0;

	for (size_t i = 0; i < label->count; i++)
		endorsed += is_integrity(label->tags[i]);
	inquiry->reach->both_ways = endorsed && endorsed < label->count;
	inquiry->reach->question.operation = endorsed && endorsed == label->count
						     ? CITADEL__OPERATION__OPERATION_READ
						     : CITADEL__OPERATION__OPERATION_WRITE;
}

static bool is_allowed(struct inquiry *inquiry, const Citadel__Relay *relay,
		       const Citadel__ReachCall *call)
{
	struct policy_reach *reach = inquiry->reach;

	if (*call->fault)
		reach->cause = call->fault;
	if (reach->cause || !allows(inquiry, CITADEL__OPERATION__OPERATION_WRITE) ||
	    !allows(inquiry, CITADEL__OPERATION__OPERATION_READ))
		return false;
	choose_record(inquiry);
	/*
	 * Or else `anywhere` or a trial would keep those rows' credentials from being set. A run
	 * with no such row of its own trusts no authority, so it could not make requests instead.
	 */
	if (*call->name && !*call->method && !inquiry->all_hosts &&
	    site_has_requests(inquiry->policy, &inquiry->site) &&
	    label_has_requests(inquiry->policy, relay->caller, &inquiry->judgement.subject,
			       inquiry->now)) {
		reach->cause = "https:// rows name this host and port, so only HTTPS may go there";
		return false;
	}
	/* The kernel names no place for a pass to the upstream proxy, which is only for names. */
	if (relay->for_pass && !relay->pass && (!*call->name || call->look_up)) {
		reach->cause = "the gateway asked to dial its proxy for something else than a name";
		return false;
	}
	return !relay->pass || may_pass(inquiry, relay->pass, call->look_up);
}

static void add_credentials(const struct inquiry *inquiry)
{
	struct credential found[POLICY_MAX_CREDENTIALS];
	Citadel__Reach *reply = &inquiry->reach->reply;
	size_t count = credentials_find(inquiry->policy, inquiry->reach->question.subject,
					&inquiry->judgement.subject, &inquiry->site, inquiry->now,
					inquiry->arena, found);

	reply->credentials = arena_alloc(inquiry->arena, count * sizeof(void *));
	for (size_t i = 0; reply->credentials && i < count; i++) {
		Citadel__Credential *credential =
			arena_message(inquiry->arena, &citadel__credential__descriptor);

		if (!credential)
			return;
		credential->name = found[i].secret;
		credential->header = found[i].header;
		reply->credentials[reply->n_credentials++] = credential;
	}
}

static void describe_site(struct inquiry *inquiry, bool for_pass)
{
	struct policy_reach *reach = inquiry->reach;
	char *path = inquiry->site.path;

	host_describe(inquiry->policy, inquiry->site.name, &reach->reply, inquiry->arena);
	if (*path && !inquiry->all_hosts && !for_pass)
		add_credentials(inquiry);
	if (*path && inquiry->path_length < strlen(path))
		path[inquiry->path_length ? inquiry->path_length : 1] = '\0';
	reach->destination.site = spell_for_record(inquiry);
}

static const char *word_refusal(const struct policy_reach *reach,
				const Citadel__Explanation *explanation, struct arena *arena)
{
	const char *text = reach->cause ? arena_printf(arena, "%s\n", reach->cause) : "";

	for (size_t i = 0; !reach->cause && i < explanation->n_obstacles; i++) {
		const Citadel__Obstacle *obstacle = explanation->obstacles[i];

		/* A label can have more tags than a reply has room for. */
		if (strlen(text) < POLICY_MAX_DESTINATION)
			text = arena_printf(arena, "%s%s\n%s%s%s", text, obstacle->problem,
					    *obstacle->row ? "missing row: " : "", obstacle->row,
					    *obstacle->row ? "\n" : "");
	}
	return text;
}

bool policy_reach(struct policy *policy, const Citadel__Relay *relay,
		  const Citadel__ReachCall *call, uint64_t now, struct arena *arena,
		  struct policy_reach *reach, struct problem *problem)
{
	struct inquiry inquiry = { policy, now, arena, reach, .all_hosts = true };
	Citadel__Refusal facts = CITADEL__REFUSAL__INIT;
	const Citadel__Explanation *explanation;

	*reach = (struct policy_reach){ .reply = CITADEL__REACH__INIT,
					.question = CITADEL__QUESTION__INIT,
					.destination = CITADEL__DESTINATION__INIT };
	reach->question.subject = relay->caller;
	reach->question.operation = CITADEL__OPERATION__OPERATION_WRITE;
	reach->question.destination = &reach->destination;
	facts.question = &reach->question;
	if (!read_call(call, &inquiry, problem) ||
	    !judge_prepare(policy, &reach->question, &inquiry.judgement, problem))
		return false;

	reach->reply.allowed = is_allowed(&inquiry, relay, call);
	if (*call->name && reach->reply.allowed)
		describe_site(&inquiry, relay->for_pass);
	else if (*call->name)
		reach->destination.site = spell_for_record(&inquiry);
	explanation = reach->reply.allowed ? policy_state_facts(policy, &facts, arena, problem)
					   : policy_explain(policy, &facts, now, arena, problem);
	if (!explanation)
		return false;
	reach->reply.destination = explanation->destination;
	if (!reach->reply.allowed)
		reach->reply.refusal = (char *)word_refusal(reach, explanation, arena);
	if (!reach->reply.allowed && *call->name && !*call->method)
		reach->reply.has_requests = site_has_requests(policy, &inquiry.site);
	return arena_succeeded(arena, problem);
}

bool policy_has_requests(struct policy *policy, const Citadel__Subject *subject, uint64_t now)
{
	struct problem problem;
	struct label label;
	bool found = label_read(policy, subject->label, &label, &problem) &&
		     label_has_requests(policy, subject, &label, now);

	return sql_succeeded(&policy->sql, &problem) && found;
}
