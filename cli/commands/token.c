// SPDX-License-Identifier: Apache-2.0
/* citadel token. */
#include <string.h>
#include <time.h>

#include "cli/commands/commands.h"
#include "cli/host/monitor.h"
#include "cli/keys/keys.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"
#include "common/util/text.h"

#define DEFAULT_SECONDS 300

/* A number of seconds, or of the unit that follows it. */
static bool parse_lifetime(const char *text, uint32_t *seconds)
{
	static const uint32_t sizes[] = { 1, 60, 3600, 24 * 3600 };
	static const char units[] = "smhd";
	size_t digits = strspn(text, "0123456789");
	AUTO_FREE char *number = format("%.*s", (int)digits, text);
	const char *unit = text[digits] ? strchr(units, text[digits]) : units;

	if (!unit || (text[digits] && text[digits + 1]) ||
	    !text_to_number(number, POLICY_MAX_TOKEN_SECONDS / sizes[unit - units], seconds))
		return false;
	*seconds *= sizes[unit - units];
	return *seconds;
}

static int show_public_key(const struct arguments *arguments)
{
	AUTO_OWNER struct owner signer = { 0 };
	enum found found = owner_load(&signer, arguments->key);
	AUTO_FREE char *hex = NULL;

	if (found == FOUND_ERROR || (found == FOUND_NOTHING && owner_create(&signer) < 0))
		return -1;
	if (found == FOUND_NOTHING)
		complain("note: made a new key in %s", signer.path);
	hex = key_text(signer.public_key);
	if (arguments->json)
		print_json(json_pack("{ss}", "signer", hex));
	else
		say("%s", hex);
	return 0;
}

static int choose_monitor(const struct owner *signer, unsigned char key[CITADEL_KEY_SIZE])
{
	enum found found = monitor_key_load(signer, key);

	if (found == FOUND_KEY || (found == FOUND_NOTHING && local_monitor_key(key)))
		return 0;
	return found == FOUND_ERROR
		       ? -1
		       : complain("no monitor to sign for: give --monitor with the key that "
				  "'citadel status' shows there");
}

static int sign(const struct arguments *arguments, unsigned char *monitor_key, uint32_t seconds)
{
	AUTO_RESULT struct citadel_token *token = NULL;
	uint64_t expires = (uint64_t)time(NULL) + seconds;
	AUTO_OWNER struct owner signer = { 0 };
	char tag[POLICY_MAX_TAG_NAME + 1];
	struct problem problem;
	enum found found;

	if (!policy_parse_tag(arguments->operands[0], tag, &problem))
		return complain("%s", problem.cause);
	found = owner_load(&signer, arguments->key);
	if (found == FOUND_NOTHING)
		return complain("there is no key at %s; 'citadel token --public-key' makes one",
				signer.path);
	if (found == FOUND_ERROR ||
	    (!arguments->monitor && choose_monitor(&signer, monitor_key) < 0))
		return -1;
	if (citadel_token_sign(signer.seed, monitor_key, tag, expires, &token) < 0)
		return complain_reason();
	if (arguments->json)
		print_json(json_pack("{ss so so so so}", "token", token->text, "tag",
				     json_of_text(tag), "expires", json_of_time(expires), "signer",
				     json_of_key(token->signer), "monitor_key",
				     json_of_key(monitor_key)));
	else
		say("%s", token->text);
	return 0;
}

int command_token(const struct arguments *arguments)
{
	unsigned char monitor_key[CITADEL_KEY_SIZE];
	char **operands = arguments->operands;
	uint32_t seconds = DEFAULT_SECONDS;

	if (!arguments->public_key && !operands[0])
		return wrong_usage(arguments->command, "token needs TAG, or --public-key");
	if (operands[!arguments->public_key])
		return wrong_usage(arguments->command, "unexpected argument '%s'",
				   operands[!arguments->public_key]);
	if (arguments->public_key)
		return exit_status(show_public_key(arguments));
	if (arguments->expires && !parse_lifetime(arguments->expires, &seconds))
		return wrong_usage(
			arguments->command,
			"--expires takes a time such as 90s, 10m, 2h or 7d, of at most 31 days, not '%s'",
			arguments->expires);
	if (!key_from_option(arguments, "monitor", arguments->monitor, monitor_key))
		return EXIT_USAGE;
	return exit_status(sign(arguments, monitor_key, seconds));
}
