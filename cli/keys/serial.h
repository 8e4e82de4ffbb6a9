/* SPDX-License-Identifier: Apache-2.0 */
/* The serials of bundles and orders, which must rise whatever the clock has done. */
#ifndef CITADEL_CLI_KEYS_SERIAL_H
#define CITADEL_CLI_KEYS_SERIAL_H

#include "cli/keys/signer.h"
#include "cli/util/arguments.h"

/* Reads --after, if it was given. If it is bad, says it is wrong usage. */
bool serial_from_option(const struct arguments *arguments, uint64_t *after);

/* One above both `last` and the signer's `after`. Returns 0, or complains and returns -1. */
int serial_choose(const struct signer *signer, uint64_t last, uint64_t *serial);

#endif
