/* SPDX-License-Identifier: Apache-2.0 */
/* The sites that rows name, and what `hosts` says of names. An id is never 0. */
#ifndef CITADEL_COMMON_POLICY_SITES_H
#define CITADEL_COMMON_POLICY_SITES_H

#include "common/policy/policy.h"
#include "common/rows/site.h"

/* Returns the id of a site that is given in its canonical spelling. */
uint64_t site_insert(struct policy *policy, const char *text);
void host_insert(struct policy *policy, const Citadel__HostRow *row);

/* The parts of a question's destination. False unless that is a site. */
MUST_CHECK bool site_of(const Citadel__Destination *destination, struct policy_site *site);

/* Lists the sites that cover @wanted: `host:` first, and then the longest path first. */
size_t sites_covering(struct policy *policy, const struct policy_site *wanted,
		      uint64_t ids[POLICY_MAX_COVERING_SITES]);

/* Does any row name requests to @wanted's host and port? */
bool site_has_requests(struct policy *policy, const struct policy_site *wanted);

char *site_spell(struct policy *policy, uint64_t id, struct arena *arena);
/* Of its path, which is 0 for `host:`. */
size_t site_path_length(struct policy *policy, uint64_t id);

/* Is @address public, or one that a `hosts` row gives @name? */
bool host_may_be_at(struct policy *policy, const char *name, const uint8_t address[16]);

/* Fills in `direct`, `addresses` and `ca`. */
void host_describe(struct policy *policy, const char *name, Citadel__Reach *reach,
		   struct arena *arena);

/* Lists the rows of `hosts` that cover the name in @rule's destination. */
void hosts_list(struct policy *policy, Citadel__Rule *rule, struct arena *arena);

#endif
