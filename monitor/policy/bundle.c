// SPDX-License-Identifier: Apache-2.0
#include "monitor/policy/bundle.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC "CITADELB"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
#define CONTEXT "citadel bundle 1"
#define CONTEXT_SIZE (sizeof(CONTEXT) - 1)
#define FORMAT 1

/* The envelope is a copy of the file. The rows are enough for any that pass policy_check(). */
#define ENVELOPE_BUDGET (BUNDLE_MAX_SIZE + 4096)
#define ROWS_BUDGET (5 * BUNDLE_MAX_SIZE)

/* What the owner signs. */
struct digest {
	uint8_t context[CONTEXT_SIZE];
	uint8_t hash[BUNDLE_HASH_SIZE];
};

static struct digest digest_of(ProtobufCBinaryData policy)
{
	struct digest digest = { .context = CONTEXT };

	crypto_hash_sha256(digest.hash, policy.data, policy.len);
	return digest;
}

static bool check_size(size_t size, struct problem *problem)
{
	if (size > BUNDLE_MAX_SIZE)
		return FAIL(problem, LIMIT, "a bundle may be at most %zu MiB",
			    BUNDLE_MAX_SIZE >> 20);
	return true;
}

bool bundle_has_magic(ProtobufCBinaryData file)
{
	return file.len >= MAGIC_SIZE && memcmp(file.data, MAGIC, MAGIC_SIZE) == 0;
}

bool bundle_sign(const Citadel__Policy *rows, const uint8_t secret_key[crypto_sign_SECRETKEYBYTES],
		 ProtobufCBinaryData *file, struct problem *problem)
{
	SCOPED_ARENA arena = { .budget = ENVELOPE_BUDGET };
	Citadel__Bundle envelope = CITADEL__BUNDLE__INIT;
	uint8_t signature[crypto_sign_BYTES];
	struct digest digest;

	envelope.format = FORMAT;
	envelope.policy.len = citadel__policy__get_packed_size(rows);
	envelope.signature = (ProtobufCBinaryData){ sizeof(signature), signature };
	*file = (ProtobufCBinaryData){ MAGIC_SIZE + citadel__bundle__get_packed_size(&envelope),
				       NULL };
	if (!check_size(file->len, problem))
		return false;
	envelope.policy.data = arena_alloc(&arena, envelope.policy.len);
	file->data = envelope.policy.data ? malloc(file->len) : NULL;
	if (!file->data)
		return FAIL(problem, FAILED, "out of memory");

	citadel__policy__pack(rows, envelope.policy.data);
	digest = digest_of(envelope.policy);
	crypto_sign_detached(signature, NULL, (const uint8_t *)&digest, sizeof(digest), secret_key);
	citadel__bundle__pack(&envelope, mempcpy(file->data, MAGIC, MAGIC_SIZE));
	return true;
}

static bool is_signed_by(const uint8_t *key, const struct digest *digest,
			 ProtobufCBinaryData signature)
{
	return signature.len == crypto_sign_BYTES &&
	       crypto_sign_verify_detached(signature.data, (const uint8_t *)digest, sizeof(*digest),
					   key) == 0;
}

bool bundle_open(struct bundle *bundle, ProtobufCBinaryData file, const uint8_t *owner_key,
		 struct problem *problem)
{
	SCOPED_ARENA arena = { .budget = ENVELOPE_BUDGET };
	const Citadel__Bundle *envelope;
	struct digest digest;

	*bundle = (struct bundle){ .arena.budget = ROWS_BUDGET };
	if (!bundle_has_magic(file))
		return FAIL(problem, INVALID, "this is not a bundle");
	if (!check_size(file.len, problem))
		return false;
	envelope = arena_unpack_exactly(
		&arena, &citadel__bundle__descriptor,
		(ProtobufCBinaryData){ file.len - MAGIC_SIZE, file.data + MAGIC_SIZE });
	if (!envelope)
		return FAIL(problem, INVALID, "the bundle is damaged, or from a newer Citadel");
	if (envelope->format != FORMAT)
		return FAIL(problem, INVALID, "the bundle has format %u, and only %d is known",
			    envelope->format, FORMAT);

	digest = digest_of(envelope->policy);
	if (owner_key && !is_signed_by(owner_key, &digest, envelope->signature))
		return FAIL(
			problem, REFUSED,
			"the bundle's signature is not the owner's: it was altered, or signed with another key");
	memcpy(bundle->hash, digest.hash, sizeof(bundle->hash));
	bundle->rows = arena_unpack_exactly(&bundle->arena, &citadel__policy__descriptor,
					    envelope->policy);
	if (bundle->arena.exhausted)
		return FAIL(problem, LIMIT, "the bundle's policy is too large to unpack");
	if (!bundle->rows)
		return FAIL(
			problem, INVALID,
			"the bundle's policy is malformed, or has a field that this version does not know");
	return true;
}

void bundle_close(struct bundle *bundle)
{
	arena_clear(&bundle->arena);
	bundle->rows = NULL;
}
