// SPDX-License-Identifier: Apache-2.0
/* citadel attest. */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/host/monitor.h"
#include "cli/keys/keys.h"
#include "cli/owner/evidence.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

int command_attest(const struct arguments *arguments)
{
	const char *path = arguments->output ? arguments->output : "-";
	SCOPED_ARENA arena = { .budget = EVIDENCE_BUDGET };
	unsigned char nonce[CITADEL_KEY_SIZE];
	const Citadel__Evidence *evidence;
	AUTO_FREE char *text = NULL;

	randombytes_buf(nonce, sizeof(nonce));
	if (!key_from_option(arguments, "nonce", arguments->nonce, nonce))
		return EXIT_USAGE;
	evidence = monitor_is_connected() ? evidence_of_running(nonce, &arena)
					  : evidence_of_waiting(arguments, nonce, &arena);
	if (!evidence)
		return EXIT_FAILURE;
	text = evidence_text(evidence, nonce);
	if (output_save(&output_evidence, path, write_bytes,
			&(ProtobufCBinaryData){ strlen(text), (uint8_t *)text }) < 0)
		return EXIT_FAILURE;
	if (evidence->quote.len)
		return EXIT_SUCCESS;
	return exit_status(complain("there is no hardware evidence: the monitor (host: %s) gave no "
				    "SGX quote, so nothing is attested",
				    host_of(evidence->host).name));
}
