/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the libFuzzer targets share. An input is one byte that picks a mode of the target, then that
 * mode's bytes. Keys and randomness are the same in every run, so a saved input can be run again.
 */
#ifndef CITADEL_TESTS_FUZZ_H
#define CITADEL_TESTS_FUZZ_H

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/policy/arena.h"

typedef ProtobufCBinaryData bytes_t;

/* Each target defines these three. */
extern const unsigned int target_modes;
/* Prepares, and calls add_seed(). */
void target_start(void);
/* Returns whether the product accepted the input, and so ran more than its outer checks. */
bool target_run(unsigned int mode, bytes_t input);

/* Writes it to the folder that FUZZ_SEEDS names, if that is set. */
void add_seed(unsigned int mode, bytes_t input);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
_Noreturn void check_failed(const char *file, int line, const char *what);

/* Checks that a failure gave a code, and a cause that is safe to show. */
void check_problem(const struct problem *problem);

/* Memory that lasts until the end of this input or, in target_start(), for good. */
extern struct arena *scratch;
bytes_t copy_of(const void *data, size_t size);
bytes_t pack(const void *message);

/* Goes back to the randomness that each input starts with. */
void restart_randomness(void);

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
