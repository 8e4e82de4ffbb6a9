/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The values that a policy's cells hold. Each parser takes what people write (spaces around it,
 * words in any case, a trailing slash) and gives the one canonical spelling that a bundle holds.
 */
#ifndef CITADEL_COMMON_ROWS_SYNTAX_H
#define CITADEL_COMMON_ROWS_SYNTAX_H

#include "common/rows/address.h"
#include "common/rows/limits.h"
#include "common/util/problem.h"

enum policy_destination_kind {
	POLICY_DESTINATION_ANYWHERE,
	POLICY_DESTINATION_OUTPUT,
	POLICY_DESTINATION_CONNECT,
	POLICY_DESTINATION_ACCEPT,
	POLICY_DESTINATION_SOCKET,
	POLICY_DESTINATION_DIRECTORY,
	/* `host:` or `https://`. policy_parse_site() gives the parts of its text. */
	POLICY_DESTINATION_SITE,
	POLICY_DESTINATION_TERMINAL,
	POLICY_DESTINATION_BACKUP,
	/* Its name follows POLICY_PEER_PREFIX in the text. */
	POLICY_DESTINATION_PEER,
};

#define POLICY_PEER_PREFIX "peer:"

/* A destination or a source. */
struct policy_destination {
	enum policy_destination_kind kind;
	/* CONNECT. IPv4 is mapped into IPv6, and @prefix counts out of 128 bits for both. */
	uint8_t address[16];
	uint8_t prefix;
	/* CONNECT and ACCEPT. */
	uint16_t port;
	/* The canonical spelling. For SOCKET and DIRECTORY the path starts at @path_offset. */
	char text[POLICY_MAX_DESTINATION + 1];
	size_t path_offset;
};

/* Is @text printable, but for the bytes in @also, and at most @limit long? @what names it. */
MUST_CHECK bool policy_check_text(const char *what, const char *text, size_t limit,
				  const char *also, struct problem *problem);

MUST_CHECK bool policy_parse_peer_name(const char *text, char name[POLICY_MAX_PEER_NAME + 1],
				       struct problem *problem);

/* Copies @text to @copy, which has room for @limit bytes and a NUL, without spaces around it. */
MUST_CHECK bool policy_copy_trimmed(const char *what, const char *text, char *copy, size_t limit,
				    struct problem *problem);

/* Names are compared byte for byte: neither case nor Unicode forms are folded. */
MUST_CHECK bool policy_parse_tag(const char *text, char name[POLICY_MAX_TAG_NAME + 1],
				 struct problem *problem);

/* Of a name that has been parsed. */
bool policy_is_family(const char *name);

/* Is it the tag of a restore that is under way? No policy can spell such a name. */
static inline bool policy_is_staging(const char *name)
{
	return name[0] == '*';
}

/* The family that would cover the tag @name: all up to its last slash, and a star. */
MUST_CHECK bool policy_family_of(const char *name, char family[POLICY_MAX_TAG_NAME + 1]);

/* For `path` and `program`. ".." is refused, since a symbolic link would change its meaning. */
MUST_CHECK bool policy_parse_path(const char *text, char path[POLICY_MAX_PATH + 1],
				  struct problem *problem);

MUST_CHECK bool policy_parse_destination(const char *text, struct policy_destination *destination,
					 struct problem *problem);

/* Writes @destination's text from its other fields. It must be a CONNECT or an ACCEPT. */
void policy_spell_endpoint(struct policy_destination *destination);

#endif
