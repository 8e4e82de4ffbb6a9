// SPDX-License-Identifier: Apache-2.0
/* citadel check, sign, apply and policy. Helpers return 0, or complain and return -1. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/analysis/lockout.h"
#include "cli/analysis/preview.h"
#include "cli/commands.h"
#include "cli/compiler/compiler.h"
#include "cli/links.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/serial.h"
#include "cli/text.h"
#include "common/rows/check.h"

/* Refuses rows that would lock out the monitor, and finds the warnings for any others. */
static int review(const struct arguments *arguments, const struct draft *draft,
		  struct warnings *warnings)
{
	const Citadel__Policy *rows = draft->policy.rows;
	AUTO_CATALOG struct catalog catalog = catalog_of(rows);
	struct problem problem;

	if (!check_lockout(&catalog, state_folder(arguments), &problem))
		return complain_at(rows->source, problem.line, problem.cause);
	*warnings = warnings_of(&catalog, &draft->hidden, (uint64_t)time(NULL));
	return 0;
}

static void print_json_with(json_t *report, const struct warnings *warnings)
{
	json_object_set_new(must(report), "warnings", json_of_warnings(warnings));
	print_json(report);
}

int command_check(const struct arguments *arguments)
{
	AUTO_DRAFT struct draft draft = { 0 };
	AUTO_WARNINGS struct warnings warnings = { 0 };
	size_t count;

	if (read_draft(&draft, arguments->operands[0]) < 0 || compile_draft(&draft) < 0 ||
	    review(arguments, &draft, &warnings) < 0)
		return EXIT_FAILURE;
	print_warnings(&warnings, draft.policy.rows->source);
	count = count_rows(draft.policy.rows);
	if (arguments->json)
		print_json_with(json_of_rows(draft.policy.rows), &warnings);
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
	if (serial_choose(signer, signer->status ? signer->status->policy_serial : 0,
			  &rows->serial) < 0)
		return -1;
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
	AUTO_WARNINGS struct warnings warnings = { 0 };
	unsigned char monitor_key[CITADEL_KEY_SIZE];

	if (!key_from_option(arguments, "monitor", arguments->monitor, monitor_key) ||
	    !serial_from_option(arguments, &signer.after))
		return EXIT_USAGE;
	if (!arguments->output && strcmp(arguments->operands[0], "-") == 0)
		return wrong_usage(arguments->command, "signing standard input needs -o OUT");
	if (read_draft(&draft, arguments->operands[0]) < 0 || compile_draft(&draft) < 0 ||
	    review(arguments, &draft, &warnings) < 0 ||
	    signer_for_any_machine(&signer, arguments->key,
				   arguments->monitor ? monitor_key : NULL) < 0 ||
	    sign_draft(&draft, &signer) < 0)
		return EXIT_FAILURE;
	if (deliver_bundle(&draft, path, arguments->json) < 0)
		return EXIT_FAILURE;
	print_warnings(&warnings, draft.policy.rows->source);
	return EXIT_SUCCESS;
}

static int sign_for_this_machine(struct draft *draft, const struct arguments *arguments,
				 struct warnings *warnings)
{
	AUTO_SIGNER struct signer signer = { 0 };

	if (compile_draft(draft) < 0 || review(arguments, draft, warnings) < 0 ||
	    signer_for_this_machine(&signer, arguments->key) < 0)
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
	warn_of_links_outside("the tree of a 'paths' row", files);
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

/* The monitor is the judge of a bundle, so one that cannot be opened or checked is left to it. */
static int review_bundle(struct draft *draft, const struct arguments *arguments,
			 struct warnings *warnings)
{
	struct problem ignored;

	if (!bundle_open(&draft->policy, bytes_of(&draft->file), NULL, &ignored)) {
		bundle_close(&draft->policy);
		return 0;
	}
	if (!policy_check(draft->policy.rows, &ignored))
		return 0;
	return review(arguments, draft, warnings);
}

static int dry_run(const struct arguments *arguments)
{
	AUTO_WARNINGS struct warnings warnings = { 0 };
	AUTO_DRAFT struct draft draft = { 0 };

	if (load_draft(&draft, arguments->operands[0]) < 0 ||
	    review(arguments, &draft, &warnings) < 0)
		return -1;
	print_warnings(&warnings, draft.policy.rows->source);
	return preview_apply(&draft, &warnings, arguments->json);
}

int command_apply(const struct arguments *arguments)
{
	AUTO_RESULT struct citadel_labelling *files = NULL;
	AUTO_DRAFT struct draft draft = { 0 };
	AUTO_WARNINGS struct warnings warnings = { 0 };
	ProtobufCBinaryData bundle;

	if (arguments->dry_run)
		return exit_status(dry_run(arguments));
	if (read_draft(&draft, arguments->operands[0]) < 0)
		return EXIT_FAILURE;
	bundle = bytes_of(&draft.file);
	if (!bundle_has_magic(bundle)) {
		if (sign_for_this_machine(&draft, arguments, &warnings) < 0)
			return EXIT_FAILURE;
		bundle = draft.bundle;
	} else if (review_bundle(&draft, arguments, &warnings) < 0) {
		return EXIT_FAILURE;
	}
	if (load_bundle(bundle, &files) < 0)
		return exit_status(report_refusal(&draft));
	/* Only now, so that the cause of a refusal is the first thing said. */
	if (warnings.count)
		print_warnings(&warnings, draft.policy.rows->source);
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
