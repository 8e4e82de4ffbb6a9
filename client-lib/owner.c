// SPDX-License-Identifier: Apache-2.0
/* What the owner asks of a running monitor: evidence, orders and the end of the log. */
#include <errno.h>

#include "client-lib/internal.h"

int citadel_attest(const unsigned char nonce[CITADEL_KEY_SIZE], struct citadel_evidence **evidence)
{
	AUTO_RESULT struct citadel_evidence *result = result_new(sizeof(*result));
	Citadel__AttestCall attest = CITADEL__ATTEST_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);
	const Citadel__Evidence *wire;

	*evidence = NULL;
	attest.nonce = (ProtobufCBinaryData){ CITADEL_KEY_SIZE, (uint8_t *)nonce };
	call.call_case = CITADEL__CALL__CALL_ATTEST;
	call.attest = &attest;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	wire = exchange.answer->evidence;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_EVIDENCE ||
	    !key_or_null(wire->key) || !key_or_null(wire->owner_key))
		return fail_reply();
	*result = (struct citadel_evidence){
		.host = (enum citadel_host)wire->host,
		.monitor_key = wire->key.data,
		.owner_key = wire->owner_key.data,
		.policy_hash = key_or_null(wire->policy_hash),
		.store_version = wire->store_version,
		.quote = result_bytes(result, wire->quote),
		.tpm = key_or_null(wire->bound_to),
		.unconfirmed = wire->stage == CITADEL__STAGE__STAGE_UNCONFIRMED,
		.challenge = key_or_null(wire->challenge),
	};
	if (!result->quote)
		return -1;
	*evidence = TAKE(result);
	return 0;
}

/* A Call for an order, with the part that it points to. */
struct order_call {
	Citadel__Call call;
	Citadel__OrderCall order;
};

static const Citadel__Call *build_order(struct order_call *wire, const void *order, size_t size)
{
	citadel__call__init(&wire->call);
	citadel__order_call__init(&wire->order);
	wire->call.call_case = CITADEL__CALL__CALL_ORDER;
	wire->call.order = &wire->order;
	wire->order.order = (ProtobufCBinaryData){ size, (uint8_t *)order };
	return &wire->call;
}

int citadel_order(const void *order, size_t size)
{
	AUTO_RESULT void *scratch = result_new(0);
	struct order_call wire;
	struct exchange exchange =
		exchange_of(CITADEL__ACTION__ACTION_CALL, build_order(&wire, order, size));

	return scratch ? exchange_once(&exchange, scratch) : -1;
}

int citadel_repair_fd(int fd, const void *order, size_t size, unsigned int flags,
		      struct citadel_labelling **labelling)
{
	struct order_call wire;

	if (labelling)
		*labelling = NULL;
	return relabel(fd, build_order(&wire, order, size), flags, labelling);
}

int citadel_log_end(const void *nonce, size_t size, struct citadel_log_end **end)
{
	AUTO_RESULT struct citadel_log_end *result = result_new(sizeof(*result));
	Citadel__LogCall log = CITADEL__LOG_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);
	const Citadel__LogEnd *wire;

	*end = NULL;
	if (size > CITADEL_KEY_SIZE)
		return fail(EINVAL, "a nonce may be at most %d bytes", CITADEL_KEY_SIZE);
	log.nonce = (ProtobufCBinaryData){ size, (uint8_t *)nonce };
	call.call_case = CITADEL__CALL__CALL_LOG;
	call.log = &log;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	wire = exchange.answer->log;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_LOG ||
	    !key_or_null(wire->signer))
		return fail_reply();
	*result = (struct citadel_log_end){
		.head = result_bytes(result, wire->head),
		.signer = wire->signer.data,
		.written = wire->written,
	};
	if (!result->head)
		return -1;
	*end = TAKE(result);
	return 0;
}
