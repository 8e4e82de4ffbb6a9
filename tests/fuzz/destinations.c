// SPDX-License-Identifier: Apache-2.0
/* The cells of a policy. Whatever parses has one canonical spelling, which parses to itself. */
#include "common/rows/peer.h"
#include "common/rows/syntax.h"
#include "common/util/text.h"
#include "tests/fuzz/fuzz.h"

enum {
	DESTINATION,
	PATH,
	TAG,
	/* A name, a key and an address, with commas between them. */
	PEER,
	MODES
};

const unsigned int target_modes = MODES;

#define KEY "0123456789abcdef0123456789ABCDEF0123456789abcdef0123456789abcdef"

/* @start, and then letters up to @length. */
static bytes_t lengthen(const char *start, size_t length)
{
	bytes_t text = copy_of(NULL, length);

	memset(text.data, 'a', length);
	memcpy(text.data, start, strlen(start));
	return text;
}

void target_start(void)
{
	static const char *const destinations[] = {
		"anywhere",
		" OUTPUT ",
		"Terminal",
		"backup",
		"Peer: Lab-2",
		"accept: 8080",
		"connect:192.0.2.1:443",
		"connect:10.0.0.0/8:53",
		"Connect :[2001:db8::]/32:1",
		"connect:[::ffff:192.0.2.0]/120:65535",
		"connect:/run//app.sock",
		"directory:/srv/./out/",
		"Host: *.Example.com.:22",
		"get, POST https://example.com:8443/%7ea/b%2Fc/",
		"ssh://git@example.com:2222/a?b#c",
	};

	for (size_t i = 0; i < ARRAY_SIZE(destinations); i++)
		add_seed(DESTINATION, TEXT(destinations[i]));
	add_seed(DESTINATION, lengthen("directory:/", POLICY_MAX_DESTINATION));
	add_seed(DESTINATION, lengthen("https://example.com/", POLICY_MAX_URL_PATH));
	add_seed(PATH, TEXT(" /srv/./caf\xc3\xa9//a b/"));
	add_seed(PATH, lengthen("/", POLICY_MAX_PATH));
	add_seed(TAG, TEXT(" medical \xe2\x82\xac\n"));
	add_seed(TAG, TEXT("patient/*"));
	add_seed(TAG, lengthen("", POLICY_MAX_TAG_NAME));
	add_seed(PEER, TEXT("Lab-2," KEY ", 192.0.2.1:7420"));
	add_seed(PEER, TEXT("b, " KEY ",[2001:DB8:0::1]:64511"));
}

static void check_text(const char *text, size_t limit)
{
	size_t length = strlen(text);

	CHECK(length && length <= limit && text_printable_length(text) == length);
	CHECK(text[0] != ' ' && text[length - 1] != ' ');
}

static void check_path(const char *path)
{
	const char *ended = arena_printf(scratch, "%s/", path);

	check_text(path, POLICY_MAX_PATH);
	CHECK(path[0] == '/' && !strstr(ended, "/./") && !strstr(ended, "/../"));
	CHECK(!path[1] || !strstr(ended, "//"));
}

static bool run_destination(const char *text, struct problem *problem)
{
	struct policy_destination destination, again;

	if (!policy_parse_destination(text, &destination, problem))
		return false;
	check_text(destination.text, POLICY_MAX_DESTINATION);
	CHECK(policy_parse_destination(destination.text, &again, problem));
	CHECK(strcmp(destination.text, again.text) == 0 &&
	      destination.path_offset == again.path_offset);
	CHECK(destination.kind == again.kind && destination.port == again.port &&
	      destination.prefix == again.prefix);
	policy_address_mask(again.address, again.prefix);
	CHECK(destination.prefix <= 128 &&
	      same_bytes(BYTES(destination.address), BYTES(again.address)));
	if (destination.kind == POLICY_DESTINATION_CONNECT ||
	    destination.kind == POLICY_DESTINATION_ACCEPT)
		CHECK(destination.port);
	if (destination.kind == POLICY_DESTINATION_SOCKET ||
	    destination.kind == POLICY_DESTINATION_DIRECTORY)
		check_path(destination.text + destination.path_offset);
	return true;
}

static bool run_path(const char *text, struct problem *problem)
{
	char path[POLICY_MAX_PATH + 1], again[POLICY_MAX_PATH + 1];

	if (!policy_parse_path(text, path, problem))
		return false;
	check_path(path);
	CHECK(policy_parse_path(path, again, problem) && strcmp(path, again) == 0);
	return true;
}

static bool run_tag(const char *text, struct problem *problem)
{
	char name[POLICY_MAX_TAG_NAME + 1], again[POLICY_MAX_TAG_NAME + 1];

	if (!policy_parse_tag(text, name, problem))
		return false;
	check_text(name, POLICY_MAX_TAG_NAME);
	CHECK(strstr(text, name));
	CHECK(policy_parse_tag(name, again, problem) && strcmp(name, again) == 0);
	return true;
}

static bool run_peer(const char *text, struct problem *problem)
{
	char *rest = arena_text(scratch, text);
	const char *name = strsep(&rest, ","), *key = strsep(&rest, ",");
	struct policy_peer peer, again;

	if (!policy_parse_peer(name, key ? key : "", rest ? rest : "", &peer, problem))
		return false;
	check_text(peer.name, POLICY_MAX_PEER_NAME);
	CHECK(peer.port && peer.port + POLICY_MAX_NETWORKS <= UINT16_MAX);
	CHECK(policy_parse_peer(peer.name, peer.key_text, peer.address_text, &again, problem));
	CHECK(strcmp(peer.name, again.name) == 0 &&
	      strcmp(peer.address_text, again.address_text) == 0);
	CHECK(peer.port == again.port && same_bytes(BYTES(peer.address), BYTES(again.address)) &&
	      same_bytes(BYTES(peer.key), BYTES(again.key)));
	return true;
}

bool target_run(unsigned int mode, bytes_t input)
{
	const char *text = (const char *)arena_copy(scratch, input).data;
	struct problem problem = { 0 };
	bool parsed = (mode == DESTINATION ? run_destination
		       : mode == PATH	   ? run_path
		       : mode == TAG	   ? run_tag
					   : run_peer)(text, &problem);

	if (!parsed)
		check_problem(&problem);
	return parsed;
}
