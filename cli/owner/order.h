/* SPDX-License-Identifier: Apache-2.0 */
/* The owner's orders (proto/order.proto), as their files have them. */
#ifndef CITADEL_CLI_OWNER_ORDER_H
#define CITADEL_CLI_OWNER_ORDER_H

#include "cli/keys/serial.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "order.pb-c.h"

/* These return 0, or complain and return -1. */

/* Signs `order` for the monitor with this key. */
int order_sign(const Citadel__Order *order, const struct owner *owner,
	       const unsigned char monitor_key[CITADEL_KEY_SIZE], struct buffer *file);

/* The same for any order but a handover, which this gives its serial. */
int order_sign_next(Citadel__Order *order, const struct signer *signer, struct buffer *file);

/* Reads a file that must be an order of this kind. The monitor judges its signature. */
int order_read(const char *path, Citadel__Order__OrderCase kind, struct buffer *file);

int order_save(const char *path, const struct buffer *file);

/* For the machine that -o says: any if it was given, and otherwise this one. */
int order_signer(const struct arguments *arguments, struct signer *signer);

bool order_is_signed_by(const struct buffer *file, const unsigned char owner_key[CITADEL_KEY_SIZE]);

#endif
