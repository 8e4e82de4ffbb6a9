// SPDX-License-Identifier: Apache-2.0
#include "cli/status/lost_labels.h"

#include "cli/host/request.h"
#include "cli/util/text.h"

#define SUMMARY "files were restored or copied without their labels, and may be public"
#define LISTING "'citadel log --kind refusal' shows the owner each file"
#define REMEDY "Remove or label them; 'citadel restore' keeps labels. Then apply the policy again."

static json_t *json_of_lost(const Citadel__LostLabel *lost)
{
	/* clang-format off */
	return json_pack("{so sI so so so}",
		"time", json_of_time(lost->time),
		"uid", (json_int_t)lost->uid,
		"user", json_of_text(user_name(lost->uid)),
		"command", json_of_bytes((char *)lost->command.data, lost->command.len),
		"path", json_of_bytes((char *)lost->path.data, lost->path.len));
	/* clang-format on */
}

json_t *lost_labels_fetch(void)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	Citadel__StatusCall empty = CITADEL__STATUS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;
	json_t *lost;

	call.call_case = CITADEL__CALL__CALL_STATUS;
	call.status = &empty;
	result = send_request(-1, REQUEST(CALL), &call, CITADEL__RESULT__RESULT_STATUS, &arena)
			 .result;
	if (!result)
		return NULL;
	lost = must(json_array());
	for (size_t i = 0; i < result->status->n_lost_labels; i++)
		json_array_append_new(lost, json_of_lost(result->status->lost_labels[i]));
	return lost;
}

static const char *member(const json_t *item, const char *name)
{
	const char *text = json_string_value(json_object_get(item, name));

	return text && *text ? text : "(unknown)";
}

static char *describe(const json_t *item)
{
	return format("by %s (user %s) at %s, starting with %s", member(item, "command"),
		      member(item, "user"), member(item, "time"), member(item, "path"));
}

void lost_labels_print(const json_t *lost)
{
	if (!json_array_size(lost))
		return;
	say("labels       " SUMMARY ":");
	for (size_t i = 0; i < json_array_size(lost); i++) {
		AUTO_FREE char *text = describe(json_array_get(lost, i));

		say("             - %s", text);
	}
	say("             " LISTING ".");
	say("             " REMEDY);
}

void lost_labels_warn(void)
{
	AUTO_JSON json_t *lost = lost_labels_fetch();

	if (!json_array_size(lost))
		return;
	fflush(stdout);
	complain("warning: " SUMMARY ":");
	for (size_t i = 0; i < json_array_size(lost); i++) {
		AUTO_FREE char *text = describe(json_array_get(lost, i));

		complain("  %s", text);
	}
	complain(LISTING ".");
	complain(REMEDY);
}
