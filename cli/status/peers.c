// SPDX-License-Identifier: Apache-2.0
#include "cli/status/peers.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <time.h>

#include "cli/host/monitor.h"
#include "cli/host/request.h"
#include "cli/util/text.h"

/* A handshake that still fails is tried again within seconds, so older ones are over. */
#define LATELY_SECONDS 3600
#define MAX_WARNINGS 8
#define STRANGER "a host that is no peer"

static char *inner_address_of(const Citadel__Peer *peer)
{
	char text[INET_ADDRSTRLEN] = "";

	if (peer->inner_address.len == sizeof(struct in_addr))
		inet_ntop(AF_INET, peer->inner_address.data, text, sizeof(text));
	return format("%s", text);
}

static json_t *json_of_trouble(const char *text, uint64_t time)
{
	return *text ? json_pack("{so so}", "time", json_of_time(time), "cause", json_of_text(text))
		     : json_null();
}

static json_t *json_of_peer(const Citadel__Peer *peer, bool admin)
{
	AUTO_FREE char *inner = inner_address_of(peer);

	/* clang-format off */
	return json_pack("{so so so so sb so so}",
		"name", json_of_text(peer->name),
		"key", json_of_hex(peer->key.data, peer->key.len),
		"address", json_of_text(peer->address),
		"inner_address", json_of_text(inner),
		"this_host", peer->is_this_host,
		"links", admin ? json_integer(peer->links) : json_null(),
		"trouble", json_of_trouble(peer->trouble, peer->trouble_time));
	/* clang-format on */
}

json_t *json_of_peer_status(const Citadel__Peers *peers)
{
	json_t *hosts;
	bool admin;

	if (!peers)
		return json_null();
	admin = peers->n_peers && is_admin();
	hosts = must(json_array());
	for (size_t i = 0; i < peers->n_peers; i++)
		json_array_append_new(hosts, json_of_peer(peers->peers[i], admin));
	return json_pack("{so so so}", "port",
			 peers->port ? json_integer(peers->port) : json_null(), "hosts", hosts,
			 "stranger_trouble", json_of_trouble(peers->trouble, peers->trouble_time));
}

static void print_trouble(const char *start, const char *text, uint64_t time)
{
	AUTO_FREE char *when = time_text(time);

	if (*text)
		say("             %s at %s: %s", start, when, text);
}

static void print_peer(const Citadel__Peer *peer, bool admin)
{
	AUTO_FREE char *inner = inner_address_of(peer);
	AUTO_FREE char *links = format("; %u link%s", peer->links, plural(peer->links));

	say("             - %s at %s, %s in shared networks%s", peer->name, peer->address, inner,
	    peer->is_this_host ? "; this host"
	    : admin	       ? links
			       : "");
	print_trouble("  last trouble", peer->trouble, peer->trouble_time);
}

void peer_status_print(const Citadel__Peers *peers)
{
	bool admin;

	if (!peers || !peers->n_peers)
		return;
	admin = is_admin();
	say("peers        this host's TCP port is %u", peers->port);
	for (size_t i = 0; i < peers->n_peers; i++)
		print_peer(peers->peers[i], admin);
	print_trouble("last trouble with " STRANGER, peers->trouble, peers->trouble_time);
}

struct trouble {
	const char *who, *text;
	uint64_t time;
};

static int compare_troubles(const void *left, const void *right)
{
	const struct trouble *a = left, *b = right;

	return (a->time < b->time) - (a->time > b->time);
}

void peer_troubles_warn(void)
{
	SCOPED_ARENA arena = { .budget = PEERS_BUDGET };
	const Citadel__Peers *peers = is_admin() ? request_peers(&arena) : NULL;
	AUTO_FREE struct trouble *all = NULL;
	uint64_t now = (uint64_t)time(NULL);
	size_t count = 0;

	if (!peers)
		return;
	all = must(calloc(peers->n_peers + 1, sizeof(*all)));
	for (size_t i = 0; i <= peers->n_peers; i++) {
		const Citadel__Peer *peer = i < peers->n_peers ? peers->peers[i] : NULL;

		all[count] =
			peer ? (struct trouble){ peer->name, peer->trouble, peer->trouble_time }
			     : (struct trouble){ STRANGER, peers->trouble, peers->trouble_time };
		count += *all[count].text && all[count].time + LATELY_SECONDS > now;
	}
	if (!count)
		return;
	qsort(all, count, sizeof(*all), compare_troubles);
	fflush(stdout);
	complain("warning: handshakes for shared networks have failed in the last hour:");
	for (size_t i = 0; i < count && i < MAX_WARNINGS; i++) {
		AUTO_FREE char *when = time_text(all[i].time);

		complain("  with %s at %s: %s", all[i].who, when, all[i].text);
	}
	complain("'citadel status' shows each peer, and whether it has been linked since.");
}
