// SPDX-License-Identifier: Apache-2.0
/* Which entries `citadel log` shows. */
#include <pwd.h>
#include <string.h>
#include <time.h>

#include "cli/compiler/values.h"
#include "cli/log/entry.h"
#include "cli/util/arguments.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/text.h"

static int add_kind(const struct arguments *arguments, const char *name, struct filter *filter)
{
	AUTO_LIST struct list names = { 0 };
	AUTO_FREE char *choices = NULL;

	for (unsigned int kind = CITADEL__LOG_KIND__LOG_KIND_REFUSAL;
	     kind < citadel__log_kind__descriptor.n_values; kind++) {
		if (strcmp(name, kind_name(kind)) == 0) {
			filter->kinds |= 1U << kind;
			return EXIT_SUCCESS;
		}
		list_add(&names, kind_name(kind));
	}
	choices = join(names.items, ", ");
	return wrong_usage(arguments->command, "unknown kind '%s'; there are %s", name, choices);
}

static bool parse_user(const char *text, uint32_t *uid)
{
	const struct passwd *user;

	if (text_to_number(text, UINT32_MAX, uid))
		return true;
	user = getpwnam(text);
	if (user)
		*uid = user->pw_uid;
	return user;
}

/* An age such as 10m, or a time as a policy's `until` has it. */
static bool parse_since(const char *text, uint64_t *since)
{
	static const char units[] = "smhd";
	static const uint64_t seconds[] = { 1, 60, 3600, 86400 };
	AUTO_FREE char *digits = format("%.*s", (int)strlen(text) - 1, text);
	const char *unit = strchr(units, text[strlen(digits)]);
	uint64_t now = (uint64_t)time(NULL), age;
	struct problem ignored;
	uint32_t number;

	if (!unit || !text_to_number(digits, UINT32_MAX, &number))
		return until_parse(text, since, &ignored);
	age = number * seconds[unit - units];
	*since = age < now ? now - age : 0;
	return true;
}

int filter_parse(const struct arguments *arguments, struct filter *filter)
{
	const char *command = arguments->command;

	*filter = (struct filter){
		.by_user = arguments->user != NULL,
		.tag = arguments->tag,
		.limited = arguments->count != NULL,
	};
	for (size_t i = 0; i < arguments->kinds.count; i++)
		if (add_kind(arguments, arguments->kinds.items[i], filter) != EXIT_SUCCESS)
			return EXIT_USAGE;
	if (arguments->user && !parse_user(arguments->user, &filter->uid))
		return wrong_usage(command, "unknown user '%s'; it can be given by number",
				   arguments->user);
	if (arguments->since && !parse_since(arguments->since, &filter->since))
		return wrong_usage(command,
				   "--since takes a time such as '2030-01-31 12:00', in UTC, or an "
				   "age such as 90s, 10m, 2h or 7d, not '%s'",
				   arguments->since);
	if (arguments->count && !text_to_number(arguments->count, UINT32_MAX, &filter->count))
		return wrong_usage(command, "-n takes a number, not '%s'", arguments->count);
	return EXIT_SUCCESS;
}

static bool label_has(const Citadel__Label *label, const char *tag)
{
	for (size_t i = 0; label && i < label->n_secrecy; i++)
		if (strcmp(label->secrecy[i], tag) == 0)
			return true;
	for (size_t i = 0; label && i < label->n_integrity; i++)
		if (strcmp(label->integrity[i], tag) == 0)
			return true;
	return false;
}

static bool names_tag(const Citadel__LogEvent *event, const char *tag)
{
	const Citadel__Explanation *detail = event->detail;

	for (size_t i = 0; detail && i < detail->n_obstacles; i++)
		if (strcmp(detail->obstacles[i]->tag, tag) == 0)
			return true;
	return label_has(event->label, tag) || (detail && (label_has(detail->subject_label, tag) ||
							   label_has(detail->object_label, tag)));
}

bool filter_matches(const struct filter *filter, const struct entry *entry)
{
	const Citadel__LogEvent *event = entry->event;
	unsigned int kind = event->kind;

	if (filter->kinds && (kind >= 32 || !(filter->kinds & (1U << kind))))
		return false;
	if (filter->by_user && (!event->detail || event->detail->uid != filter->uid))
		return false;
	return entry->time >= filter->since && (!filter->tag || names_tag(event, filter->tag));
}
