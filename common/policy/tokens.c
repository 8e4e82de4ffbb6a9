// SPDX-License-Identifier: Apache-2.0
/*
 * Presenting a token. The process gets a token number, which stands for the token's key and tag.
 * The kernel keeps it with the process and gives it back in each question, so nothing here need
 * know of processes. The store's table of token numbers is called `standings`.
 */
#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/tag_set.h"
#include "common/policy/tags.h"

#define KEY(key) SQL_BLOB((key).data, (key).len)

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

/*
 * A used token is forgotten only when its room is needed. A horizon is the latest expiry of one
 * that was forgotten, and keeps those dead if the clock goes back. It never falls.
 *
 * A new token number has had no token, so no horizon need apply to it. If the latest is ahead of
 * the clock, that number and all later ones get their own. This is the way back for the owner.
 */
static uint64_t horizon_of(struct sql *sql, uint32_t token_number)
{
	return (uint64_t)sql_number(
		sql,
		"SELECT coalesce((SELECT horizon FROM horizons WHERE standing <= ?"
		" ORDER BY standing DESC), (SELECT horizon FROM spending))",
		SQL_VALUES(SQL_INT(token_number)));
}

static void forget_up_to(struct sql *sql, uint64_t expires)
{
	sql_run(sql, "DELETE FROM spent WHERE expires <= ?", SQL_VALUES(SQL_INT(expires)));
	sql_run(sql, "UPDATE spending SET count = count - changes(), horizon = max(horizon, ?)",
		SQL_VALUES(SQL_INT(expires)));
	sql_run(sql, "UPDATE horizons SET horizon = max(horizon, ?)", SQL_VALUES(SQL_INT(expires)));
}

static bool clock_was_ahead(struct problem *problem)
{
	return FAIL(
		problem, REFUSED,
		"the token has expired by a later time that the clock once showed; if the clock is right now, "
		"the owner can replace the key in its rows with a new one, from 'citadel token --public-key'");
}

static bool make_room(struct sql *sql, bool is_new, uint64_t now, struct problem *problem)
{
	uint64_t first, last;

	if (sql_number(sql, "SELECT count FROM spending", NULL) < POLICY_MAX_SPENT_TOKENS)
		return true;
	first = (uint64_t)sql_number(sql, "SELECT min(expires) FROM spent", NULL);
	last = (uint64_t)sql_number(sql, "SELECT max(expires) FROM spent", NULL);
	if (first <= now) {
		forget_up_to(sql, first);
		return true;
	}
	if (last - now <= POLICY_MAX_TOKEN_SECONDS && horizon_of(sql, UINT32_MAX) <= now)
		return FAIL(
			problem, LIMIT,
			"%d used tokens have yet to expire, which is the limit; sign shorter ones",
			POLICY_MAX_SPENT_TOKENS);
	/* They were used under a clock that was ahead, and may stay for years. */
	if (!is_new)
		return clock_was_ahead(problem);
	forget_up_to(sql, last);
	return true;
}

static bool spend(struct sql *sql, const Citadel__Token *token, uint32_t token_number, bool is_new,
		  uint64_t now, struct problem *problem)
{
	if (token->expires <= now)
		return FAIL(problem, REFUSED, "the token has expired");
	if (token->expires - now > POLICY_MAX_TOKEN_SECONDS)
		return FAIL(problem, REFUSED, "a token may last at most %d days",
			    POLICY_MAX_TOKEN_SECONDS / (24 * 3600));
	if (sql_number(sql, "SELECT 1 FROM spent WHERE expires = ? AND id = ?",
		       SQL_VALUES(SQL_INT(token->expires), KEY(token->id))))
		return FAIL(problem, REFUSED, "the token has been used");
	if (!is_new && token->expires <= horizon_of(sql, token_number))
		return clock_was_ahead(problem);
	if (!make_room(sql, is_new, now, problem))
		return false;
	if (is_new && horizon_of(sql, token_number) > now)
		sql_run(sql, "INSERT INTO horizons VALUES (?, 0)",
			SQL_VALUES(SQL_INT(token_number)));
	sql_run(sql, "INSERT INTO spent VALUES (?, ?)",
		SQL_VALUES(SQL_INT(token->expires), KEY(token->id)));
	sql_run(sql,
		"INSERT INTO spending VALUES (1, 1, 0) ON CONFLICT (id) DO UPDATE SET count = count + 1",
		NULL);
	return true;
}

static bool find_token_number(struct sql *sql, const Citadel__Token *token, uint32_t tag,
			      uint32_t *token_number, bool *is_new, struct problem *problem)
{
	*is_new = sql_number(sql,
			     "INSERT OR IGNORE INTO standings (key, tag) VALUES (?, ?) RETURNING 1",
			     SQL_VALUES(KEY(token->signer), SQL_INT(tag)));
	*token_number =
		(uint32_t)sql_number(sql, "SELECT id FROM standings WHERE key = ? AND tag = ?",
				     SQL_VALUES(KEY(token->signer), SQL_INT(tag)));
	return *token_number <= POLICY_MAX_TOKEN_NUMBERS ||
	       FAIL(problem, LIMIT,
		    "tokens have named %d pairs of a key and a tag, which is the limit",
		    POLICY_MAX_TOKEN_NUMBERS);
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
		    const Citadel__Token *token, uint64_t now, uint32_t *token_number,
		    struct problem *problem)
{
	uint32_t tag = tag_find(policy, token->tag);
	bool is_new = false;
	bool ok = check_presenter(policy, caller, problem) &&
		  check_signer(policy, token, tag, problem) &&
		  find_token_number(&policy->sql, token, tag, token_number, &is_new, problem) &&
		  spend(&policy->sql, token, *token_number, is_new, now, problem);

	return sql_succeeded(&policy->sql, problem) && ok;
}
