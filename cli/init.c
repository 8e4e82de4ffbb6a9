// SPDX-License-Identifier: Apache-2.0
/* citadel init. The key is on the disk before the monitor hears of it, so it can be run again. */
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/keys.h"
#include "cli/text.h"

static int provision(struct owner *owner, enum found found)
{
	if (found == FOUND_NOTHING && owner_create(owner) < 0)
		return -1;
	if (citadel_provision(owner->public_key) < 0) {
		complain("cannot provision the monitor: %s", citadel_reason());
		return complain("the key stays in %s, and 'citadel init' will use it again",
				owner->path);
	}
	return 0;
}

static int check_owner(const struct owner *owner, enum found found, const unsigned char *owner_key)
{
	AUTO_FREE char *hex = key_text(owner_key);

	if (found == FOUND_KEY && same_key(owner->public_key, owner_key))
		return 0;
	return complain("the monitor already has an owner (%s), whose key is not in %s", hex,
			owner->path);
}

static int remember_monitor(const struct owner *owner, const unsigned char *key)
{
	unsigned char saved[CITADEL_KEY_SIZE];

	if (monitor_key_load(owner, saved) == FOUND_KEY) {
		AUTO_FREE char *hex = key_text(saved);

		if (same_key(saved, key))
			return 0;
		complain("note: this key was last used with another monitor; to sign for that one, "
			 "give --monitor %s",
			 hex);
	}
	return monitor_key_save(owner, key);
}

static void report(const struct owner *owner, const struct citadel_monitor_status *before,
		   bool created, bool json)
{
	AUTO_FREE char *owner_key = key_text(owner->public_key);
	AUTO_FREE char *monitor_key = key_text(before->monitor_key);

	if (json) {
		print_json(json_pack("{so sb sb ss ss}", "key_file", json_of_text(owner->path),
				     "key_created", created, "provisioned", !before->owner_key,
				     "owner_key", owner_key, "monitor_key", monitor_key));
		return;
	}
	say("%s", before->owner_key ? "The monitor already has this owner."
				    : "The monitor is provisioned.");
	say("owner    %s", owner_key);
	say("monitor  %s", monitor_key);
	say("%s %s. Keep a copy: no policy can be applied without it.",
	    created ? "The owner's new key is in" : "The owner's key is in", owner->path);
}

int command_init(const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_OWNER struct owner owner = { 0 };
	enum found found;

	if (citadel_monitor_status(&status) < 0) {
		complain_reason();
		return EXIT_FAILURE;
	}
	found = owner_load(&owner, arguments->key);
	if (found == FOUND_ERROR)
		return EXIT_FAILURE;
	if (status->owner_key ? check_owner(&owner, found, status->owner_key) < 0
			      : provision(&owner, found) < 0)
		return EXIT_FAILURE;
	if (remember_monitor(&owner, status->monitor_key) < 0)
		return EXIT_FAILURE;
	report(&owner, status, found == FOUND_NOTHING, arguments->json);
	return EXIT_SUCCESS;
}
