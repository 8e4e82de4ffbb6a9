// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/exchange.h"

bool check_undamaged(struct exchange *exchange)
{
	return !exchange->relay->damaged ||
	       FAIL(&exchange->problem, INVALID, "the file's security.citadel xattr is damaged");
}

void grant_label(struct exchange *exchange)
{
	exchange->reply.granted = true;
	exchange->reply.label =
		(ProtobufCBinaryData){ exchange->label.size, exchange->label.bytes };
}

bool log_on_success(struct exchange *exchange, Citadel__LogKind kind, const char *text)
{
	exchange->log_kind = kind;
	exchange->log_text = text;
	return true;
}
