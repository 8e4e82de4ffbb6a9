// SPDX-License-Identifier: Apache-2.0
#include "common/formats/envelope.h"

#include <stdlib.h>
#include <string.h>

#include "common/formats/bundle.h"
#include "envelope.pb-c.h"
#include "log.pb-c.h"
#include "order.pb-c.h"

#define FORMAT 1
#define MAGIC_SIZE sizeof(envelope_bundle.magic)
#define MAX_CONTEXT 32
/* For the Envelope itself, beside the copy of its bytes. */
#define OVERHEAD 4096

const struct envelope_kind envelope_bundle = {
	.magic = "CITADELB",
	.context = "citadel bundle 1",
	.name = "bundle",
	.signer = "the owner's",
	.payload = &citadel__policy__descriptor,
	.max_size = BUNDLE_MAX_SIZE,
};

const struct envelope_kind envelope_order = {
	.magic = "CITADELO",
	.context = "citadel order 1",
	.name = "order",
	.signer = "the owner's",
	.payload = &citadel__order__descriptor,
	.max_size = 16 << 10,
};

const struct envelope_kind envelope_log_head = {
	.magic = "CITADELH",
	.context = "citadel log head 1",
	.name = "log head",
	.signer = "the monitor's",
	.payload = &citadel__log_head__descriptor,
	.max_size = 1 << 10,
};

const struct envelope_kind envelope_token = {
	.magic = "CITADELT",
	.context = "citadel token 1",
	.name = "token",
	.signer = "that of the key which it names",
	.payload = &citadel__token__descriptor,
	.max_size = 1 << 10,
};

const struct envelope_kind envelope_archive = {
	.magic = "CITADELA",
	.context = "citadel seal 1",
	.name = "seal",
	.signer = "that of the monitor which it names",
	.payload = &citadel__seal__descriptor,
	.max_size = 1 << 10,
};

const struct envelope_kind envelope_receipt = {
	.magic = "CITADELR",
	.context = "citadel receipt 1",
	.name = "receipt",
	.signer = "that of the monitor which it names",
	.payload = &citadel__receipt__descriptor,
	.max_size = 16 << 10,
};

/* What is signed: the context, then the hash. */
struct digest {
	uint8_t bytes[MAX_CONTEXT + ENVELOPE_HASH_SIZE];
	size_t size;
};

static struct digest digest_of(const struct envelope_kind *kind, ProtobufCBinaryData payload)
{
	struct digest digest = { .size = strlen(kind->context) + ENVELOPE_HASH_SIZE };

	crypto_hash_sha256(mempcpy(digest.bytes, kind->context, strlen(kind->context)),
			   payload.data, payload.len);
	return digest;
}

static bool check_size(const struct envelope_kind *kind, size_t size, struct problem *problem)
{
	bool large = kind->max_size >> 20;

	if (size > kind->max_size)
		return FAIL(problem, LIMIT, "the %s may be at most %zu %s", kind->name,
			    kind->max_size >> (large ? 20 : 10), large ? "MiB" : "KiB");
	return true;
}

void envelope_sign_with_key(const void *context, const uint8_t *message, size_t size,
			    uint8_t signature[crypto_sign_BYTES])
{
	crypto_sign_detached(signature, NULL, message, size, context);
}

bool envelope_has_magic(const struct envelope_kind *kind, ProtobufCBinaryData file)
{
	return file.len >= MAGIC_SIZE && memcmp(file.data, kind->magic, MAGIC_SIZE) == 0;
}

bool envelope_seal(const struct envelope_kind *kind, const void *payload, envelope_signer *sign,
		   const void *context, ProtobufCBinaryData *file, struct problem *problem)
{
	SCOPED_ARENA arena = { .budget = kind->max_size + OVERHEAD };
	Citadel__Envelope envelope = CITADEL__ENVELOPE__INIT;
	uint8_t signature[crypto_sign_BYTES];
	struct digest digest;

	envelope.format = FORMAT;
	envelope.payload.len = protobuf_c_message_get_packed_size(payload);
	envelope.signature = (ProtobufCBinaryData){ sizeof(signature), signature };
	*file = (ProtobufCBinaryData){ MAGIC_SIZE + citadel__envelope__get_packed_size(&envelope),
				       NULL };
	if (!check_size(kind, file->len, problem))
		return false;
	envelope.payload.data = arena_alloc(&arena, envelope.payload.len);
	file->data = envelope.payload.data ? malloc(file->len) : NULL;
	if (!file->data)
		return FAIL(problem, FAILED, "out of memory");

	protobuf_c_message_pack(payload, envelope.payload.data);
	digest = digest_of(kind, envelope.payload);
	sign(context, digest.bytes, digest.size, signature);
	citadel__envelope__pack(&envelope, mempcpy(file->data, kind->magic, MAGIC_SIZE));
	return true;
}

static bool check_envelope(const struct envelope_kind *kind, const Citadel__Envelope *envelope,
			   const uint8_t *signer, uint8_t *hash, struct problem *problem)
{
	struct digest digest;

	if (!envelope)
		return FAIL(problem, INVALID, "the %s is damaged, or from a newer Citadel",
			    kind->name);
	if (envelope->format != FORMAT)
		return FAIL(problem, INVALID, "the %s has format %u, and only %d is known",
			    kind->name, envelope->format, FORMAT);
	digest = digest_of(kind, envelope->payload);
	if (signer && (envelope->signature.len != crypto_sign_BYTES ||
		       crypto_sign_verify_detached(envelope->signature.data, digest.bytes,
						   digest.size, signer) != 0))
		return FAIL(
			problem, REFUSED,
			"the %s's signature is not %s: it was altered, or signed with another key",
			kind->name, kind->signer);
	if (hash)
		memcpy(hash, digest.bytes + digest.size - ENVELOPE_HASH_SIZE, ENVELOPE_HASH_SIZE);
	return true;
}

static bool check_unpacked(const struct envelope_kind *kind, const void *payload,
			   const struct arena *arena, struct problem *problem)
{
	if (arena->exhausted)
		return FAIL(problem, LIMIT,
			    "the %s is too large to unpack in the memory that there is",
			    kind->name);
	return payload ||
	       FAIL(problem, INVALID,
		    "the %s is malformed, or has a field that this version does not know",
		    kind->name);
}

void *envelope_open(const struct envelope_kind *kind, ProtobufCBinaryData file,
		    const uint8_t *signer, uint8_t *hash, struct arena *arena,
		    struct problem *problem)
{
	SCOPED_ARENA scratch = { .budget = kind->max_size + OVERHEAD };
	const Citadel__Envelope *envelope;
	void *payload;

	if (!envelope_has_magic(kind, file)) {
		problem_set(problem, CITADEL__CODE__CODE_INVALID, "this is not a Citadel %s",
			    kind->name);
		return NULL;
	}
	if (!check_size(kind, file.len, problem))
		return NULL;
	envelope = arena_unpack_exactly(
		&scratch, &citadel__envelope__descriptor,
		(ProtobufCBinaryData){ file.len - MAGIC_SIZE, file.data + MAGIC_SIZE });
	if (!check_envelope(kind, envelope, signer, hash, problem))
		return NULL;
	payload = arena_unpack_exactly(arena, kind->payload, envelope->payload);
	return check_unpacked(kind, payload, arena, problem) ? payload : NULL;
}
