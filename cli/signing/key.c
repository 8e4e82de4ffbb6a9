// SPDX-License-Identifier: Apache-2.0
/* citadel key. */
#include <openssl/crypto.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/host/request.h"
#include "cli/owner/order.h"
#include "cli/signing/forms.h"
#include "cli/util/memory.h"
#include "cli/util/output.h"
#include "cli/util/text.h"
#include "common/formats/envelope.h"
#include "common/rows/credential.h"
#include "common/util/text.h"

static const char *const type_names[] = { [KEY_TYPE(P256)] = "p256",
					  [KEY_TYPE(ED25519)] = "ed25519" };

static const char *type_name(Citadel__KeyType type)
{
	return type && type < ARRAY_SIZE(type_names) ? type_names[type] : "unknown";
}

static Citadel__KeyType type_named(const char *name)
{
	for (size_t type = 1; type < ARRAY_SIZE(type_names); type++)
		if (strcasecmp(name, type_names[type]) == 0)
			return (Citadel__KeyType)type;
	return KEY_TYPE(UNSET);
}

static json_t *json_of_signing_key(const Citadel__Key *key)
{
	AUTO_FREE char *pem = public_key_pem(key), *ssh = public_key_ssh(key);

	/* clang-format off */
	return json_pack("{so ss so sb sb so so}",
		"name", json_of_text(key->name),
		"type", type_name(key->type),
		"time", json_of_time(key->time),
		"imported", key->imported,
		"usable", key->usable,
		"pem", json_of_text(pem),
		"ssh", json_of_text(ssh));
	/* clang-format on */
}

static int list(bool json)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	const Citadel__Keys *keys = request_keys(&arena);
	json_t *array;

	if (!keys)
		return complain_reason();
	array = json ? must(json_array()) : NULL;
	for (size_t i = 0; i < keys->n_keys; i++) {
		const Citadel__Key *key = keys->keys[i];
		AUTO_FREE char *time = time_text(key->time);

		if (array)
			json_array_append_new(array, json_of_signing_key(key));
		else
			say("%s  %-7s  %-8s  %s%s", time, type_name(key->type),
			    key->imported ? "imported" : "created", key->name,
			    key->usable ? "  (you may sign)" : "");
	}
	if (array)
		print_json(array);
	return 0;
}

static int print_public(const struct arguments *arguments, const Citadel__Key *key)
{
	AUTO_FREE char *text = arguments->ssh ? public_key_ssh(key) : public_key_pem(key);

	if (!text)
		return complain("the key %s is of a type that only a later citadel knows",
				key->name);
	if (arguments->json)
		print_json(json_of_signing_key(key));
	else
		fputs(text, stdout);
	return 0;
}

static int show_public(const struct arguments *arguments, const char *name)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	struct text_nearest nearest = { .word = name };
	const Citadel__Keys *keys = request_keys(&arena);
	AUTO_FREE char *hint = NULL;

	if (!keys)
		return complain_reason();
	for (size_t i = 0; i < keys->n_keys; i++) {
		if (strcmp(keys->keys[i]->name, name) == 0)
			return print_public(arguments, keys->keys[i]);
		text_nearest_offer(&nearest, keys->keys[i]->name);
	}
	hint = hint_text(nearest.best);
	return complain("there is no key '%s'%s", name, hint);
}

static void report(const struct arguments *arguments, const Citadel__KeyOrder *key)
{
	const char *order = arguments->output;
	const char *action = key->sealed.len ? "import" : key->type ? "create" : "remove";

	if (is_standard_output(order))
		return;
	if (arguments->json)
		print_json(json_pack("{so ss so sb so}", "name", json_of_text(key->name), "action",
				     action, "type",
				     json_of_text(key->type ? type_name(key->type) : NULL), "done",
				     !order, "order", json_of_text(order)));
	else if (order)
		say("The order is signed. On the host, run: citadel key --order %s", order);
	else if (key->sealed.len)
		say("The key %s is imported. Any other copy of it still signs.", key->name);
	else
		say("The key %s is %s.", key->name, key->type ? "created" : "removed");
}

static int carry_out(const struct buffer *file)
{
	return citadel_order(file->data, file->size) < 0 ? complain_reason() : 0;
}

static int change(const struct arguments *arguments, uint64_t after)
{
	Citadel__KeyOrder key = CITADEL__KEY_ORDER__INIT;
	Citadel__Order order = CITADEL__ORDER__INIT;
	AUTO_SIGNER struct signer signer = { .after = after };
	AUTO_BUFFER struct buffer sealed = { 0 }, file = { 0 };

	if (order_signer(arguments, &signer) < 0)
		return -1;
	if (strcmp(arguments->operands[0], "create") == 0) {
		key.type = arguments->type ? type_named(arguments->type) : KEY_TYPE(P256);
	} else if (strcmp(arguments->operands[0], "import") == 0) {
		key.type = private_key_seal(signer.monitor_key, &sealed);
		if (!key.type)
			return -1;
	}
	key.name = arguments->operands[1];
	key.sealed = bytes_of(&sealed);
	order.order_case = CITADEL__ORDER__ORDER_SIGNING_KEY;
	order.signing_key = &key;
	if (order_sign_next(&order, &signer, &file) < 0 ||
	    (arguments->output ? order_save(arguments->output, &file) : carry_out(&file)) < 0)
		return -1;
	report(arguments, &key);
	return 0;
}

static int load(const struct arguments *arguments)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	AUTO_BUFFER struct buffer file = { 0 };
	const Citadel__Order *order;
	struct problem unused;

	if (order_read(arguments->order, CITADEL__ORDER__ORDER_SIGNING_KEY, &file) < 0 ||
	    carry_out(&file) < 0)
		return -1;
	order = must(envelope_open(&envelope_order, bytes_of(&file), NULL, NULL, &arena, &unused));
	report(arguments, order->signing_key);
	return 0;
}

static const char *misuse(const struct arguments *arguments)
{
	char *const *operands = arguments->operands;
	const char *action = operands[0];

	if (arguments->order)
		return action ? "--order takes no other argument: the order names the key" : NULL;
	if (!action ||
	    !contains((const char *[]){ "create", "import", "public", "remove", "list", NULL },
		      action))
		return "key takes create, import, public or remove and a NAME; list; or --order ORDER";
	if (arguments->type && strcmp(action, "create") != 0)
		return "--type goes only with create";
	if (arguments->type && !type_named(arguments->type))
		return "--type takes p256 or ed25519";
	if (arguments->ssh && strcmp(action, "public") != 0)
		return "--ssh goes only with public";
	if ((arguments->output || arguments->after) &&
	    contains((const char *[]){ "public", "list", NULL }, action))
		return "public and list make no order, so they take no -o or --after";
	if (strcmp(action, "list") == 0)
		return operands[1] ? "key list takes no NAME" : NULL;
	if (operands[1] && !operands[2])
		return NULL;
	return strcmp(action, "import") == 0 ? "give one NAME; the key comes on standard input"
					     : "give one NAME";
}

int command_key(const struct arguments *arguments)
{
	const char *wrong = misuse(arguments);
	struct problem problem;
	uint64_t after = 0;

	if (wrong)
		return wrong_usage(arguments->command, "%s", wrong);
	/* This machine's settings may load an engine, and these forms need none. */
	if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL))
		return exit_status(complain("libcrypto did not start"));
	if (arguments->order)
		return exit_status(load(arguments));
	if (!arguments->operands[1])
		return exit_status(list(arguments->json));
	if (!policy_check_key_name(arguments->operands[1], &problem))
		return wrong_usage(arguments->command, "%s", problem.cause);
	if (strcmp(arguments->operands[0], "public") == 0)
		return exit_status(show_public(arguments, arguments->operands[1]));
	if (!serial_from_option(arguments, &after))
		return EXIT_USAGE;
	return exit_status(change(arguments, after));
}
