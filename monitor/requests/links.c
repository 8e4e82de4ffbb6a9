// SPDX-License-Identifier: Apache-2.0
/*
 * The gateway only carries messages, and may lose, repeat or mix them up. A tunnel is given to the
 * kernel only at the end of a fresh handshake, and only if the rows still allow it then.
 */
#include "monitor/requests/links.h"

#include <string.h>

#include "monitor/core/events.h"
#include "monitor/crypto/peer_session.h"

#define DEFAULT_PORT 7420
#define STEP(name) CITADEL__LINK_STEP__LINK_STEP_##name
#define VERDICT(name) CITADEL__PEER_VERDICT__PEER_VERDICT_##name

/* One step, and what is known so far of what it is for. */
struct linking {
	struct monitor *monitor;
	struct exchange *exchange;
	Citadel__Link *result;
	struct network *network;
	uint32_t peer;
};

uint16_t own_peer_port(const struct monitor *monitor)
{
	uint32_t own = policy_peer_with_key(monitor->policy, monitor->keys.link);

	/* With only its own row it still answers, so that a peer learns that it has been cut off.
	 */
	if (!policy_peer(monitor->policy, 1))
		return 0;
	return own ? policy_peer(monitor->policy, own)->port : DEFAULT_PORT;
}

static const struct policy_peer *peer_of(const struct linking *step)
{
	return policy_peer(step->monitor->policy, step->peer);
}

static bool is_allowed(const struct linking *step)
{
	enum link_state state = step->network->links[step->peer].state;

	return state != LINK_NOT_ALLOWED && state != LINK_OLD_ADDRESS &&
	       policy_may_link(step->monitor->policy, step->network->subject, step->peer,
			       step->exchange->now);
}

static void note_trouble(const struct linking *step, const char *text)
{
	struct problem no_room;

	if (trouble_note(&step->monitor->networks.troubles[step->peer], text, step->exchange->now))
		(void)!monitor_log_link(step->monitor,
					step->network ? step->network->subject
						      : step->exchange->relay->caller,
					peer_of(step), text, step->exchange->now, &no_room);
}

static void note_failure(const struct linking *step, enum link_state state, uint32_t tag)
{
	struct peer_link *link = &step->network->links[step->peer];

	*link = (struct peer_link){ .state = state,
				    .tag = (uint8_t)tag,
				    .logged = link->logged && state == LINK_NO_TUNNEL };
	/* Each host starts its runs in its own time. */
	if (state != LINK_ABSENT)
		note_trouble(step, link_explain(step->network, peer_of(step), *link,
						&step->exchange->arena));
}

/* Anyone can replay, so that leaves a link as it stands. */
static void note_forgery(const struct linking *step)
{
	struct peer_link forged = { .state = LINK_FORGED };

	if (step->network->links[step->peer].state != LINK_UP)
		step->network->links[step->peer] = forged;
	note_trouble(step,
		     link_explain(step->network, peer_of(step), forged, &step->exchange->arena));
}

static bool announce(struct linking *step)
{
	struct exchange *exchange = step->exchange;
	struct monitor *monitor = step->monitor;
	uint32_t own = policy_peer_with_key(monitor->policy, monitor->keys.link);
	uint8_t address[POLICY_INNER_ADDRESS_SIZE];
	Citadel__Link *result = step->result;
	bool has_address;

	step->network = networks_announce(&monitor->networks, monitor->policy, exchange->relay,
					  &exchange->problem);
	if (!step->network)
		return false;
	policy_inner_address(monitor->keys.link, address);
	has_address = exchange->relay->shared->address.len == sizeof(address) &&
		      memcmp(exchange->relay->shared->address.data, address, sizeof(address)) == 0;
	result->peers = arena_alloc(&exchange->arena, POLICY_MAX_PEERS * sizeof(void *));
	for (step->peer = 1; peer_of(step); step->peer++) {
		Citadel__LinkPeer *peer =
			arena_message(&exchange->arena, &citadel__link_peer__descriptor);

		if (!arena_succeeded(&exchange->arena, &exchange->problem))
			return false;
		if (step->peer == own || !has_address || !is_allowed(step)) {
			step->network->links[step->peer].state =
				has_address ? LINK_NOT_ALLOWED : LINK_OLD_ADDRESS;
			continue;
		}
		peer->peer = step->peer;
		peer->address = (char *)peer_of(step)->address_text;
		result->peers[result->n_peers++] = peer;
	}
	return true;
}

static void keep_session(const struct linking *step, const struct noise *noise,
			 enum session_stage stage)
{
	struct networks *networks = &step->monitor->networks;
	uint64_t id = ++networks->last_session;

	networks->sessions[id % MAX_SESSIONS] = (struct session){
		id, stage, step->network->serial, step->network->term, step->peer, *noise,
	};
	step->result->session = id;
}

static bool dial(struct linking *step, struct noise *noise)
{
	struct exchange *exchange = step->exchange;

	if (!is_allowed(step))
		return FAIL(&exchange->problem, NOT_FOUND,
			    "the network may not be linked to that peer");
	step->result->message = peer_write_offer(noise, peer_of(step)->key, &step->network->offer,
						 &exchange->arena);
	if (!step->result->message.len)
		return FAIL(&exchange->problem, INVALID, "the key of the peer '%s' is no monitor's",
			    peer_of(step)->name);
	keep_session(step, noise, AWAITS_ANSWER);
	return true;
}

/* The tag's name is the peer's choice, so it is repeated only if this policy has it too. */
static void judge_tags(const struct linking *step, const Citadel__Label *label,
		       Citadel__PeerAnswer *answer)
{
	struct arena *arena = &step->exchange->arena;
	const char *name = NULL;

	answer->verdict = VERDICT(AGREED);
	for (uint32_t i = 0; answer->verdict == VERDICT(AGREED) && offered_tag(label, i); i++) {
		name = offered_tag(label, i);
		answer->verdict = policy_judge_offered_tag(step->monitor->policy, step->peer, name,
							   i >= label->n_secrecy);
		answer->tag = answer->verdict == VERDICT(AGREED) ? 0 : i;
	}
	if (answer->verdict == VERDICT(UNKNOWN_TAG))
		note_trouble(step, "it offered a tag that this policy does not name");
	else if (answer->verdict == VERDICT(OTHER_KIND))
		note_trouble(step,
			     arena_printf(arena, "the tag '%s' is of another kind there", name));
	else if (answer->verdict == VERDICT(NOT_RELEASED))
		note_trouble(
			step,
			arena_printf(
				arena,
				"the row is one-sided: it offered '%s', and no row here has that tag for it",
				name));
}

static bool take_offer(struct linking *step, struct noise *noise, ProtobufCBinaryData message)
{
	Citadel__PeerAnswer answer = CITADEL__PEER_ANSWER__INIT;
	struct arena *arena = &step->exchange->arena;
	struct monitor *monitor = step->monitor;
	const Citadel__PeerOffer *offer =
		peer_read_offer(noise, monitor->keys.link, message, arena);

	if (!offer || !offer->network.len || !offer->label ||
	    offered_tag(offer->label, POLICY_MAX_LABEL_TAGS)) {
		note_trouble(
			step,
			"a handshake was not for this monitor's key: the host that made it has a wrong key in its row of peers, or is no Citadel");
		return true;
	}
	step->peer = policy_peer_with_key(monitor->policy, noise->remote_static);
	if (step->peer) {
		judge_tags(step, offer->label, &answer);
	} else {
		answer.verdict = VERDICT(NO_ROW);
		note_trouble(
			step,
			arena_printf(
				arena, "no row of peers has the key %s, which made a handshake",
				arena_hex(arena, (ProtobufCBinaryData){ NOISE_KEY_SIZE,
									noise->remote_static })));
	}
	if (answer.verdict == VERDICT(AGREED)) {
		step->network = networks_match(&monitor->networks, offer);
		if (!step->network || !is_allowed(step)) {
			step->network = NULL;
			answer.verdict = VERDICT(ABSENT);
		}
	}
	step->result->message = peer_write_answer(noise, &answer, arena);
	if (step->network)
		keep_session(step, noise, AWAITS_FIRST_KEY);
	return true;
}

static void send_key(const struct linking *step, struct noise *noise)
{
	Citadel__PeerKey key = CITADEL__PEER_KEY__INIT;
	struct network *network = step->network;
	uint8_t public_key[NOISE_KEY_SIZE];

	if (!network->has_key)
		randombytes_buf(network->private_key, sizeof(network->private_key));
	network->has_key = true;
	crypto_scalarmult_base(public_key, network->private_key);
	key.public_key = (ProtobufCBinaryData){ sizeof(public_key), public_key };
	key.number = network->number;
	step->result->message = peer_write_key(noise, &key, &step->exchange->arena);
}

/* With no @key, it has the kernel take the tunnel away. */
static bool order_tunnel(const struct linking *step, const Citadel__PeerKey *key)
{
	struct arena *arena = &step->exchange->arena;
	Citadel__Tunnel *tunnel = arena_message(arena, &citadel__tunnel__descriptor);
	Citadel__Destination *endpoint = arena_message(arena, &citadel__destination__descriptor);
	uint8_t *address = arena_alloc(arena, POLICY_INNER_ADDRESS_SIZE);
	const struct policy_peer *peer = peer_of(step);
	struct network *network = step->network;

	if (!arena_succeeded(arena, &step->exchange->problem))
		return false;
	policy_inner_address(peer->key, address);
	tunnel->network = network->serial;
	tunnel->term = network->term;
	tunnel->address = (ProtobufCBinaryData){ POLICY_INNER_ADDRESS_SIZE, address };
	step->exchange->reply.tunnel = tunnel;
	if (!key)
		return true;
	endpoint->address =
		(ProtobufCBinaryData){ sizeof(peer->address), (uint8_t *)peer->address };
	endpoint->port = peer->port + key->number;
	tunnel->endpoint = endpoint;
	tunnel->peer_key = key->public_key;
	tunnel->private_key = (ProtobufCBinaryData){ NOISE_KEY_SIZE, network->private_key };
	tunnel->port = own_peer_port(step->monitor) + network->number;
	return true;
}

static bool take_answer(const struct linking *step, struct noise *noise,
			ProtobufCBinaryData message)
{
	static const enum link_state states[] = {
		[VERDICT(NO_ROW)] = LINK_NO_ROW,
		[VERDICT(UNKNOWN_TAG)] = LINK_UNKNOWN_TAG,
		[VERDICT(OTHER_KIND)] = LINK_OTHER_KIND,
		[VERDICT(NOT_RELEASED)] = LINK_NOT_RELEASED,
		[VERDICT(ABSENT)] = LINK_ABSENT,
	};
	const Citadel__PeerAnswer *answer =
		peer_read_answer(noise, message, &step->exchange->arena);

	if (!answer || !answer->verdict || (size_t)answer->verdict >= ARRAY_SIZE(states) ||
	    !offered_tag(step->network->offer.label, answer->tag)) {
		note_forgery(step);
		return true;
	}
	if (answer->verdict != VERDICT(AGREED)) {
		/* A later session, begun by the peer, may have linked it meanwhile. */
		if (step->network->links[step->peer].linked_after >=
		    step->exchange->call->link->session)
			return true;
		note_failure(step, states[answer->verdict], answer->tag);
		return order_tunnel(step, NULL);
	}
	send_key(step, noise);
	keep_session(step, noise, AWAITS_LAST_KEY);
	return true;
}

static bool take_key(const struct linking *step, struct noise *noise, ProtobufCBinaryData message,
		     bool replies)
{
	const Citadel__PeerKey *key = peer_read_key(noise, message, &step->exchange->arena);
	struct peer_link *link = &step->network->links[step->peer];
	struct exchange *exchange = step->exchange;

	if (!key || key->public_key.len != NOISE_KEY_SIZE || !key->number ||
	    key->number > POLICY_MAX_NETWORKS) {
		note_forgery(step);
		return true;
	}
	/* A link that is still up at the next handshake has outlived its tunnel's failure. */
	if (!link->logged || (link->state == LINK_UP && link->failed)) {
		if (!monitor_log_link(step->monitor, step->network->subject, peer_of(step), NULL,
				      exchange->now, &exchange->problem))
			return false;
		step->monitor->networks.troubles[step->peer].logged_count = 0;
	}
	if (replies)
		send_key(step, noise);
	*link = (struct peer_link){ .state = LINK_UP,
				    .logged = true,
				    .failed = link->state == LINK_NO_TUNNEL && link->logged,
				    .linked_after = step->monitor->networks.last_session };
	step->result->linked = true;
	return order_tunnel(step, key);
}

/* Each session takes one message. The next, if there is to be one, goes to a new session. */
static bool carry(struct linking *step, struct noise *noise, const Citadel__LinkCall *call)
{
	struct networks *networks = &step->monitor->networks;
	struct session *session = &networks->sessions[call->session % MAX_SESSIONS];
	enum session_stage stage = session->stage;

	if (!call->session)
		return take_offer(step, noise, call->message);
	if (session->id != call->session)
		return FAIL(&step->exchange->problem, NOT_FOUND, "the session has ended");
	step->network = networks_find(networks, session->serial);
	if (step->network && step->network->term != session->term)
		step->network = NULL;
	step->peer = session->peer;
	*noise = session->noise;
	sodium_memzero(session, sizeof(*session));
	if (!step->network || !is_allowed(step))
		return FAIL(&step->exchange->problem, NOT_FOUND,
			    "the network or its rows have ended");
	return stage == AWAITS_ANSWER
		       ? take_answer(step, noise, call->message)
		       : take_key(step, noise, call->message, stage == AWAITS_FIRST_KEY);
}

static bool take_step(struct linking *step, struct noise *noise, const Citadel__LinkCall *call)
{
	struct networks *networks = &step->monitor->networks;
	struct problem *problem = &step->exchange->problem;

	if (call->step == STEP(PORT))
		return true;
	if (call->step == STEP(ANNOUNCE))
		return announce(step);
	if (call->step == STEP(CARRY))
		return carry(step, noise, call);
	if (call->step == STEP(FORGET)) {
		networks_keep_only(networks, call->remaining, call->n_remaining);
		return true;
	}
	step->network = networks_find(networks, call->network);
	step->peer = call->peer;
	if (!step->network || !peer_of(step))
		return FAIL(problem, NOT_FOUND, "there is no such network or peer in this term");
	if (call->step == STEP(DIAL))
		return dial(step, noise);
	if (call->step != STEP(UNREACHABLE) && call->step != STEP(HUNG_UP) &&
	    call->step != STEP(NO_TUNNEL))
		return FAIL(problem, INVALID, "this monitor does not know that step");
	if (is_allowed(step))
		note_failure(step,
			     call->step == STEP(UNREACHABLE) ? LINK_UNREACHABLE
			     : call->step == STEP(HUNG_UP)   ? LINK_HUNG_UP
							     : LINK_NO_TUNNEL,
			     0);
	return true;
}

bool handle_link(struct monitor *monitor, struct exchange *exchange)
{
	struct linking step = { monitor, exchange,
				.result = arena_message(&exchange->arena,
							&citadel__link__descriptor) };
	struct noise noise;
	bool taken;

	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	networks_enter_epoch(&monitor->networks, monitor->epoch);
	taken = take_step(&step, &noise, exchange->call->link);
	sodium_memzero(&noise, sizeof(noise));
	step.result->port = own_peer_port(monitor);
	step.result->network = step.network ? step.network->serial : 0;
	step.result->peer = step.network ? step.peer : 0;
	exchange->result.result_case = CITADEL__RESULT__RESULT_LINK;
	exchange->result.link = step.result;
	return taken;
}
