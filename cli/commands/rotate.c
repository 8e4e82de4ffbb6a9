// SPDX-License-Identifier: Apache-2.0
/* citadel rotate. The new key is on the disk before the monitor hears of it. */
#include <errno.h>
#include <unistd.h>

#include "cli/commands/commands.h"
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

static int carry_out(const struct buffer *file)
{
	int error;

	if (citadel_order(file->data, file->size) == 0)
		return 0;
	error = errno;
	complain_reason();
	if (error == ENOTCONN || error == ETIMEDOUT)
		complain(
			"once the monitor is back, 'citadel status' shows which key is the owner's");
	return -1;
}

static void report(const struct arguments *arguments, const struct owner *next, bool created)
{
	AUTO_FREE char *owner_key = key_text(next->public_key);
	const char *order = arguments->output;

	if (is_standard_output(order))
		return;
	if (arguments->json) {
		print_json(json_pack("{so sb sb ss so}", "key_file", json_of_text(next->path),
				     "key_created", created, "rotated", !order, "owner_key",
				     owner_key, "order", json_of_text(order)));
		return;
	}
	if (order)
		say("The order is signed. On the host, run: citadel rotate --order %s", order);
	else
		say("The monitor has a new owner.");
	say("owner    %s", owner_key);
	say("The new key is in %s. Keep the old one safe: it opens old backups and the log so far.",
	    next->path);
}

static int rotate(const struct arguments *arguments, uint64_t after)
{
	Citadel__Rotation rotation = CITADEL__ROTATION__INIT;
	Citadel__Order order = CITADEL__ORDER__INIT;
	AUTO_SIGNER struct signer signer = { .after = after };
	AUTO_OWNER struct owner next = { 0 };
	AUTO_BUFFER struct buffer file = { 0 };
	enum found found;

	if (order_signer(arguments, &signer) < 0)
		return -1;
	found = owner_load(&next, arguments->new_key);
	rotation.owner_key = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, next.public_key };
	order.order_case = CITADEL__ORDER__ORDER_ROTATION;
	order.rotation = &rotation;
	if (prepare_next(&next, found, &signer) < 0 ||
	    order_sign_next(&order, &signer, &file) < 0 ||
	    copy_pin(&signer.owner, &next, "serial") < 0)
		return -1;
	if (arguments->output ? order_save(arguments->output, &file) < 0 : carry_out(&file) < 0)
		return -1;
	report(arguments, &next, found == FOUND_NOTHING);
	return 0;
}

static int load(const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO_FREE char *owner_key = NULL;

	if (order_read(arguments->order, CITADEL__ORDER__ORDER_ROTATION, &file) < 0 ||
	    carry_out(&file) < 0)
		return -1;
	if (citadel_monitor_status(&status) == 0)
		owner_key = key_text(status->owner_key);
	if (arguments->json) {
		print_json(json_pack("{sb so}", "rotated", true, "owner_key",
				     json_of_text(owner_key)));
		return 0;
	}
	say("The monitor has a new owner.");
	if (owner_key)
		say("owner    %s", owner_key);
	return 0;
}

int command_rotate(const struct arguments *arguments)
{
	uint64_t after = 0;

	if (!serial_from_option(arguments, &after))
		return EXIT_USAGE;
	if (!arguments->order && !arguments->new_key)
		return wrong_usage(arguments->command,
				   "rotate needs --new-key FILE or --order ORDER");
	return exit_status(arguments->order ? load(arguments) : rotate(arguments, after));
}
