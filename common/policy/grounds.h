/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which rows a verdict rests on, for answering offline. The monitor does not link this. A rule
 * keeps nothing of its row but `because`, so that is what the caller is given.
 */
#ifndef CITADEL_COMMON_POLICY_GROUNDS_H
#define CITADEL_COMMON_POLICY_GROUNDS_H

#include "common/policy/policy.h"

typedef void policy_ground_fn(void *context, const char *because);

/* For each need of @question: the rule that meets it, or else one that did until its `until`. */
MUST_CHECK bool policy_grounds(struct policy *policy, const Citadel__Question *question,
			       uint64_t now, policy_ground_fn *found, void *context,
			       struct problem *problem);

/* Each row of `credentials` that counts for the request that @question is about. */
MUST_CHECK bool policy_credential_grounds(struct policy *policy, const Citadel__Question *question,
					  uint64_t now, policy_ground_fn *found, void *context,
					  struct problem *problem);

/* As policy_grounds(), for the grant by which @subject holds @privilege on @tag. */
MUST_CHECK bool policy_grant_grounds(struct policy *policy, const Citadel__Subject *subject,
				     const char *tag, const char *privilege, uint64_t now,
				     policy_ground_fn *found, void *context,
				     struct problem *problem);

/* The same for the row of `signers` by which @subject may sign with @key. */
MUST_CHECK bool policy_signer_grounds(struct policy *policy, const Citadel__Subject *subject,
				      const char *key, uint64_t now, policy_ground_fn *found,
				      void *context, struct problem *problem);

#endif
