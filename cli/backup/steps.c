// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/steps.h"

#include <errno.h>

#include "cli/backup/age.h"
#include "cli/host/request.h"

#define STEP(name) CITADEL__RESTORE_STEP__RESTORE_STEP_##name

void session_free(struct session *session)
{
	cleanup_close(&session->device);
	buffer_free(&session->order);
	free(session->tag);
	list_free(&session->identities);
}

static struct answer take_step(const struct session *session, Citadel__RestoreStep step,
			       Citadel__Request request, const struct tags *tags,
			       struct arena *arena)
{
	Citadel__Label label = tags_as_label(tags ? tags : &(struct tags){ 0 });
	Citadel__RestoreCall restore = CITADEL__RESTORE_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;

	restore.step = step;
	restore.order = bytes_of(&session->order);
	restore.label = &label;
	call.call_case = CITADEL__CALL__CALL_RESTORE;
	call.restore = &restore;
	return send_request(session->device, request, &call,
			    step == STEP(BEGIN) ? CITADEL__RESULT__RESULT_RESTORING : 0, arena);
}

static int take_plain_step(const struct session *session, Citadel__RestoreStep step,
			   Citadel__Request request, const struct tags *tags)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	struct answer answer = take_step(session, step, request, tags, &arena);
	const Citadel__Labelling *counts = answer.result ? answer.reply->labelling : NULL;

	if (counts && (counts->busy || counts->failed)) {
		errno = EBUSY;
		return -1;
	}
	return answer.result ? 0 : -1;
}

int step_check(const struct tags *tags)
{
	return take_plain_step(&(struct session){ .device = -1 }, STEP(CHECK), REQUEST(CALL), tags);
}

int step_begin(struct session *session)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	AUTO_FREE char *identity = NULL;
	const Citadel__Result *result;

	session->device = citadel_open_device();
	if (session->device < 0)
		return -1;
	result = take_step(session, STEP(BEGIN), REQUEST(CALL), NULL, &arena).result;
	if (!result || result->restoring->identity.len != CITADEL_KEY_SIZE)
		return -1;
	session->tag = format("%s", result->restoring->tag);
	identity = age_identity(result->restoring->identity.data);
	list_add(&session->identities, identity);
	return 0;
}

int step_enter(const struct session *session, const struct tags *floor)
{
	Citadel__Request request = REQUEST(CHANGE);

	request.freeze = true;
	return take_plain_step(session, STEP(ENTER), request, floor);
}

int step_stage(const struct session *session, int fd)
{
	Citadel__Request request = REQUEST(RELABEL);

	request.fd = (uint32_t)fd;
	return take_plain_step(session, STEP(STAGE), request, NULL);
}

int step_settle(const struct session *session, int fd, const char *tags, enum reach reach)
{
	__attribute__((cleanup(tags_clear))) struct tags names = { 0 };
	Citadel__Request request = REQUEST(RELABEL);

	if (!tags_read(&names, tags)) {
		errno = EINVAL;
		return -1;
	}
	request.fd = (uint32_t)fd;
	request.recursive = reach != REACH_ITSELF;
	request.only_below = reach == REACH_BELOW;
	return take_plain_step(session, STEP(SETTLE), request, &names);
}
