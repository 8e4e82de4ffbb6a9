/* SPDX-License-Identifier: Apache-2.0 */
/* Checks, bytes and messages, for the fuzz targets and for perf/monitor/. */
#ifndef CITADEL_TESTS_FUZZ_BASICS_H
#define CITADEL_TESTS_FUZZ_BASICS_H

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/arena.h"

typedef ProtobufCBinaryData bytes_t;

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
_Noreturn void check_failed(const char *file, int line, const char *what);

/* Checks that a failure gave a code, and a cause that is safe to show. */
void check_problem(const struct problem *problem);

/* Memory that lasts for good or, while a fuzz target runs an input, until the end of that. */
extern struct arena *scratch;
bytes_t copy_of(const void *data, size_t size);
bytes_t pack(const void *message);

bool same_bytes(bytes_t one, bytes_t other);

struct signer {
	uint8_t public_key[crypto_sign_PUBLICKEYBYTES];
	uint8_t secret_key[crypto_sign_SECRETKEYBYTES];
};

extern struct signer owner, stranger;

#define BYTES(array) ((bytes_t){ sizeof(array), (uint8_t *)(array) })
#define TEXT(text) ((bytes_t){ strlen(text), (uint8_t *)(text) })

/* A message to pack, such as MESSAGE(Renew, renew, .id = 1). Strings that are left out are NULL. */
#define MESSAGE(type, name, ...) \
	(&(Citadel__##type){ .base.descriptor = &citadel__##name##__descriptor, __VA_ARGS__ })
/* A repeated field of a MESSAGE(). */
#define LIST(field, type, ...)            \
	.field = (type[]){ __VA_ARGS__ }, \
	.n_##field = sizeof((type[]){ __VA_ARGS__ }) / sizeof(type)

#endif
