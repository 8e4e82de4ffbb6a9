// SPDX-License-Identifier: Apache-2.0
#include "monitor/host/attest.h"

#include <endian.h>
#include <string.h>

#include "common/formats/keys.h"
#include "monitor/store/paths.h"

#define FOLDER "/dev/attestation"
/* Gramine's own limit is 8 KiB. */
#define MAX_QUOTE (16 << 10)

/* The report data is the SHA-512 of this. */
struct claims {
	uint8_t context[16];
	uint8_t nonce[32];
	uint8_t stage;
	uint8_t key[KEY_SIZE];
	uint8_t owner_key[KEY_SIZE];
	uint8_t policy_hash[32];
	uint64_t store_version;
} __attribute__((packed));

static void put(uint8_t field[32], ProtobufCBinaryData value)
{
	if (value.len == 32)
		memcpy(field, value.data, value.len);
}

/* Gramine takes the data when the file is closed. */
static bool write_report_data(const uint8_t data[crypto_hash_sha512_BYTES])
{
	int fd = open_in(FOLDER, "user_report_data", O_WRONLY);
	bool written = fd >= 0 && TEMP_FAILURE_RETRY(write(fd, data, crypto_hash_sha512_BYTES)) ==
					  crypto_hash_sha512_BYTES;

	close_file(&fd);
	return written;
}

static bool read_quote(ProtobufCBinaryData *quote)
{
	SCOPED_FD fd = open_in(FOLDER, "quote", O_RDONLY);
	ssize_t got = -1;

	while (fd >= 0 && quote->len < MAX_QUOTE &&
	       (got = TEMP_FAILURE_RETRY(
			read(fd, quote->data + quote->len, MAX_QUOTE - quote->len))) > 0)
		quote->len += (size_t)got;
	if (got >= 0)
		errno = got ? EFBIG : ENODATA;
	return got == 0 && quote->len;
}

bool attest(Citadel__Evidence *evidence, ProtobufCBinaryData nonce, struct arena *arena,
	    struct problem *problem)
{
	struct claims claims = {
		.context = "citadel report 1",
		.stage = (uint8_t)evidence->stage,
		.store_version = htole64(evidence->store_version),
	};
	uint8_t data[crypto_hash_sha512_BYTES];

	if (nonce.len != sizeof(claims.nonce))
		return FAIL(problem, INVALID, "the nonce must be %zu bytes", sizeof(claims.nonce));
	if (evidence->host != CITADEL__HOST__HOST_GRAMINE_SGX)
		return true;
	put(claims.nonce, nonce);
	put(claims.key, evidence->key);
	put(claims.owner_key, evidence->owner_key);
	put(claims.policy_hash, evidence->policy_hash);
	crypto_hash_sha512(data, (const uint8_t *)&claims, sizeof(claims));

	evidence->quote.data = arena_alloc(arena, MAX_QUOTE);
	if (!arena_succeeded(arena, problem))
		return false;
	return (write_report_data(data) && read_quote(&evidence->quote)) ||
	       FAIL(problem, FAILED,
		    "cannot get a quote from " FOLDER
		    ": %s; check that aesmd is running and can reach its PCCS",
		    strerror(errno));
}
