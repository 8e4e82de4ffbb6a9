// SPDX-License-Identifier: Apache-2.0
/*
 * Rows for `key:`. A token buys a standing: a number for its key and tag, which the kernel keeps
 * with the process and gives back in each question. So nothing here need know of processes.
 */
#include "monitor/policy/model.h"

#define KEY(key) SQL_BLOB((key).data, (key).len)

uint32_t signer_declare(struct policy *policy, ProtobufCBinaryData key, uint32_t tag)
{
	uint32_t signer;

	sql_run(&policy->sql, "INSERT OR IGNORE INTO signers (key) VALUES (?)",
		SQL_VALUES(KEY(key)));
	signer = (uint32_t)sql_number(&policy->sql, "SELECT id FROM signers WHERE key = ?",
				      SQL_VALUES(KEY(key)));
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

static bool check_signer(struct policy *policy, const Citadel__Token *token, uint32_t tag,
			 struct problem *problem)
{
	return (tag && sql_number(&policy->sql,
				  "SELECT 1 FROM signers JOIN signed ON signer = id"
				  " WHERE key = ? AND tag IN (?, ?)",
				  SQL_VALUES(KEY(token->signer), SQL_INT(tag),
					     SQL_INT(tag_family(policy, tag))))) ||
	       FAIL(problem, REFUSED,
		    "there is no tag '%.200s' with a row for the key that signed the token",
		    token->tag);
}

/* Used tokens are forgotten as they expire. The horizon keeps them dead if the clock goes back. */
static bool spend(struct policy *policy, const Citadel__Token *token, uint64_t now,
		  struct problem *problem)
{
	struct sql *sql = &policy->sql;
	int64_t horizon = sql_number(sql, "SELECT horizon FROM spending", NULL);
	int64_t count = sql_number(sql, "SELECT count FROM spending", NULL);
	int64_t expired;

	if (token->expires <= now || token->expires <= (uint64_t)horizon)
		return FAIL(problem, REFUSED, "the token has expired");
	if (token->expires - now > POLICY_MAX_TOKEN_SECONDS)
		return FAIL(problem, REFUSED, "a token may last at most %d days",
			    POLICY_MAX_TOKEN_SECONDS / (24 * 3600));
	if (sql_number(sql, "SELECT 1 FROM spent WHERE expires = ? AND id = ?",
		       SQL_VALUES(SQL_INT(token->expires), KEY(token->id))))
		return FAIL(problem, REFUSED, "the token has been used");

	expired = sql_number(sql, "SELECT max(expires) FROM spent WHERE expires <= ?",
			     SQL_VALUES(SQL_INT(now)));
	sql_run(sql, "DELETE FROM spent WHERE expires <= ?", SQL_VALUES(SQL_INT(now)));
	count -= sqlite3_changes(sql->db);
	if (count >= POLICY_MAX_SPENT_TOKENS)
		return FAIL(
			problem, LIMIT,
			"%d used tokens have yet to expire, which is the limit; sign shorter ones",
			POLICY_MAX_SPENT_TOKENS);
	sql_run(sql, "INSERT INTO spent VALUES (?, ?)",
		SQL_VALUES(SQL_INT(token->expires), KEY(token->id)));
	sql_run(sql, "INSERT OR REPLACE INTO spending VALUES (1, ?, ?)",
		SQL_VALUES(SQL_INT(count + 1), SQL_INT(expired > horizon ? expired : horizon)));
	return true;
}

static bool find_standing(struct policy *policy, const Citadel__Token *token, uint32_t tag,
			  uint32_t *standing, struct problem *problem)
{
	sql_run(&policy->sql, "INSERT OR IGNORE INTO standings (key, tag) VALUES (?, ?)",
		SQL_VALUES(KEY(token->signer), SQL_INT(tag)));
	*standing = (uint32_t)sql_number(&policy->sql,
					 "SELECT id FROM standings WHERE key = ? AND tag = ?",
					 SQL_VALUES(KEY(token->signer), SQL_INT(tag)));
	return *standing <= POLICY_MAX_STANDINGS ||
	       FAIL(problem, LIMIT,
		    "tokens have named %d pairs of a key and a tag, which is the limit",
		    POLICY_MAX_STANDINGS);
}

static bool check_presenter(struct policy *policy, const Citadel__Subject *caller,
			    struct problem *problem)
{
	const struct label none = { 0 };
	struct label own;

	/* Whoever has a copy can see whether it has been used. */
	return label_read(policy, caller->label, &own, problem) &&
	       (label_within(&own, &none, false) ||
		FAIL(problem, REFUSED,
		     "a token must be presented before a secrecy tag is taken on"));
}

bool policy_present(struct policy *policy, const Citadel__Subject *caller,
		    const Citadel__Token *token, uint64_t now, uint32_t *standing,
		    struct problem *problem)
{
	uint32_t tag = tag_find(policy, token->tag);
	bool ok = check_presenter(policy, caller, problem) &&
		  check_signer(policy, token, tag, problem) && spend(policy, token, now, problem) &&
		  find_standing(policy, token, tag, standing, problem);

	return sql_succeeded(&policy->sql, problem) && ok;
}
