// SPDX-License-Identifier: Apache-2.0
#include "common/formats/bundle.h"

/* Enough for any rows that pass policy_check(). */
#define ROWS_BUDGET (5 * BUNDLE_MAX_SIZE)

bool bundle_has_magic(ProtobufCBinaryData file)
{
	return envelope_has_magic(&envelope_bundle, file);
}

bool bundle_sign(const Citadel__Policy *rows, const uint8_t secret_key[crypto_sign_SECRETKEYBYTES],
		 ProtobufCBinaryData *file, struct problem *problem)
{
	return envelope_seal(&envelope_bundle, rows, envelope_sign_with_key, secret_key, file,
			     problem);
}

bool bundle_open(struct bundle *bundle, ProtobufCBinaryData file, const uint8_t *owner_key,
		 struct problem *problem)
{
	*bundle = (struct bundle){ .arena.budget = ROWS_BUDGET };
	bundle->rows = envelope_open(&envelope_bundle, file, owner_key, bundle->hash,
				     &bundle->arena, problem);
	return bundle->rows;
}

void bundle_close(struct bundle *bundle)
{
	arena_clear(&bundle->arena);
	bundle->rows = NULL;
}
