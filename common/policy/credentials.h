/* SPDX-License-Identifier: Apache-2.0 */
/* Which rows of `credentials` count for a request. */
#ifndef CITADEL_COMMON_POLICY_CREDENTIALS_H
#define CITADEL_COMMON_POLICY_CREDENTIALS_H

#include "common/policy/index.h"
#include "common/policy/tag_set.h"
#include "common/rows/site.h"
#include "link.pb-c.h"

struct policy;

struct credential {
	const struct indexed_rule *rule;
	char *secret, *header;
};

/* Returns the id by which a rule is to name it. */
uint64_t credential_insert(struct policy *policy, const Citadel__CredentialRow *row);

/* Fills in the destination, the secret and the header. */
void credential_describe(struct policy *policy, uint64_t id, Citadel__Rule *into,
			 struct arena *arena);

/* For each header that any row sets, the one with the longest path. Returns how many. */
size_t credentials_find(struct policy *policy, const Citadel__Subject *subject,
			const struct label *label, const struct policy_site *request, uint64_t now,
			struct arena *arena, struct credential found[POLICY_MAX_CREDENTIALS]);

#endif
