/* SPDX-License-Identifier: Apache-2.0 */
/* The value of a secret, on its way from standard input into an order. */
#ifndef CITADEL_CLI_OWNER_VALUE_H
#define CITADEL_CLI_OWNER_VALUE_H

#include <citadel/citadel.h>

#include "cli/util/file.h"

/*
 * Reads the value of the secret `name`, and seals it as a SecretOrder has it. Returns 0, or
 * complains, without quoting any of it, and returns -1.
 */
int value_seal(const char *name, const unsigned char monitor_key[CITADEL_KEY_SIZE],
	       struct buffer *sealed);

#endif
