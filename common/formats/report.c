// SPDX-License-Identifier: Apache-2.0
#include "common/formats/report.h"

#include <endian.h>
#include <string.h>

/* The report data is the SHA-512 of this. */
struct claims {
	uint8_t context[15];
	uint8_t format;
	uint8_t nonce[REPORT_NONCE_SIZE];
	uint8_t stage;
	uint8_t key[KEY_SIZE];
	uint8_t owner_key[KEY_SIZE];
	uint8_t policy_hash[32];
	uint64_t store_version;
	/* Format 1 ends before this. */
	uint8_t bound_to[32];
} __attribute__((packed));

static void put(uint8_t field[32], ProtobufCBinaryData value)
{
	if (value.len == 32)
		memcpy(field, value.data, value.len);
}

int report_format(const Citadel__Evidence *evidence)
{
	return evidence->bound_to.len || evidence->stage >= CITADEL__STAGE__STAGE_UNCONFIRMED ? 2
											      : 1;
}

void report_data(const Citadel__Evidence *evidence, const uint8_t nonce[REPORT_NONCE_SIZE],
		 uint8_t data[REPORT_DATA_SIZE])
{
	int format = report_format(evidence);
	struct claims claims = {
		.context = "citadel report ",
		.format = (uint8_t)('0' + format),
		.stage = (uint8_t)evidence->stage,
		.store_version = htole64(evidence->store_version),
	};

	memcpy(claims.nonce, nonce, sizeof(claims.nonce));
	put(claims.key, evidence->key);
	put(claims.owner_key, evidence->owner_key);
	put(claims.policy_hash, evidence->policy_hash);
	put(claims.bound_to, evidence->bound_to);
	crypto_hash_sha512(data, (const uint8_t *)&claims,
			   format == 1 ? offsetof(struct claims, bound_to) : sizeof(claims));
}
