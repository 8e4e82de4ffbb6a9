// SPDX-License-Identifier: Apache-2.0
#include "common/rows/peer.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "common/rows/syntax.h"

/* As the kernel's decide/shared.h has it. */
#define INNER_PREFIX 241

bool policy_parse_peer_key(const char *text, struct policy_peer *peer, struct problem *problem)
{
	char hex[POLICY_MAX_PATH + 1];
	size_t size = 0;

	if (!policy_copy_trimmed("the peer's key", text, hex, POLICY_MAX_PATH, problem))
		return false;
	if (sodium_hex2bin(peer->key, sizeof(peer->key), hex, strlen(hex), NULL, &size, NULL) !=
		    0 ||
	    size != sizeof(peer->key))
		return FAIL(
			problem, INVALID,
			"the peer's key '%.100s' must be the 64 hexadecimal digits that 'citadel status' shows there as the monitor's key",
			hex);
	sodium_bin2hex(peer->key_text, sizeof(peer->key_text), peer->key, sizeof(peer->key));
	return true;
}

bool policy_parse_peer_address(const char *text, struct policy_peer *peer, struct problem *problem)
{
	char copy[POLICY_MAX_PATH + 1], *colon, *end;
	struct problem unused;
	uint8_t prefix;

	if (!policy_copy_trimmed("the peer's address", text, copy, POLICY_MAX_PATH, problem))
		return false;
	colon = strrchr(copy, ':');
	if (colon)
		*colon = '\0';
	if (!colon || strchr(copy, '/') ||
	    !policy_parse_network(copy, peer->address, &prefix, &unused))
		return FAIL(
			problem, INVALID,
			"the peer's address '%.100s' must be such as 192.0.2.1:7420 or [2001:db8::1]:7420; host names are not looked up",
			text);
	if (!policy_parse_port(colon + 1, &peer->port, problem))
		return false;
	if (peer->port > UINT16_MAX - POLICY_MAX_NETWORKS)
		return FAIL(
			problem, INVALID,
			"the peer's port must be at most %d, since its tunnels use the %d above it",
			UINT16_MAX - POLICY_MAX_NETWORKS, POLICY_MAX_NETWORKS);
	end = policy_put_network(peer->address_text, peer->address, prefix);
	*end++ = ':';
	*policy_put_number(end, peer->port) = '\0';
	return true;
}

bool policy_parse_peer(const char *name, const char *key, const char *address,
		       struct policy_peer *peer, struct problem *problem)
{
	return policy_parse_peer_name(name, peer->name, problem) &&
	       policy_parse_peer_key(key, peer, problem) &&
	       policy_parse_peer_address(address, peer, problem);
}

void policy_inner_address(const uint8_t key[POLICY_PEER_KEY_SIZE],
			  uint8_t address[POLICY_INNER_ADDRESS_SIZE])
{
	address[0] = INNER_PREFIX;
	address[1] = key[0];
	address[2] = key[1];
	/* Neither the network's own address nor its broadcast one. */
	address[3] = 1 + key[2] % 254;
}
