// SPDX-License-Identifier: Apache-2.0
/* citadel restore. The owner's key reads the archive and signs an order; the order does the rest.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/prctl.h>

#include "cli/backup/keyring.h"
#include "cli/backup/listing.h"
#include "cli/backup/plan.h"
#include "cli/backup/target.h"
#include "cli/commands/commands.h"
#include "cli/owner/order.h"
#include "cli/util/output.h"
#include "cli/util/text.h"
#include "common/formats/envelope.h"

struct restore {
	const struct arguments *arguments;
	char *only;
	struct keyring keyring;
	struct signer signer;
	struct scan scan;
	struct target target;
	struct session session;
};

static void restore_free(struct restore *restore)
{
	free(restore->only);
	keyring_free(&restore->keyring);
	signer_free(&restore->signer);
	scan_free(&restore->scan);
	target_free(&restore->target);
	session_free(&restore->session);
}

static int check_obstacle(const struct scan *scan)
{
	return scan->obstacle ? complain("%s cannot be restored: %s", scan->path, scan->obstacle)
			      : 0;
}

static int read_with_keys(struct restore *restore)
{
	struct scan *scan = &restore->scan;

	scan->identities = &restore->keyring.identities;
	scan->only = restore->only;
	if (scan_archive(scan) < 0 ||
	    keyring_check(&restore->keyring, scan->path, scan->monitor_key) < 0)
		return -1;
	return check_obstacle(scan);
}

/* The owner has checked the seal, and the order has the digest. */
static int read_with_order(struct restore *restore)
{
	SCOPED_ARENA arena = { .budget = 1 << 20 };
	struct scan *scan = &restore->scan;
	const Citadel__Restore *wanted;
	struct problem unused;

	wanted = ((Citadel__Order *)must(envelope_open(&envelope_order,
						       bytes_of(&restore->session.order), NULL,
						       NULL, &arena, &unused)))
			 ->restore;
	replace(&restore->only, format("%s", (char *)arena_copy(&arena, wanted->only).data));
	scan->identities = &restore->session.identities;
	scan->only = restore->only;
	if (scan_archive(scan) < 0)
		return -1;
	if (memcmp(scan->digest, wanted->digest.data, sizeof(scan->digest)) != 0)
		return complain("%s is not the archive that the order is for", scan->path);
	return check_obstacle(scan);
}

static int sign(struct restore *restore)
{
	uint8_t sealed[CITADEL_KEY_SIZE + crypto_box_SEALBYTES];
	struct scan *scan = &restore->scan;
	struct tags tags = { scan->floor ? scan->floor->secrecy : scan->tags.secrecy,
			     scan->tags.integrity };
	Citadel__Label label = tags_as_label(&tags);
	Citadel__Restore content = CITADEL__RESTORE__INIT;
	Citadel__Order order = CITADEL__ORDER__INIT;

	if (crypto_box_seal(sealed, scan->identity, CITADEL_KEY_SIZE,
			    restore->signer.monitor_key) != 0)
		return complain("cannot seal the archive's identity to the monitor's key");
	content.digest = (ProtobufCBinaryData){ sizeof(scan->digest), scan->digest };
	content.only = (ProtobufCBinaryData){ strlen(restore->only), (uint8_t *)restore->only };
	content.tags = &label;
	content.sealed = (ProtobufCBinaryData){ sizeof(sealed), sealed };
	order.order_case = CITADEL__ORDER__ORDER_RESTORE;
	order.restore = &content;
	return order_sign_next(&order, &restore->signer, &restore->session.order);
}

static void report(const struct restore *restore)
{
	const struct arguments *arguments = restore->arguments;
	const struct scan *scan = &restore->scan;
	AUTO_FREE char *time = time_text(scan->time), *monitor = key_text(scan->monitor_key);

	if (scan->unread)
		complain("warning: the backup could not read %" PRIu64 " file%s; --list names them",
			 scan->unread, plural(scan->unread));
	if (is_standard_output(arguments->output))
		return;
	if (arguments->json)
		print_json(json_pack("{sI sI ss ss so so}", "files", (json_int_t)scan->files,
				     "unread", (json_int_t)scan->unread, "time", time, "monitor",
				     monitor, "folder", json_of_text(restore->target.path), "order",
				     json_of_text(arguments->output)));
	else if (arguments->output)
		say("The order is signed. On the host, run: citadel restore --order %s ARCHIVE DEST",
		    arguments->output);
	else
		say("Restored %" PRIu64 " file%s to %s, from the backup of %s by the monitor %s.",
		    scan->files, plural(scan->files), restore->target.path, time, monitor);
}

static int begin(struct restore *restore)
{
	return step_begin(&restore->session) < 0 ? complain_reason() : 0;
}

static int make_order(struct restore *restore)
{
	struct arguments signing = *restore->arguments;

	if (keyring_load(&restore->keyring, restore->arguments) < 0)
		return -1;
	if (restore->keyring.present_owner && !signing.output)
		signing.key = restore->keyring.present_owner;
	return order_signer(&signing, &restore->signer) < 0 || read_with_keys(restore) < 0
		       ? -1
		       : sign(restore);
}

static int restore_here(struct restore *restore)
{
	const struct arguments *arguments = restore->arguments;

	/* Before anything that takes long: is this root, and is there a monitor? */
	if (step_check(&(struct tags){ 0 }) < 0)
		return complain_reason();
	if (target_look(&restore->target, arguments->operands[1]) < 0)
		return -1;
	restore->scan.floor = &restore->target.floor;
	if (arguments->order) {
		if (order_read(arguments->order, CITADEL__ORDER__ORDER_RESTORE,
			       &restore->session.order) < 0 ||
		    begin(restore) < 0 || read_with_order(restore) < 0)
			return -1;
	} else if (make_order(restore) < 0 || begin(restore) < 0) {
		return -1;
	}
	/* An archive that was encrypted again, as for a new key, no longer has its own recipient.
	 */
	list_add_all(&restore->session.identities, restore->keyring.identities.items);
	return target_fill(&restore->target, &restore->session, &restore->scan);
}

/* It is read once more, so that nothing is shown of an archive that turns out to be forged. */
static int list(struct restore *restore)
{
	if (keyring_load(&restore->keyring, restore->arguments) < 0 || read_with_keys(restore) < 0)
		return -1;
	return list_archive(&restore->scan, restore->arguments->json);
}

static int run(struct restore *restore)
{
	const struct arguments *arguments = restore->arguments;

	restore->scan.path = arguments->operands[0];
	restore->scan.file = open(restore->scan.path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (restore->scan.file < 0)
		return complain("cannot read %s: %m", restore->scan.path);
	/* It has no label, and the archive's files pass through its memory. */
	prctl(PR_SET_DUMPABLE, 0);
	if (arguments->list)
		return list(restore);
	if (arguments->output ? make_order(restore) < 0 ||
					order_save(arguments->output, &restore->session.order) < 0
			      : restore_here(restore) < 0)
		return -1;
	report(restore);
	return 0;
}

int command_restore(const struct arguments *arguments)
{
	__attribute__((cleanup(restore_free))) struct restore restore = {
		.arguments = arguments,
		.only = name_in_archive(arguments->only ? arguments->only : ""),
		.scan.file = -1,
		.target.fd = -1,
		.session.device = -1,
	};
	char *const *operands = arguments->operands;
	unsigned char unused[CITADEL_KEY_SIZE];

	if (arguments->list || arguments->output ? operands[1] != NULL
						 : !operands[1] || operands[2])
		return wrong_usage(
			arguments->command,
			"restore takes ARCHIVE and DEST; with --list or -o, only ARCHIVE");
	if (arguments->only && !*restore.only)
		return wrong_usage(arguments->command, "--only takes a path that the archive has");
	if (!key_from_option(arguments, "monitor", arguments->monitor, unused) ||
	    !serial_from_option(arguments, &restore.signer.after))
		return EXIT_USAGE;
	return exit_status(run(&restore));
}
