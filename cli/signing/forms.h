/* SPDX-License-Identifier: Apache-2.0 */
/* Keys for signing, in the forms that other programs read and write. */
#ifndef CITADEL_CLI_SIGNING_FORMS_H
#define CITADEL_CLI_SIGNING_FORMS_H

#include <citadel/citadel.h>

#include "cli/util/file.h"
#include "order.pb-c.h"

#define KEY_TYPE(name) CITADEL__KEY_TYPE__KEY_TYPE_##name

/*
 * Reads a private key in PEM from standard input, and seals it as a KeyOrder has it. Returns its
 * type; or complains, without quoting any of it, and returns UNSET.
 */
Citadel__KeyType private_key_seal(const unsigned char monitor_key[CITADEL_KEY_SIZE],
				  struct buffer *sealed);

/* Both end with a line end. NULL if the key is not of a type that this program knows. */
char *public_key_pem(const Citadel__Key *key);
char *public_key_ssh(const Citadel__Key *key);

#endif
