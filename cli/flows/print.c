// SPDX-License-Identifier: Apache-2.0
/* A tag's flows as text and as JSON. */
#include <string.h>

#include "cli/flows/flows.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

char *way_holder(const struct way *way, const char *separator)
{
	AUTO_FREE char *until = time_text(way->row.until);
	AUTO_LIST struct list parts = { 0 };

	if (way->who)
		list_addf(&parts, strncmp(way->who, "key:", 4) == 0 ? "a token from %s" : "%s",
			  way->who);
	if (*way->row.program)
		list_addf(&parts, "running %s", way->row.program);
	if (way->row.until)
		list_addf(&parts, way->expired ? "EXPIRED at %s" : "until %s", until);
	return join(parts.items, separator);
}

static bool is_inherited(const struct tag_flows *flows, const struct way *way)
{
	return strcmp(way->row.tag, flows->name) != 0;
}

static char *way_text(const struct tag_flows *flows, const struct way *way)
{
	AUTO_FREE char *holder = way_holder(way, ", ");
	bool creates = way->row.effect == EFFECT_CREATE;

	if (way->role == ROLE_HOLDER)
		return format("%s: %s", holder, way->what);
	if (way->role != ROLE_CROSSING)
		return format("%s", way->what);
	if (!way->who)
		return format("from %s: whatever is there at each apply", way->what);
	return format("%s%s, %s %s", holder, creates ? ", as creator" : "",
		      flows->integrity ? "from" : "to", way->what);
}

static void print_way(const struct tag_flows *flows, const struct way *way)
{
	AUTO_FREE char *text = way_text(flows, way);
	AUTO_FREE char *line =
		way->row.line
			? format("line %u", way->row.line)
			: format(way->row.effect == EFFECT_CREATE && !way->row.message ? "run time"
										       : "policy");

	if (is_inherited(flows, way))
		replace(&text, format("%s (as one of %s)", text, way->row.tag));
	say("    %-9s %s", line, text);
	if (*way->row.because)
		say("    %-9s because %s", "", way->row.because);
	for (size_t i = 0; i < way->warnings.count; i++)
		say("    %-9s warning: %s", "", way->warnings.items[i]);
}

static void print_role(const struct tag_flows *flows, enum role role)
{
	const char *const headings[ROLE_COUNT] = {
		[ROLE_FILES] = "Is put on",
		[ROLE_HOLDER] = "Can be taken on by",
		[ROLE_CROSSING] = flows->integrity ? "Ways in" : "Ways out",
		[ROLE_CONFLICT] = "Is never held with",
	};
	size_t shown = 0;

	for (size_t i = 0; i < flows->count; i++) {
		if (flows->ways[i].role != role)
			continue;
		if (!shown++)
			say("  %s:", headings[role]);
		print_way(flows, &flows->ways[i]);
	}
	if (!shown && !flows->see_family && (role == ROLE_HOLDER || role == ROLE_CROSSING))
		say("  %s: %s", headings[role], role == ROLE_HOLDER ? "nobody" : "none");
}

void print_flows(const struct tag_flows *flows)
{
	const char *because = flows->declared ? flows->declared->because : "";

	say("%s (%s)%s%s", flows->name, flows->integrity ? "integrity" : "secrecy",
	    *because ? ": " : "", because);
	for (enum role role = 0; role < ROLE_COUNT; role++)
		print_role(flows, role);
	if (flows->see_family)
		say("  All that is listed for %s counts for it too.", flows->family->name);
}

static json_t *json_of_way(const struct tag_flows *flows, const struct way *way)
{
	const struct row *row = &way->row;
	const char *target = way->role == ROLE_CROSSING && !*row->target ? "anywhere" : row->target;

	/* clang-format off */
	return json_pack("{ss so so so sb so sb so so so so}",
		"kind", way->kind,
		"who", json_of_text(way->who),
		"program", json_of_text(row->program),
		"target", json_of_text(target),
		"automatic", row->automatic,
		"until", json_of_time(row->until),
		"expired", way->expired,
		"family", json_of_text(is_inherited(flows, way) ? row->tag : NULL),
		"line", row->line ? json_integer(row->line) : json_null(),
		"because", json_of_text(row->because),
		"warnings", json_of_list(way->warnings.items));
	/* clang-format on */
}

json_t *json_of_flows(const struct tag_flows *flows)
{
	json_t *roles[ROLE_COUNT];

	for (enum role role = 0; role < ROLE_COUNT; role++)
		roles[role] = must(json_array());
	for (size_t i = 0; i < flows->count; i++)
		json_array_append_new(roles[flows->ways[i].role],
				      json_of_way(flows, &flows->ways[i]));
	/* clang-format off */
	return json_pack("{so ss so so sb so so so so}",
		"name", json_of_text(flows->name),
		"kind", flows->integrity ? "integrity" : "secrecy",
		"because", json_of_text(flows->declared ? flows->declared->because : NULL),
		"family", json_of_text(flows->family ? flows->family->name : NULL),
		"see_family", flows->see_family,
		"paths", roles[ROLE_FILES],
		"holders", roles[ROLE_HOLDER],
		"ways", roles[ROLE_CROSSING],
		"conflicts", roles[ROLE_CONFLICT]);
	/* clang-format on */
}
