// SPDX-License-Identifier: Apache-2.0
/* citadel why. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/analysis/obstacle.h"
#include "cli/ask/ask.h"
#include "cli/commands/commands.h"
#include "cli/host/probe.h"
#include "cli/host/secret.h"
#include "cli/keys/keys.h"
#include "cli/status/lost_labels.h"
#include "cli/status/peers.h"
#include "cli/util/arguments.h"
#include "cli/util/child.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/text.h"

#define MAX_REFUSALS 8

struct inquiry {
	uint32_t count;
	bool json;
	/* What a child found, if the refusals are too secret for the parent. */
	struct citadel_why *why;
};

/* A path with a NUL in it is no path. */
static char *text_of(const struct citadel_bytes *bytes)
{
	return format("%.*s", memchr(bytes->data, 0, bytes->size) ? 0 : (int)bytes->size,
		      bytes->data);
}

static void show_obstacle(const struct citadel_refusal *refusal,
			  const struct citadel_obstacle *obstacle, const struct suggestion *row,
			  json_t *array)
{
	AUTO_FREE char *command = text_of(refusal->command), *object = text_of(refusal->object);
	AUTO_FREE char *executable = text_of(refusal->executable);
	const struct obstacle_report report = {
		.tag = obstacle->tag,
		.problem = obstacle->problem,
		.suggestion = row,
		.uid = refusal->uid,
		.command = command,
		.executable = executable,
		.program = obstacle->program,
		.object = object,
		.leaks = is_lack_of_release(obstacle->problem),
		.on_terminal = strcmp(refusal->output, "terminal") == 0,
		/* Under an integrity label, to look at this machine's files would only be refused.
		 */
		.scrutiny = refusal->subject_label->integrity[0] ? SCRUTINY_FULL : SCRUTINY_LOCAL,
	};

	if (array)
		json_array_append_new(array, json_of_obstacle(&report));
	else
		print_obstacle(&report);
}

/* Prints them, unless there is an `array` to add them to. */
static void show_obstacles(const struct citadel_refusal *refusal, json_t *array)
{
	struct suggestion grant;

	for (const struct citadel_obstacle *const *next = refusal->obstacles; *next; next++) {
		AUTO_SUGGESTION struct suggestion row = suggestion_read((*next)->row);

		show_obstacle(refusal, *next, &row, array);
	}
	/* A refused change of label comes with the monitor's words alone. */
	if (suggestion_from_cause(refusal->reason, refusal->uid, &grant)) {
		AUTO_SUGGESTION struct suggestion row = grant;

		row.integrity = contains(refusal->subject_label->integrity, row.tag) ||
				contains(refusal->object_label->integrity, row.tag);
		show_obstacle(refusal,
			      &(struct citadel_obstacle){
				      row.tag, "no row of grants gives that privilege", "", "" },
			      &row, array);
	} else if (suggestion_of_signer(refusal->reason, refusal->uid, refusal->subject_label,
					&grant)) {
		AUTO_SUGGESTION struct suggestion row = grant;

		show_obstacle(refusal,
			      &(struct citadel_obstacle){
				      row.tag, "no row of signers covers this process", "", "" },
			      &row, array);
	}
}

static void print_refusal(const struct citadel_refusal *refusal)
{
	AUTO_FREE char *command = escape((char *)refusal->command->data, refusal->command->size);
	AUTO_FREE char *object = escape((char *)refusal->object->data, refusal->object->size);
	AUTO_FREE char *subject_label = label_text(refusal->subject_label);
	AUTO_FREE char *object_label =
		refusal->object_unknown ? format("with a label that the monitor does not know")
					: label_text(refusal->object_label);
	AUTO_FREE char *time = time_text(refusal->time);

	say("%s  %s (pid %d, user %s) was refused", time, command, refusal->pid,
	    user_name(refusal->uid));
	print_field("program", refusal->program);
	print_field("operation", refusal->operation);
	print_field("object", object);
	print_field("destination", refusal->destination);
	print_field("output", refusal->output);
	if (*refusal->operation)
		say("  %-13sprocess %s; object %s", "labels", subject_label, object_label);
	else
		say("  %-13sprocess %s", "labels", subject_label);
	print_field("reason", refusal->reason);
	print_field("advice", advice_on_reason(refusal->reason));
	show_obstacles(refusal, NULL);
	for (const char *const *because = refusal->because; *because; because++)
		print_field("because", *because);
}

static json_t *json_of_refusal(const struct citadel_refusal *refusal)
{
	const struct citadel_bytes *command = refusal->command, *object = refusal->object;
	json_t *obstacles = must(json_array());

	show_obstacles(refusal, obstacles);
	/* clang-format off */
	return json_pack("{so so si sI so so so so so so so so so so so so}",
		"time", json_of_time(refusal->time),
		"command", json_of_bytes((char *)command->data, command->size),
		"pid", refusal->pid,
		"uid", (json_int_t)refusal->uid,
		"user", json_of_text(user_name(refusal->uid)),
		"program", json_of_text(refusal->program),
		"operation", json_of_text(refusal->operation),
		"object", json_of_bytes((char *)object->data, object->size),
		"destination", json_of_text(refusal->destination),
		"output", json_of_text(refusal->output),
		"subject_label", json_of_label(refusal->subject_label),
		"object_label", refusal->object_unknown ? json_null() : json_of_label(refusal->object_label),
		"reason", json_of_text(refusal->reason),
		"advice", json_of_text(advice_on_reason(refusal->reason)),
		"obstacles", obstacles,
		"because", json_of_list(refusal->because));
	/* clang-format on */
}

static bool is_probe(const struct citadel_refusal *refusal)
{
	return refusal->command->size == strlen(PROBE_NAME) &&
	       memcmp(refusal->command->data, PROBE_NAME, strlen(PROBE_NAME)) == 0;
}

/* Our own probes come last, so that asking why does not bury what was asked about. */
static void print_refusals(const struct inquiry *inquiry,
			   const struct citadel_refusal *const *refusals)
{
	json_t *array = inquiry->json ? must(json_array()) : NULL;
	size_t shown = 0;

	for (int probes = 0; probes <= 1; probes++) {
		for (size_t i = 0; refusals && refusals[i] && shown < inquiry->count; i++) {
			if (is_probe(refusals[i]) != probes)
				continue;
			if (shown++ && !array)
				putchar('\n');
			if (array)
				json_array_append_new(array, json_of_refusal(refusals[i]));
			else
				print_refusal(refusals[i]);
		}
	}
	if (array)
		print_json(array);
	else if (!shown)
		say("No refusal is on record.");
}

static bool unseal(struct citadel_why *why, const char *key_path)
{
	AUTO_OWNER struct owner owner = { 0 };
	enum found found = owner_load(&owner, key_path);

	if (found == FOUND_NOTHING && key_path)
		complain("there is no key at %s", key_path);
	if (found != FOUND_KEY)
		return false;
	if (citadel_why_unseal(why, owner.seed) == 0)
		return true;
	complain("%s: %s", owner.path, citadel_reason());
	return false;
}

/* Under a secrecy label this covers unlabelled refusals too. Under an integrity label it cannot. */
static int ask_latest(struct citadel_why **why)
{
	if (citadel_why(0, why) < 0 || (*why)->refusals[0])
		return *why ? 0 : -1;
	citadel_free(*why);
	return citadel_why(CITADEL_OWN_LABEL, why);
}

static int gather(void *context)
{
	struct inquiry *inquiry = context;

	return ask_latest(&inquiry->why) < 0 && errno != ENOENT ? complain_reason() : 0;
}

static void print(void *context)
{
	const struct inquiry *inquiry = context;

	print_refusals(inquiry, inquiry->why ? inquiry->why->refusals : NULL);
}

static bool asks_question(const struct arguments *arguments)
{
	return arguments->operands[0] || arguments->policy || arguments->user ||
	       arguments->groups.count || arguments->program || arguments->secrecy.count ||
	       arguments->integrity.count || arguments->file_tags.count || arguments->token ||
	       arguments->at;
}

int command_why(const struct arguments *arguments)
{
	struct inquiry inquiry = { .count = 1, .json = arguments->json };
	AUTO_RESULT struct citadel_why *why = NULL;
	int status = EXIT_SUCCESS;

	if (asks_question(arguments) && (arguments->count || arguments->key))
		return wrong_usage(arguments->command, "-n and --key do not go with a question");
	if (asks_question(arguments))
		return ask_policy(arguments);
	if (arguments->count &&
	    (!text_to_number(arguments->count, MAX_REFUSALS, &inquiry.count) || !inquiry.count))
		return wrong_usage(arguments->command, "-n takes a number from 1 to %d, not '%s'",
				   MAX_REFUSALS, arguments->count);
	if (citadel_why(0, &why) < 0 && errno != ENOENT) {
		complain_reason();
		return EXIT_FAILURE;
	}
	if (!why || why->refusals[0] || (why->sealed->size && unseal(why, arguments->key)))
		print_refusals(&inquiry, why ? why->refusals : NULL);
	else
		status = show_secret(
			&(struct secret){ why->label, "citadel why", gather, print, &inquiry });
	/* The refusals themselves are soon buried, and a reboot forgets them. */
	lost_labels_warn();
	peer_troubles_warn();
	return status;
}
