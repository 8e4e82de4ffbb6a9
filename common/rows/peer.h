/* SPDX-License-Identifier: Apache-2.0 */
/* The cells of a row of `peers`. As in syntax.h, each parser gives the canonical spelling. */
#ifndef CITADEL_COMMON_ROWS_PEER_H
#define CITADEL_COMMON_ROWS_PEER_H

#include "common/rows/address.h"
#include "common/rows/limits.h"

#define POLICY_PEER_KEY_SIZE 32
#define POLICY_INNER_ADDRESS_SIZE 4

struct policy_peer {
	char name[POLICY_MAX_PEER_NAME + 1];
	uint8_t key[POLICY_PEER_KEY_SIZE];
	char key_text[2 * POLICY_PEER_KEY_SIZE + 1];
	uint8_t address[16];
	uint16_t port;
	char address_text[POLICY_NETWORK_SIZE + sizeof(":65535")];
};

/* These two fill in only their own members. */
MUST_CHECK bool policy_parse_peer_key(const char *text, struct policy_peer *peer,
				      struct problem *problem);
MUST_CHECK bool policy_parse_peer_address(const char *text, struct policy_peer *peer,
					  struct problem *problem);
MUST_CHECK bool policy_parse_peer(const char *name, const char *key, const char *address,
				  struct policy_peer *peer, struct problem *problem);

/* A host's address in shared networks comes from its monitor's key, so that all agree on it. */
void policy_inner_address(const uint8_t key[POLICY_PEER_KEY_SIZE],
			  uint8_t address[POLICY_INNER_ADDRESS_SIZE]);

#endif
