// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/keyring.h"

#include <string.h>
#include <unistd.h>

#include "cli/backup/age.h"
#include "cli/host/monitor.h"
#include "cli/util/text.h"

static void add_hex(struct list *keys, const unsigned char key[CITADEL_KEY_SIZE])
{
	AUTO_FREE char *hex = key_text(key);

	list_add(keys, hex);
}

static void trust(struct keyring *keyring, const unsigned char key[CITADEL_KEY_SIZE])
{
	add_hex(&keyring->monitors, key);
}

static int add_key(struct keyring *keyring, const char *path,
		   const struct citadel_monitor_status *here)
{
	AUTO_OWNER struct owner owner = { 0 };
	unsigned char key[CITADEL_KEY_SIZE];
	AUTO_FREE char *identity = NULL;

	if (owner_require(&owner, path) < 0)
		return -1;
	identity = age_identity_of(&owner);
	list_add(&keyring->identities, identity);
	sodium_memzero(identity, strlen(identity));
	if (monitor_key_load(&owner, key) == FOUND_KEY)
		trust(keyring, key);
	if (pin_load(&owner, &pin_former, key) == FOUND_KEY) {
		trust(keyring, key);
		add_hex(&keyring->former, key);
	}
	if (here && same_key(here->owner_key, owner.public_key) && !keyring->present_owner) {
		keyring->present_owner = format("%s", owner.path);
		trust(keyring, here->monitor_key);
	}
	return 0;
}

int keyring_load(struct keyring *keyring, const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_monitor_status *here = local_monitor();
	AUTO_FREE char *usual = owner_default_path();
	unsigned char key[CITADEL_KEY_SIZE];

	if (add_key(keyring, arguments->key, here) < 0)
		return -1;
	/* On a new machine, --key may be the archive's, while another key is the owner's here. */
	if (here && !keyring->present_owner && arguments->key && access(usual, R_OK) == 0 &&
	    add_key(keyring, usual, here) < 0)
		return -1;
	for (size_t i = 0; i < arguments->old_keys.count; i++)
		if (add_key(keyring, arguments->old_keys.items[i], here) < 0)
			return -1;
	if (arguments->monitor &&
	    key_from_hex(key, arguments->monitor, strlen(arguments->monitor))) {
		list_free(&keyring->monitors);
		trust(keyring, key);
	}
	return 0;
}

void keyring_free(struct keyring *keyring)
{
	for (size_t i = 0; i < keyring->identities.count; i++)
		sodium_memzero((char *)keyring->identities.items[i],
			       strlen(keyring->identities.items[i]));
	list_free(&keyring->identities);
	list_free(&keyring->monitors);
	list_free(&keyring->former);
	free(keyring->present_owner);
}

int keyring_check(const struct keyring *keyring, const char *path,
		  const unsigned char monitor_key[CITADEL_KEY_SIZE])
{
	AUTO_FREE char *hex = key_text(monitor_key);

	if (contains(keyring->former.items, hex))
		complain(
			"warning: %s was signed by a former key of the monitor; whoever has that data key could have forged it",
			path);
	if (contains(keyring->monitors.items, hex))
		return 0;
	complain("%s was signed by an unknown monitor, %s, so it may be forged", path, hex);
	return complain(
		"if your own records have that key for the machine that made it, give it to --monitor");
}
