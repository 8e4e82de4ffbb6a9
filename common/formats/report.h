/* SPDX-License-Identifier: Apache-2.0 */
/* The report data, which ties a monitor's claims to a quote: see docs/attestation.md. */
#ifndef CITADEL_COMMON_FORMATS_REPORT_H
#define CITADEL_COMMON_FORMATS_REPORT_H

#include "common/formats/keys.h"

#define REPORT_DATA_SIZE crypto_hash_sha512_BYTES
#define REPORT_NONCE_SIZE 32

/* 2 if @evidence says something about a TPM that format 1 cannot, and otherwise 1. */
int report_format(const Citadel__Evidence *evidence);

void report_data(const Citadel__Evidence *evidence, const uint8_t nonce[REPORT_NONCE_SIZE],
		 uint8_t data[REPORT_DATA_SIZE]);

#endif
