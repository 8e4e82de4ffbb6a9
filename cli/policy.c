// SPDX-License-Identifier: Apache-2.0
/* citadel check, sign, apply and policy. Helpers return 0, or complain and return -1. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "cli/commands.h"
#include "cli/compiler/compiler.h"
#include "cli/keys.h"
#include "cli/text.h"
#include "monitor/formats/bundle.h"

/* The memory for one policy's rows. */
#define ROWS_BUDGET (5 * BUNDLE_MAX_SIZE)

/* A policy on its way from a file to a bundle. */
struct draft {
	const char *name;
	struct buffer file;
	/* The rows, whether they were compiled or came in a bundle. */
	struct bundle policy;
	unsigned char monitor_key[CITADEL_KEY_SIZE];
	/* What sign_draft() made. */
	ProtobufCBinaryData bundle;
};

static void draft_free(struct draft *draft)
{
	buffer_free(&draft->file);
	bundle_close(&draft->policy);
	free(draft->bundle.data);
}

#define AUTO_DRAFT __attribute__((cleanup(draft_free)))

static int exit_status(int outcome)
{
	return outcome < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int complain_at(const char *name, uint32_t line, const char *cause)
{
	if (!line)
		return complain("%s: %s", name, cause);
	say_to(stderr, "%s:%u: %s", name, line, cause);
	return -1;
}

static ProtobufCBinaryData bytes_of(const struct buffer *buffer)
{
	return (ProtobufCBinaryData){ buffer->size, (uint8_t *)buffer->data };
}

static int read_draft(struct draft *draft, const char *path)
{
	draft->name = strcmp(path, "-") == 0 ? "<stdin>" : path;
	if (read_file(path, SOURCE_MAX_SIZE, &draft->file) == 0)
		return 0;
	if (errno == EFBIG)
		return complain("%s: a policy may be at most %zu MiB", draft->name,
				SOURCE_MAX_SIZE >> 20);
	return complain("cannot read %s: %m", draft->name);
}

static int compile_draft(struct draft *draft)
{
	struct problem problem;

	if (bundle_has_magic(bytes_of(&draft->file)))
		return complain("%s is a signed bundle, not SQL", draft->name);
	draft->policy.arena.budget = ROWS_BUDGET;
	draft->policy.rows = compile(draft->name, &draft->file, &draft->policy.arena, &problem);
	return draft->policy.rows ? 0 : complain_at(draft->name, problem.line, problem.cause);
}

int command_check(const struct arguments *arguments)
{
	AUTO_DRAFT struct draft draft = { 0 };
	size_t count;

	if (read_draft(&draft, arguments->operands[0]) < 0 || compile_draft(&draft) < 0)
		return EXIT_FAILURE;
	count = count_rows(draft.policy.rows);
	if (arguments->json)
		print_json(json_of_rows(draft.policy.rows));
	else if (arguments->print)
		print_rows(draft.policy.rows);
	else
		say("%s: valid, %zu row%s", draft.name, count, plural(count));
	return EXIT_SUCCESS;
}

static int load_owner(struct owner *owner, const char *path)
{
	enum found found = owner_load(owner, path);

	if (found == FOUND_NOTHING)
		return complain("there is no owner's key at %s; give --key, or run 'citadel init'",
				owner->path);
	return found == FOUND_KEY ? 0 : -1;
}

/* `status` is that of this machine's monitor, or NULL. */
static int sign_draft(struct draft *draft, const struct owner *owner,
		      const struct citadel_monitor_status *status)
{
	Citadel__Policy *rows = draft->policy.rows;
	struct problem problem;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	rows->monitor_key = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, draft->monitor_key };
	rows->serial = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
	if (status && same_key(status->monitor_key, draft->monitor_key) &&
	    rows->serial <= status->policy_serial)
		rows->serial = status->policy_serial + 1;
	if (!bundle_sign(rows, owner->secret_key, &draft->bundle, &problem))
		return complain_at(draft->name, 0, problem.cause);
	return 0;
}

/* The monitor that `init` saved, or else this machine's if the key is its owner's. */
static int choose_monitor(struct draft *draft, const struct owner *owner,
			  const struct citadel_monitor_status *status)
{
	enum found found = monitor_key_load(owner, draft->monitor_key);

	if (found != FOUND_NOTHING)
		return found == FOUND_KEY ? 0 : -1;
	if (!status || !same_key(status->owner_key, owner->public_key))
		return complain("no monitor to sign for: copy %s from where 'citadel init' ran, "
				"or give --monitor with the key that 'citadel status' shows there",
				owner->monitor_path);
	memcpy(draft->monitor_key, status->monitor_key, CITADEL_KEY_SIZE);
	return 0;
}

/* NULL, without waiting, if this machine has no working monitor. */
static struct citadel_monitor_status *local_monitor(void)
{
	AUTO_RESULT struct citadel_kernel_status *kernel = NULL;
	struct citadel_monitor_status *status;

	if (citadel_kernel_status(&kernel) < 0 || !kernel->connected || !kernel->lease_ms ||
	    citadel_monitor_status(&status) < 0)
		return NULL;
	return status;
}

static char *bundle_path(const struct arguments *arguments)
{
	const char *source = arguments->operands[0];
	size_t length = strlen(source);

	if (arguments->output)
		return format("%s", arguments->output);
	if (length > 4 && strcasecmp(source + length - 4, ".sql") == 0)
		length -= 4;
	return format("%.*s.bundle", (int)length, source);
}

/* Only a bundle or an empty file is replaced, so a slip cannot cost the policy or the key. */
static int save_bundle(const char *path, ProtobufCBinaryData bundle)
{
	AUTO_FREE char *target = realpath(path, NULL);
	AUTO_BUFFER struct buffer start = { 0 };
	struct stat file;

	if (stat(path, &file) == 0) {
		if (!S_ISREG(file.st_mode))
			return complain(
				"%s is not a regular file; '-o -' writes to standard output", path);
		if (read_file(path, 16, &start) < 0 && errno != EFBIG)
			return complain("cannot read %s: %m", path);
		if (start.size && !bundle_has_magic(bytes_of(&start)))
			return complain("%s exists and is not a bundle, so it is left alone", path);
	}
	if (save_file(target ? target : path, bundle.data, bundle.len, SAVE_REPLACE) < 0)
		return complain("cannot write %s: %m", path);
	return 0;
}

static int deliver_bundle(const struct draft *draft, const char *path, bool json)
{
	uint64_t serial = draft->policy.rows->serial;
	size_t count = count_rows(draft->policy.rows);

	if (strcmp(path, "-") == 0) {
		fwrite(draft->bundle.data, 1, draft->bundle.len, stdout);
		return 0;
	}
	if (save_bundle(path, draft->bundle) < 0)
		return -1;
	if (json)
		print_json(json_pack("{so sI sI so}", "bundle", json_of_text(path), "rows",
				     (json_int_t)count, "serial", (json_int_t)serial, "monitor_key",
				     json_of_key(draft->monitor_key)));
	else
		say("%s: signed, %zu row%s, serial %" PRIu64, path, count, plural(count), serial);
	return 0;
}

int command_sign(const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_FREE char *path = bundle_path(arguments);
	AUTO_OWNER struct owner owner = { 0 };
	AUTO_DRAFT struct draft draft = { 0 };
	const char *monitor = arguments->monitor;

	if (monitor && !key_from_hex(draft.monitor_key, monitor, strlen(monitor)))
		return wrong_usage(arguments->command, "--monitor takes 64 hex digits, not '%s'",
				   monitor);
	if (!arguments->output && strcmp(arguments->operands[0], "-") == 0)
		return wrong_usage(arguments->command, "signing standard input needs -o OUT");
	if (read_draft(&draft, arguments->operands[0]) < 0 || compile_draft(&draft) < 0 ||
	    load_owner(&owner, arguments->key) < 0)
		return EXIT_FAILURE;
	status = local_monitor();
	if ((!monitor && choose_monitor(&draft, &owner, status) < 0) ||
	    sign_draft(&draft, &owner, status) < 0)
		return EXIT_FAILURE;
	return exit_status(deliver_bundle(&draft, path, arguments->json));
}

static int sign_for_this_machine(struct draft *draft, const char *key_path)
{
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_OWNER struct owner owner = { 0 };

	if (compile_draft(draft) < 0)
		return -1;
	if (citadel_monitor_status(&status) < 0)
		return complain_reason();
	if (!status->owner_key)
		return complain("the monitor has no owner; run 'citadel init'");
	if (load_owner(&owner, key_path) < 0)
		return -1;
	if (!same_key(owner.public_key, status->owner_key))
		return complain("%s is not the key of this monitor's owner", owner.path);
	if (choose_monitor(draft, &owner, status) < 0)
		return -1;
	if (!same_key(draft->monitor_key, status->monitor_key))
		return complain("this is not the monitor that %s names; if it should be, run "
				"'citadel init' again",
				owner.monitor_path);
	return sign_draft(draft, &owner, status);
}

static int report_refusal(const struct draft *draft)
{
	const Citadel__Policy *rows = draft->policy.rows;
	int error = errno;

	if (error == ENOSYS)
		return complain_reason();
	if (citadel_reason_line() && rows)
		return complain_at(rows->source, citadel_reason_line(), citadel_reason());
	complain_at(draft->name, 0, citadel_reason());
	if (error == ENOTCONN || error == ETIMEDOUT)
		complain(
			"once the monitor is back, 'citadel status' shows which policy is in force");
	return -1;
}

static int report_labelling(const struct draft *draft, const struct citadel_labelling *files,
			    bool json)
{
	const Citadel__Policy *rows = draft->policy.rows;
	uint64_t serial = rows ? rows->serial : 0;

	if (json) {
		print_json(json_pack("{sI so}", "serial", (json_int_t)serial, "files",
				     json_of_labelling(files)));
	} else {
		say("The policy is in force (serial %" PRIu64 ").", serial);
		say("Files: %" PRIu64 " labelled, %" PRIu64 " unchanged, %" PRIu64 " busy, %" PRIu64
		    " failed.",
		    files->changed, files->unchanged, files->busy, files->failed);
	}
	if (!files->busy && !files->failed)
		return 0;
	complain("the policy is in force, but the busy and failed files lack their labels");
	return complain("'citadel why -n 8' names them; close or repair them, then apply the SQL "
			"or a newly signed bundle again");
}

int command_apply(const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_labelling *files = NULL;
	AUTO_DRAFT struct draft draft = { 0 };
	ProtobufCBinaryData bundle;
	struct problem ignored;

	if (read_draft(&draft, arguments->operands[0]) < 0)
		return EXIT_FAILURE;
	bundle = bytes_of(&draft.file);
	if (!bundle_has_magic(bundle)) {
		if (sign_for_this_machine(&draft, arguments->key) < 0)
			return EXIT_FAILURE;
		bundle = draft.bundle;
	} else if (!bundle_open(&draft.policy, bundle, NULL, &ignored)) {
		/* It is opened only for the messages. The monitor is the judge. */
		bundle_close(&draft.policy);
	}
	if (citadel_policy_apply(bundle.data, bundle.len, &files) < 0)
		return exit_status(report_refusal(&draft));
	return exit_status(report_labelling(&draft, files, arguments->json));
}

int command_policy(const struct arguments *arguments)
{
	__attribute__((cleanup(bundle_close))) struct bundle bundle = { 0 };
	AUTO_RESULT struct citadel_bytes *file = NULL;
	struct problem problem;

	if (citadel_policy_get(&file) < 0)
		return exit_status(complain_reason());
	if (!bundle_open(&bundle, (ProtobufCBinaryData){ file->size, (uint8_t *)file->data }, NULL,
			 &problem))
		return exit_status(complain("%s", problem.cause));
	if (arguments->json) {
		print_json(json_of_rows(bundle.rows));
	} else {
		say("-- From %s, serial %" PRIu64 ".", bundle.rows->source, bundle.rows->serial);
		print_rows(bundle.rows);
	}
	return EXIT_SUCCESS;
}
