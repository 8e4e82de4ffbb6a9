/* SPDX-License-Identifier: Apache-2.0 */
/* What to tell someone who was refused: the words, and the narrowest row that would allow it. */
#ifndef CITADEL_COMMON_POLICY_ADVICE_H
#define CITADEL_COMMON_POLICY_ADVICE_H

#include "common/policy/decide.h"

/* How a policy would write the destination of @refusal; "" if only `anywhere` covers it. */
char *advice_destination(const Citadel__Refusal *refusal, struct arena *arena);

/* Words and a row for a need that is not met. @explanation has its destination and program. */
void advice_for(struct policy *policy, const Citadel__Question *question,
		const struct finding *finding, const Citadel__Explanation *explanation,
		uint64_t now, struct arena *arena, Citadel__Obstacle *obstacle);

/* If @destination is a name at an address where it may not be, gives the words and the row. */
bool advice_for_address(struct policy *policy, const Citadel__Destination *destination,
			struct arena *arena, Citadel__Obstacle *obstacle);

#endif
