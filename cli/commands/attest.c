// SPDX-License-Identifier: Apache-2.0
/* citadel attest. */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/host/monitor.h"
#include "cli/keys/keys.h"
#include "cli/owner/evidence.h"
#include "cli/tpm/quote.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

/* A machine need not have a TPM, unless one was named. */
static json_t *quote_boot(const struct arguments *arguments, const Citadel__Evidence *evidence,
			  const unsigned char nonce[CITADEL_KEY_SIZE])
{
	uint8_t data[REPORT_DATA_SIZE];
	struct problem problem;
	json_t *quote;

	if (strcmp(tpm_device(arguments), "none") == 0)
		return NULL;
	report_data(evidence, nonce, data);
	quote = tpm_quote_boot(tpm_device(arguments), data, &problem);
	if (!quote && (arguments->tpm || problem.code != CITADEL__CODE__CODE_NOT_FOUND))
		complain("warning: there is no quote of the boot: %s", problem.cause);
	return quote;
}

int command_attest(const struct arguments *arguments)
{
	const char *path = arguments->output ? arguments->output : "-";
	SCOPED_ARENA arena = { .budget = EVIDENCE_BUDGET };
	unsigned char nonce[CITADEL_KEY_SIZE];
	const Citadel__Evidence *evidence;
	AUTO_JSON json_t *boot = NULL;
	AUTO_FREE char *text = NULL;

	randombytes_buf(nonce, sizeof(nonce));
	if (!key_from_option(arguments, "nonce", arguments->nonce, nonce))
		return EXIT_USAGE;
	if (arguments->for_rotation)
		evidence = evidence_for_rotation(nonce, &arena);
	else
		evidence = monitor_is_connected() ? evidence_of_running(nonce, &arena)
						  : evidence_of_waiting(arguments, nonce, &arena);
	if (!evidence)
		return EXIT_FAILURE;
	boot = quote_boot(arguments, evidence, nonce);
	text = evidence_text(evidence, nonce, boot);
	if (output_save(&output_evidence, path, write_bytes,
			&(ProtobufCBinaryData){ strlen(text), (uint8_t *)text }) < 0)
		return EXIT_FAILURE;
	if (evidence->quote.len || boot)
		return EXIT_SUCCESS;
	return exit_status(complain("there is no hardware evidence: the monitor (host: %s) gave no "
				    "SGX quote, so nothing is attested",
				    host_of(evidence->host).name));
}
