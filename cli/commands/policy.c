// SPDX-License-Identifier: Apache-2.0
/* citadel policy. */
#include <inttypes.h>

#include "cli/commands/commands.h"
#include "cli/compiler/compiler.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/formats/bundle.h"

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
