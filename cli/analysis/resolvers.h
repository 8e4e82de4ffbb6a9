/* SPDX-License-Identifier: Apache-2.0 */
/* Well-known public services that answer DNS over HTTPS. No such list can be complete. */
#ifndef CITADEL_CLI_ANALYSIS_RESOLVERS_H
#define CITADEL_CLI_ANALYSIS_RESOLVERS_H

#include "common/rows/site.h"

/* By its name, or by the path that such services usually have. */
bool site_is_resolver(const struct policy_site *site);
bool network_has_resolver(const uint8_t network[16], uint8_t prefix);

#endif
