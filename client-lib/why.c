// SPDX-License-Identifier: Apache-2.0
/* Explanations of refusals, plain and sealed. Helpers return NULL only for want of memory. */
#include <errno.h>
#include <sodium.h>

#include "client-lib/internal.h"

#define PADDED_SIZE 24576

static const struct citadel_label *new_label(void *result, const Citadel__Label *wire)
{
	struct citadel_label *label = result_alloc(result, 1, sizeof(*label));

	return label && result_label(result, label, wire) == 0 ? label : NULL;
}

static const struct citadel_obstacle *const *new_obstacles(void *result,
							   const Citadel__Explanation *wire)
{
	size_t count = wire->n_obstacles;
	const struct citadel_obstacle **list = result_alloc(result, count + 1, sizeof(void *));
	struct citadel_obstacle *obstacles = result_alloc(result, count, sizeof(*obstacles));

	if (!list || !obstacles)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		obstacles[i].tag = wire->obstacles[i]->tag;
		obstacles[i].problem = wire->obstacles[i]->problem;
		obstacles[i].row = wire->obstacles[i]->row;
		obstacles[i].program = wire->obstacles[i]->program;
		list[i] = &obstacles[i];
	}
	return list;
}

static const struct citadel_refusal *new_refusal(void *result, const Citadel__Explanation *wire)
{
	struct citadel_refusal *refusal = result_alloc(result, 1, sizeof(*refusal));

	if (!refusal)
		return NULL;
	*refusal = (struct citadel_refusal){
		.time = wire->time,
		.pid = (pid_t)wire->pid,
		.uid = wire->uid,
		.command = result_bytes(result, wire->command),
		.object = result_bytes(result, wire->object),
		.program = wire->program,
		.operation = wire->operation,
		.subject_label = new_label(result, wire->subject_label),
		.object_label = new_label(result, wire->object_label),
		.destination = wire->destination,
		.reason = wire->reason,
		.obstacles = new_obstacles(result, wire),
		.because = result_strings(result, wire->because, wire->n_because),
		.executable = result_bytes(result, wire->executable),
		.object_unknown = !wire->object_label,
		.output = wire->output,
	};
	if (!refusal->command || !refusal->executable || !refusal->object ||
	    !refusal->subject_label || !refusal->object_label || !refusal->obstacles ||
	    !refusal->because)
		return NULL;
	return refusal;
}

static int take_refusals(struct citadel_why *why, const Citadel__Explanations *wire)
{
	size_t count = wire ? wire->n_explanations : 0;
	const struct citadel_refusal **list = result_alloc(why, count + 1, sizeof(void *));

	if (!list)
		return -1;
	for (size_t i = 0; i < count; i++) {
		list[i] = new_refusal(why, wire->explanations[i]);
		if (!list[i])
			return -1;
	}
	why->refusals = list;
	return 0;
}

int citadel_why(unsigned int flags, struct citadel_why **why)
{
	AUTO_RESULT struct citadel_why *result = result_new(sizeof(*result));
	Citadel__WhyCall empty = CITADEL__WHY_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_WHY, &call);
	const Citadel__Why *wire;

	*why = NULL;
	call.call_case = CITADEL__CALL__CALL_WHY;
	call.why = &empty;
	exchange.request.own_label = !!(flags & CITADEL_OWN_LABEL);
	if (!result || check_flags(flags, CITADEL_OWN_LABEL) < 0 ||
	    exchange_once(&exchange, result) < 0)
		return -1;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_WHY)
		return fail_reply();
	wire = exchange.answer->why;
	result->label = new_label(result, wire->label);
	result->sealed = result_bytes(result, wire->sealed);
	if (!result->label || !result->sealed || take_refusals(result, wire->plain) < 0)
		return -1;
	*why = TAKE(result);
	return 0;
}

static bool open_box(uint8_t *plain, const struct citadel_bytes *sealed, const unsigned char *seed)
{
	unsigned char sign_public[crypto_sign_PUBLICKEYBYTES],
		box_public[crypto_box_PUBLICKEYBYTES];
	unsigned char sign_secret[crypto_sign_SECRETKEYBYTES],
		box_secret[crypto_box_SECRETKEYBYTES];
	bool opened;

	opened = crypto_sign_seed_keypair(sign_public, sign_secret, seed) == 0 &&
		 crypto_sign_ed25519_pk_to_curve25519(box_public, sign_public) == 0 &&
		 crypto_sign_ed25519_sk_to_curve25519(box_secret, sign_secret) == 0 &&
		 crypto_box_seal_open(plain, sealed->data, sealed->size, box_public, box_secret) ==
			 0;
	sodium_memzero(sign_secret, sizeof(sign_secret));
	sodium_memzero(box_secret, sizeof(box_secret));
	return opened;
}

/*
 * sodium_init() takes a lock, which a fork in another thread could leave held in the child. Calling
 * it once, as the library is loaded, keeps every call free of locks.
 */
static bool sodium_ready;

__attribute__((constructor)) static void start_sodium(void)
{
	sodium_ready = sodium_init() >= 0;
}

int check_sodium(void)
{
	return sodium_ready ? 0 : fail(EIO, "libsodium did not start");
}

int citadel_why_unseal(struct citadel_why *why, const unsigned char owner_seed[CITADEL_KEY_SIZE])
{
	AUTO_RESULT uint8_t *padded = result_new(PADDED_SIZE);
	ProtobufCBinaryData plain = { .data = padded };
	const Citadel__Explanations *wire;

	if (!padded)
		return -1;
	if (!why->sealed->size)
		return fail(EINVAL, "nothing was sealed to the owner");
	if (why->sealed->size != PADDED_SIZE + crypto_box_SEALBYTES)
		return fail_reply();
	if (check_sodium() < 0)
		return -1;
	if (!open_box(padded, why->sealed, owner_seed))
		return fail(EACCES, "the refusals are not sealed to this key");
	if (sodium_unpad(&plain.len, padded, PADDED_SIZE, PADDED_SIZE) < 0)
		return fail_reply();
	wire = result_unpack(why, &citadel__explanations__descriptor, plain);
	return wire ? take_refusals(why, wire) : -1;
}
