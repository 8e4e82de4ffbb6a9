/* SPDX-License-Identifier: Apache-2.0 */
/* The owner's orders to bind the store to a TPM, and to unbind it: see docs/tpm.md. */
#ifndef CITADEL_CLI_OWNER_BINDING_H
#define CITADEL_CLI_OWNER_BINDING_H

#include <citadel/citadel.h>

#include "cli/util/arguments.h"

/* These return 0, or complain and return -1. */

/* Signs the order, and saves it or carries it out. `fingerprint` is that of the option, or NULL. */
int binding_order(const struct arguments *arguments, bool bind, const unsigned char *fingerprint,
		  uint64_t after);

/* Carries out the order of --order. */
int binding_load(const struct arguments *arguments);

#endif
