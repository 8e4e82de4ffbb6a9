/* SPDX-License-Identifier: Apache-2.0 */
/* Tags, which outlast any one policy, and the families that they belong to. */
#ifndef CITADEL_COMMON_POLICY_TAGS_H
#define CITADEL_COMMON_POLICY_TAGS_H

#include "common/policy/cache.h"

#define STAGING_ADVICE \
	"a restore has not finished with these files; if it was cut off, run citadel restore again"

/* 0 if no policy has ever declared it. */
uint32_t tag_find(struct policy *policy, const char *name);
/* The tag, made if it is new. 0 on failure. */
uint32_t tag_declare(struct policy *policy, const char *name, bool integrity,
		     struct problem *problem);

/* Valid until the next call for any tag. Zeros if there is no such tag. */
const struct tag_facts *tag_facts(struct policy *policy, uint32_t tag);
struct tag_name tag_name(struct policy *policy, uint32_t tag);

/* The family that the policy declares for a tag called @name, of whatever kind; or 0. */
uint32_t declared_family(struct policy *policy, const char *name);
/* The family that the policy declares for @tag, or 0. */
uint32_t tag_family(struct policy *policy, uint32_t tag);
/* Does the policy declare it, or its family? */
bool tag_is_declared(struct policy *policy, uint32_t tag);
/* The uid that made it at run time, or -1. */
int64_t tag_creator(struct policy *policy, uint32_t tag);

#endif
