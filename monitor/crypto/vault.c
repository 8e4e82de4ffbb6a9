// SPDX-License-Identifier: Apache-2.0
/* The functions in this folder that take `guarded` are all that ever runs inside the gate. */
#include "monitor/crypto/vault.h"

#include <endian.h>
#include <string.h>

#include "monitor/crypto/inside.h"
#include "monitor/crypto/p256.h"
#include "monitor/crypto/wrapped.h"

#define ANY GATE_ANY_SIZE

struct authority_name {
	uint32_t uid;
	uint8_t label[16];
};

static bool set_keys(void *guarded, const struct gate_argument *arguments)
{
	inside_adopt(guarded, arguments[0].data);
	return true;
}

void vault_set_keys(const struct keys *keys)
{
	GATE_CALL(ENTRY_SET_KEYS, GATE_OBJECT(keys));
}

static bool get_public_keys(void *guarded, const struct gate_argument *arguments)
{
	struct public_keys *keys = arguments[0].data;
	const struct vault *vault = guarded;

	memcpy(keys->link, vault->derived.link_public, KEY_SIZE);
	memcpy(keys->signer, vault->derived.signing_public, KEY_SIZE);
	memcpy(keys->one_time, vault->one_time_public, KEY_SIZE);
	for (size_t i = 0; i < MAX_FORMER_KEYS; i++)
		memcpy(keys->former[i], vault->former.keys[i].link_public, KEY_SIZE);
	keys->former_count = vault->former.count;
	return true;
}

struct public_keys vault_public_keys(void)
{
	struct public_keys keys;

	GATE_CALL(ENTRY_PUBLIC_KEYS, GATE_OBJECT(&keys));
	return keys;
}

static bool wrap(void *guarded, const struct gate_argument *arguments)
{
	struct keys keys = ((const struct vault *)guarded)->keys;
	uint8_t box_key[KEY_SIZE];

	memcpy(keys.owner_key, arguments[0].data, KEY_SIZE);
	return crypto_sign_ed25519_pk_to_curve25519(box_key, keys.owner_key) == 0 &&
	       keys_seal(&keys, box_key, arguments[1].data);
}

bool vault_wrap(const uint8_t owner_key[KEY_SIZE], struct sealed_keys *wrapped)
{
	return GATE_CALL(ENTRY_WRAP_DATA_KEY, GATE_BYTES(owner_key, KEY_SIZE),
			 GATE_OBJECT(wrapped));
}

static bool seal(void *guarded, const struct gate_argument *arguments)
{
	struct gate_argument box = arguments[0], associated = arguments[1];
	const struct vault *vault = guarded;

	return box.size >= VAULT_TAG_SIZE &&
	       crypto_aead_xchacha20poly1305_ietf_encrypt(
		       box.data, NULL, box.data, box.size - VAULT_TAG_SIZE, associated.data,
		       associated.size, NULL, arguments[2].data, vault->derived.sealing) == 0;
}

static bool unseal(void *guarded, const struct gate_argument *arguments)
{
	struct gate_argument box = arguments[0], associated = arguments[1];
	uint8_t age = *(const uint8_t *)arguments[3].data;
	const struct vault *vault = guarded;

	return age <= vault->former.count &&
	       crypto_aead_xchacha20poly1305_ietf_decrypt(
		       box.data, NULL, NULL, box.data, box.size, associated.data, associated.size,
		       arguments[2].data,
		       age ? vault->former.keys[age - 1].sealing : vault->derived.sealing) == 0;
}

static bool pass_sealing(enum entry entry, struct sealing sealing)
{
	return GATE_CALL(entry, GATE_BYTES(sealing.text.data, sealing.text.len + VAULT_TAG_SIZE),
			 GATE_BYTES(sealing.associated.data, sealing.associated.len),
			 GATE_BYTES(sealing.nonce, VAULT_NONCE_SIZE), GATE_OBJECT(&sealing.age));
}

void vault_seal(struct sealing sealing)
{
	pass_sealing(ENTRY_SEAL, sealing);
}

bool vault_unseal(struct sealing sealing)
{
	return pass_sealing(ENTRY_UNSEAL, sealing);
}

static bool read_handshake(void *guarded, const struct gate_argument *arguments)
{
	uint8_t age = *(const uint8_t *)arguments[2].data;
	const struct vault *vault = guarded;
	uint8_t no_payload[1];

	return age <= vault->former.count &&
	       noise_read_handshake(arguments[0].data,
				    age ? vault->former.keys[age - 1].link_secret
					: vault->derived.link_secret,
				    arguments[1].data, NOISE_HANDSHAKE_SIZE, no_payload);
}

bool vault_read_handshake(struct noise *noise, uint8_t age,
			  const uint8_t message[NOISE_HANDSHAKE_SIZE])
{
	return GATE_CALL(ENTRY_READ_HANDSHAKE, GATE_OBJECT(noise),
			 GATE_BYTES(message, NOISE_HANDSHAKE_SIZE), GATE_OBJECT(&age));
}

static bool open_box(void *guarded, const struct gate_argument *arguments)
{
	const struct vault *vault = guarded;

	return crypto_box_seal_open(arguments[1].data, arguments[0].data, arguments[0].size,
				    vault->derived.link_public, vault->derived.link_secret) == 0;
}

bool vault_open_identity(ProtobufCBinaryData sealed, uint8_t identity[KEY_SIZE])
{
	return sealed.len == KEY_SIZE + crypto_box_SEALBYTES &&
	       GATE_CALL(ENTRY_OPEN_BOX, GATE_BYTES(sealed.data, sealed.len),
			 GATE_BYTES(identity, KEY_SIZE));
}

static bool derive_authority(void *guarded, const struct gate_argument *arguments)
{
	const struct vault *vault = guarded;

	return crypto_generichash(arguments[1].data, KEY_SIZE, arguments[0].data, arguments[0].size,
				  vault->derived.authorities, KEY_SIZE) == 0;
}

void vault_authority(uint32_t uid, const uint8_t label[16], uint8_t key[KEY_SIZE])
{
	struct authority_name whose = { .uid = htole32(uid) };

	memcpy(whose.label, label, sizeof(whose.label));
	GATE_CALL(ENTRY_AUTHORITY, GATE_OBJECT(&whose), GATE_BYTES(key, KEY_SIZE));
}

static bool get_log_head(void *guarded, const struct gate_argument *arguments)
{
	*(struct mark *)arguments[0].data = ((const struct vault *)guarded)->log_head;
	return true;
}

struct mark vault_log_head(void)
{
	struct mark head;

	GATE_CALL(ENTRY_GET_LOG_HEAD, GATE_OBJECT(&head));
	return head;
}

static bool set_log_head(void *guarded, const struct gate_argument *arguments)
{
	((struct vault *)guarded)->log_head = *(const struct mark *)arguments[0].data;
	return true;
}

void vault_resume_log(struct mark head)
{
	GATE_CALL(ENTRY_SET_LOG_HEAD, GATE_OBJECT(&head));
}

static bool append_block(void *guarded, const struct gate_argument *arguments)
{
	struct block *block = arguments[0].data;
	struct vault *vault = guarded;

	block->number = htole64(++vault->log_head.version);
	memcpy(block->previous, vault->log_head.hash, sizeof(block->previous));
	block_sign(block, &vault->derived, vault->log_head.hash);
	return true;
}

void vault_append_block(struct block *block)
{
	GATE_CALL(ENTRY_APPEND_BLOCK, GATE_OBJECT(block));
}

static bool sign(void *guarded, const struct gate_argument *arguments)
{
	const struct vault *vault = guarded;

	return crypto_sign_detached(arguments[1].data, NULL, arguments[0].data, arguments[0].size,
				    vault->derived.signing_secret) == 0;
}

void vault_sign(const void *context, const uint8_t *message, size_t size,
		uint8_t signature[crypto_sign_BYTES])
{
	(void)context;
	GATE_CALL(ENTRY_SIGN, GATE_BYTES(message, size), GATE_BYTES(signature, crypto_sign_BYTES));
}

static const struct gate_entry entries[] = {
	[ENTRY_SET_KEYS] = { set_keys, { sizeof(struct keys) } },
	[ENTRY_PUBLIC_KEYS] = { get_public_keys, { sizeof(struct public_keys) } },
	[ENTRY_WRAP_DATA_KEY] = { wrap, { KEY_SIZE, sizeof(struct sealed_keys) } },
	[ENTRY_SEAL] = { seal, { ANY, ANY, VAULT_NONCE_SIZE, 1 } },
	[ENTRY_UNSEAL] = { unseal, { ANY, ANY, VAULT_NONCE_SIZE, 1 } },
	[ENTRY_READ_HANDSHAKE] = { read_handshake,
				   { sizeof(struct noise), NOISE_HANDSHAKE_SIZE, 1 } },
	[ENTRY_OPEN_BOX] = { open_box, { KEY_SIZE + crypto_box_SEALBYTES, KEY_SIZE } },
	[ENTRY_AUTHORITY] = { derive_authority, { sizeof(struct authority_name), KEY_SIZE } },
	[ENTRY_GET_LOG_HEAD] = { get_log_head, { sizeof(struct mark) } },
	[ENTRY_SET_LOG_HEAD] = { set_log_head, { sizeof(struct mark) } },
	[ENTRY_APPEND_BLOCK] = { append_block, { sizeof(struct block) } },
	[ENTRY_SIGN] = { sign, { ANY, crypto_sign_BYTES } },
	[ENTRY_WRITE_OFFER] = { inside_write_offer, { sizeof(struct noise), ANY, ANY } },
	[ENTRY_READ_OFFER] = { inside_read_offer, { sizeof(struct noise), ANY, ANY } },
	[ENTRY_READ_ANSWER] = { inside_read_answer, { sizeof(struct noise), ANY, ANY } },
	[ENTRY_TAKE_SECRET] = { inside_take_secret, { ANY, ANY, ANY, sizeof(struct problem) } },
	[ENTRY_WRAP_SECRET] = { inside_wrap_secret, { ANY, ANY, ANY } },
	[ENTRY_REVEAL_SECRET] = { inside_reveal_secret, { ANY, ANY, ANY, sizeof(size_t) } },
	[ENTRY_TAKE_KEY] = { inside_take_key, { ANY, ANY, sizeof(struct signing_key) } },
	[ENTRY_USE_KEY] = { inside_use_key,
			    { ANY, sizeof(struct signing_key), ANY, SIGNATURE_SIZE } },
	[ENTRY_REWRAP] = { inside_rewrap, { ANY, sizeof(struct signing_key), ANY } },
	[ENTRY_STAGE_KEYS] = { inside_stage_keys,
			       { sizeof(struct succession) + crypto_box_SEALBYTES,
				 sizeof(struct keys), KEY_SIZE } },
	[ENTRY_SWITCH_KEYS] = { inside_switch_keys, { sizeof(struct wrapped_former) } },
	[ENTRY_RECALL_KEYS] = { inside_recall_keys, { sizeof(struct wrapped_former) } },
};

void vault_open(void)
{
	p256_start();
	gate_open(sizeof(struct vault), entries, ARRAY_SIZE(entries));
}

void vault_close(void)
{
	gate_close();
}
