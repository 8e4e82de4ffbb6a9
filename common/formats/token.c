// SPDX-License-Identifier: Apache-2.0
#include "common/formats/token.h"

#include <string.h>

#include "common/formats/envelope.h"
#include "common/formats/keys.h"

static bool decode(const char *text, ProtobufCBinaryData *file, struct problem *problem)
{
	if (strlen(text) > TOKEN_MAX_TEXT)
		return FAIL(problem, LIMIT, "a token may be at most %d bytes", TOKEN_MAX_TEXT);
	return sodium_base642bin(file->data, TOKEN_MAX_TEXT, text, strlen(text), " \t\r\n",
				 &file->len, NULL, sodium_base64_VARIANT_URLSAFE_NO_PADDING) == 0 ||
	       FAIL(problem, INVALID, "this is not a Citadel token, or it was cut short");
}

static bool check_sizes(const Citadel__Token *token, struct problem *problem)
{
	return (token->signer.len == KEY_SIZE && token->monitor_key.len == KEY_SIZE &&
		token->id.len == TOKEN_ID_SIZE) ||
	       FAIL(problem, INVALID, "the token is malformed");
}

Citadel__Token *token_open(const char *text, struct arena *arena, struct problem *problem)
{
	uint8_t bytes[TOKEN_MAX_TEXT];
	ProtobufCBinaryData file = { .data = bytes };
	const Citadel__Token *claimed = NULL;

	if (decode(text, &file, problem))
		claimed = envelope_open(&envelope_token, file, NULL, NULL, arena, problem);
	if (!claimed || !check_sizes(claimed, problem))
		return NULL;
	return envelope_open(&envelope_token, file, claimed->signer.data, NULL, arena, problem);
}
