// SPDX-License-Identifier: Apache-2.0
#include "monitor/host/attest.h"

#include <string.h>

#include "common/formats/report.h"
#include "monitor/store/paths.h"

#define FOLDER "/dev/attestation"
/* Gramine's own limit is 8 KiB. */
#define MAX_QUOTE (16 << 10)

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
	uint8_t data[REPORT_DATA_SIZE];

	if (nonce.len != REPORT_NONCE_SIZE)
		return FAIL(problem, INVALID, "the nonce must be %d bytes", REPORT_NONCE_SIZE);
	if (evidence->host != CITADEL__HOST__HOST_GRAMINE_SGX)
		return true;
	report_data(evidence, nonce.data, data);

	evidence->quote.data = arena_alloc(arena, MAX_QUOTE);
	if (!arena_succeeded(arena, problem))
		return false;
	return (write_report_data(data) && read_quote(&evidence->quote)) ||
	       FAIL(problem, FAILED,
		    "cannot get a quote from " FOLDER
		    ": %s; check that aesmd is running and can reach its PCCS",
		    strerror(errno));
}
