// SPDX-License-Identifier: Apache-2.0
/* citadel rotate. The new key is on the disk before the monitor hears of it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/host/monitor.h"
#include "cli/owner/handover.h"
#include "cli/owner/order.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"
#include "common/util/macros.h"

#define MAX_PIN_FILE 4095

/* What the old key's pins remember of the store, the log and the machine must not be forgotten. */
static int copy_pin(const struct owner *from, const struct owner *to, const char *suffix)
{
	AUTO_FREE char *source = format("%s.%s", from->path, suffix);
	AUTO_FREE char *target = format("%s.%s", to->path, suffix);
	AUTO_BUFFER struct buffer pin = { 0 };

	if (access(target, F_OK) == 0)
		return 0;
	if (read_file(source, MAX_PIN_FILE, &pin) < 0)
		return errno == ENOENT ? 0 : complain("cannot read %s: %m", source);
	if (save_file(target, pin.data, pin.size, SAVE_REPLACE) < 0)
		return complain("cannot write %s: %m", target);
	return 0;
}

static int prepare_next(struct owner *next, enum found found, const struct signer *signer)
{
	static const char *const pins[] = { "version", "log", "tpm", "bound", "firmware" };

	if (found == FOUND_ERROR || (found == FOUND_NOTHING && owner_create(next) < 0))
		return -1;
	if (same_key(next->public_key, signer->owner.public_key))
		return complain("%s holds the key that it is to replace", next->path);
	if (monitor_key_save(next, signer->monitor_key) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(pins); i++)
		if (copy_pin(&signer->owner, next, pins[i]) < 0)
			return -1;
	return 0;
}

struct plan {
	const struct arguments *arguments;
	struct signer signer;
	/* Only with --new-key. */
	struct owner next;
	bool key_created;
	/* Only with --data-key. */
	struct handover handover;
	uint8_t sealed[sizeof(struct succession) + crypto_box_SEALBYTES];
};

static void plan_free(struct plan *plan)
{
	signer_free(&plan->signer);
	owner_free(&plan->next);
	handover_free(&plan->handover);
}

static const struct owner *next_owner(const struct plan *plan)
{
	return plan->arguments->new_key ? &plan->next : &plan->signer.owner;
}

static int choose_signer(struct plan *plan, const unsigned char *monitor_key)
{
	return monitor_key
		       ? signer_for_any_machine(&plan->signer, plan->arguments->key, monitor_key)
		       : order_signer(plan->arguments, &plan->signer);
}

static int check_recipient(struct plan *plan)
{
	struct handover *handover = &plan->handover;

	owner_locate(&handover->owner, plan->arguments->key);
	return handover_begin(handover, plan->arguments, CITADEL__STAGE__STAGE_ROTATING) < 0 ||
			       handover_check_verified(handover) < 0 ||
			       handover_check_without_sgx(handover) < 0
		       ? -1
		       : 0;
}

/* Sealed to a key that is new with each start, since whoever has the old data key has the others.
 */
static int make_data_key(struct plan *plan)
{
	struct handover *handover = &plan->handover;
	struct succession succession;
	int sealed;

	handover->keys =
		(struct keys){ .format = KEYS_FORMAT, .for_sgx = handover_claims_sgx(handover) };
	randombytes_buf(handover->keys.data_key, KEY_SIZE);
	memcpy(handover->keys.owner_key, next_owner(plan)->public_key, KEY_SIZE);
	handover_derive(handover);
	succession.keys = handover->keys;
	memcpy(succession.replaces, plan->signer.monitor_key, KEY_SIZE);
	sealed = crypto_box_seal(plan->sealed, (const uint8_t *)&succession, sizeof(succession),
				 handover->evidence->key.data);
	sodium_memzero(&succession, sizeof(succession));
	return sealed == 0 ? 0 : complain("nothing can be sealed to the key in the evidence");
}

static int sign(struct plan *plan, struct buffer *file)
{
	Citadel__Rotation rotation = CITADEL__ROTATION__INIT;
	Citadel__Order order = CITADEL__ORDER__INIT;

	if (!plan->arguments->data_key)
		rotation.owner_key = (ProtobufCBinaryData){ KEY_SIZE, plan->next.public_key };
	else if (make_data_key(plan) == 0)
		rotation.succession = (ProtobufCBinaryData){ sizeof(plan->sealed), plan->sealed };
	else
		return -1;
	order.order_case = CITADEL__ORDER__ORDER_ROTATION;
	order.rotation = &rotation;
	if (order_sign_next(&order, &plan->signer, file) < 0)
		return -1;
	return plan->arguments->new_key ? copy_pin(&plan->signer.owner, &plan->next, "serial") : 0;
}

static int carry_out(const struct buffer *file)
{
	int error;

	if (citadel_order(file->data, file->size) == 0)
		return 0;
	error = errno;
	complain_reason();
	if (error == ENOTCONN || error == ETIMEDOUT)
		complain("once the monitor is back, 'citadel status' shows which keys it has");
	return -1;
}

static int deliver(const struct plan *plan, const struct buffer *file)
{
	const char *path = plan->arguments->output;

	return path ? order_save(path, file) : carry_out(file);
}

/* The pin changes first, so that there is never a store that `recover` would not know. */
static int deliver_data_key(const struct plan *plan, const struct buffer *file)
{
	const unsigned char *old = plan->signer.monitor_key, *new = plan->handover.link_key;
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_FREE char *old_hex = key_text(old), *new_hex = key_text(new);
	const struct owner *owner = next_owner(plan);

	if (monitor_key_replace(owner, new) < 0)
		return -1;
	if (deliver(plan, file) == 0)
		return pin_save(owner, &pin_former, old);
	status = plan->arguments->output ? NULL : local_monitor();
	if (plan->arguments->output || (status && same_key(status->monitor_key, old)))
		(void)monitor_key_replace(owner, old);
	else if (pin_save(owner, &pin_former, old) == 0)
		complain("%s now names the new monitor key, %s; the old one is %s",
			 owner->monitor_path, new_hex, old_hex);
	return -1;
}

static void report_json(const struct plan *plan)
{
	const struct arguments *arguments = plan->arguments;
	const unsigned char *old = plan->signer.monitor_key;

	/* clang-format off */
	print_json(json_pack("{so sb sb so so so so}",
		"key_file", json_of_text(next_owner(plan)->path),
		"key_created", plan->key_created,
		"rotated", !arguments->output,
		"owner_key", json_of_key(next_owner(plan)->public_key),
		"monitor_key", json_of_key(arguments->data_key ? plan->handover.link_key : old),
		"former_key", json_of_key(arguments->data_key ? old : NULL),
		"order", json_of_text(arguments->output)));
	/* clang-format on */
}

static void report(const struct plan *plan)
{
	const struct arguments *arguments = plan->arguments;
	AUTO_FREE char *owner_key = key_text(next_owner(plan)->public_key);
	AUTO_FREE char *new = key_text(plan->handover.link_key);
	AUTO_FREE char *old = key_text(plan->signer.monitor_key);

	if (arguments->output)
		say("The order is signed. On the host, run: citadel rotate --order %s",
		    arguments->output);
	else
		say("The monitor has a new %s.", arguments->data_key ? "data key" : "owner");
	say("owner    %s", owner_key);
	if (arguments->data_key) {
		say("monitor  %s", new);
		say("former   %s", old);
		say("%s the new monitor key in citadel.key=, if that is set, and reboot.",
		    arguments->output ? "Only once the order is loaded, put" : "Put");
	}
	if (arguments->new_key)
		say("The new key is in %s. Keep the old one safe: it opens old backups and the log so far.",
		    plan->next.path);
}

static int rotate(struct plan *plan, const unsigned char *monitor_key)
{
	const struct arguments *arguments = plan->arguments;
	AUTO_BUFFER struct buffer file = { 0 };

	if (choose_signer(plan, monitor_key) < 0 ||
	    (arguments->data_key && check_recipient(plan) < 0))
		return -1;
	if (arguments->new_key) {
		enum found found = owner_load(&plan->next, arguments->new_key);

		plan->key_created = found == FOUND_NOTHING;
		/* Its pins may be those of an earlier order, which was never loaded. */
		if (arguments->data_key &&
		    pin_bound_move(&plan->next, plan->signer.monitor_key) < 0)
			return -1;
		if (prepare_next(&plan->next, found, &plan->signer) < 0)
			return -1;
	}
	if (sign(plan, &file) < 0 ||
	    (arguments->data_key ? deliver_data_key : deliver)(plan, &file) < 0)
		return -1;
	if (!is_standard_output(arguments->output))
		(arguments->json ? report_json : report)(plan);
	return 0;
}

static int load(const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_monitor_status *before = NULL, *status = NULL;
	AUTO_FREE char *owner_key = NULL, *monitor_key = NULL;
	AUTO_BUFFER struct buffer file = { 0 };

	if (order_read(arguments->order, CITADEL__ORDER__ORDER_ROTATION, &file) < 0)
		return -1;
	before = local_monitor();
	if (carry_out(&file) < 0)
		return -1;
	if (citadel_monitor_status(&status) == 0) {
		owner_key = key_text(status->owner_key);
		monitor_key = key_text(status->monitor_key);
	}
	if (arguments->json) {
		print_json(json_pack("{sb so so}", "rotated", true, "owner_key",
				     json_of_text(owner_key), "monitor_key",
				     json_of_text(monitor_key)));
		return 0;
	}
	say("The monitor has a new %s.",
	    before && status && !same_key(before->monitor_key, status->monitor_key) ? "data key"
										    : "owner");
	if (status) {
		say("owner    %s", owner_key);
		say("monitor  %s", monitor_key);
	}
	return 0;
}

int command_rotate(const struct arguments *arguments)
{
	__attribute__((cleanup(plan_free))) struct plan plan = { .arguments = arguments };
	unsigned char monitor_key[KEY_SIZE];

	if (!serial_from_option(arguments, &plan.signer.after) ||
	    !key_from_option(arguments, "monitor", arguments->monitor, monitor_key))
		return EXIT_USAGE;
	if (!arguments->order && !arguments->new_key && !arguments->data_key)
		return wrong_usage(arguments->command,
				   "rotate needs --new-key FILE, --data-key or --order ORDER");
	if (arguments->evidence && !arguments->data_key)
		return wrong_usage(arguments->command, "--evidence needs --data-key");
	if (arguments->data_key && arguments->output && !arguments->evidence)
		return wrong_usage(arguments->command, "--data-key with -o needs --evidence");
	return exit_status(arguments->order
				   ? load(arguments)
				   : rotate(&plan, arguments->monitor ? monitor_key : NULL));
}
