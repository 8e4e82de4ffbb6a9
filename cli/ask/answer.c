// SPDX-License-Identifier: Apache-2.0
/* Puts to the policy module the questions that the kernel would, and keeps what it says. */
#include <string.h>

#include "cli/analysis/look.h"
#include "cli/analysis/peers.h"
#include "cli/ask/ask.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/policy/grounds.h"
#include "common/policy/key_users.h"
#include "common/policy/peers.h"
#include "common/policy/reach.h"
#include "common/util/macros.h"

#define OPERATION(name) CITADEL__OPERATION__OPERATION_##name
#define NAMED_FILE(name) CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_##name
#define OUTPUT(name) CITADEL__OUTPUT_KIND__OUTPUT_KIND_##name
#define DESTINATION(name) CITADEL__DESTINATION_KIND__DESTINATION_KIND_##name

struct trial {
	struct engine *engine;
	const struct query *query;
	struct answer *answer;
	/* Its label is `label`, which has the tags in the answer's `result`. */
	Citadel__Subject subject;
	struct policy_label_id label;
};

/* What the process acts on. */
struct target {
	struct names label;
	const char *path;
	Citadel__Destination destination;
	uint64_t named_files[MAX_NAMED_FILES];
};

static void target_free(struct target *target)
{
	names_free(&target->label);
}

#define AUTO_TARGET __attribute__((cleanup(target_free)))

static ProtobufCBinaryData id_of(struct policy_label_id *label)
{
	return (ProtobufCBinaryData){ label->size, label->bytes };
}

static void add_name(const struct trial *trial, struct names *names, const char *tag)
{
	bool integrity = catalog_is_integrity(trial->engine->catalog, tag);
	struct list *list = integrity ? &names->integrity : &names->secrecy;

	list_add(list, tag);
	list_sort(list);
}

static void add_ground(struct answer *answer, const struct row *row)
{
	for (size_t i = 0; i < answer->ground_count; i++)
		if (answer->grounds[i].message == row->message)
			return;
	answer->grounds = grow(answer->grounds, answer->ground_count, sizeof(*row));
	answer->grounds[answer->ground_count++] = *row;
}

static void found_ground(void *context, const char *because)
{
	struct trial *trial = context;
	const struct row *row = engine_row(trial->engine, because);

	if (row)
		add_ground(trial->answer, row);
}

static void add_obstacle(struct trial *trial, const char *tag, const char *problem,
			 struct suggestion suggestion)
{
	struct answer *answer = trial->answer;

	/* The module knows only of programs that a row names already. An integrity tag is added by
	 * `citadel run`, before there is a program. A row for a peer takes none. */
	if (trial->query->action != ACTION_PEER &&
	    (suggestion.effect != EFFECT_ADD || !suggestion.integrity ||
	     trial->query->action == ACTION_ADD))
		replace(&suggestion.program, format("%s", trial->query->program));
	answer->obstacles =
		grow(answer->obstacles, answer->obstacle_count, sizeof(*answer->obstacles));
	answer->obstacles[answer->obstacle_count++] =
		(struct hindrance){ format("%s", tag), format("%s", problem), suggestion };
}

/* Any rows of `conflicts` between `tag` and the tags of `names`. */
static void add_conflicts(struct trial *trial, const char *tag, const struct names *names)
{
	const struct list *lists[] = { &names->secrecy, &names->integrity };

	for (size_t kind = 0; kind < ARRAY_SIZE(lists); kind++) {
		for (size_t i = 0; i < lists[kind]->count; i++) {
			const struct row *row = catalog_conflict(trial->engine->catalog, tag,
								 lists[kind]->items[i]);

			if (row)
				add_ground(trial->answer, row);
		}
	}
}

static bool set_label(struct trial *trial)
{
	if (!engine_label(trial->engine, &trial->answer->result, &trial->label))
		return false;
	trial->subject.label = id_of(&trial->label);
	return true;
}

static void keep_explanation(struct trial *trial, const Citadel__Explanation *explanation,
			     bool refused)
{
	struct answer *answer = trial->answer;

	for (size_t i = 0; i < explanation->n_obstacles; i++) {
		const Citadel__Obstacle *obstacle = explanation->obstacles[i];

		add_obstacle(trial, obstacle->tag, obstacle->problem,
			     suggestion_read(obstacle->row));
	}
	if (refused && *explanation->reason)
		list_add(&answer->notes, explanation->reason);
	for (size_t i = 0; i < explanation->n_because; i++)
		if (!engine_row(trial->engine, explanation->because[i]) &&
		    !contains(answer->because.items, explanation->because[i]))
			list_add(&answer->because, explanation->because[i]);
}

/* The process goes on as if it had got the tags, so that every missing row is found at once. */
static bool take_on(struct trial *trial, const struct names *object)
{
	struct names *own = &trial->answer->result;
	size_t count = own->secrecy.count + own->integrity.count;

	for (size_t i = 0; i < object->secrecy.count; i++) {
		const char *tag = object->secrecy.items[i];

		if (list_search(&own->secrecy, tag) || count++ >= POLICY_MAX_LABEL_TAGS)
			continue;
		add_conflicts(trial, tag, own);
		add_name(trial, own, tag);
	}
	return set_label(trial);
}

/* The label of what a CREATE makes takes the place of the process's. */
static bool keep_created(struct trial *trial, struct policy_label_id *label)
{
	struct engine *engine = trial->engine;
	const Citadel__Label *names =
		policy_describe(engine->policy, id_of(label), &engine->arena, &engine->problem);

	if (!names)
		return false;
	list_free(&trial->answer->result.secrecy);
	for (size_t i = 0; i < names->n_secrecy; i++)
		list_add(&trial->answer->result.secrecy, names->secrecy[i]);
	return true;
}

static bool ask(struct trial *trial, Citadel__Operation operation, struct target *target)
{
	Citadel__Question question = CITADEL__QUESTION__INIT;
	Citadel__Refusal refusal = CITADEL__REFUSAL__INIT;
	struct engine *engine = trial->engine;
	const Citadel__Explanation *explanation;
	uint64_t now = trial->query->now;
	struct policy_label_id object;
	struct policy_answer decided;
	bool refused;

	if (!engine_label(engine, &target->label, &object))
		return false;
	question.subject = &trial->subject;
	question.operation = operation;
	question.object = id_of(&object);
	question.destination = &target->destination;
	refusal.question = &question;
	refusal.object = (ProtobufCBinaryData){ strlen(target->path), (uint8_t *)target->path };
	decided = policy_decide(engine->policy, &question, now);
	refused = decided.verdict == CITADEL__VERDICT__VERDICT_REFUSE;
	trial->answer->allowed = trial->answer->allowed && !refused;
	explanation =
		policy_explain(engine->policy, &refusal, now, &engine->arena, &engine->problem);
	if (!explanation ||
	    !policy_grounds(engine->policy, &question, now, found_ground, trial, &engine->problem))
		return false;
	keep_explanation(trial, explanation, refused);
	if (operation == OPERATION(CREATE) && !refused)
		return keep_created(trial, &decided.label);
	if (operation != OPERATION(READ) && operation != OPERATION(LOOKUP))
		return true;
	return take_on(trial, &target->label);
}

static char *parent_of(const char *path)
{
	int length = (int)(strrchr(path, '/') - path);

	return format("%.*s", length ? length : 1, path);
}

/* The file at `path`, with the label that `paths` gives it and the trees that it is in. */
static void describe_file(struct trial *trial, const char *path, struct target *target)
{
	const struct stamp *label = catalog_label(trial->engine->catalog, path);
	AUTO_FREE char *tree = format("%s", path);

	*target = (struct target){ .path = path, .destination = CITADEL__DESTINATION__INIT };
	for (; label; label = label->outer) {
		const Citadel__PathRow *row = label->row;

		add_name(trial, &target->label, row->tag);
		add_ground(trial->answer, &(struct row){ .tag = row->tag,
							 .effect = EFFECT_PATH,
							 .line = row->line,
							 .because = row->because,
							 .message = &row->base });
	}
	target->destination.kind = DESTINATION(DIRECTORY);
	target->destination.named_files = target->named_files;
	while (target->destination.n_named_files < MAX_NAMED_FILES) {
		uint64_t named_file = engine_named_file(trial->engine, NAMED_FILE(DIRECTORY), tree);

		if (named_file)
			target->named_files[target->destination.n_named_files++] = named_file;
		if (!tree[1])
			break;
		replace(&tree, parent_of(tree));
	}
}

/* Gives `target` the tags of --file-tag too, and makes it the answer's object. */
static void settle_object(struct trial *trial, struct target *target)
{
	for (size_t i = 0; i < trial->query->file_tags.count; i++)
		add_name(trial, &target->label, trial->query->file_tags.items[i]);
	list_add_all(&trial->answer->object.secrecy, target->label.secrecy.items);
	list_add_all(&trial->answer->object.integrity, target->label.integrity.items);
}

/* Shared memory and queues live under /dev too. */
static bool is_device(const char *path)
{
	return is_within(path, "/dev") && strlen(path) > 4 && !is_within(path, "/dev/shm") &&
	       !is_within(path, "/dev/mqueue") && !is_within(path, "/dev/hugepages");
}

/* As the kernel has it: no directory covers a device, and even to read one may be to write. */
static bool ask_device(struct trial *trial, const char *path, bool reads)
{
	static const char *const harmless[] = { "/dev/null", "/dev/zero", "/dev/full",
						"/dev/tty",  "/dev/ptmx", "/dev/citadel",
						NULL };
	static const char *const readable[] = { "/dev/random", "/dev/urandom", NULL };
	struct target device = { .path = path, .destination = CITADEL__DESTINATION__INIT };

	if (contains(harmless, path) || (reads && contains(readable, path))) {
		list_addf(&trial->answer->notes, "to open %s carries no data to anyone", path);
		return true;
	}
	return (!reads || ask(trial, OPERATION(READ), &device)) &&
	       ask(trial, OPERATION(WRITE), &device);
}

/* Labels add up down a tree, so a look-up in the last directory stands for all on the way. */
static bool ask_file(struct trial *trial)
{
	const struct query *query = trial->query;
	bool socket = query->action == ACTION_CONNECT;
	const char *path = query->object + (socket ? query->destination.path_offset : 0);
	AUTO_FREE char *parent = parent_of(path);
	AUTO_TARGET struct target directory = { 0 };
	AUTO_TARGET struct target file = { 0 };

	if (query->action <= ACTION_WRITE && is_device(path))
		return ask_device(trial, path, query->action == ACTION_READ);
	describe_file(trial, parent, &directory);
	if (query->action == ACTION_CREATE) {
		settle_object(trial, &directory);
		return ask(trial, OPERATION(LOOKUP), &directory) &&
		       ask(trial, OPERATION(CREATE), &directory);
	}
	describe_file(trial, path, &file);
	settle_object(trial, &file);
	if (socket) {
		file.destination.kind = DESTINATION(SOCKET);
		file.named_files[0] = engine_named_file(trial->engine, NAMED_FILE(SOCKET), path);
		file.destination.n_named_files = file.named_files[0] != 0;
	}
	/* A stream socket is both read and written. */
	return ask(trial, OPERATION(LOOKUP), &directory) &&
	       (query->action == ACTION_WRITE || ask(trial, OPERATION(READ), &file)) &&
	       (query->action == ACTION_READ || ask(trial, OPERATION(WRITE), &file));
}

/* A connection is taken to be used both ways. */
static bool ask_destination(struct trial *trial)
{
	const struct query *query = trial->query;
	struct target target = { .path = "", .destination = CITADEL__DESTINATION__INIT };

	if (query->action == ACTION_BACKUP) {
		target.destination.output_kind = OUTPUT(ARCHIVE);
		list_add(&trial->answer->notes,
			 "only 'citadel backup' writes there, and it needs CAP_MAC_ADMIN");
		return ask(trial, OPERATION(WRITE), &target);
	}
	if (query->action == ACTION_OUTPUT || query->action == ACTION_TERMINAL) {
		target.destination.output = true;
		if (query->action == ACTION_TERMINAL)
			target.destination.output_kind = OUTPUT(TERMINAL);
		return ask(trial, OPERATION(WRITE), &target);
	}
	target.destination.kind =
		query->action == ACTION_ACCEPT ? DESTINATION(ACCEPT) : DESTINATION(CONNECT);
	target.destination.port = query->destination.port;
	target.destination.address = (ProtobufCBinaryData){ sizeof(query->destination.address),
							    (uint8_t *)query->destination.address };
	return ask(trial, OPERATION(WRITE), &target) && ask(trial, OPERATION(READ), &target);
}

/* The verdict is the one that the gateway would get. The kernel's questions give the rows. */
static bool ask_site(struct trial *trial)
{
	const struct query *query = trial->query;
	Citadel__ReachCall call = CITADEL__REACH_CALL__INIT;
	Citadel__Relay relay = CITADEL__RELAY__INIT;
	struct engine *engine = trial->engine;
	struct answer *answer = trial->answer;
	struct target target = { .path = "" };
	struct policy_reach reach;

	relay.caller = &trial->subject;
	call.name = (char *)query->site.name;
	call.port = query->site.port;
	call.method = (char *)query->method;
	call.path = (char *)query->site.path;
	if (!policy_reach(engine->policy, &relay, &call, query->now, &engine->arena, &reach,
			  &engine->problem))
		return false;
	if (reach.cause) {
		answer->allowed = false;
		add_obstacle(trial, "", reach.cause, suggestion_read(""));
		return true;
	}
	target.destination = reach.destination;
	target.destination.site = reach.asked;
	reach.question.destination = &target.destination;
	list_add(&answer->notes, "a name counts only under 'citadel run --isolate'");
	if (reach.reply.allowed && !reach.reply.direct)
		list_add(&answer->notes, "the name was not looked up; at a private address it also "
					 "needs a row of hosts");
	return ask(trial, OPERATION(WRITE), &target) && ask(trial, OPERATION(READ), &target) &&
	       (!reach.reply.n_credentials ||
		policy_credential_grounds(engine->policy, &reach.question, query->now, found_ground,
					  trial, &engine->problem));
}

static bool has_own_row(const struct trial *trial, const char *tag)
{
	for (size_t i = 0; i < trial->answer->ground_count; i++) {
		const struct row *row = &trial->answer->grounds[i];

		if (is_exception(row) && strcmp(row->tag, tag) == 0 &&
		    !has_ended(row, trial->query->now))
			return true;
	}
	return false;
}

/* The engine has declared every tag of the question, so it cannot tell which are run-time tags. */
static void hinder_run_time_tags(struct trial *trial, const struct list *tags, enum effect effect)
{
	for (size_t i = 0; i < tags->count; i++) {
		const char *tag = tags->items[i];
		bool met = catalog_tag(trial->engine->catalog, tag) || has_own_row(trial, tag);
		AUTO_FREE char *problem = NULL;
		struct suggestion row;

		for (size_t j = 0; j < trial->answer->obstacle_count; j++)
			met = met || strcmp(trial->answer->obstacles[j].tag, tag) == 0;
		if (met)
			continue;
		problem = format(
			"%s is not in tags, so for a peer it needs a row of its own, and not its family's",
			tag);
		row = suggestion_of_grant(trial->query->uid, tag, effect,
					  effect == EFFECT_ENDORSEMENT);
		replace(&row.destination, format("%s", trial->query->object));
		add_obstacle(trial, tag, problem, row);
	}
}

/* Does a family's row count for a link? */
static bool has_declared_member(const struct trial *trial, const struct row *row)
{
	const struct names *label = &trial->query->label;
	const struct list *tags =
		row->effect == EFFECT_RELEASE ? &label->secrecy : &label->integrity;
	const struct catalog *catalog = trial->engine->catalog;

	for (size_t i = 0; i < tags->count; i++)
		if (catalog_tag(catalog, tags->items[i]) &&
		    catalog_family(catalog, tags->items[i]) == catalog_tag(catalog, row->tag))
			return true;
	return false;
}

/* Only rows link a network, whatever its programs are: neither a trial nor permissive mode does. */
static bool ask_peer(struct trial *trial)
{
	const struct query *query = trial->query;
	struct policy *policy = trial->engine->policy;
	const struct policy_peer *peer =
		policy_peer(policy, policy_peer_named(policy, peer_named_by(query->object)));
	struct answer *answer = trial->answer;
	struct target target = { .path = "" };
	uint8_t room[16];
	size_t kept = 0;

	if (!peer || !trial->label.size) {
		answer->allowed = false;
		add_obstacle(trial, "",
			     peer ? "only a network with a label is linked to peers"
				  : "no row of peers has that name",
			     suggestion_read(""));
		return true;
	}
	trial->subject.program = 0;
	target.destination = policy_peer_destination(peer, room);
	if (!ask(trial, OPERATION(WRITE), &target) || !ask(trial, OPERATION(READ), &target))
		return false;
	hinder_run_time_tags(trial, &query->label.secrecy, EFFECT_RELEASE);
	hinder_run_time_tags(trial, &query->label.integrity, EFFECT_ENDORSEMENT);
	for (size_t i = 0; i < answer->ground_count; i++) {
		const struct row *row = &answer->grounds[i];

		if (is_exception(row) &&
		    (!policy_is_family(row->tag) || has_declared_member(trial, row)))
			answer->grounds[kept++] = *row;
	}
	answer->ground_count = kept;
	if (answer->allowed && answer->obstacle_count && policy_is_lenient(policy))
		list_add(&answer->notes, "neither permissive mode nor a trial links a network");
	answer->allowed = !answer->obstacle_count;
	list_add(
		&answer->notes,
		"a peer counts only under 'citadel run --isolate --network NAME', and its policy needs such rows for this host");
	return true;
}

/* If not, the engine's problem says why. */
static bool may_change(struct trial *trial, const char *tag, bool add)
{
	Citadel__ChangeCall change = CITADEL__CHANGE_CALL__INIT;
	struct policy_label_id label;

	change.add = change.remove = (char **)&tag;
	change.n_add = add;
	change.n_remove = !add;
	return policy_change(trial->engine->policy, &trial->subject, &change, trial->query->now,
			     &label, &trial->engine->problem);
}

static void note_creator(struct trial *trial, const char *tag)
{
	const struct catalog *catalog = trial->engine->catalog;
	struct row_range paths = catalog_rows(catalog, tag, EFFECT_PATH, EFFECT_PATH);

	if (!catalog_tag(catalog, tag) && paths.first == paths.end)
		list_addf(&trial->answer->notes,
			  "a user who made %s at run time needs no grant to add or remove it", tag);
}

static bool ask_change(struct trial *trial)
{
	const char *tag = trial->query->object;
	bool add = trial->query->action == ACTION_ADD;
	struct engine *engine = trial->engine;
	struct answer *answer = trial->answer;
	bool integrity = catalog_is_integrity(engine->catalog, tag);
	struct list *own = integrity ? &answer->result.integrity : &answer->result.secrecy;
	AUTO_LIST struct list before = { 0 };
	struct suggestion suggestion;

	list_add_all(&before, own->items);
	if (!add)
		add_name(trial, &answer->result, tag);
	if (!set_label(trial))
		return false;
	answer->allowed = may_change(trial, tag, add);
	if (!answer->allowed) {
		if (suggestion_from_cause(engine->problem.cause, trial->query->uid, &suggestion))
			note_creator(trial, tag);
		else
			suggestion = suggestion_read("");
		suggestion.integrity = integrity;
		add_obstacle(trial, tag, engine->problem.cause, suggestion);
		if (!add && catalog_review(engine->catalog, tag))
			list_addf(&answer->notes,
				  "files with %s can be published after a review: 'citadel submit'",
				  tag);
	}
	if (add) {
		add_conflicts(trial, tag, &answer->result);
		add_name(trial, &answer->result, tag);
	} else {
		list_free(own);
		list_add_missing(own, before.items, (const char *[]){ tag, NULL });
	}
	return policy_grant_grounds(engine->policy, &trial->subject, tag, trial->query->verb,
				    trial->query->now, found_ground, trial, &engine->problem);
}

static bool ask_signature(struct trial *trial)
{
	const struct query *query = trial->query;
	struct citadel_label label = { query->label.secrecy.items, query->label.integrity.items };
	struct engine *engine = trial->engine;
	struct suggestion suggestion;

	trial->answer->allowed = policy_may_sign(engine->policy, &trial->subject, query->object,
						 query->now, &engine->problem);
	if (!trial->answer->allowed) {
		if (!suggestion_of_signer(engine->problem.cause, query->uid, &label, &suggestion))
			return false;
		add_obstacle(trial, suggestion.tag, engine->problem.cause, suggestion);
	}
	return policy_signer_grounds(engine->policy, &trial->subject, query->object, query->now,
				     found_ground, trial, &engine->problem);
}

/* The question takes the process's label as given, so this says if `citadel run` would fail. */
static void note_unreachable(struct trial *trial, const struct list *tags)
{
	for (size_t i = 0; i < tags->count; i++)
		if (!may_change(trial, tags->items[i], true))
			list_addf(&trial->answer->notes,
				  "no grant lets this process add %s, so it must get the tag from "
				  "another",
				  tags->items[i]);
}

static bool present_token(struct trial *trial)
{
	const struct query *query = trial->query;
	Citadel__Token token = CITADEL__TOKEN__INIT;
	uint8_t id[16] = { 0 };

	token.signer = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, (uint8_t *)query->token_key };
	token.id = (ProtobufCBinaryData){ sizeof(id), id };
	token.tag = (char *)query->token_tag;
	token.expires = query->now + 1;
	return policy_present(trial->engine->policy, &trial->subject, &token, query->now,
			      &trial->subject.token, &trial->engine->problem);
}

bool answer_query(struct engine *engine, const struct query *query, struct answer *answer)
{
	struct trial trial = { engine, query, answer, .subject = CITADEL__SUBJECT__INIT };

	answer->allowed = true;
	trial.subject.uid = query->uid;
	/* No row can name this group. */
	trial.subject.gid = UINT32_MAX;
	trial.subject.groups = (uint32_t *)query->groups;
	trial.subject.n_groups = query->group_count;
	trial.subject.program = engine_named_file(engine, NAMED_FILE(PROGRAM), query->program);
	if (*query->token_tag && !present_token(&trial))
		return false;
	/* A release to `backup` is itself what lets a backup take on the tag. */
	if (query->action != ACTION_BACKUP)
		note_unreachable(&trial, &query->label.secrecy);
	note_unreachable(&trial, &query->label.integrity);
	list_add_all(&answer->result.secrecy, query->label.secrecy.items);
	list_add_all(&answer->result.integrity, query->label.integrity.items);
	if (!set_label(&trial))
		return false;
	if (query->action == ACTION_SIGN)
		return ask_signature(&trial);
	if (query->action == ACTION_PEER)
		return ask_peer(&trial);
	if (query->action >= ACTION_ADD)
		return ask_change(&trial);
	if (query->action <= ACTION_CREATE || query->destination.kind == POLICY_DESTINATION_SOCKET)
		return ask_file(&trial);
	return query->destination.kind == POLICY_DESTINATION_SITE ? ask_site(&trial)
								  : ask_destination(&trial);
}

void answer_free(struct answer *answer)
{
	for (size_t i = 0; i < answer->obstacle_count; i++) {
		free(answer->obstacles[i].tag);
		free(answer->obstacles[i].problem);
		suggestion_free(&answer->obstacles[i].suggestion);
	}
	free(answer->obstacles);
	free(answer->grounds);
	names_free(&answer->object);
	names_free(&answer->result);
	list_free(&answer->notes);
	list_free(&answer->because);
}
