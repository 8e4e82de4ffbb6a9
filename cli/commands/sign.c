// SPDX-License-Identifier: Apache-2.0
/* citadel sign. */
#include <inttypes.h>
#include <string.h>

#include "cli/analysis/review.h"
#include "cli/analysis/warnings.h"
#include "cli/commands/commands.h"
#include "cli/compiler/compiler.h"
#include "cli/compiler/draft.h"
#include "cli/keys/serial.h"
#include "cli/keys/signer.h"
#include "cli/owner/sign.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"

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
	    review_draft(&draft, state_folder(arguments), &warnings) < 0 ||
	    signer_for_any_machine(&signer, arguments->key,
				   arguments->monitor ? monitor_key : NULL) < 0 ||
	    sign_draft(&draft, &signer) < 0)
		return EXIT_FAILURE;
	if (deliver_bundle(&draft, path, arguments->json) < 0)
		return EXIT_FAILURE;
	print_warnings(&warnings, draft.policy.rows->source);
	return EXIT_SUCCESS;
}
