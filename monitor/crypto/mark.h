/* SPDX-License-Identifier: Apache-2.0 */
/* A moment in the history of the store, or of the log. The hash covers all up to then. */
#ifndef CITADEL_MONITOR_CRYPTO_MARK_H
#define CITADEL_MONITOR_CRYPTO_MARK_H

#include <stdint.h>

struct mark {
	uint64_t version;
	uint8_t hash[32];
};

#endif
