// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/resolvers.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/rows/address.h"

#define DNS_PATH "/dns-query"

/* Each stands for the names below it too. */
static const char *const names[] = {
	"adguard-dns.com",  "cloudflare-dns.com",
	"dns.adguard.com",  "dns.alidns.com",
	"dns.controld.com", "dns.google",
	"dns.google.com",   "dns.mullvad.net",
	"dns.nextdns.io",   "dns.quad9.net",
	"dns10.quad9.net",  "dns11.quad9.net",
	"dns9.quad9.net",   "doh.cleanbrowsing.org",
	"doh.dns.sb",	    "doh.opendns.com",
	"doh.pub",	    "freedns.controld.com",
	"one.one.one.one",
};

static const char *const addresses[] = {
	/* AdGuard */
	"::ffff:94.140.14.14",
	"::ffff:94.140.15.15",
	/* Cloudflare */
	"::ffff:1.1.1.1",
	"::ffff:1.0.0.1",
	"2606:4700:4700::1111",
	"2606:4700:4700::1001",
	/* Google */
	"::ffff:8.8.8.8",
	"::ffff:8.8.4.4",
	"2001:4860:4860::8888",
	"2001:4860:4860::8844",
	/* OpenDNS */
	"::ffff:208.67.222.222",
	"::ffff:208.67.220.220",
	/* Quad9 */
	"::ffff:9.9.9.9",
	"::ffff:149.112.112.112",
	"2620:fe::fe",
	"2620:fe::9",
};

static bool is_at_or_below(const char *name, const char *domain)
{
	size_t length = strlen(name), size = strlen(domain);

	return length >= size && strcmp(name + length - size, domain) == 0 &&
	       (length == size || name[length - size - 1] == '.');
}

bool site_is_resolver(const struct policy_site *site)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (is_at_or_below(site->name, names[i]))
			return true;
	return strncmp(site->path, DNS_PATH, strlen(DNS_PATH)) == 0 &&
	       strchr("/", site->path[strlen(DNS_PATH)]);
}

bool network_has_resolver(const uint8_t network[16], uint8_t prefix)
{
	uint8_t address[16];

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		if (inet_pton(AF_INET6, addresses[i], address) == 1 &&
		    policy_address_is_in(address, network, prefix))
			return true;
	return false;
}
