// SPDX-License-Identifier: Apache-2.0
/*
 * citadel init. The owner makes the data key, so that nobody else can know it. The owner's key is
 * on the disk before the monitor hears of it, so the command can be run again.
 */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/host/monitor.h"
#include "cli/owner/handover.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"

struct outcome {
	const struct owner *owner;
	const unsigned char *monitor_key;
	bool key_created;
	bool provisioned;
};

static void report(const struct arguments *arguments, const struct outcome *outcome)
{
	AUTO_FREE char *owner_key = key_text(outcome->owner->public_key);
	AUTO_FREE char *monitor_key = key_text(outcome->monitor_key);
	const char *path = outcome->owner->path, *order = arguments->output;

	if (is_standard_output(order))
		return;
	if (arguments->json) {
		print_json(json_pack("{so sb sb ss ss so}", "key_file", json_of_text(path),
				     "key_created", outcome->key_created, "provisioned",
				     outcome->provisioned, "owner_key", owner_key, "monitor_key",
				     monitor_key, "order", json_of_text(order)));
		return;
	}
	if (order)
		say("The order is signed. On the host, run: citadel init --order %s", order);
	else
		say("%s", outcome->provisioned ? "The monitor is provisioned."
					       : "The monitor already has this owner.");
	say("owner    %s", owner_key);
	say("monitor  %s", monitor_key);
	say("%s %s. Keep a copy: no policy can be applied without it.",
	    outcome->key_created ? "The owner's new key is in" : "The owner's key is in", path);
	if (arguments->needs_tpm)
		say("The monitor grants nothing until you have run 'citadel tpm bind'.");
}

static int check_owner(const struct owner *owner, enum found found, const unsigned char *owner_key)
{
	AUTO_FREE char *hex = key_text(owner_key);

	if (found == FOUND_KEY && same_key(owner->public_key, owner_key))
		return 0;
	return complain("the monitor already has an owner (%s), whose key is not in %s", hex,
			owner->path);
}

static int confirm_running(const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_OWNER struct owner owner = { 0 };
	enum found found;

	if (arguments->needs_tpm)
		return complain("--needs-tpm is for a new store, and the monitor already has one; "
				"'citadel tpm bind' binds that");
	if (citadel_monitor_status(&status) < 0)
		return complain_reason();
	found = owner_load(&owner, arguments->key);
	if (found == FOUND_ERROR || check_owner(&owner, found, status->owner_key) < 0 ||
	    monitor_key_save(&owner, status->monitor_key) < 0)
		return -1;
	report(arguments, &(struct outcome){ .owner = &owner, .monitor_key = status->monitor_key });
	return 0;
}

static void make_keys(struct handover *handover)
{
	struct keys *keys = &handover->keys;

	keys->format = handover->arguments->needs_tpm ? KEYS_FORMAT_TPM : KEYS_FORMAT;
	keys->for_sgx = handover_claims_sgx(handover);
	randombytes_buf(keys->data_key, KEY_SIZE);
	memcpy(keys->owner_key, handover->owner.public_key, KEY_SIZE);
	handover_derive(handover);
}

static int provision(const struct arguments *arguments)
{
	AUTO_HANDOVER struct handover handover = { 0 };
	struct owner *owner = &handover.owner;
	enum found found;

	if (handover_begin(&handover, arguments, CITADEL__STAGE__STAGE_NEW) < 0)
		return -1;
	found = owner_load(owner, arguments->key);
	if (found == FOUND_ERROR || handover_check_verified(&handover) < 0 ||
	    handover_check_without_sgx(&handover) < 0 ||
	    (found == FOUND_NOTHING && owner_create(owner) < 0))
		return -1;
	make_keys(&handover);
	if (handover_finish(&handover) < 0)
		return complain("the key stays in %s, and 'citadel init' will use it again",
				owner->path);
	report(arguments, &(struct outcome){ .owner = owner,
					     .monitor_key = handover.link_key,
					     .key_created = found == FOUND_NOTHING,
					     .provisioned = !arguments->output });
	return 0;
}

int command_init(const struct arguments *arguments)
{
	if (arguments->order)
		return handover_load(arguments, CITADEL__STAGE__STAGE_NEW);
	if (!arguments->evidence && monitor_is_connected())
		return exit_status(confirm_running(arguments));
	return exit_status(provision(arguments));
}
