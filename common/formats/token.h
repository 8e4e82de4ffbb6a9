/* SPDX-License-Identifier: Apache-2.0 */
/* Tokens (proto/envelope.proto), as text. The client library makes them. */
#ifndef CITADEL_COMMON_FORMATS_TOKEN_H
#define CITADEL_COMMON_FORMATS_TOKEN_H

#include "common/util/arena.h"
#include "envelope.pb-c.h"

#define TOKEN_MAX_TEXT 1024
#define TOKEN_ID_SIZE 16

/*
 * The token in @text, if the key that it names has signed it and its keys and id have the right
 * sizes. Spaces and line ends count for nothing. Whether that key matters is for the policy.
 */
MUST_CHECK Citadel__Token *token_open(const char *text, struct arena *arena,
				      struct problem *problem);

#endif
