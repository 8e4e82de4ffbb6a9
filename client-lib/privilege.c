// SPDX-License-Identifier: Apache-2.0
/* Handing privileges over, taking them back and giving them up. */
#include <errno.h>

#include "client-lib/internal.h"

int citadel_delegate(int pidfd, const char *tag, enum citadel_privilege privilege,
		     uint64_t *delegation)
{
	static char *const words[] = {
		[CITADEL_ADD] = "add",
		[CITADEL_REMOVE] = "remove",
		[CITADEL_CREATE] = "create",
	};
	AUTO_RESULT void *scratch = result_new(0);
	Citadel__DelegateCall delegate = CITADEL__DELEGATE_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_DELEGATE, &call);

	if (delegation)
		*delegation = 0;
	if ((unsigned int)privilege > CITADEL_CREATE)
		return fail(EINVAL, "there is no privilege %d", privilege);
	delegate.tag = (char *)tag;
	delegate.privilege = words[privilege];
	call.call_case = CITADEL__CALL__CALL_DELEGATE;
	call.delegate = &delegate;
	exchange.request.fd = (uint32_t)pidfd;
	exchange.request.for_good = !delegation;
	if (!scratch || check_fd(pidfd) < 0 || exchange_once(&exchange, scratch) < 0)
		return -1;
	if (delegation)
		*delegation = exchange.reply->delegation;
	return 0;
}

int citadel_take_back(uint64_t delegation)
{
	AUTO_RESULT void *scratch = result_new(0);
	Citadel__TakeBackCall empty = CITADEL__TAKE_BACK_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_TAKE_BACK, &call);

	call.call_case = CITADEL__CALL__CALL_TAKE_BACK;
	call.take_back = &empty;
	exchange.request.delegation = delegation;
	return scratch ? exchange_once(&exchange, scratch) : -1;
}

int citadel_give_up(unsigned int flags)
{
	if (check_flags(flags, CITADEL_STRIP | CITADEL_FREEZE) < 0)
		return -1;
	if (!flags)
		return fail(EINVAL, "say what to give up: CITADEL_STRIP or CITADEL_FREEZE");
	return citadel_change_self(NULL, flags, NULL);
}
