// SPDX-License-Identifier: Apache-2.0
/* citadel tpm. */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/keys/serial.h"
#include "cli/owner/binding.h"
#include "cli/tpm/endorsement.h"
#include "cli/util/file.h"
#include "cli/util/text.h"

#define MAX_CHALLENGE 16384

static int show(const struct arguments *arguments)
{
	unsigned char fingerprint[TPM_HASH_SIZE];
	struct tpm_identity identity;
	AUTO_FREE char *hex = NULL;
	SCOPED_TPM tpm = { 0 };
	struct problem problem;
	json_t *object;

	if (!tpm_identify(&tpm, tpm_device(arguments), &identity, &problem))
		return complain("%s", problem.cause);
	tpm_fingerprint(&identity, fingerprint);
	if (!arguments->json) {
		hex = key_text(fingerprint);
		say("%s", hex);
		return 0;
	}
	object = json_of_tpm_identity(&identity);
	json_object_set_new(object, "fingerprint", json_of_key(fingerprint));
	json_object_set_new(object, "certificate", json_of_tpm_certificate(&tpm));
	print_json(object);
	return 0;
}

static int answer(const struct arguments *arguments, const char *path)
{
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO_JSON json_t *challenge = NULL;
	unsigned char opened[TPM_HASH_SIZE];
	struct tpm_identity identity;
	AUTO_FREE char *hex = NULL;
	SCOPED_TPM tpm = { 0 };
	struct problem problem;

	if (read_file(path, MAX_CHALLENGE, &file) < 0)
		return complain("cannot read %s: %m", path);
	challenge = json_loadb(file.data, file.size, JSON_REJECT_DUPLICATES, NULL);
	if (!tpm_identify(&tpm, tpm_device(arguments), &identity, &problem) ||
	    !tpm_answer(&tpm, &identity, challenge, opened, &problem))
		return complain("%s", problem.cause);
	hex = key_text(opened);
	if (arguments->json)
		print_json(json_pack("{ss}", "answer", hex));
	else
		say("%s", hex);
	return 0;
}

static const char *misuse(const struct arguments *arguments)
{
	const char *action = arguments->operands[0];
	bool answers = action && strcmp(action, "answer") == 0;

	if (arguments->order)
		return action ? "--order takes no other argument: the order says what to do" : NULL;
	if (!action ||
	    !contains((const char *[]){ "show", "bind", "unbind", "answer", NULL }, action))
		return "tpm takes show, bind, unbind, answer CHALLENGE or --order ORDER";
	if (answers ? !arguments->operands[1] || arguments->operands[2] : !!arguments->operands[1])
		return "answer takes one CHALLENGE, and the other actions no argument";
	if ((answers || strcmp(action, "show") == 0) &&
	    (arguments->output || arguments->after || arguments->key))
		return "only bind and unbind take -o, --after or --key";
	return arguments->fingerprint && strcmp(action, "bind") != 0
		       ? "only bind takes --fingerprint"
		       : NULL;
}

int command_tpm(const struct arguments *arguments)
{
	const char *wrong = misuse(arguments), *action = arguments->operands[0];
	unsigned char fingerprint[CITADEL_KEY_SIZE];
	uint64_t after = 0;

	if (wrong)
		return wrong_usage(arguments->command, "%s", wrong);
	if (arguments->order)
		return exit_status(binding_load(arguments));
	if (strcmp(action, "show") == 0)
		return exit_status(show(arguments));
	if (strcmp(action, "answer") == 0)
		return exit_status(answer(arguments, arguments->operands[1]));
	if (!serial_from_option(arguments, &after) ||
	    !key_from_option(arguments, "fingerprint", arguments->fingerprint, fingerprint))
		return EXIT_USAGE;
	return exit_status(binding_order(arguments, strcmp(action, "bind") == 0,
					 arguments->fingerprint ? fingerprint : NULL, after));
}
