/* SPDX-License-Identifier: Apache-2.0 */
/* The owner's keys that may open an archive, and the monitors that may have made one. */
#ifndef CITADEL_CLI_BACKUP_KEYRING_H
#define CITADEL_CLI_BACKUP_KEYRING_H

#include "cli/keys/keys.h"

struct keyring {
	/* As age spells them. */
	struct list identities;
	/* In hex. Those in `former` have been replaced by a rotation, and may have leaked. */
	struct list monitors, former;
	/* The path of the key that this machine's monitor has for its owner's, or NULL. */
	char *present_owner;
};

/* From --key, the default key, each --old-key and --monitor. Returns 0, or complains. */
int keyring_load(struct keyring *keyring, const struct arguments *arguments);
void keyring_free(struct keyring *keyring);

/* Returns 0 if that monitor is to be believed, and else complains of the archive at `path`. */
int keyring_check(const struct keyring *keyring, const char *path,
		  const unsigned char monitor_key[CITADEL_KEY_SIZE]);

#endif
