/* SPDX-License-Identifier: Apache-2.0 */
/* A client's request, from its arrival until the reply is sent. */
#ifndef CITADEL_MONITOR_CORE_EXCHANGE_H
#define CITADEL_MONITOR_CORE_EXCHANGE_H

#include "common/formats/envelope.h"
#include "common/policy/policy.h"
#include "link.pb-c.h"
#include "log.pb-c.h"

/* One Relay, and the reply that is being built in @arena. */
struct exchange {
	const Citadel__Relay *relay;
	/* NULL after the first step of an apply. */
	const Citadel__Call *call;
	uint64_t now;
	struct arena arena;
	Citadel__RelayReply reply;
	Citadel__Result result;
	struct policy_label_id label;
	struct problem problem;
	/* Unless NULL, what the log is to say once the exchange has succeeded. */
	const char *log_text;
	Citadel__LogKind log_kind;
	/* Unless 0, the change that the TPM must record before the reply is sent. */
	uint64_t awaits;
	/* Though it is the owner's, the reply does not wait for the TPM. */
	bool prompt;
};

/* Fails if the xattr of the object is damaged. */
bool check_undamaged(struct exchange *exchange);

/* Has the reply grant the exchange's label. */
void grant_label(struct exchange *exchange);

/* @payload in an envelope that the monitor has signed; or no bytes, and the exchange's problem. */
ProtobufCBinaryData sign_as_monitor(struct exchange *exchange, const struct envelope_kind *kind,
				    const void *payload);

/* Has the log say @text, if the exchange succeeds. Returns true. */
bool log_on_success(struct exchange *exchange, Citadel__LogKind kind, const char *text);

#endif
