/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The shared networks that the gateway has announced, and how their links to peers stand. None of
 * it is stored. It is emptied with each epoch, when the kernel takes away all tunnels too.
 */
#ifndef CITADEL_MONITOR_CORE_NETWORKS_H
#define CITADEL_MONITOR_CORE_NETWORKS_H

#include "common/policy/linking.h"
#include "monitor/crypto/noise.h"

/* Handshakes under way. A new one takes the place of the oldest. */
#define MAX_SESSIONS 128
#define MAX_TROUBLE 384
/* For each peer in a day, and for all strangers together. */
#define MAX_LOGGED_TROUBLES 16

enum link_state {
	LINK_UNTRIED,
	LINK_UP,
	/* This host's own rows, or its own key, stand in the way. */
	LINK_NOT_ALLOWED,
	LINK_OLD_ADDRESS,
	/* The gateway's reports. */
	LINK_UNREACHABLE,
	LINK_HUNG_UP,
	LINK_NO_TUNNEL,
	/* A message did not decrypt. */
	LINK_FORGED,
	/* The peer's answers. */
	LINK_NO_ROW,
	LINK_UNKNOWN_TAG,
	LINK_OTHER_KIND,
	LINK_NOT_RELEASED,
	LINK_ABSENT,
};

struct peer_link {
	uint8_t state;
	/* The position of the tag that the peer's answer was about. */
	uint8_t tag;
	/* The log has it as made. That stands while the kernel fails to set up its tunnel. */
	bool logged;
	/* It has come up since such a failure, which the log does not have yet. */
	bool failed;
	/* The last session that had begun when it came up. */
	uint64_t linked_after;
};

struct network {
	struct arena arena;
	uint64_t serial, term;
	uint32_t number;
	Citadel__Subject *subject;
	Citadel__PeerOffer offer;
	/* WireGuard's. It is made when a peer first agrees. */
	bool has_key;
	uint8_t private_key[NOISE_KEY_SIZE];
	/* By the peer's id. */
	struct peer_link links[POLICY_MAX_PEERS + 1];
};

enum session_stage {
	AWAITS_ANSWER = 1,
	AWAITS_FIRST_KEY,
	AWAITS_LAST_KEY,
};

struct session {
	uint64_t id;
	enum session_stage stage;
	/* The network's, as they were when it began. */
	uint64_t serial, term;
	uint32_t peer;
	struct noise noise;
};

struct trouble {
	uint64_t time;
	char text[MAX_TROUBLE];
	/* Hashes of the texts that the log has had on that day, since a link last came up. */
	uint64_t day, logged[MAX_LOGGED_TROUBLES];
	size_t logged_count;
};

/* Start with zeros. */
struct networks {
	uint64_t epoch, last_session;
	struct network *by_number[POLICY_MAX_NETWORKS + 1];
	struct session sessions[MAX_SESSIONS];
	/* The last handshake that failed, by the peer's id; and at 0, the last from a stranger. */
	struct trouble troubles[POLICY_MAX_PEERS + 1];
};

/* Empties it, unless it is of this epoch. */
void networks_enter_epoch(struct networks *networks, uint64_t epoch);
void networks_clear(struct networks *networks);

/* The network of the relay. It is made anew, with no key and no links, in each term. */
MUST_CHECK struct network *networks_announce(struct networks *networks, struct policy *policy,
					     const Citadel__Relay *relay, struct problem *problem);
void networks_keep_only(struct networks *networks, const uint64_t *serials, size_t count);

/* NULL if there is none. */
struct network *networks_find(const struct networks *networks, uint64_t serial);
struct network *networks_match(const struct networks *networks, const Citadel__PeerOffer *offer);

/* Makes it the last trouble. Returns whether it is news to the log: handshakes are tried for ever.
 */
bool trouble_note(struct trouble *trouble, const char *text, uint64_t now);

/* The name of a label's tag, by its position in an offer. NULL past the last. */
const char *offered_tag(const Citadel__Label *label, size_t position);

/* Why the link is not up, in words that follow the peer's name. */
char *link_explain(const struct network *network, const struct policy_peer *peer,
		   struct peer_link link, struct arena *arena);

#endif
