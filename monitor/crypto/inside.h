/* SPDX-License-Identifier: Apache-2.0 */
/* What the gate guards, and the ways in. Nothing outside this folder includes this. */
#ifndef CITADEL_MONITOR_CRYPTO_INSIDE_H
#define CITADEL_MONITOR_CRYPTO_INSIDE_H

#include "common/formats/keys.h"
#include "monitor/crypto/gate.h"
#include "monitor/crypto/mark.h"
#include "monitor/crypto/rotation.h"

/* The latest first. They are wrapped as they lie. */
struct former_keys {
	uint8_t count;
	struct former_key {
		uint8_t sealing[KEY_SIZE];
		uint8_t link_secret[KEY_SIZE];
		uint8_t link_public[KEY_SIZE];
	} keys[MAX_FORMER_KEYS];
};

struct vault {
	struct keys keys;
	struct derived_keys derived;
	struct mark log_head;
	struct former_keys former;
	/* Random, and never stored. The next data key is sealed to it. */
	uint8_t one_time_secret[KEY_SIZE];
	uint8_t one_time_public[KEY_SIZE];
	/* While a rotation is under way. */
	struct keys next;
	struct derived_keys next_derived;
};

/* The table in vault.c has the arguments of each. */
enum entry {
	ENTRY_SET_KEYS,
	ENTRY_PUBLIC_KEYS,
	ENTRY_WRAP_DATA_KEY,
	ENTRY_SEAL,
	ENTRY_UNSEAL,
	ENTRY_READ_HANDSHAKE,
	ENTRY_OPEN_BOX,
	ENTRY_AUTHORITY,
	ENTRY_GET_LOG_HEAD,
	ENTRY_SET_LOG_HEAD,
	ENTRY_APPEND_BLOCK,
	ENTRY_SIGN,
	ENTRY_TAKE_SECRET,
	ENTRY_WRAP_SECRET,
	ENTRY_REVEAL_SECRET,
	ENTRY_TAKE_KEY,
	ENTRY_USE_KEY,
	ENTRY_REWRAP,
	ENTRY_STAGE_KEYS,
	ENTRY_SWITCH_KEYS,
	ENTRY_RECALL_KEYS,
	ENTRY_WRITE_OFFER,
	ENTRY_READ_OFFER,
	ENTRY_READ_ANSWER,
};

/* In rotation.c. It forgets all other keys. */
void inside_adopt(struct vault *vault, const struct keys *keys);

/* In peer_session.c. */
gate_fn inside_write_offer, inside_read_offer, inside_read_answer;

/* In wrapped.c. */
gate_fn inside_take_secret, inside_wrap_secret, inside_reveal_secret, inside_take_key,
	inside_use_key, inside_rewrap;
/* In rotation.c. */
gate_fn inside_stage_keys, inside_switch_keys, inside_recall_keys;

#endif
