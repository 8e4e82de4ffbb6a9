// SPDX-License-Identifier: Apache-2.0
#include "cli/owner/evidence.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "cli/host/mailbox.h"
#include "cli/host/monitor.h"
#include "cli/host/request.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/formats/report.h"

#define LATEST_FORMAT 2
#define MAX_FILE ((size_t)1 << 20)
#define MAX_WRAPPED_KEYS 2

const struct output_kind output_evidence = { "evidence", "{\n  \"format\": " };

static ProtobufCBinaryData copy(struct arena *arena, const unsigned char *data, size_t size)
{
	if (!data)
		return (ProtobufCBinaryData){ 0 };
	return arena_copy(arena, (ProtobufCBinaryData){ size, (uint8_t *)data });
}

const Citadel__Evidence *evidence_of_running(const unsigned char nonce[CITADEL_KEY_SIZE],
					     struct arena *arena)
{
	Citadel__Evidence *evidence = must(arena_message(arena, &citadel__evidence__descriptor));
	AUTO_RESULT struct citadel_evidence *claims = NULL;

	if (citadel_attest(nonce, &claims) < 0) {
		complain_reason();
		return NULL;
	}
	evidence->host = (Citadel__Host)claims->host;
	evidence->key = copy(arena, claims->monitor_key, CITADEL_KEY_SIZE);
	evidence->owner_key = copy(arena, claims->owner_key, CITADEL_KEY_SIZE);
	evidence->policy_hash = copy(arena, claims->policy_hash, CITADEL_KEY_SIZE);
	evidence->store_version = claims->store_version;
	evidence->quote = copy(arena, claims->quote->data, claims->quote->size);
	evidence->bound_to = copy(arena, claims->tpm, CITADEL_KEY_SIZE);
	evidence->challenge = copy(arena, claims->challenge, CITADEL_KEY_SIZE);
	if (claims->unconfirmed)
		evidence->stage = CITADEL__STAGE__STAGE_UNCONFIRMED;
	return must(arena->exhausted ? NULL : evidence);
}

static const Citadel__Evidence *evidence_in(const Citadel__Result *result)
{
	if (result->result_case == CITADEL__RESULT__RESULT_EVIDENCE &&
	    result->evidence->key.len == CITADEL_KEY_SIZE)
		return result->evidence;
	complain("the monitor's evidence is malformed");
	return NULL;
}

const Citadel__Evidence *evidence_for_rotation(const unsigned char nonce[CITADEL_KEY_SIZE],
					       struct arena *arena)
{
	Citadel__AttestCall attest = CITADEL__ATTEST_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;

	attest.nonce = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, (uint8_t *)nonce };
	attest.for_rotation = true;
	call.call_case = CITADEL__CALL__CALL_ATTEST;
	call.attest = &attest;
	result = send_request(-1, REQUEST(CALL), &call, CITADEL__RESULT__RESULT_EVIDENCE, arena)
			 .result;
	if (!result)
		complain_reason();
	return result ? evidence_in(result) : NULL;
}

const Citadel__Evidence *evidence_of_waiting(const struct arguments *arguments,
					     const unsigned char nonce[CITADEL_KEY_SIZE],
					     struct arena *arena)
{
	Citadel__AttestCall attest = CITADEL__ATTEST_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;

	attest.nonce = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, (uint8_t *)nonce };
	call.call_case = CITADEL__CALL__CALL_ATTEST;
	call.attest = &attest;
	result = mailbox_call(arguments, &call, arena);
	return result ? evidence_in(result) : NULL;
}

static bool take_hex(const json_t *value, ProtobufCBinaryData *bytes, struct arena *arena)
{
	size_t length = json_string_length(value);

	bytes->data = length ? arena_alloc(arena, length) : NULL;
	return bytes->data && sodium_hex2bin(bytes->data, length, json_string_value(value), length,
					     NULL, &bytes->len, NULL) == 0;
}

static const char *host_name(unsigned int host)
{
	return host_of(host).name;
}

/* The number from 0 to `last` that has this name, or -1. */
static int choice(const json_t *value, const char *(*name_of)(unsigned int), int last)
{
	for (int number = 0; json_is_string(value) && number <= last; number++)
		if (strcmp(json_string_value(value), name_of((unsigned int)number)) == 0)
			return number;
	return -1;
}

static bool take_wrapped_keys(const json_t *array, Citadel__Evidence *evidence, struct arena *arena)
{
	size_t count = json_array_size(array);

	if (!json_is_array(array) || count > MAX_WRAPPED_KEYS)
		return false;
	evidence->wrapped_keys =
		must(arena_alloc(arena, MAX_WRAPPED_KEYS * sizeof(ProtobufCBinaryData)));
	evidence->n_wrapped_keys = count;
	for (size_t i = 0; i < count; i++)
		if (!take_hex(json_array_get(array, i), &evidence->wrapped_keys[i], arena))
			return false;
	return true;
}

/* Older evidence lacks some of these. */
static bool take_optional_key(const json_t *value, ProtobufCBinaryData *bytes, struct arena *arena)
{
	return !value || json_is_null(value) ||
	       (take_hex(value, bytes, arena) && bytes->len == CITADEL_KEY_SIZE);
}

/* Returns the name of a member that is missing or malformed, or NULL. */
static const char *take_members(const json_t *object, Citadel__Evidence *evidence,
				struct arena *arena)
{
	int host = choice(json_object_get(object, "host"), host_name, CITADEL_HOST_GRAMINE_SGX);
	int stage = choice(json_object_get(object, "state"), stage_name,
			   CITADEL__STAGE__STAGE_ROTATING);
	const json_t *quote = json_object_get(object, "quote");

	if (host < 0)
		return "host";
	if (stage < 0)
		return "state";
	evidence->host = (Citadel__Host)host;
	evidence->stage = (Citadel__Stage)stage;
	if (!take_hex(json_object_get(object, "key"), &evidence->key, arena) ||
	    evidence->key.len != CITADEL_KEY_SIZE)
		return "key";
	if (!json_is_null(quote) && !take_hex(quote, &evidence->quote, arena))
		return "quote";
	if (!take_wrapped_keys(json_object_get(object, "wrapped_keys"), evidence, arena))
		return "wrapped_keys";
	if (!take_optional_key(json_object_get(object, "policy_hash"), &evidence->policy_hash,
			       arena))
		return "policy_hash";
	if (!take_optional_key(json_object_get(object, "bound_to"), &evidence->bound_to, arena))
		return "bound_to";
	if (!take_optional_key(json_object_get(object, "challenge"), &evidence->challenge, arena))
		return "challenge";
	evidence->store_version =
		(uint64_t)json_integer_value(json_object_get(object, "store_version"));
	return NULL;
}

static int read_evidence(const char *path, Citadel__Evidence *evidence, struct tpm_identity *tpm,
			 struct arena *arena)
{
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO_JSON json_t *object = NULL;
	json_error_t error;
	const char *member;
	json_int_t version;

	if (read_file(path, MAX_FILE, &file) < 0)
		return complain("cannot read %s: %m", path);
	object = json_loadb(file.data, file.size, JSON_REJECT_DUPLICATES, &error);
	if (!object)
		return complain("%s is not evidence from 'citadel attest': %s", path, error.text);
	version = json_integer_value(json_object_get(object, "format"));
	if (version < 1 || version > LATEST_FORMAT)
		return complain("%s is not evidence in a format that this version can read", path);
	member = take_members(object, evidence, arena);
	if (member)
		return complain("%s: \"%s\" is missing or malformed", path, member);
	if (tpm && !tpm_identity_from_json(json_object_get(object, "tpm"), tpm))
		return complain("%s names no TPM; 'citadel tpm show' on the host says why", path);
	return 0;
}

const Citadel__Evidence *evidence_of_file(const char *path, struct tpm_identity *tpm,
					  struct arena *arena)
{
	Citadel__Evidence *evidence = must(arena_message(arena, &citadel__evidence__descriptor));

	return read_evidence(path, evidence, tpm, arena) < 0 ? NULL : evidence;
}

static json_t *json_of_field(ProtobufCBinaryData bytes)
{
	return json_of_hex(bytes.data, bytes.len);
}

char *evidence_text(const Citadel__Evidence *evidence, const unsigned char nonce[CITADEL_KEY_SIZE],
		    json_t *tpm)
{
	json_t *wrapped_keys = must(json_array());
	AUTO_JSON json_t *object = NULL;
	AUTO_FREE char *text = NULL;

	for (size_t i = 0; i < evidence->n_wrapped_keys; i++)
		json_array_append_new(wrapped_keys, json_of_field(evidence->wrapped_keys[i]));
	/* clang-format off */
	object = json_pack("{si ss ss so so so so sI so so so so sO?}",
		"format", report_format(evidence),
		"host", host_name(evidence->host),
		"state", stage_name(evidence->stage),
		"nonce", json_of_key(nonce),
		"key", json_of_field(evidence->key),
		"owner_key", json_of_field(evidence->owner_key),
		"policy_hash", json_of_field(evidence->policy_hash),
		"store_version", (json_int_t)evidence->store_version,
		"quote", json_of_field(evidence->quote),
		"wrapped_keys", wrapped_keys,
		"bound_to", json_of_field(evidence->bound_to),
		"challenge", json_of_field(evidence->challenge),
		"tpm", tpm);
	/* clang-format on */
	text = must(json_dumps(must(object), JSON_ENSURE_ASCII | JSON_INDENT(2)));
	return format("%s\n", text);
}
