// SPDX-License-Identifier: Apache-2.0
/* Signing and presenting tokens, as proto/envelope.proto describes them. */
#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "client-lib/internal.h"
#include "envelope.pb-c.h"

#define MAGIC "CITADELT"
#define CONTEXT "citadel token 1"
#define FORMAT 1
#define MAX_TAG 120
/* Enough for a token with the longest tag, and for its envelope. */
#define MAX_PACKED 512
#define BASE64 sodium_base64_VARIANT_URLSAFE_NO_PADDING

struct whole_token {
	struct citadel_token token;
	unsigned char signer[crypto_sign_PUBLICKEYBYTES];
	char text[sodium_base64_ENCODED_LEN(MAX_PACKED, BASE64)];
};

static void seal(const Citadel__Token *token, const unsigned char *secret_key, char *text,
		 size_t room)
{
	uint8_t digest[sizeof(CONTEXT) - 1 + crypto_hash_sha256_BYTES] = CONTEXT;
	Citadel__Envelope envelope = CITADEL__ENVELOPE__INIT;
	uint8_t payload[MAX_PACKED], file[MAX_PACKED] = MAGIC;
	uint8_t signature[crypto_sign_BYTES];
	size_t size = strlen(MAGIC);

	envelope.format = FORMAT;
	envelope.payload = (ProtobufCBinaryData){ citadel__token__pack(token, payload), payload };
	envelope.signature = (ProtobufCBinaryData){ sizeof(signature), signature };
	crypto_hash_sha256(digest + strlen(CONTEXT), payload, envelope.payload.len);
	crypto_sign_detached(signature, NULL, digest, sizeof(digest), secret_key);
	size += citadel__envelope__pack(&envelope, file + size);
	sodium_bin2base64(text, room, file, size, BASE64);
}

int citadel_token_sign(const unsigned char seed[CITADEL_KEY_SIZE],
		       const unsigned char monitor_key[CITADEL_KEY_SIZE], const char *tag,
		       uint64_t expires, struct citadel_token **token)
{
	unsigned char secret_key[crypto_sign_SECRETKEYBYTES], id[16];
	Citadel__Token wire = CITADEL__TOKEN__INIT;
	struct whole_token *whole;

	*token = NULL;
	if (!tag || !*tag || strlen(tag) > MAX_TAG)
		return fail(EINVAL, "a tag's name is 1 to %d bytes", MAX_TAG);
	whole = check_sodium() == 0 ? result_new(sizeof(*whole)) : NULL;
	if (!whole)
		return -1;
	crypto_sign_seed_keypair(whole->signer, secret_key, seed);
	randombytes_buf(id, sizeof(id));
	wire.signer = (ProtobufCBinaryData){ sizeof(whole->signer), whole->signer };
	wire.monitor_key = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, (uint8_t *)monitor_key };
	wire.tag = (char *)tag;
	wire.expires = expires;
	wire.id = (ProtobufCBinaryData){ sizeof(id), id };
	seal(&wire, secret_key, whole->text, sizeof(whole->text));
	sodium_memzero(secret_key, sizeof(secret_key));
	whole->token = (struct citadel_token){ whole->text, whole->signer };
	*token = &whole->token;
	return 0;
}

int citadel_token_present(const char *text)
{
	AUTO_RESULT void *scratch = result_new(0);
	Citadel__PresentCall present = CITADEL__PRESENT_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_PRESENT, &call);

	present.token = (char *)text;
	call.call_case = CITADEL__CALL__CALL_PRESENT;
	call.present = &present;
	return scratch ? exchange_once(&exchange, scratch) : -1;
}
