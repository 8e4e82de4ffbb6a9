// SPDX-License-Identifier: Apache-2.0
#include "cli/tpm/identity.h"

#include <sodium.h>

#include "cli/util/text.h"

const char *tpm_device(const struct arguments *arguments)
{
	return arguments->tpm ? arguments->tpm : TPM_DEVICE;
}

bool tpm_identify(struct tpm *tpm, const char *device, struct tpm_identity *identity,
		  struct problem *problem)
{
	tss_silence();
	return tpm_open(tpm, device, problem) &&
	       tpm_load_key(tpm, &tpm_quote_key, &identity->quote_key, problem) &&
	       tpm_load_key(tpm, &tpm_session_key, &identity->session_key, problem);
}

void tpm_fingerprint(const struct tpm_identity *identity, uint8_t fingerprint[TPM_HASH_SIZE])
{
	crypto_hash_sha256_state state;

	crypto_hash_sha256_init(&state);
	crypto_hash_sha256_update(&state, identity->quote_key.hash, TPM_HASH_SIZE);
	crypto_hash_sha256_update(&state, identity->session_key.hash, TPM_HASH_SIZE);
	crypto_hash_sha256_final(&state, fingerprint);
}

json_t *json_of_tpm_identity(const struct tpm_identity *identity)
{
	const struct tpm_key *quote = &identity->quote_key, *session = &identity->session_key;

	return must(json_pack("{si so so}", "format", TPM_JSON_FORMAT, "quote_key",
			      json_of_hex(quote->bytes, quote->size), "session_key",
			      json_of_hex(session->bytes, session->size)));
}

bool bytes_from_json(const json_t *value, uint8_t *bytes, size_t room, size_t *size)
{
	return json_string_length(value) &&
	       sodium_hex2bin(bytes, room, json_string_value(value), json_string_length(value),
			      NULL, size, NULL) == 0;
}

static bool take_key(const json_t *value, struct tpm_key *key)
{
	return bytes_from_json(value, key->bytes, sizeof(key->bytes), &key->size) &&
	       crypto_hash_sha256(key->hash, key->bytes, key->size) == 0;
}

bool tpm_identity_from_json(const json_t *object, struct tpm_identity *identity)
{
	return json_integer_value(json_object_get(object, "format")) == TPM_JSON_FORMAT &&
	       take_key(json_object_get(object, "quote_key"), &identity->quote_key) &&
	       take_key(json_object_get(object, "session_key"), &identity->session_key);
}
