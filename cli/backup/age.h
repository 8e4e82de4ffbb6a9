/* SPDX-License-Identifier: Apache-2.0 */
/* Running the program `age`, which does all of an archive's encryption. Keys are X25519. */
#ifndef CITADEL_CLI_BACKUP_AGE_H
#define CITADEL_CLI_BACKUP_AGE_H

#include <sys/types.h>

#include "cli/keys/keys.h"
#include "cli/util/list.h"

struct age {
	pid_t pid;
	/* This process's end of the pipe for the plain text. */
	int plain;
	/* What age has printed on its standard error. */
	int messages;
};

/* Each is as age spells it. */
char *age_recipient(const unsigned char public_key[CITADEL_KEY_SIZE]);
char *age_identity(const unsigned char secret_key[CITADEL_KEY_SIZE]);
/* The identity that opens every archive of this owner's. */
char *age_identity_of(const struct owner *owner);

/* These return 0, or complain and return -1. `file` is the encrypted side. */
int age_encrypt(struct age *age, const char *one, const char *other, int file);
int age_decrypt(struct age *age, const struct list *identities, int file);

/* Closes the pipe and waits. Returns NULL if age succeeded, and else what it said. */
char *age_finish(struct age *age);

#endif
