// SPDX-License-Identifier: Apache-2.0
#include "common/policy/signers.h"

#include "common/policy/internal.h"

uint32_t signer_declare(struct policy *policy, ProtobufCBinaryData key, uint32_t tag)
{
	uint32_t signer;

	sql_run(&policy->sql, "INSERT OR IGNORE INTO signers (key) VALUES (?)",
		SQL_VALUES(SQL_BLOB(key.data, key.len)));
	signer = (uint32_t)sql_number(&policy->sql, "SELECT id FROM signers WHERE key = ?",
				      SQL_VALUES(SQL_BLOB(key.data, key.len)));
	sql_run(&policy->sql, "INSERT OR IGNORE INTO signed VALUES (?, ?)",
		SQL_VALUES(SQL_INT(signer), SQL_INT(tag)));
	return signer;
}

uint32_t signer_for(struct policy *policy, const Citadel__Subject *subject, uint32_t tag)
{
	if (!subject->token)
		return 0;
	return (uint32_t)sql_number(&policy->sql,
				    "SELECT signers.id FROM standings JOIN signers USING (key)"
				    " WHERE standings.id = ? AND tag = ?",
				    SQL_VALUES(SQL_INT(subject->token), SQL_INT(tag)));
}
