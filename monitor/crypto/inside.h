/* SPDX-License-Identifier: Apache-2.0 */
/* What the gate guards, and the ways in. Nothing outside this folder includes this. */
#ifndef CITADEL_MONITOR_CRYPTO_INSIDE_H
#define CITADEL_MONITOR_CRYPTO_INSIDE_H

#include "common/formats/keys.h"
#include "monitor/crypto/gate.h"
#include "monitor/crypto/mark.h"

struct vault {
	struct keys keys;
	struct derived_keys derived;
	struct mark log_head;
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
};

/* In wrapped.c. */
gate_fn inside_take_secret, inside_wrap_secret, inside_reveal_secret, inside_take_key,
	inside_use_key;

#endif
