// SPDX-License-Identifier: Apache-2.0
/* A tag's flows as text and as JSON. */
#include <string.h>

#include "cli/analysis/peers.h"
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
	if (way->role == ROLE_CREDENTIAL)
		return format("%s, to %s: the secret %s, as '%s'", holder, way->what, way->secret,
			      way->header);
	if (way->role != ROLE_CROSSING)
		return format("%s", way->what);
	if (way->row.effect == EFFECT_REVIEW)
		return format("%s, as reviewer, to %s: files are published after %u approval%s",
			      holder, way->what, way->row.approvals, plural(way->row.approvals));
	if (is_backup(&way->row))
		return format("%s, as admin, to backup: an archive that only the owner's key opens",
			      holder);
	if (is_exception(&way->row) && peer_named_by(way->what))
		return format("%s, %s %s: runs with the same label there, under that host's policy",
			      holder, flows->integrity ? "from" : "to", way->what);
	if (!way->who)
		return format("from %s: whatever is there at each apply", way->what);
	return format("%s%s, %s %s", holder, creates ? ", as creator" : "",
		      flows->integrity ? "from" : "to", way->what);
}

/* `origin` stands for the line of a row that has none. */
static void print_entry(uint32_t line, const char *origin, const char *text, const char *because)
{
	AUTO_FREE char *number = format("line %u", line);

	say("    %-9s %s", line ? number : origin, text);
	if (*because)
		say("    %-9s because %s", "", because);
}

static void print_way_warnings(const struct way *way)
{
	for (size_t i = 0; i < way->warnings.count; i++)
		say("    %-9s warning: %s", "", way->warnings.items[i]);
}

static void print_way(const struct tag_flows *flows, const struct way *way)
{
	AUTO_FREE char *text = way_text(flows, way);
	bool made = way->row.effect == EFFECT_CREATE && !way->row.message;

	if (is_inherited(flows, way))
		replace(&text, format("%s (as one of %s)", text, way->row.tag));
	print_entry(way->row.line, made ? "run time" : "policy", text, way->row.because);
	print_way_warnings(way);
}

static void print_role(const struct tag_flows *flows, enum role role)
{
	const char *const headings[ROLE_COUNT] = {
		[ROLE_FILES] = "Is put on",
		[ROLE_HOLDER] = "Can be taken on by",
		[ROLE_CROSSING] = flows->integrity ? "Ways in" : "Ways out",
		[ROLE_CREDENTIAL] = "Its requests are given",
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
	return json_pack("{ss so so so ss* ss* so* sb so sb so so so so}",
		"kind", way->kind,
		"who", json_of_text(way->who),
		"program", json_of_text(row->program),
		"target", json_of_text(target),
		"secret", way->secret,
		"header", way->header,
		"approvals", row->approvals ? json_integer(row->approvals) : NULL,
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
	return json_pack("{so ss so so sb so so so so so}",
		"name", json_of_text(flows->name),
		"kind", flows->integrity ? "integrity" : "secrecy",
		"because", json_of_text(flows->declared ? flows->declared->because : NULL),
		"family", json_of_text(flows->family ? flows->family->name : NULL),
		"see_family", flows->see_family,
		"paths", roles[ROLE_FILES],
		"holders", roles[ROLE_HOLDER],
		"ways", roles[ROLE_CROSSING],
		"credentials", roles[ROLE_CREDENTIAL],
		"conflicts", roles[ROLE_CONFLICT]);
	/* clang-format on */
}

char *host_terms(const Citadel__HostRow *row)
{
	return format("%s%s%s%s", *row->address ? "may be at " : "", row->address,
		      *row->address && *row->ca ? ", and " : "",
		      *row->ca ? "has its own authority" : "");
}

void print_hosts(const Citadel__Policy *policy)
{
	if (policy->n_hosts)
		puts("\nHosts, for every tag:");
	for (size_t i = 0; i < policy->n_hosts; i++) {
		const Citadel__HostRow *row = policy->hosts[i];
		AUTO_FREE char *terms = host_terms(row), *text = format("%s %s", row->name, terms);

		print_entry(row->line, "policy", text, row->because);
	}
}

json_t *json_of_hosts(const Citadel__Policy *policy)
{
	json_t *array = must(json_array());

	for (size_t i = 0; i < policy->n_hosts; i++) {
		const Citadel__HostRow *row = policy->hosts[i];

		/* clang-format off */
		json_array_append_new(array, json_pack("{so so sb so so}",
			"name", json_of_text(row->name),
			"address", json_of_text(row->address),
			"has_ca", *row->ca != '\0',
			"line", row->line ? json_integer(row->line) : json_null(),
			"because", json_of_text(row->because)));
		/* clang-format on */
	}
	return array;
}

void print_peers(const Citadel__Policy *policy)
{
	if (policy->n_peers)
		puts("\nPeers:");
	for (size_t i = 0; i < policy->n_peers; i++) {
		const Citadel__PeerRow *row = policy->peers[i];
		AUTO_FREE char *text =
			format("%s at %s, with the key %s", row->name, row->address, row->key);

		print_entry(row->line, "policy", text, row->because);
	}
}

json_t *json_of_peers(const Citadel__Policy *policy)
{
	json_t *array = must(json_array());

	for (size_t i = 0; i < policy->n_peers; i++) {
		const Citadel__PeerRow *row = policy->peers[i];

		/* clang-format off */
		json_array_append_new(array, json_pack("{so so so so so}",
			"name", json_of_text(row->name),
			"key", json_of_text(row->key),
			"address", json_of_text(row->address),
			"line", row->line ? json_integer(row->line) : json_null(),
			"because", json_of_text(row->because)));
		/* clang-format on */
	}
	return array;
}

char *signer_terms(const struct way *way, const char *separator)
{
	AUTO_FREE char *holder = way_holder(way, separator);

	return format("%s%sunder %s", holder, separator,
		      *way->row.tag ? way->row.tag : "any label");
}

void print_signers(const struct tag_flows *signers)
{
	if (signers->count)
		puts("\nKeys, and who may sign with them:");
	for (size_t i = 0; i < signers->count; i++) {
		const struct way *way = &signers->ways[i];
		AUTO_FREE char *terms = signer_terms(way, ", ");
		AUTO_FREE char *text = format("%s: %s", way->what, terms);

		print_entry(way->row.line, "policy", text, way->row.because);
		print_way_warnings(way);
	}
}

json_t *json_of_signers(const struct tag_flows *signers)
{
	json_t *array = must(json_array());

	for (size_t i = 0; i < signers->count; i++) {
		const struct way *way = &signers->ways[i];

		/* clang-format off */
		json_array_append_new(array, json_pack("{so so so so so sb so so so}",
			"key", json_of_text(way->what),
			"who", json_of_text(way->who),
			"tag", json_of_text(way->row.tag),
			"program", json_of_text(way->row.program),
			"until", json_of_time(way->row.until),
			"expired", way->expired,
			"line", way->row.line ? json_integer(way->row.line) : json_null(),
			"because", json_of_text(way->row.because),
			"warnings", json_of_list(way->warnings.items)));
		/* clang-format on */
	}
	return array;
}
