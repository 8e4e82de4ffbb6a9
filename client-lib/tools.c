// SPDX-License-Identifier: Apache-2.0
#include "client-lib/tools.h"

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
