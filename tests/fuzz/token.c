// SPDX-License-Identifier: Apache-2.0
/*
 * Tokens. Of raw text and raw envelopes, only the one that was really signed may open. A payload
 * that is signed here opens if and only if it is well formed and names the key that signed it.
 */
#include "common/formats/token.h"

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sample.h"

enum {
	RAW,
	ENVELOPE,
	PAYLOAD,
	MODES
};

const unsigned int target_modes = MODES;

static bytes_t genuine;

void target_start(void)
{
	Citadel__Token *token = MESSAGE(Token, token, .signer = BYTES(stranger.public_key),
					.monitor_key = BYTES(owner.public_key), .tag = "customer/a",
					.expires = 1800000000, .id = TEXT("sixteen  letters"));
	bytes_t file;
	char *text;

	genuine = pack(token);
	file = enclose(&envelope_token, genuine, &stranger);
	text = to_base64(file);
	add_seed(RAW, TEXT(text));
	text = arena_printf(scratch, " %.64s\r\n\t%s\n", text, text + 64);
	add_seed(RAW, TEXT(text));
	add_seed(ENVELOPE, file);
	add_seed(PAYLOAD, genuine);
	/* Just within the limit. */
	token->tag = arena_printf(scratch, "%0590d", 0);
	add_seed(PAYLOAD, pack(token));
}

static bool should_open(bytes_t payload, const char *text)
{
	const Citadel__Token *token =
		arena_unpack_exactly(scratch, &citadel__token__descriptor, payload);

	return token && strlen(text) <= TOKEN_MAX_TEXT &&
	       same_bytes(token->signer, BYTES(stranger.public_key)) &&
	       token->monitor_key.len == sizeof(owner.public_key) && token->id.len == TOKEN_ID_SIZE;
}

bool target_run(unsigned int mode, bytes_t input)
{
	struct problem problem = { 0 };
	const Citadel__Token *token;
	const char *text;

	if (mode == RAW)
		text = (const char *)arena_copy(scratch, input).data;
	else
		text = to_base64(mode == PAYLOAD ? enclose(&envelope_token, input, &stranger)
						 : input);
	token = token_open(text, scratch, &problem);
	CHECK(mode != PAYLOAD || !!token == should_open(input, text));
	if (!token) {
		check_problem(&problem);
		return false;
	}
	if (mode == PAYLOAD)
		CHECK(same_bytes(pack(token),
				 pack(arena_unpack(scratch, &citadel__token__descriptor, input))));
	else
		CHECK(same_bytes(pack(token), genuine));
	return true;
}
