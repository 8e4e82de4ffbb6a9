// SPDX-License-Identifier: Apache-2.0
#include "monitor/crypto/rotation.h"

#include <string.h>

#include "monitor/crypto/inside.h"

#define NONCE_SIZE crypto_aead_xchacha20poly1305_ietf_NPUBBYTES

/* No secret or signing key is tied to anything of this length. */
static const uint8_t tie[] = "citadel former keys 1";

_Static_assert(sizeof(struct wrapped_former) == sizeof(struct former_keys) + WRAPPING_SIZE,
	       "they are wrapped as they lie, so they must have no padding");

void inside_adopt(struct vault *vault, const struct keys *keys)
{
	*vault = (struct vault){ .keys = *keys, .log_head = vault->log_head };
	keys_derive(vault->keys.data_key, &vault->derived);
	crypto_box_keypair(vault->one_time_public, vault->one_time_secret);
}

/* Takes the sealed succession, room for its keys, and room for their link key. */
bool inside_stage_keys(void *guarded, const struct gate_argument *arguments)
{
	struct vault *vault = guarded;
	struct succession given;

	if (crypto_box_seal_open((uint8_t *)&given, arguments[0].data, arguments[0].size,
				 vault->one_time_public, vault->one_time_secret) != 0 ||
	    given.keys.format != KEYS_FORMAT || given.keys.for_sgx != vault->keys.for_sgx ||
	    !keys_is_owner_key((ProtobufCBinaryData){ KEY_SIZE, given.keys.owner_key }) ||
	    memcmp(given.replaces, vault->derived.link_public, KEY_SIZE) != 0 ||
	    sodium_memcmp(given.keys.data_key, vault->keys.data_key, KEY_SIZE) == 0)
		return false;
	/* A store that must be bound to a TPM stays so. */
	given.keys.format = vault->keys.format;
	vault->next = given.keys;
	keys_derive(vault->next.data_key, &vault->next_derived);
	*(struct keys *)arguments[1].data = vault->next;
	memcpy(arguments[2].data, vault->next_derived.link_public, KEY_SIZE);
	return true;
}

bool rotation_stage(ProtobufCBinaryData sealed, struct keys *next, uint8_t link[KEY_SIZE])
{
	return sealed.len == sizeof(struct succession) + crypto_box_SEALBYTES &&
	       GATE_CALL(ENTRY_STAGE_KEYS, GATE_BYTES(sealed.data, sealed.len), GATE_OBJECT(next),
			 GATE_BYTES(link, KEY_SIZE));
}

bool inside_switch_keys(void *guarded, const struct gate_argument *arguments)
{
	struct vault *vault = guarded;
	struct former_keys former = vault->former;
	struct keys next = vault->next;
	uint8_t nonce[NONCE_SIZE];

	if (!keys_format_is_known(&next))
		return false;
	memmove(former.keys + 1, former.keys, sizeof(former.keys) - sizeof(*former.keys));
	memcpy(former.keys->sealing, vault->derived.sealing, KEY_SIZE);
	memcpy(former.keys->link_secret, vault->derived.link_secret, KEY_SIZE);
	memcpy(former.keys->link_public, vault->derived.link_public, KEY_SIZE);
	former.count += former.count < MAX_FORMER_KEYS;
	inside_adopt(vault, &next);
	vault->former = former;
	randombytes_buf(nonce, sizeof(nonce));
	return crypto_aead_xchacha20poly1305_ietf_encrypt(
		       mempcpy(arguments[0].data, nonce, sizeof(nonce)), NULL,
		       (const uint8_t *)&former, sizeof(former), tie, sizeof(tie) - 1, NULL, nonce,
		       vault->derived.wrapping) == 0;
}

bool rotation_switch(struct wrapped_former *former)
{
	return GATE_CALL(ENTRY_SWITCH_KEYS, GATE_OBJECT(former));
}

bool inside_recall_keys(void *guarded, const struct gate_argument *arguments)
{
	const uint8_t *wrapped = arguments[0].data;
	struct vault *vault = guarded;
	struct former_keys former;

	if (crypto_aead_xchacha20poly1305_ietf_decrypt(
		    (uint8_t *)&former, NULL, NULL, wrapped + NONCE_SIZE,
		    arguments[0].size - NONCE_SIZE, tie, sizeof(tie) - 1, wrapped,
		    vault->derived.wrapping) != 0 ||
	    former.count > MAX_FORMER_KEYS)
		return false;
	vault->former = former;
	return true;
}

bool rotation_recall(const struct wrapped_former *former)
{
	return GATE_CALL(ENTRY_RECALL_KEYS, GATE_OBJECT(former));
}
