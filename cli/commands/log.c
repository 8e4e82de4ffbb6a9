// SPDX-License-Identifier: Apache-2.0
/* citadel log: finds the blocks, the monitor that must have signed them, and where they end. */
#include "cli/log/log.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/host/monitor.h"
#include "cli/log/export.h"
#include "cli/log/rows.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"

static void log_free(struct log *log)
{
	ring_close(&log->ring);
}

/* Without --monitor: the one that `init` saved, or else this machine's. */
static int choose_monitor(struct log *log)
{
	AUTO_OWNER struct owner owner = { 0 };
	enum found found;

	owner_locate(&owner, log->arguments->key);
	found = monitor_key_load(&owner, log->ring.link_key);
	if (found != FOUND_NOTHING)
		return found == FOUND_KEY ? 0 : -1;
	if (local_monitor_key(log->ring.link_key))
		return 0;
	return complain("no monitor to check the log against: copy %s from where 'citadel init' "
			"ran, or give --monitor",
			owner.monitor_path);
}

/* When the monitor vouches for an end, a missing file is a log that was cut to nothing. */
static int open_ring(struct log *log, bool may_be_missing)
{
	const char *folder = state_folder(log->arguments);

	if (ring_open(&log->ring, folder) < 0 && !(errno == ENOENT && may_be_missing))
		return complain("cannot read %s/" LOG_FILE ": %m", folder);
	return 0;
}

static int open_local(struct log *log, const unsigned char *nonce)
{
	struct signed_head signed_head;
	struct problem problem;

	if (head_fetch(nonce, &signed_head)) {
		log->has_head =
			head_open(&signed_head, log->ring.link_key, nonce, &log->head, &problem);
		if (!log->has_head && log->arguments->verify)
			return complain("%s", problem.cause);
		if (!log->has_head)
			complain("warning: %s", problem.cause);
	} else if (errno != ENOSYS && errno != ENOTCONN) {
		complain("warning: cannot ask the monitor where the log ends: %s",
			 citadel_reason());
	}
	return open_ring(log, log->has_head);
}

/* `nonce` is NULL if any will do. */
static int open_export(struct log *log, const unsigned char *nonce)
{
	const char *path = log->arguments->from;
	struct signed_head signed_head;
	struct problem problem;

	if (export_open(path, &signed_head, &log->ring) < 0)
		return -1;
	log->has_head = head_open(&signed_head, log->ring.link_key, nonce, &log->head, &problem);
	return log->has_head ? 0 : complain("%s: %s", path, problem.cause);
}

static bool holds_head(const struct log *log, const struct signed_head *head)
{
	struct block block;

	return pread(log->ring.fd, &block, BLOCK_SIZE, block_offset(head->on_disk)) == BLOCK_SIZE &&
	       le64toh(block.number) == head->on_disk && block_is_signed_by(&block, head->signer);
}

static int export(struct log *log, const unsigned char *nonce)
{
	const char *path = log->arguments->export;
	struct signed_head signed_head;

	if (!head_fetch(nonce, &signed_head))
		return complain_reason();
	if (open_ring(log, true) < 0 || export_save(path, &signed_head, &log->ring) < 0)
		return -1;
	/* With --state, what was copied may be some other log. */
	if (holds_head(log, &signed_head) && citadel_log_exported(signed_head.on_disk) < 0)
		complain("warning: cannot tell the monitor of the export: %s", citadel_reason());
	if (is_standard_output(path))
		return 0;
	if (log->arguments->json)
		print_json(json_pack("{so so}", "export", json_of_text(path), "nonce",
				     json_of_key(nonce)));
	else
		say("The log is in %s.", path);
	return 0;
}

int command_log(const struct arguments *arguments)
{
	__attribute__((cleanup(log_free))) struct log log = { .arguments = arguments,
							      .ring.fd = -1 };
	unsigned char nonce[KEY_SIZE];
	struct filter filter;

	randombytes_buf(nonce, sizeof(nonce));
	if (arguments->nonce && !arguments->export && !arguments->from)
		return wrong_usage(arguments->command, "--nonce needs --export or --from");
	if (!key_from_option(arguments, "nonce", arguments->nonce, nonce) ||
	    !key_from_option(arguments, "monitor", arguments->monitor, log.ring.link_key) ||
	    filter_parse(arguments, &filter) != EXIT_SUCCESS)
		return EXIT_USAGE;
	if (arguments->rows && !arguments->from && !arguments->state && !arguments->key &&
	    !is_admin())
		return own_rows_show(&filter, arguments->json);
	if (arguments->export)
		return exit_status(export(&log, nonce));
	if (!arguments->monitor && choose_monitor(&log) < 0)
		return EXIT_FAILURE;
	if (arguments->from ? open_export(&log, arguments->nonce ? nonce : NULL) < 0
			    : open_local(&log, nonce) < 0)
		return EXIT_FAILURE;
	ring_trace_former(&log.ring);
	return exit_status(arguments->verify ? log_verify(&log) : log_read(&log, &filter));
}
