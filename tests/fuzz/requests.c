// SPDX-License-Identifier: Apache-2.0
/* What a job chooses in a request, and the cells of `hosts` and `credentials`. */
#include "common/rows/address.h"
#include "common/rows/credential.h"
#include "common/rows/site.h"
#include "tests/fuzz/fuzz.h"

enum {
	NAME,
	PATH,
	ADDRESS,
	HEADER,
	AUTHORITY,
	SECRET,
	MODES
};

const unsigned int target_modes = MODES;

void target_start(void)
{
	add_seed(NAME, TEXT("WWW.xn--bcher-kva.example."));
	add_seed(NAME, TEXT("*._a.0x1.example"));
	add_seed(PATH, TEXT("/simple/%7ea%2Fb/.git;x/caf\xc3\xa9"));
	add_seed(PATH, TEXT("/a/%252e%2e%5cb/%c0%ae"));
	add_seed(ADDRESS, TEXT("10.0.0.0/8"));
	add_seed(ADDRESS, TEXT("::ffff:10.0.0.0/104"));
	add_seed(ADDRESS, TEXT("[fd00::]/8"));
	add_seed(HEADER, TEXT("Authorization: Bearer {}"));
	add_seed(AUTHORITY, TEXT("-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----"));
	add_seed(SECRET, TEXT("a value"));
}

/* The gateway's question is spelt, and the rows are matched against what that parses to. */
static void check_spelling(const struct policy_site *site)
{
	char text[POLICY_MAX_DESTINATION + 1];
	struct policy_site again;
	struct problem problem;

	policy_spell_site(site, text);
	CHECK(policy_parse_site(text, &again, &problem));
	CHECK(strcmp(site->name, again.name) == 0 && strcmp(site->path, again.path) == 0);
	CHECK(site->port == again.port && site->methods == again.methods);
	CHECK(policy_site_covers(&again, site));
}

static bool run_site(const char *name, const char *path, struct problem *problem)
{
	struct policy_site site = { .port = 8443, .methods = POLICY_GET | POLICY_POST };
	const char *ended;

	if (!policy_parse_host_name(name, site.name, problem) ||
	    !policy_parse_url_path(path, site.path, problem))
		return false;
	ended = arena_printf(scratch, "%s/", site.path);
	CHECK(!strstr(ended, "/./") && !strstr(ended, "/../") && !strpbrk(ended, " \\?#*"));
	CHECK(!strstr(site.name, "..") && !strpbrk(site.name, " /:@%"));
	check_spelling(&site);
	return true;
}

static bool run_address(const char *text, struct problem *problem)
{
	char canonical[POLICY_NETWORK_SIZE], again[POLICY_NETWORK_SIZE];
	uint8_t address[16], same[16], prefix, same_prefix;

	if (!policy_parse_host_address(text, address, &prefix, canonical, problem))
		return false;
	CHECK(policy_parse_host_address(canonical, same, &same_prefix, again, problem));
	CHECK(strcmp(canonical, again) == 0 && prefix == same_prefix);
	CHECK(same_bytes(BYTES(address), BYTES(same)) &&
	      policy_address_is_in(address, same, prefix));
	return true;
}

static bool run(unsigned int mode, bytes_t input, struct problem *problem)
{
	const char *text = (const char *)arena_copy(scratch, input).data;

	if (mode == NAME || mode == PATH)
		return run_site(mode == NAME ? text : "example.com", mode == PATH ? text : "/",
				problem);
	if (mode == ADDRESS)
		return run_address(text, problem);
	if (mode == AUTHORITY)
		return policy_check_authority(text, problem);
	if (mode == HEADER ? !policy_check_header(text, problem)
			   : !policy_check_secret(input, problem))
		return false;
	/* Neither may start another header. */
	CHECK(!strpbrk(text, "\r\n") && (mode == HEADER || strlen(text) == input.len));
	return true;
}

bool target_run(unsigned int mode, bytes_t input)
{
	struct problem problem = { 0 };
	bool accepted = run(mode, input, &problem);

	if (!accepted)
		check_problem(&problem);
	return accepted;
}
