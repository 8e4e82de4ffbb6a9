/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The long-term keys and the log's head, behind the gate, and all that can be done with them.
 */
#ifndef CITADEL_MONITOR_CRYPTO_VAULT_H
#define CITADEL_MONITOR_CRYPTO_VAULT_H

#include "common/formats/block.h"
#include "common/formats/envelope.h"
#include "monitor/crypto/mark.h"
#include "monitor/crypto/noise.h"
#include "monitor/crypto/rotation.h"

#define VAULT_NONCE_SIZE crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define VAULT_TAG_SIZE crypto_aead_xchacha20poly1305_ietf_ABYTES

struct public_keys {
	uint8_t link[KEY_SIZE];
	uint8_t signer[KEY_SIZE];
	/* What the next data key is to be sealed to. */
	uint8_t one_time[KEY_SIZE];
	/* Link keys, the latest first. */
	uint8_t former[MAX_FORMER_KEYS][KEY_SIZE];
	uint8_t former_count;
};

/* Starts empty. */
void vault_open(void);
void vault_close(void);

/* The caller wipes @keys. */
void vault_set_keys(const struct keys *keys);
struct public_keys vault_public_keys(void);

/* The data key, sealed to the Ed25519 key @owner_key. */
MUST_CHECK bool vault_wrap(const uint8_t owner_key[KEY_SIZE], struct sealed_keys *wrapped);

/* Sealed in place, under the store's key. The tag follows the @text. */
struct sealing {
	ProtobufCBinaryData text;
	ProtobufCBinaryData associated;
	const uint8_t *nonce;
	/* For unsealing: how many rotations ago it was sealed. */
	uint8_t age;
};

void vault_seal(struct sealing sealing);
MUST_CHECK bool vault_unseal(struct sealing sealing);

/* noise_read_handshake(), of a message with no payload, by the key of @age rotations ago. */
MUST_CHECK bool vault_read_handshake(struct noise *noise, uint8_t age,
				     const uint8_t message[NOISE_HANDSHAKE_SIZE]);

/* crypto_box_seal_open() of an archive's identity, which was sealed to the link key. */
MUST_CHECK bool vault_open_identity(ProtobufCBinaryData sealed, uint8_t identity[KEY_SIZE]);

/* The key with which the gateway signs for one user's runs under one label. */
void vault_authority(uint32_t uid, const uint8_t label[16], uint8_t key[KEY_SIZE]);

/* The number and the hash of the log's last block. */
struct mark vault_log_head(void);
void vault_resume_log(struct mark head);
/* Numbers @block, chains it to the head and signs it, and so makes it the head. */
void vault_append_block(struct block *block);
/* Takes no context. */
envelope_signer vault_sign;

#endif
