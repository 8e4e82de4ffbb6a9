// SPDX-License-Identifier: Apache-2.0
/* citadel check, sign, apply and policy. Helpers return 0, or complain and return -1. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/compiler/compiler.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/signer.h"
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

static int complain_at(const char *name, uint32_t line, const char *cause)
{
	if (!line)
		return complain("%s: %s", name, cause);
	say_to(stderr, "%s:%u: %s", name, line, cause);
	return -1;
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

static int sign_draft(struct draft *draft, const struct signer *signer)
{
	Citadel__Policy *rows = draft->policy.rows;
	struct problem problem;

	memcpy(draft->monitor_key, signer->monitor_key, CITADEL_KEY_SIZE);
	rows->monitor_key = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, draft->monitor_key };
	rows->serial = serial_after(signer->status ? signer->status->policy_serial : 0);
	if (!bundle_sign(rows, signer->owner.secret_key, &draft->bundle, &problem))
		return complain_at(draft->name, 0, problem.cause);
	return 0;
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

static int deliver_bundle(const struct draft *draft, const char *path, bool json)
{
	uint64_t serial = draft->policy.rows->serial;
	size_t count = count_rows(draft->policy.rows);

	if (output_save(&output_bundle, path, write_bytes, &draft->bundle) < 0)
		return -1;
	if (is_standard_output(path))
		return 0;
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
	AUTO_FREE char *path = bundle_path(arguments);
	AUTO_SIGNER struct signer signer = { 0 };
	AUTO_DRAFT struct draft draft = { 0 };
	unsigned char monitor_key[CITADEL_KEY_SIZE];

	if (!key_from_option(arguments, "monitor", arguments->monitor, monitor_key))
		return EXIT_USAGE;
	if (!arguments->output && strcmp(arguments->operands[0], "-") == 0)
		return wrong_usage(arguments->command, "signing standard input needs -o OUT");
	if (read_draft(&draft, arguments->operands[0]) < 0 || compile_draft(&draft) < 0 ||
	    signer_for_any_machine(&signer, arguments->key,
				   arguments->monitor ? monitor_key : NULL) < 0 ||
	    sign_draft(&draft, &signer) < 0)
		return EXIT_FAILURE;
	return exit_status(deliver_bundle(&draft, path, arguments->json));
}

static int sign_for_this_machine(struct draft *draft, const char *key_path)
{
	AUTO_SIGNER struct signer signer = { 0 };

	if (compile_draft(draft) < 0 || signer_for_this_machine(&signer, key_path) < 0)
		return -1;
	return sign_draft(draft, &signer);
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

static int load_bundle(ProtobufCBinaryData bundle, struct citadel_labelling **files)
{
	AUTO_PROGRESS struct progress progress = { 0 };

	progress_start(&progress);
	return citadel_policy_apply(bundle.data, bundle.len, files);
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
	if (load_bundle(bundle, &files) < 0)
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
