/* SPDX-License-Identifier: Apache-2.0 */
/* Puts what the kernel reports, and what the monitor decides, in the words of the audit log. */
#ifndef CITADEL_MONITOR_CORE_EVENTS_H
#define CITADEL_MONITOR_CORE_EVENTS_H

#include "monitor/core/monitor.h"

void monitor_log_event(struct monitor *monitor, const Citadel__Event *report, uint64_t now);
/* For a flow that was allowed, though the flow rule alone does not allow it. */
void monitor_log_exception(struct monitor *monitor, const Citadel__Question *question,
			   uint64_t now);
/* Fails, with nothing counted as dropped, unless monitor_log_exception() will find room. */
MUST_CHECK bool monitor_can_log_exception(struct monitor *monitor,
					  const Citadel__Question *question);
void monitor_log_sent(struct monitor *monitor, Citadel__Subject *subject, const char *destination,
		      uint64_t bytes, uint64_t now);
void monitor_log_request(struct monitor *monitor, struct exchange *exchange, Citadel__LogKind kind,
			 const char *text);
/* For a publication or a removal, which must not go ahead if this fails. */
MUST_CHECK bool monitor_record_request(struct monitor *monitor, struct exchange *exchange);

/* A link to @peer, unless there is @trouble. A handshake from a stranger has no @peer. */
MUST_CHECK bool monitor_log_link(struct monitor *monitor, Citadel__Subject *subject,
				 const struct policy_peer *peer, const char *trouble, uint64_t now,
				 struct problem *problem);

/* The entry has nothing of the process or of what was signed, so that repeats are only counted. */
MUST_CHECK bool monitor_log_signature(struct monitor *monitor, Citadel__Subject *subject,
				      const char *key, uint64_t now, struct problem *problem);

#endif
