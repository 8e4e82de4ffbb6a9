/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The messages of a session with a peer's monitor, as peer.proto lays them out. All that these give
 * is in the arena. Those that write give no bytes if they fail, and those that read give NULL.
 */
#ifndef CITADEL_MONITOR_CRYPTO_PEER_SESSION_H
#define CITADEL_MONITOR_CRYPTO_PEER_SESSION_H

#include "common/util/arena.h"
#include "monitor/crypto/noise.h"
#include "peer.pb-c.h"

ProtobufCBinaryData peer_write_offer(struct noise *noise, const uint8_t peer_key[NOISE_KEY_SIZE],
				     const Citadel__PeerOffer *offer, struct arena *arena);
/* Leaves the key of whoever made it in `remote_static`. */
Citadel__PeerOffer *peer_read_offer(struct noise *noise, const uint8_t own_key[NOISE_KEY_SIZE],
				    ProtobufCBinaryData message, struct arena *arena);

ProtobufCBinaryData peer_write_answer(struct noise *noise, const Citadel__PeerAnswer *answer,
				      struct arena *arena);
Citadel__PeerAnswer *peer_read_answer(struct noise *noise, ProtobufCBinaryData message,
				      struct arena *arena);

ProtobufCBinaryData peer_write_key(struct noise *noise, const Citadel__PeerKey *key,
				   struct arena *arena);
Citadel__PeerKey *peer_read_key(struct noise *noise, ProtobufCBinaryData message,
				struct arena *arena);

#endif
