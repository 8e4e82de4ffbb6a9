// SPDX-License-Identifier: Apache-2.0
#include "common/rows/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "common/util/text.h"

#define IPV4_OFFSET 12
#define IPV4_PREFIX (IPV4_OFFSET * 8)

static const uint8_t ipv4_mapped[IPV4_OFFSET] = { [10] = 0xff, [11] = 0xff };

bool policy_address_is_ipv4(const uint8_t address[16])
{
	return memcmp(address, ipv4_mapped, sizeof(ipv4_mapped)) == 0;
}

void policy_address_mask(uint8_t address[16], unsigned int prefix)
{
	if (prefix >= 128)
		return;
	address[prefix / 8] &= (uint8_t)(0xff00 >> prefix % 8);
	memset(address + prefix / 8 + 1, 0, 15 - prefix / 8);
}

bool policy_address_is_in(const uint8_t address[16], const uint8_t network[16], uint8_t prefix)
{
	uint8_t masked[16];

	policy_address_mask(memcpy(masked, address, sizeof(masked)), prefix);
	return policy_address_is_ipv4(address) == policy_address_is_ipv4(network) &&
	       memcmp(masked, network, sizeof(masked)) == 0;
}

/* The ranges that are kept for examples lead nowhere, so they count as public. */
static bool ipv4_is_public(const uint8_t bytes[4])
{
	static const struct {
		uint32_t network;
		unsigned int prefix;
	} others[] = {
		{ 0x00000000, 8 },  /* this host */
		{ 0x0a000000, 8 },  /* private */
		{ 0x64400000, 10 }, /* behind a carrier's NAT */
		{ 0x7f000000, 8 },  /* loopback */
		{ 0xa83f8110, 32 }, /* Azure's service for its machines */
		{ 0xa9fe0000, 16 }, /* link-local, and most clouds' metadata */
		{ 0xac100000, 12 }, /* private */
		{ 0xc0000000, 24 }, /* protocols' own */
		{ 0xc0a80000, 16 }, /* private */
		{ 0xc6120000, 15 }, /* benchmarks */
		{ 0xe0000000, 3 },  /* multicast, and reserved */
	};
	uint32_t address;

	memcpy(&address, bytes, sizeof(address));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (!((ntohl(address) ^ others[i].network) >> (32 - others[i].prefix)))
			return false;
	return true;
}

bool policy_address_is_public(const uint8_t address[16])
{
	static const uint8_t nat64[IPV4_OFFSET] = { 0x00, 0x64, 0xff, 0x9b };
	static const uint8_t six_to_four[] = { 0x20, 0x02 }, teredo[] = { 0x20, 0x01, 0, 0 };

	if (policy_address_is_ipv4(address) || memcmp(address, nat64, sizeof(nat64)) == 0)
		return ipv4_is_public(address + IPV4_OFFSET);
	if (memcmp(address, six_to_four, sizeof(six_to_four)) == 0)
		return ipv4_is_public(address + sizeof(six_to_four));
	return (address[0] & 0xe0) == 0x20 && memcmp(address, teredo, sizeof(teredo)) != 0;
}

/* printf() would take longer than a decision. */
char *policy_put_number(char *end, uint16_t number)
{
	unsigned int unit = 1;

	while (unit * 10 <= number)
		unit *= 10;
	for (; unit; unit /= 10)
		*end++ = (char)('0' + number / unit % 10);
	return end;
}

char *policy_put_network(char *end, const uint8_t address[16], uint8_t prefix)
{
	bool ipv4 = policy_address_is_ipv4(address);

	if (ipv4) {
		for (int i = IPV4_OFFSET; i < 16; i++) {
			end = policy_put_number(end, address[i]);
			if (i < 15)
				*end++ = '.';
		}
	} else {
		*end++ = '[';
		inet_ntop(AF_INET6, address, end, INET6_ADDRSTRLEN);
		end += strlen(end);
		*end++ = ']';
	}
	if (prefix >= 128)
		return end;
	*end++ = '/';
	return policy_put_number(end, prefix - (ipv4 ? IPV4_PREFIX : 0));
}

bool policy_parse_port(const char *text, uint16_t *port, struct problem *problem)
{
	uint32_t number;

	if (!text_to_number(text + strspn(text, " \t\r\n"), UINT16_MAX, &number) || !number)
		return FAIL(problem, INVALID, "the port '%.40s' is not a number from 1 to 65535",
			    text);
	*port = (uint16_t)number;
	return true;
}

bool policy_parse_network(char *text, uint8_t address[16], uint8_t *prefix, struct problem *problem)
{
	char *start = strsep(&text, "/");
	size_t length = strlen(start);
	bool ipv6 = length >= 2 && start[0] == '[' && start[length - 1] == ']';
	uint32_t width = ipv6 ? 128 : 32, bits = width;

	if (ipv6) {
		start[length - 1] = '\0';
		start++;
	}
	memcpy(address, ipv4_mapped, sizeof(ipv4_mapped));
	if (inet_pton(ipv6 ? AF_INET6 : AF_INET, start, address + (ipv6 ? 0 : IPV4_OFFSET)) != 1)
		return FAIL(
			problem, INVALID,
			"'%.100s' is not an address such as 192.0.2.1 or [2001:db8::1]; host names are not looked up",
			start);
	if (text && !text_to_number(text, width, &bits))
		return FAIL(problem, INVALID, "the prefix '%.40s' is not a number from 0 to %u",
			    text, width);
	*prefix = (uint8_t)(128 - width + bits);
	return true;
}

bool policy_parse_host_address(const char *text, uint8_t address[16], uint8_t *prefix,
			       char canonical[POLICY_NETWORK_SIZE], struct problem *problem)
{
	const char *colon = strchr(text, ':');
	bool bare_ipv6 = text[0] != '[' && colon && strchr(colon + 1, ':');
	int length = (int)strcspn(text, "/");
	char copy[2 * POLICY_NETWORK_SIZE];
	uint8_t written[16];

	if (strlen(text) + 2 >= sizeof(copy))
		return FAIL(problem, INVALID, "'%.40s...' is too long for an address", text);
	(void)snprintf(copy, sizeof(copy), "%s%.*s%s%s", bare_ipv6 ? "[" : "", length, text,
		       bare_ipv6 ? "]" : "", text + length);
	if (!policy_parse_network(copy, address, prefix, problem))
		return false;
	memcpy(written, address, sizeof(written));
	policy_address_mask(address, *prefix);
	*policy_put_network(canonical, address, *prefix) = '\0';
	if (memcmp(written, address, sizeof(written)) != 0)
		return FAIL(problem, INVALID,
			    "the address has bits set beyond its prefix; did you mean '%s'?",
			    canonical);
	return true;
}
