// SPDX-License-Identifier: Apache-2.0
/* citadel secret. No message quotes a wrong argument, which could be the value. */
#include <string.h>

#include "calls.pb-c.h"
#include "cli/commands/commands.h"
#include "cli/owner/order.h"
#include "cli/owner/value.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"
#include "common/formats/envelope.h"
#include "common/rows/credential.h"

#define BUDGET ((size_t)1 << 20)

static int list(bool json)
{
	AUTO_RESULT struct citadel_bytes *packed = NULL;
	SCOPED_ARENA arena = { .budget = BUDGET };
	const Citadel__Result *result;
	json_t *array;

	if (citadel_secrets(&packed) < 0)
		return complain_reason();
	result = must(arena_unpack(&arena, &citadel__result__descriptor,
				   (ProtobufCBinaryData){ packed->size, (uint8_t *)packed->data }));
	if (result->result_case != CITADEL__RESULT__RESULT_SECRETS)
		return complain("the monitor's reply has no list of secrets");
	array = json ? must(json_array()) : NULL;
	for (size_t i = 0; i < result->secrets->n_secrets; i++) {
		const Citadel__Secret *secret = result->secrets->secrets[i];
		AUTO_FREE char *time = time_text(secret->time);

		if (array)
			json_array_append_new(array,
					      json_pack("{so ss}", "name",
							json_of_text(secret->name), "time", time));
		else
			say("%s  %s", time, secret->name);
	}
	if (array)
		print_json(array);
	return 0;
}

static void report(const struct arguments *arguments, const Citadel__SecretOrder *secret)
{
	const char *order = arguments->output;

	if (is_standard_output(order))
		return;
	if (arguments->json)
		print_json(json_pack("{so ss sb so}", "name", json_of_text(secret->name), "action",
				     secret->sealed.len ? "set" : "remove", "done", !order, "order",
				     json_of_text(order)));
	else if (order)
		say("The order is signed. On the host, run: citadel secret --order %s", order);
	else
		say("The secret %s is %s.", secret->name, secret->sealed.len ? "set" : "removed");
}

static int carry_out(const struct buffer *file)
{
	return citadel_order(file->data, file->size) < 0 ? complain_reason() : 0;
}

static int change(const struct arguments *arguments, bool set, uint64_t after)
{
	Citadel__SecretOrder secret = CITADEL__SECRET_ORDER__INIT;
	Citadel__Order order = CITADEL__ORDER__INIT;
	AUTO_SIGNER struct signer signer = { .after = after };
	AUTO_BUFFER struct buffer sealed = { 0 }, file = { 0 };

	secret.name = arguments->operands[1];
	if (order_signer(arguments, &signer) < 0 ||
	    (set && value_seal(secret.name, signer.monitor_key, &sealed) < 0))
		return -1;
	secret.sealed = bytes_of(&sealed);
	order.order_case = CITADEL__ORDER__ORDER_SECRET;
	order.secret = &secret;
	if (order_sign_next(&order, &signer, &file) < 0 ||
	    (arguments->output ? order_save(arguments->output, &file) : carry_out(&file)) < 0)
		return -1;
	report(arguments, &secret);
	return 0;
}

static int load(const struct arguments *arguments)
{
	SCOPED_ARENA arena = { .budget = BUDGET };
	AUTO_BUFFER struct buffer file = { 0 };
	const Citadel__Order *order;
	struct problem unused;

	if (order_read(arguments->order, CITADEL__ORDER__ORDER_SECRET, &file) < 0 ||
	    carry_out(&file) < 0)
		return -1;
	order = must(envelope_open(&envelope_order, bytes_of(&file), NULL, NULL, &arena, &unused));
	report(arguments, order->secret);
	return 0;
}

static const char *misuse(const struct arguments *arguments)
{
	char *const *operands = arguments->operands;

	if (arguments->order)
		return operands[0] ? "--order takes no other argument: the order names the secret"
				   : NULL;
	if (!operands[0] ||
	    !contains((const char *[]){ "set", "remove", "list", NULL }, operands[0]))
		return "secret takes set NAME, remove NAME, list or --order ORDER";
	if (strcmp(operands[0], "list") == 0)
		return operands[1] || arguments->output || arguments->after
			       ? "secret list takes no NAME, -o or --after"
			       : NULL;
	return !operands[1] || operands[2] ? "give one NAME; a value comes on standard input"
					   : NULL;
}

int command_secret(const struct arguments *arguments)
{
	const char *wrong = misuse(arguments);
	struct problem problem;
	uint64_t after = 0;

	if (wrong)
		return wrong_usage(arguments->command, "%s", wrong);
	if (arguments->order)
		return exit_status(load(arguments));
	if (strcmp(arguments->operands[0], "list") == 0)
		return exit_status(list(arguments->json));
	if (!policy_check_secret_name(arguments->operands[1], &problem))
		return wrong_usage(arguments->command, "%s", problem.cause);
	if (!serial_from_option(arguments, &after))
		return EXIT_USAGE;
	return exit_status(change(arguments, strcmp(arguments->operands[0], "set") == 0, after));
}
