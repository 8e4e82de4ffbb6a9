/* SPDX-License-Identifier: Apache-2.0 */
/* The owner's key file, and the public keys that are saved beside it. */
#ifndef CITADEL_CLI_KEYS_KEYS_H
#define CITADEL_CLI_KEYS_KEYS_H

#include <citadel/citadel.h>
#include <sodium.h>

#include "cli/util/arguments.h"

struct owner {
	char *path;
	/* Where the monitor's key is saved. */
	char *monitor_path;
	unsigned char seed[crypto_sign_SEEDBYTES];
	unsigned char public_key[crypto_sign_PUBLICKEYBYTES];
	unsigned char secret_key[crypto_sign_SECRETKEYBYTES];
};

/* Wipes the secrets. */
void owner_free(struct owner *owner);

#define AUTO_OWNER __attribute__((cleanup(owner_free)))

enum found {
	/* It has been complained of. */
	FOUND_ERROR = -1,
	FOUND_NOTHING = 0,
	FOUND_KEY = 1,
};

/* A file in the caller's folder of Citadel's settings. */
char *config_path(const char *name);
/* Where the owner's key is looked for without --key. */
char *owner_default_path(void);

/* Fills in only the paths. `path` is that of --key, or NULL. */
void owner_locate(struct owner *owner, const char *path);
/* The paths are filled in even if there is no key. */
enum found owner_load(struct owner *owner, const char *path);
/* The same, but complains if there is none. Returns 0 or -1. */
int owner_require(struct owner *owner, const char *path);
/* Saves a new key where owner_load() found nothing. Returns 0, or complains and returns -1. */
int owner_create(struct owner *owner);

enum found monitor_key_load(const struct owner *owner, unsigned char key[CITADEL_KEY_SIZE]);
/* Says so if it replaces another. */
int monitor_key_save(const struct owner *owner, const unsigned char key[CITADEL_KEY_SIZE]);
/* Before KEY.monitor changes to another key of the same store: KEY.bound must follow it. */
int pin_bound_move(const struct owner *owner, const unsigned char key[CITADEL_KEY_SIZE]);
/* Both steps. */
int monitor_key_replace(const struct owner *owner, const unsigned char key[CITADEL_KEY_SIZE]);
/* The one-time key of the waiting monitor that citadel-verify last accepted. */
enum found verified_key_load(const struct owner *owner, unsigned char key[CITADEL_KEY_SIZE]);

/* One of the other files beside the owner's key that hold 32 bytes. */
struct pin {
	const char *suffix;
	const char *kind;
};

/* The fingerprint of the host's TPM; and the key of the monitor whose store is bound to it. */
extern const struct pin pin_tpm, pin_bound;
/* The monitor that the owner's key was last used with before the present one. */
extern const struct pin pin_former;

char *pin_path(const struct owner *owner, const struct pin *pin);
enum found pin_load(const struct owner *owner, const struct pin *pin,
		    unsigned char key[CITADEL_KEY_SIZE]);
int pin_save(const struct owner *owner, const struct pin *pin,
	     const unsigned char key[CITADEL_KEY_SIZE]);

bool key_from_hex(unsigned char key[CITADEL_KEY_SIZE], const char *hex, size_t size);
/* Reads the value of the option `name`, unless it is NULL. If it is bad, says it is wrong usage. */
bool key_from_option(const struct arguments *arguments, const char *name, const char *value,
		     unsigned char key[CITADEL_KEY_SIZE]);
/* Either may be NULL, which is the same as no key. */
bool same_key(const unsigned char *a, const unsigned char *b);

#endif
