/* SPDX-License-Identifier: Apache-2.0 */
/* IP addresses and ports. An address has 16 bytes, with IPv4 mapped into IPv6, and a prefix counts
 * out of 128 bits for both. */
#ifndef CITADEL_COMMON_ROWS_ADDRESS_H
#define CITADEL_COMMON_ROWS_ADDRESS_H

#include "common/util/problem.h"

/* With brackets, a prefix and a NUL. */
#define POLICY_NETWORK_SIZE 56

bool policy_address_is_ipv4(const uint8_t address[16]);

/* Clears all but the first @prefix bits. */
void policy_address_mask(uint8_t address[16], unsigned int prefix);

/* Could it be a host on the Internet? An IPv4 address inside an IPv6 one counts as itself. */
bool policy_address_is_public(const uint8_t address[16]);

/* Is @address in the network, and of the same family? */
bool policy_address_is_in(const uint8_t address[16], const uint8_t network[16], uint8_t prefix);

MUST_CHECK bool policy_parse_port(const char *text, uint16_t *port, struct problem *problem);

/* ADDRESS[/PREFIX], with brackets around an IPv6 address. Cuts up @text. */
MUST_CHECK bool policy_parse_network(char *text, uint8_t address[16], uint8_t *prefix,
				     struct problem *problem);

/* The same for a `hosts` row, where the brackets may be left out. Gives the canonical spelling. */
MUST_CHECK bool policy_parse_host_address(const char *text, uint8_t address[16], uint8_t *prefix,
					  char canonical[POLICY_NETWORK_SIZE],
					  struct problem *problem);

/* These write from @end on, with no NUL, and return the new end. */
char *policy_put_network(char *end, const uint8_t address[16], uint8_t prefix);
char *policy_put_number(char *end, uint16_t number);

#endif
