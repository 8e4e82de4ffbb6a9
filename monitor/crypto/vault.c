// SPDX-License-Identifier: Apache-2.0
/* The functions here that take `guarded` are all that ever runs inside the gate. */
#include "monitor/crypto/vault.h"

#include <endian.h>
#include <string.h>

#include "monitor/crypto/gate.h"

struct vault {
	struct keys keys;
	struct derived_keys derived;
	struct mark log_head;
};

/* One operation's input and output, and whether it worked. */
struct job {
	const void *in;
	size_t size;
	void *out;
	bool ok;
};

static bool run(gate_fn *work, struct job job)
{
	gate_call(work, &job);
	return job.ok;
}

void vault_open(void)
{
	gate_open(sizeof(struct vault));
}

void vault_close(void)
{
	gate_close();
}

static void set_keys(void *guarded, void *argument)
{
	const struct job *job = argument;
	struct vault *vault = guarded;

	vault->keys = *(const struct keys *)job->in;
	keys_derive(vault->keys.data_key, &vault->derived);
}

void vault_set_keys(const struct keys *keys)
{
	run(set_keys, (struct job){ .in = keys });
}

static void get_public_keys(void *guarded, void *argument)
{
	const struct vault *vault = guarded;
	struct public_keys *keys = argument;

	memcpy(keys->link, vault->derived.link_public, KEY_SIZE);
	memcpy(keys->signer, vault->derived.signing_public, KEY_SIZE);
}

struct public_keys vault_public_keys(void)
{
	struct public_keys keys;

	gate_call(get_public_keys, &keys);
	return keys;
}

static void wrap(void *guarded, void *argument)
{
	struct keys keys = ((const struct vault *)guarded)->keys;
	struct job *job = argument;
	uint8_t box_key[KEY_SIZE];

	memcpy(keys.owner_key, job->in, KEY_SIZE);
	job->ok = crypto_sign_ed25519_pk_to_curve25519(box_key, keys.owner_key) == 0 &&
		  keys_seal(&keys, box_key, job->out);
}

bool vault_wrap(const uint8_t owner_key[KEY_SIZE], struct sealed_keys *wrapped)
{
	return run(wrap, (struct job){ .in = owner_key, .out = wrapped });
}

static void seal(void *guarded, void *argument)
{
	const struct sealing *sealing = argument;
	const struct vault *vault = guarded;

	crypto_aead_xchacha20poly1305_ietf_encrypt(sealing->text.data, NULL, sealing->text.data,
						   sealing->text.len, sealing->associated.data,
						   sealing->associated.len, NULL, sealing->nonce,
						   vault->derived.sealing);
}

void vault_seal(struct sealing sealing)
{
	gate_call(seal, &sealing);
}

static void unseal(void *guarded, void *argument)
{
	const struct vault *vault = guarded;
	struct job *job = argument;
	const struct sealing *sealing = job->in;

	job->ok = crypto_aead_xchacha20poly1305_ietf_decrypt(
			  sealing->text.data, NULL, NULL, sealing->text.data,
			  sealing->text.len + VAULT_TAG_SIZE, sealing->associated.data,
			  sealing->associated.len, sealing->nonce, vault->derived.sealing) == 0;
}

bool vault_unseal(struct sealing sealing)
{
	return run(unseal, (struct job){ .in = &sealing });
}

static void read_handshake(void *guarded, void *argument)
{
	const struct vault *vault = guarded;
	struct job *job = argument;
	uint8_t no_payload[1];

	job->ok = noise_read_handshake(job->out, vault->derived.link_secret, job->in,
				       NOISE_HANDSHAKE_SIZE, no_payload);
}

bool vault_read_handshake(struct noise *noise, const uint8_t message[NOISE_HANDSHAKE_SIZE])
{
	return run(read_handshake, (struct job){ .in = message, .out = noise });
}

static void open_box(void *guarded, void *argument)
{
	const struct vault *vault = guarded;
	struct job *job = argument;

	job->ok = crypto_box_seal_open(job->out, job->in, job->size, vault->derived.link_public,
				       vault->derived.link_secret) == 0;
}

bool vault_open_box(ProtobufCBinaryData sealed, uint8_t *text)
{
	return run(open_box, (struct job){ .in = sealed.data, .size = sealed.len, .out = text });
}

static void derive_authority(void *guarded, void *argument)
{
	const struct vault *vault = guarded;
	const struct job *job = argument;

	crypto_generichash(job->out, KEY_SIZE, job->in, job->size, vault->derived.authorities,
			   KEY_SIZE);
}

void vault_authority(uint32_t uid, const uint8_t label[16], uint8_t key[KEY_SIZE])
{
	struct {
		uint32_t uid;
		uint8_t label[16];
	} whose = { .uid = htole32(uid) };

	memcpy(whose.label, label, sizeof(whose.label));
	run(derive_authority, (struct job){ .in = &whose, .size = sizeof(whose), .out = key });
}

static void get_log_head(void *guarded, void *head)
{
	*(struct mark *)head = ((const struct vault *)guarded)->log_head;
}

struct mark vault_log_head(void)
{
	struct mark head;

	gate_call(get_log_head, &head);
	return head;
}

static void set_log_head(void *guarded, void *head)
{
	((struct vault *)guarded)->log_head = *(const struct mark *)head;
}

void vault_resume_log(struct mark head)
{
	gate_call(set_log_head, &head);
}

static void append_block(void *guarded, void *argument)
{
	struct vault *vault = guarded;
	struct block *block = argument;

	block->number = htole64(++vault->log_head.version);
	memcpy(block->previous, vault->log_head.hash, sizeof(block->previous));
	block_sign(block, &vault->derived, vault->log_head.hash);
}

void vault_append_block(struct block *block)
{
	gate_call(append_block, block);
}

static void sign(void *guarded, void *argument)
{
	const struct vault *vault = guarded;
	const struct job *job = argument;

	crypto_sign_detached(job->out, NULL, job->in, job->size, vault->derived.signing_secret);
}

void vault_sign(const void *context, const uint8_t *message, size_t size,
		uint8_t signature[crypto_sign_BYTES])
{
	(void)context;
	run(sign, (struct job){ .in = message, .size = size, .out = signature });
}
