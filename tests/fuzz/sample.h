/* SPDX-License-Identifier: Apache-2.0 */
/* A small policy with a row of every kind, and envelopes around any bytes. */
#ifndef CITADEL_TESTS_FUZZ_SAMPLE_H
#define CITADEL_TESTS_FUZZ_SAMPLE_H

#include "common/formats/bundle.h"
#include "common/policy/policy.h"
#include "tests/fuzz/basics.h"

/* The one user whom the sample lets release the tag "secret". */
#define TRUSTED_UID 1000

/* Its one peer has 32 of these for a key. */
#define PEER_KEY_BYTE 0x11

/* In the scratch arena. */
Citadel__Policy *sample_policy(bytes_t monitor_key, uint64_t serial);

/* Lists the files of @rows, with ids from 1. */
void number_files(const Citadel__Policy *rows, struct policy_files *files);

/* @payload need not be a message. With no @signer, the signature is zeros. */
bytes_t enclose(const struct envelope_kind *kind, bytes_t payload, const struct signer *signer);

/* As a token is written. */
char *to_base64(bytes_t file);

#endif
