// SPDX-License-Identifier: Apache-2.0
/* citadel apply. Each step returns 0, or complains and returns -1. */
#include <errno.h>
#include <inttypes.h>

#include "cli/analysis/preview.h"
#include "cli/analysis/review.h"
#include "cli/analysis/warnings.h"
#include "cli/commands/commands.h"
#include "cli/compiler/draft.h"
#include "cli/files/links.h"
#include "cli/files/progress.h"
#include "cli/keys/signer.h"
#include "cli/owner/sign.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/check.h"

static int sign_for_this_machine(struct draft *draft, const struct arguments *arguments,
				 struct warnings *warnings)
{
	AUTO_SIGNER struct signer signer = { 0 };

	if (compile_draft(draft) < 0 ||
	    review_draft(draft, state_folder(arguments), warnings) < 0 ||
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
	return review_draft(draft, state_folder(arguments), warnings);
}

static int dry_run(const struct arguments *arguments)
{
	AUTO_WARNINGS struct warnings warnings = { 0 };
	AUTO_DRAFT struct draft draft = { 0 };

	if (load_draft(&draft, arguments->operands[0]) < 0 ||
	    review_draft(&draft, state_folder(arguments), &warnings) < 0)
		return -1;
	review_against_monitor(&draft, &warnings);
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
	review_against_monitor(&draft, &warnings);
	/* Only now, so that the cause of a refusal is the first thing said. */
	if (warnings.count)
		print_warnings(&warnings, draft.policy.rows->source);
	return exit_status(report_labelling(&draft, files, arguments->json));
}
