// SPDX-License-Identifier: Apache-2.0
#include "monitor/crypto/peer_session.h"

#include <sodium.h>

#include "monitor/crypto/inside.h"

#define PADDING 512

static const uint8_t prologue[] = "citadel peers 1";
static const ProtobufCBinaryData nothing;

static ProtobufCBinaryData room_for(size_t size, struct arena *arena)
{
	uint8_t *data = arena_alloc(arena, size);

	return (ProtobufCBinaryData){ data ? size : 0, data };
}

/* There is room after it to seal it in place. */
static ProtobufCBinaryData pad(const ProtobufCMessage *message, struct arena *arena)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	ProtobufCBinaryData padded = room_for(size + PADDING + NOISE_TAG_SIZE, arena);

	if (!padded.len ||
	    sodium_pad(&padded.len, padded.data, protobuf_c_message_pack(message, padded.data),
		       PADDING, size + PADDING) != 0)
		return nothing;
	return padded;
}

static void *unpad(ProtobufCBinaryData padded, const ProtobufCMessageDescriptor *type,
		   struct arena *arena)
{
	if (sodium_unpad(&padded.len, padded.data, padded.len, PADDING) != 0)
		return NULL;
	return arena_unpack_exactly(arena, type, padded);
}

/* These three take the session, the message and its payload. */
static bool fits(const struct gate_argument *arguments, size_t overhead)
{
	return arguments[1].size >= overhead && arguments[1].size - overhead == arguments[2].size;
}

bool inside_write_offer(void *guarded, const struct gate_argument *arguments)
{
	return fits(arguments, NOISE_IK_OFFER_SIZE) &&
	       noise_write_offer(arguments[0].data, ((struct vault *)guarded)->derived.link_secret,
				 arguments[2].data, arguments[2].size, arguments[1].data);
}

bool inside_read_offer(void *guarded, const struct gate_argument *arguments)
{
	return fits(arguments, NOISE_IK_OFFER_SIZE) && ((struct noise *)arguments[0].data)->is_ik &&
	       noise_read_handshake(arguments[0].data,
				    ((struct vault *)guarded)->derived.link_secret,
				    arguments[1].data, arguments[1].size, arguments[2].data);
}

bool inside_read_answer(void *guarded, const struct gate_argument *arguments)
{
	return fits(arguments, NOISE_HANDSHAKE_SIZE) &&
	       noise_read_answer(arguments[0].data, ((struct vault *)guarded)->derived.link_secret,
				 arguments[1].data, arguments[1].size, arguments[2].data);
}

static bool cross(enum entry entry, struct noise *noise, ProtobufCBinaryData message,
		  ProtobufCBinaryData payload)
{
	return message.len && payload.len &&
	       GATE_CALL(entry, GATE_OBJECT(noise), GATE_BYTES(message.data, message.len),
			 GATE_BYTES(payload.data, payload.len));
}

static ProtobufCBinaryData room_for_payload(ProtobufCBinaryData message, size_t overhead,
					    struct arena *arena)
{
	return message.len > overhead ? room_for(message.len - overhead, arena) : nothing;
}

ProtobufCBinaryData peer_write_offer(struct noise *noise, const uint8_t peer_key[NOISE_KEY_SIZE],
				     const Citadel__PeerOffer *offer, struct arena *arena)
{
	ProtobufCBinaryData payload = pad(&offer->base, arena);
	ProtobufCBinaryData message = room_for(payload.len + NOISE_IK_OFFER_SIZE, arena);

	noise_start_ik(noise, prologue, sizeof(prologue) - 1, peer_key);
	randombytes_buf(noise->ephemeral, sizeof(noise->ephemeral));
	return cross(ENTRY_WRITE_OFFER, noise, message, payload) ? message : nothing;
}

Citadel__PeerOffer *peer_read_offer(struct noise *noise, const uint8_t own_key[NOISE_KEY_SIZE],
				    ProtobufCBinaryData message, struct arena *arena)
{
	ProtobufCBinaryData payload = room_for_payload(message, NOISE_IK_OFFER_SIZE, arena);

	noise_start_ik(noise, prologue, sizeof(prologue) - 1, own_key);
	return cross(ENTRY_READ_OFFER, noise, message, payload)
		       ? unpad(payload, &citadel__peer_offer__descriptor, arena)
		       : NULL;
}

ProtobufCBinaryData peer_write_answer(struct noise *noise, const Citadel__PeerAnswer *answer,
				      struct arena *arena)
{
	ProtobufCBinaryData payload = pad(&answer->base, arena);
	ProtobufCBinaryData message = room_for(payload.len + NOISE_HANDSHAKE_SIZE, arena);
	uint8_t ephemeral[NOISE_KEY_SIZE];
	bool written;

	randombytes_buf(ephemeral, sizeof(ephemeral));
	written = payload.len && message.len &&
		  noise_write_handshake(noise, ephemeral, payload.data, payload.len, message.data);
	sodium_memzero(ephemeral, sizeof(ephemeral));
	return written ? message : nothing;
}

Citadel__PeerAnswer *peer_read_answer(struct noise *noise, ProtobufCBinaryData message,
				      struct arena *arena)
{
	ProtobufCBinaryData payload = room_for_payload(message, NOISE_HANDSHAKE_SIZE, arena);

	return cross(ENTRY_READ_ANSWER, noise, message, payload)
		       ? unpad(payload, &citadel__peer_answer__descriptor, arena)
		       : NULL;
}

ProtobufCBinaryData peer_write_key(struct noise *noise, const Citadel__PeerKey *key,
				   struct arena *arena)
{
	ProtobufCBinaryData message = pad(&key->base, arena);

	if (!message.len || !noise_seal(noise, message.data, message.len))
		return nothing;
	message.len += NOISE_TAG_SIZE;
	return message;
}

Citadel__PeerKey *peer_read_key(struct noise *noise, ProtobufCBinaryData message,
				struct arena *arena)
{
	ProtobufCBinaryData copy = arena_copy(arena, message);

	if (copy.len <= NOISE_TAG_SIZE || !noise_open(noise, copy.data, copy.len))
		return NULL;
	copy.len -= NOISE_TAG_SIZE;
	return unpad(copy, &citadel__peer_key__descriptor, arena);
}
