// SPDX-License-Identifier: Apache-2.0
#include "client-lib/tools.h"

#include <errno.h>
#include <string.h>

#include "client-lib/internal.h"

static int survey_next(uint32_t from, bool quick, bool unfinished, struct citadel_survey **survey)
{
	AUTO_RESULT struct citadel_survey *result = result_new(sizeof(*result));
	Citadel__SurveyCall wanted = CITADEL__SURVEY_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_SURVEY, &call);
	struct citadel_labelling counts = { 0 };

	*survey = NULL;
	wanted.from = from;
	wanted.unfinished = unfinished;
	call.call_case = CITADEL__CALL__CALL_SURVEY;
	call.survey = &wanted;
	exchange.request.quick = quick;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_SURVEYED)
		return 0;
	if (exchange.answer->surveyed->next <= from)
		return fail_reply();
	copy_labelling(&counts, exchange.reply);
	*result = (struct citadel_survey){
		.path = exchange.answer->surveyed->path,
		.kind = exchange.answer->surveyed->kind,
		.next = exchange.answer->surveyed->next,
		.replaced = exchange.reply->replaced,
		.labelled = counts.unchanged,
		.unlabelled = counts.changed,
		.unreadable = counts.failed,
		.links_out = counts.links_out,
		.named_outside = counts.named_outside,
		.interrupted = exchange.answer->surveyed->interrupted,
		.problem = "",
	};
	*survey = TAKE(result);
	return 0;
}

int citadel_survey(uint32_t from, bool quick, struct citadel_survey **survey)
{
	return survey_next(from, quick, false, survey);
}

int citadel_unfinished(uint32_t from, struct citadel_survey **survey)
{
	return survey_next(from, false, true, survey);
}

int citadel_refresh(uint64_t serial, uint32_t from, struct citadel_survey **survey)
{
	AUTO_RESULT struct citadel_survey *result = result_new(sizeof(*result));
	Citadel__RefreshCall wanted = CITADEL__REFRESH_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_APPLY, &call);
	struct citadel_labelling counts = { 0 };
	const Citadel__Surveyed *file;

	*survey = NULL;
	wanted.serial = serial;
	wanted.from = from;
	call.call_case = CITADEL__CALL__CALL_REFRESH;
	call.refresh = &wanted;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_SURVEYED)
		return 0;
	file = exchange.answer->surveyed;
	if (file->next <= from)
		return fail_reply();
	copy_labelling(&counts, exchange.reply);
	*result = (struct citadel_survey){
		.path = file->path,
		.kind = file->kind,
		.next = file->next,
		.replaced = file->refreshed,
		.problem = file->problem,
		.labelled = counts.changed,
		.unlabelled = counts.busy + counts.failed,
	};
	*survey = TAKE(result);
	return 0;
}

int citadel_last_label(struct citadel_label **label)
{
	AUTO_RESULT struct citadel_label *result = result_new(sizeof(*result));
	Citadel__WhyCall empty = CITADEL__WHY_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_WHY, &call);
	const Citadel__Label *wire = NULL;

	*label = NULL;
	call.call_case = CITADEL__CALL__CALL_WHY;
	call.why = &empty;
	exchange.request.last_label = true;
	if (!result)
		return -1;
	if (exchange_once(&exchange, result) < 0) {
		if (errno != ENOENT)
			return -1;
	} else if (exchange.answer->result_case == CITADEL__RESULT__RESULT_WHY) {
		wire = exchange.answer->why->label;
	}
	if (result_label(result, result, wire) < 0)
		return -1;
	*label = TAKE(result);
	return 0;
}

static int call_for_result(const Citadel__Call *call, struct citadel_bytes **packed)
{
	AUTO_RESULT struct citadel_bytes *result = result_new(sizeof(*result));
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, call);

	*packed = NULL;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	*result = (struct citadel_bytes){ exchange.reply->body.data, exchange.reply->body.len };
	*packed = TAKE(result);
	return 0;
}

int citadel_open_device(void)
{
	AUTO_DEVICE struct device device;
	int fd = device_open(&device) < 0 ? -1 : device.fd;

	device.fd = -1;
	return fd;
}

int citadel_request(int device, const struct citadel_bytes *request, struct citadel_bytes **reply)
{
	AUTO_RESULT struct citadel_bytes *result = result_new(sizeof(*result));
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, NULL);
	uint32_t version = exchange.request.version;
	const Citadel__Request *given =
		result ? result_unpack(
				 result, &citadel__request__descriptor,
				 (ProtobufCBinaryData){ request->size, (uint8_t *)request->data })
		       : NULL;
	uint8_t *packed;

	*reply = NULL;
	if (!given)
		return -1;
	exchange.request = *given;
	exchange.request.version = version;
	if ((device < 0 ? exchange_once(&exchange, result)
			: device_exchange(&(struct device){ .fd = device }, &exchange, result)) < 0)
		return -1;
	packed = result_alloc(result, citadel__reply__get_packed_size(exchange.reply) + 1, 1);
	if (!packed)
		return -1;
	*result = (struct citadel_bytes){ packed, citadel__reply__pack(exchange.reply, packed) };
	*reply = TAKE(result);
	return 0;
}

int citadel_own_rules(uint32_t from, struct citadel_bytes **result)
{
	Citadel__RulesCall wanted = CITADEL__RULES_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;

	wanted.from = from;
	call.call_case = CITADEL__CALL__CALL_RULES;
	call.rules = &wanted;
	return call_for_result(&call, result);
}

int citadel_own_wants(uint32_t index, struct citadel_bytes **result)
{
	Citadel__WantsCall wanted = CITADEL__WANTS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;

	wanted.index = index;
	call.call_case = CITADEL__CALL__CALL_WANTS;
	call.wants = &wanted;
	return call_for_result(&call, result);
}

int citadel_secrets(struct citadel_bytes **result)
{
	Citadel__SecretsCall empty = CITADEL__SECRETS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;

	call.call_case = CITADEL__CALL__CALL_SECRETS;
	call.secrets = &empty;
	return call_for_result(&call, result);
}

int citadel_named_below(const char *folder, struct citadel_named **named)
{
	AUTO_RESULT struct citadel_named *result = result_new(sizeof(*result));
	Citadel__NamedCall wanted = CITADEL__NAMED_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);

	*named = NULL;
	wanted.below = (char *)folder;
	call.call_case = CITADEL__CALL__CALL_NAMED;
	call.named = &wanted;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_NAMED)
		return fail_reply();
	result->paths = result_strings(result, exchange.answer->named->paths,
				       exchange.answer->named->n_paths);
	if (!result->paths)
		return -1;
	*named = TAKE(result);
	return 0;
}

int citadel_connect_network(struct citadel_network *network)
{
	AUTO_RESULT void *result = result_new(0);
	Citadel__NetworkCall wanted = CITADEL__NETWORK_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CONNECT_NETWORK, &call);

	call.call_case = CITADEL__CALL__CALL_NETWORK;
	call.network = &wanted;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_NETWORK ||
	    !key_or_null(exchange.answer->network->monitor_key))
		return fail_reply();
	memcpy(network->monitor_key, exchange.answer->network->monitor_key.data, CITADEL_KEY_SIZE);
	network->has_requests = exchange.answer->network->has_requests;
	return 0;
}

int citadel_files_walked(uint64_t *count)
{
	AUTO_RESULT void *result = result_new(0);
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_STATUS, NULL);

	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	*count = exchange.reply->status ? exchange.reply->status->walked : 0;
	return 0;
}

int citadel_log_exported(uint64_t number)
{
	AUTO_RESULT void *result = result_new(0);
	Citadel__LogCall log = CITADEL__LOG_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);

	log.exported = number;
	call.call_case = CITADEL__CALL__CALL_LOG;
	call.log = &log;
	return result ? exchange_once(&exchange, result) : -1;
}
