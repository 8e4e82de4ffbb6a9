// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/commit.h"

#include <stdarg.h>
#include <stdio.h>

#include "monitor/core/checkpoint.h"
#include "monitor/host/clock.h"

/* Ahead of the reply, so that nobody is told of a change that could still be taken back. */
static bool tell_kernel(struct monitor *monitor)
{
	if (store_version(&monitor->store) != monitor->checkpoint.store.version)
		monitor_send_checkpoint(monitor);
	return true;
}

bool monitor_commit(struct monitor *monitor, struct problem *problem)
{
	return store_commit(&monitor->store, problem) && tell_kernel(monitor);
}

bool monitor_commit_owners(struct monitor *monitor, struct problem *problem)
{
	return store_commit_owners(&monitor->store, problem) && tell_kernel(monitor);
}

bool monitor_record_act(struct monitor *monitor, Citadel__LogKind kind, const char *text,
			struct problem *problem)
{
	uint64_t state = state_digest(state_read(&monitor->sql));

	/* A refresh needs no signature, so whoever could undo one could as well make one. */
	if (kind != LOG_KIND(REFRESH))
		binding_note_change(&monitor->binding, true);
	if (!sql_succeeded(&monitor->sql, problem))
		return false;
	if (!audit_record_act(&monitor->audit, kind, text, state, clock_ms() / 1000, problem))
		return FAIL(problem, FAILED, "%.700s; nothing was changed", problem->cause);
	/* The heads then vouch for the record as they do for the act. */
	monitor_send_checkpoint(monitor);
	return true;
}

bool monitor_commit_act(struct monitor *monitor, Citadel__LogKind kind, struct problem *problem,
			const char *format, ...)
{
	va_list arguments;
	char text[1024];

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (!monitor_record_act(monitor, kind, text, problem))
		return false;
	if (monitor_commit_owners(monitor, problem))
		return true;
	audit_retract(&monitor->audit, problem->cause, clock_ms() / 1000);
	return false;
}
