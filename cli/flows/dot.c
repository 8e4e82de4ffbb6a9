// SPDX-License-Identifier: Apache-2.0
/* Flows as a Graphviz picture. Names appear only in labels: a node's id is a hash. */
#include <sodium.h>
#include <string.h>

#include "cli/analysis/peers.h"
#include "cli/flows/flows.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"

/* Graphviz limits the length of a string, so each line of a label is one of its own. */
#define LINE_WIDTH 44

#define SECRECY_STYLE "shape=box, style=\"rounded,filled,bold\", fillcolor=\"#ffe8b3\""
#define INTEGRITY_STYLE "shape=box, style=\"rounded,filled,bold\", fillcolor=\"#cfe8ff\""
#define WIDE_STYLE "color=\"#c00000\", fontcolor=\"#c00000\", penwidth=2"
#define EXPIRED_STYLE "color=gray60, fontcolor=gray50, style=dashed"

struct node {
	char id[2 + 2 * crypto_generichash_BYTES_MIN];
};

/* A backslash would start an escape, and an ampersand an entity. */
static void put_label(const char *text)
{
	int column = 0;

	fputs("label=\"", stdout);
	for (; *text; text++) {
		bool starts_character = (*text & 0xc0) != 0x80;

		if (*text == '\n' || (starts_character && column == LINE_WIDTH)) {
			fputs("\\n\" + \"", stdout);
			column = 0;
		}
		if (*text == '\n')
			continue;
		column += starts_character;
		if (*text == '"' || *text == '\\')
			putchar('\\');
		if (*text == '&')
			fputs("&amp;", stdout);
		else
			putchar(*text);
	}
	putchar('"');
}

/* `sort` is a letter that keeps a tag, a user and a destination of one name apart. */
static struct node put_node(char sort, const char *name, const char *style)
{
	unsigned char hash[crypto_generichash_BYTES_MIN];
	AUTO_FREE char *text = escape(name, strlen(name));
	struct node node = { { sort } };

	crypto_generichash(hash, sizeof(hash), (const unsigned char *)name, strlen(name), NULL, 0);
	sodium_bin2hex(node.id + 1, sizeof(node.id) - 1, hash, sizeof(hash));
	printf("  %s [", node.id);
	put_label(text);
	printf(", %s];\n", style);
	return node;
}

static void put_edge(struct node from, struct node to, const char *label, const char *style)
{
	printf("  %s -> %s [", from.id, to.id);
	put_label(label);
	printf("%s%s];\n", *style ? ", " : "", style);
}

static struct node put_tag(const char *name, bool integrity)
{
	return put_node('t', name, integrity ? INTEGRITY_STYLE : SECRECY_STYLE);
}

/* It is one node for the ways out and the ways in. */
static struct node put_peer(const char *destination)
{
	return put_node('n', destination, "shape=box3d");
}

static void put_holder(struct node tag, const struct way *way)
{
	AUTO_FREE char *terms =
		way_holder(&(struct way){ .row = way->row, .expired = way->expired }, "\n");
	AUTO_FREE char *label =
		format("%s%s%s%s", way->kind, way->row.automatic ? ", automatic" : "",
		       *terms ? "\n" : "", terms);

	put_edge(put_node('w', way->who, "shape=ellipse"), tag, label,
		 way->expired ? EXPIRED_STYLE : "");
}

static void put_crossing(const struct tag_flows *flows, struct node tag, const struct way *way)
{
	const char *target = *way->row.target ? way->row.target : "anywhere";
	uint32_t approvals = way->row.approvals;
	bool wide = way->warnings.count || (!approvals && strcmp(target, "anywhere") == 0);
	AUTO_FREE char *holder = way_holder(way, "\n");
	AUTO_FREE char *label = format("%s: %s", way->kind, holder);
	const char *style = wide ? WIDE_STYLE : "penwidth=2";
	struct node destination =
		peer_named_by(target) ? put_peer(target)
				      : put_node(flows->integrity ? 's' : 'd', target, "shape=box");

	if (approvals)
		replace(&label, format("%s\n%u approval%s", label, approvals, plural(approvals)));
	put_edge(flows->integrity ? destination : tag, flows->integrity ? tag : destination, label,
		 way->expired ? EXPIRED_STYLE : style);
}

static void put_credential(struct node tag, const struct way *way)
{
	AUTO_FREE char *holder = way_holder(way, "\n");
	AUTO_FREE char *label = format("secret %s: %s", way->secret, holder);

	put_edge(tag, put_node('d', way->what, "shape=box"), label,
		 way->expired ? EXPIRED_STYLE : "style=dotted");
}

/* Each tag of a conflict has it among its ways, and it is drawn as a note on that tag. */
static void put_conflict(struct node tag, const struct way *way)
{
	AUTO_FREE char *note = format("never with %s", way->what);

	put_edge(tag, put_node('c', note, "shape=plaintext"), "", "style=dotted, arrowhead=tee");
}

void dot_begin(void)
{
	puts("digraph flows {\n"
	     "  rankdir=LR;\n"
	     "  node [fontname=\"sans-serif\", fontsize=12];\n"
	     "  edge [fontname=\"sans-serif\", fontsize=10];");
}

void dot_flows(const struct tag_flows *flows)
{
	struct node tag = put_tag(flows->name, flows->integrity);

	if (flows->see_family)
		put_edge(tag, put_tag(flows->family->name, flows->integrity), "member of",
			 "style=dotted");
	for (const struct way *way = flows->ways; way && way < flows->ways + flows->count; way++) {
		if (way->role == ROLE_FILES)
			put_edge(put_node('p', way->what, "shape=folder"), tag, "path", "");
		else if (way->role == ROLE_HOLDER)
			put_holder(tag, way);
		else if (way->role == ROLE_CREDENTIAL)
			put_credential(tag, way);
		else if (way->role == ROLE_CONFLICT)
			put_conflict(tag, way);
		else if (way->who)
			put_crossing(flows, tag, way);
	}
}

void dot_hosts(const Citadel__Policy *policy)
{
	for (size_t i = 0; i < policy->n_hosts; i++) {
		AUTO_FREE char *terms = host_terms(policy->hosts[i]);
		AUTO_FREE char *note = format("%s %s", policy->hosts[i]->name, terms);

		put_node('h', note, "shape=note");
	}
}

void dot_peers(const Citadel__Policy *policy)
{
	for (size_t i = 0; i < policy->n_peers; i++) {
		AUTO_FREE char *name = format(POLICY_PEER_PREFIX "%s", policy->peers[i]->name);
		AUTO_FREE char *label = format("%s\n%s", name, policy->peers[i]->address);
		struct node peer = put_peer(name);

		printf("  %s [", peer.id);
		put_label(label);
		puts("];");
	}
}

void dot_signers(const struct tag_flows *signers)
{
	for (size_t i = 0; i < signers->count; i++) {
		const struct way *way = &signers->ways[i];
		AUTO_FREE char *terms = signer_terms(
			&(struct way){ .row = way->row, .expired = way->expired }, "\n");
		AUTO_FREE char *label = format("signs\n%s", terms + (*terms == '\n'));
		AUTO_FREE char *key = format("key %s", way->what);
		struct node who = put_node('w', way->who, "shape=ellipse");

		put_edge(who, put_node('k', key, "shape=hexagon"), label,
			 way->expired ? EXPIRED_STYLE : "style=dotted");
	}
}

void dot_end(void)
{
	puts("}");
}
