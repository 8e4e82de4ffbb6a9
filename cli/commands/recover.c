// SPDX-License-Identifier: Apache-2.0
/* citadel recover. The data key comes from the copy that the store keeps sealed to the owner. */
#include "cli/commands/commands.h"
#include "cli/owner/handover.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"

static bool unwrap(struct handover *handover, ProtobufCBinaryData wrapped)
{
	unsigned char box_key[KEY_SIZE];
	bool opened =
		crypto_sign_ed25519_sk_to_curve25519(box_key, handover->owner.secret_key) == 0 &&
		keys_open(wrapped, box_key, &handover->keys) &&
		same_key(handover->keys.owner_key, handover->owner.public_key);

	sodium_memzero(box_key, sizeof(box_key));
	return opened;
}

/* Anyone can seal a key of their own to the owner, so only the saved link key shows whose it is. */
static int find_keys(struct handover *handover, unsigned char saved[KEY_SIZE])
{
	const struct owner *owner = &handover->owner;
	const char *given = handover->arguments->monitor;
	enum found found = given ? FOUND_KEY : monitor_key_load(owner, saved);
	bool opened = false;

	if (found == FOUND_ERROR)
		return -1;
	for (size_t i = 0; i < handover->evidence->n_wrapped_keys; i++) {
		if (!unwrap(handover, handover->evidence->wrapped_keys[i]))
			continue;
		opened = true;
		handover_derive(handover);
		if (found == FOUND_NOTHING)
			complain("warning: there is no %s to show that this is your own store",
				 owner->monitor_path);
		if (found == FOUND_NOTHING || same_key(saved, handover->link_key))
			return 0;
	}
	if (opened)
		return complain("this is not the store of the monitor that %s names",
				given ? "--monitor" : owner->monitor_path);
	return complain("%s does not open the store's data key; give --key with the key that was "
			"the owner's when the store was last written",
			owner->path);
}

static void report(const struct handover *handover)
{
	AUTO_FREE char *owner_key = key_text(handover->owner.public_key);
	AUTO_FREE char *monitor_key = key_text(handover->link_key);
	const char *order = handover->arguments->output;

	if (is_standard_output(order))
		return;
	if (handover->arguments->json) {
		print_json(json_pack("{sb ss ss so}", "recovered", !order, "owner_key", owner_key,
				     "monitor_key", monitor_key, "order", json_of_text(order)));
		return;
	}
	if (order)
		say("The order is signed. On the host, run: citadel recover --order %s", order);
	else
		say("The monitor has its data key back.");
	say("owner    %s", owner_key);
	say("monitor  %s", monitor_key);
}

int command_recover(const struct arguments *arguments)
{
	AUTO_HANDOVER struct handover handover = { 0 };
	unsigned char monitor_key[KEY_SIZE];

	if (!key_from_option(arguments, "monitor", arguments->monitor, monitor_key))
		return EXIT_USAGE;
	if (arguments->order)
		return handover_load(arguments, CITADEL__STAGE__STAGE_LOCKED);
	if (handover_begin(&handover, arguments, CITADEL__STAGE__STAGE_LOCKED) < 0 ||
	    owner_require(&handover.owner, arguments->key) < 0 ||
	    find_keys(&handover, monitor_key) < 0 || handover_check_verified(&handover) < 0 ||
	    pin_bound_move(&handover.owner, handover.link_key) < 0 ||
	    handover_finish(&handover) < 0)
		return EXIT_FAILURE;
	report(&handover);
	return EXIT_SUCCESS;
}
