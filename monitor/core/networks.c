// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/networks.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A subject with all its groups, and a label with the longest names. */
#define NETWORK_BUDGET ((size_t)256 << 10)
#define DAY 86400

static void forget(struct networks *networks, struct network *network)
{
	if (!network)
		return;
	networks->by_number[network->number] = NULL;
	arena_clear(&network->arena);
	sodium_memzero(network, sizeof(*network));
	free(network);
}

static bool is_among(const struct network *network, const uint64_t *serials, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (serials[i] == network->serial)
			return true;
	return false;
}

void networks_keep_only(struct networks *networks, const uint64_t *serials, size_t count)
{
	for (size_t i = 0; i < ARRAY_SIZE(networks->by_number); i++)
		if (networks->by_number[i] && !is_among(networks->by_number[i], serials, count))
			forget(networks, networks->by_number[i]);
}

void networks_clear(struct networks *networks)
{
	networks_keep_only(networks, NULL, 0);
	sodium_memzero(networks->sessions, sizeof(networks->sessions));
	memset(networks->troubles, 0, sizeof(networks->troubles));
}

void networks_enter_epoch(struct networks *networks, uint64_t epoch)
{
	if (networks->epoch != epoch)
		networks_clear(networks);
	networks->epoch = epoch;
}

struct network *networks_find(const struct networks *networks, uint64_t serial)
{
	for (size_t i = 0; i < ARRAY_SIZE(networks->by_number); i++)
		if (networks->by_number[i] && networks->by_number[i]->serial == serial)
			return networks->by_number[i];
	return NULL;
}

bool trouble_note(struct trouble *trouble, const char *text, uint64_t now)
{
	uint8_t hash[crypto_hash_sha256_BYTES];

	(void)snprintf(trouble->text, sizeof(trouble->text), "%s", text);
	trouble->time = now;
	if (trouble->day != now / DAY)
		trouble->logged_count = 0;
	trouble->day = now / DAY;
	if (trouble->logged_count == MAX_LOGGED_TROUBLES)
		return false;
	crypto_hash_sha256(hash, (const uint8_t *)text, strlen(text));
	for (size_t i = 0; i < trouble->logged_count; i++)
		if (memcmp(&trouble->logged[i], hash, sizeof(*trouble->logged)) == 0)
			return false;
	memcpy(&trouble->logged[trouble->logged_count++], hash, sizeof(*trouble->logged));
	return true;
}

const char *offered_tag(const Citadel__Label *label, size_t position)
{
	if (position < label->n_secrecy)
		return label->secrecy[position];
	position -= label->n_secrecy;
	return position < label->n_integrity ? label->integrity[position] : NULL;
}

static bool is_same_offer(const Citadel__PeerOffer *one, const Citadel__PeerOffer *other)
{
	if (one->network.len != other->network.len ||
	    memcmp(one->network.data, other->network.data, one->network.len) != 0 ||
	    one->label->n_secrecy != other->label->n_secrecy ||
	    one->label->n_integrity != other->label->n_integrity)
		return false;
	for (size_t i = 0; offered_tag(one->label, i); i++)
		if (strcmp(offered_tag(one->label, i), offered_tag(other->label, i)) != 0)
			return false;
	return true;
}

/* One that has ended may not have been forgotten yet, so the latest counts. */
struct network *networks_match(const struct networks *networks, const Citadel__PeerOffer *offer)
{
	struct network *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(networks->by_number); i++) {
		struct network *network = networks->by_number[i];

		if (network && is_same_offer(&network->offer, offer) &&
		    (!found || network->serial > found->serial))
			found = network;
	}
	return found;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static void sort_names(char **names, size_t count)
{
	if (count)
		qsort((void *)names, count, sizeof(*names), compare_names);
}

static bool describe(struct network *network, struct policy *policy, const Citadel__Relay *relay,
		     struct problem *problem)
{
	ProtobufCBinaryData packed = { citadel__subject__get_packed_size(relay->caller), NULL };
	struct arena *arena = &network->arena;
	Citadel__Label *label = policy_describe(policy, relay->caller->label, arena, problem);

	packed.data = arena_alloc(arena, packed.len);
	if (!label || !arena_succeeded(arena, problem))
		return false;
	citadel__subject__pack(relay->caller, packed.data);
	network->subject = arena_unpack(arena, &citadel__subject__descriptor, packed);
	sort_names(label->secrecy, label->n_secrecy);
	sort_names(label->integrity, label->n_integrity);
	citadel__peer_offer__init(&network->offer);
	network->offer.network = arena_copy(arena, relay->shared->name);
	network->offer.label = label;
	return arena_succeeded(arena, problem);
}

struct network *networks_announce(struct networks *networks, struct policy *policy,
				  const Citadel__Relay *relay, struct problem *problem)
{
	const Citadel__SharedNetwork *shared = relay->shared;
	struct network *network;

	if (!shared || !shared->number || shared->number > POLICY_MAX_NETWORKS ||
	    !shared->name.len || !relay->caller->label.len) {
		problem_set(problem, CITADEL__CODE__CODE_INVALID, "the errand names no network");
		return NULL;
	}
	network = networks->by_number[shared->number];
	if (network && network->serial == shared->serial && network->term == shared->term)
		return network;
	/* The kernel may have given a key to that one, and would not take another in its term. */
	if (network && (network->serial > shared->serial || network->term > shared->term)) {
		problem_set(problem, CITADEL__CODE__CODE_NOT_FOUND, "the term has ended");
		return NULL;
	}
	forget(networks, network);
	network = malloc(sizeof(*network));
	if (!network) {
		problem_set(problem, CITADEL__CODE__CODE_FAILED, "out of memory");
		return NULL;
	}
	*network = (struct network){ .arena.budget = NETWORK_BUDGET,
				     .serial = shared->serial,
				     .term = shared->term,
				     .number = shared->number };
	networks->by_number[shared->number] = network;
	if (describe(network, policy, relay, problem))
		return network;
	forget(networks, network);
	return NULL;
}

char *link_explain(const struct network *network, const struct policy_peer *peer,
		   struct peer_link link, struct arena *arena)
{
	const char *tag = offered_tag(network->offer.label, link.tag);

	switch ((enum link_state)link.state) {
	case LINK_UNTRIED:
		break;
	case LINK_UP:
		return "it has been linked since";
	case LINK_NOT_ALLOWED:
		return "a link needs a row here for each tag, with no program; a tag that was made at run time needs one of its own, and neither permissive mode nor a trial counts";
	case LINK_OLD_ADDRESS:
		return "this monitor's key has changed since the network was made; end all its runs, and start them again";
	case LINK_UNREACHABLE:
		return arena_printf(
			arena,
			"nothing answers at %s: that host or its gateway is down or cut off, or its policy has no peers, or another port",
			peer->address_text);
	case LINK_HUNG_UP:
		return arena_printf(
			arena,
			"the host at %s hung up on the handshake: its monitor's key is not the one in this host's row of peers, or its monitor is down",
			peer->address_text);
	case LINK_NO_TUNNEL:
		return "the monitors agreed, but a tunnel could not be set up; the gateway's log says why, here or there";
	case LINK_FORGED:
		return "a message of the handshake was replayed, forged or damaged";
	case LINK_NO_ROW:
		return "the row is one-sided: no row of peers there has this monitor's key";
	case LINK_UNKNOWN_TAG:
		return arena_printf(arena, "the policy there does not name the tag '%s'", tag);
	case LINK_OTHER_KIND:
		return arena_printf(arena, "the tag '%s' is of another kind there", tag);
	case LINK_NOT_RELEASED:
		return arena_printf(
			arena, "the row is one-sided: no row there %s '%s' %s this host",
			link.tag < network->offer.label->n_secrecy ? "releases" : "endorses", tag,
			link.tag < network->offer.label->n_secrecy ? "to" : "from");
	case LINK_ABSENT:
		return "no run there has this network's name, user and label, or the rows there are for another user or have passed their until";
	}
	return "the gateway has not finished a handshake with it";
}
