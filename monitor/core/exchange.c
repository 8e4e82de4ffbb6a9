// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/exchange.h"

#include <stdlib.h>

#include "monitor/crypto/vault.h"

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

ProtobufCBinaryData sign_as_monitor(struct exchange *exchange, const struct envelope_kind *kind,
				    const void *payload)
{
	ProtobufCBinaryData file = { 0 }, copy = { 0 };

	if (envelope_seal(kind, payload, vault_sign, NULL, &file, &exchange->problem))
		copy = arena_copy(&exchange->arena, file);
	free(file.data);
	return arena_succeeded(&exchange->arena, &exchange->problem) ? copy
								     : (ProtobufCBinaryData){ 0 };
}

bool log_on_success(struct exchange *exchange, Citadel__LogKind kind, const char *text)
{
	exchange->log_kind = kind;
	exchange->log_text = text;
	return true;
}
