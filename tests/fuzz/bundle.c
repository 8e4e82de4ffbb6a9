// SPDX-License-Identifier: Apache-2.0
/*
 * Envelopes of each kind. As raw bytes, only what the owner signed may verify. As a payload that is
 * signed here, it opens only with that key and as that kind. Rows that pass policy_check() load.
 */
#include "common/rows/syntax.h"
#include "log.pb-c.h"
#include "order.pb-c.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sample.h"

enum {
	BUNDLE,
	ORDER,
	LOG_HEAD,
	KINDS
};

static const struct envelope_kind *const kinds[KINDS] = { &envelope_bundle, &envelope_order,
							  &envelope_log_head };

/* A kind for its payload, or KINDS more for the raw file. */
const unsigned int target_modes = 2 * KINDS;

/* The payload of the one raw seed of each kind. */
static bytes_t genuine[KINDS];

static void seed(unsigned int kind, const void *payload)
{
	add_seed(kind, pack(payload));
	if (genuine[kind].len)
		return;
	genuine[kind] = pack(payload);
	add_seed(KINDS + kind, enclose(kinds[kind], genuine[kind], &owner));
}

#define ORDER_OF(what, ...)                                    \
	MESSAGE(Order, order, .monitor_key = key, .serial = 1, \
		.order_case = CITADEL__ORDER__ORDER_##what, __VA_ARGS__)

void target_start(void)
{
	const bytes_t key = BYTES(stranger.public_key);
	Citadel__Policy *rows = sample_policy(key, 1);
	struct problem problem;

	CHECK(policy_check(rows, &problem));
	seed(BUNDLE, rows);
	rows->settings[0]->value = "permissive";
	rows->n_paths = rows->n_grants = rows->n_releases = 1;
	seed(BUNDLE, rows);
	seed(ORDER, ORDER_OF(ROTATION, .rotation = MESSAGE(Rotation, rotation, .owner_key = key)));
	seed(ORDER, ORDER_OF(HANDOVER, .handover = MESSAGE(Handover, handover, .keys = key)));
	seed(ORDER, ORDER_OF(REPAIR,
			     .repair = MESSAGE(Repair, repair,
					       .label = MESSAGE(Label, label,
								LIST(secrecy, char *, "secret")))));
	seed(LOG_HEAD,
	     MESSAGE(LogHead, log_head, .nonce = key, .number = 1, .hash = key, .time = 1));
}

static void check_files(const struct policy_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		const struct policy_file *file = &files->files[i];

		CHECK(file->path[0] == '/');
		CHECK(policy_files_find(files, file->kind, file->path) == file);
	}
}

/* A label of this tag alone has its name, and the flow rule keeps it apart from the empty one. */
static void check_tag(struct policy *policy, const Citadel__TagRow *row)
{
	bool secrecy = strcmp(row->kind, "secrecy") == 0;
	Citadel__Label names = CITADEL__LABEL__INIT;
	const bytes_t empty = { 0 };
	struct policy_label_id id;
	struct problem problem;
	Citadel__Label *described;
	char *name = row->name;
	bytes_t label;

	if (policy_is_family(name))
		return;
	*(secrecy ? &names.secrecy : &names.integrity) = &name;
	*(secrecy ? &names.n_secrecy : &names.n_integrity) = 1;
	CHECK(policy_name_label(policy, &names, &id, &problem));
	label = (bytes_t){ id.size, id.bytes };
	described = policy_describe(policy, label, scratch, &problem);
	CHECK(described && same_bytes(pack(described), pack(&names)));
	CHECK(policy_may_flow(policy, empty, label) == secrecy);
	CHECK(policy_may_flow(policy, label, empty) == !secrecy);
}

static bool load(const Citadel__Policy *rows)
{
	struct problem problem = { 0 };
	struct policy_settings settings;
	struct policy_files files;
	struct policy *policy;
	sqlite3 *db;

	if (!policy_check(rows, &problem)) {
		check_problem(&problem);
		return false;
	}
	number_files(rows, &files);
	check_files(&files);
	CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK);
	CHECK(sqlite3_exec(db, "PRAGMA temp_store = MEMORY; BEGIN", NULL, NULL, NULL) == SQLITE_OK);
	policy = policy_open(db, randombytes_buf, &problem);
	CHECK(policy && policy_load(policy, rows, &files, &problem));
	CHECK(policy_read_settings(rows, &settings, &problem));
	CHECK(policy_settings(policy)->permissive == settings.permissive);
	CHECK(policy_settings(policy)->lease_seconds == settings.lease_seconds);
	for (size_t i = 0; i < rows->n_tags; i++)
		check_tag(policy, rows->tags[i]);
	policy_close(policy);
	CHECK(sqlite3_close(db) == SQLITE_OK);
	policy_files_free(&files);
	return true;
}

/* Unless it is refused, checks that its hash is that of @payload. */
static const void *open_as(unsigned int kind, bytes_t file, const uint8_t *key,
			   const bytes_t *payload)
{
	uint8_t hash[ENVELOPE_HASH_SIZE], expected[ENVELOPE_HASH_SIZE];
	struct problem problem = { 0 };
	const void *message = envelope_open(kinds[kind], file, key, hash, scratch, &problem);

	if (!message) {
		check_problem(&problem);
	} else if (payload) {
		crypto_hash_sha256(expected, payload->data, payload->len);
		CHECK(same_bytes(BYTES(hash), BYTES(expected)));
		CHECK(protobuf_c_message_get_packed_size(message) == payload->len);
	}
	return message;
}

static const void *open_signed(unsigned int kind, bytes_t payload)
{
	bytes_t file = enclose(kinds[kind], payload, &owner);
	const void *message = open_as(kind, file, owner.public_key, &payload);
	unsigned int other = (kind + 1) % KINDS;

	if (!message) {
		CHECK(file.len > kinds[kind]->max_size ||
		      !arena_unpack_exactly(scratch, kinds[kind]->payload, payload));
		return NULL;
	}
	CHECK(!open_as(kind, file, stranger.public_key, NULL));
	memcpy(file.data, kinds[other]->magic, sizeof(kinds[other]->magic));
	CHECK(!open_as(other, file, owner.public_key, NULL));
	return message;
}

bool target_run(unsigned int mode, bytes_t input)
{
	unsigned int kind = mode % KINDS;
	const void *message;

	if (mode < KINDS) {
		message = open_signed(kind, input);
	} else {
		bool verified = open_as(kind, input, owner.public_key, &genuine[kind]);

		message = open_as(kind, input, NULL, NULL);
		CHECK(message || !verified);
	}
	return message && (kind != BUNDLE || load(message));
}
