/* SPDX-License-Identifier: Apache-2.0 */
/* Seeds for the link: what a kernel might say to a monitor that has the sample policy. */
#ifndef CITADEL_TESTS_FUZZ_BATCHES_H
#define CITADEL_TESTS_FUZZ_BATCHES_H

#include "tests/fuzz/sample.h"

/* The time at which tokens are presented. */
#define TOKEN_TIME 1000000

/* The labels that have just these tags. */
struct labels {
	bytes_t secret, rival, vetted;
};

void seed_batches(unsigned int mode, const struct labels *labels, bytes_t monitor_key);

/* One of those. It links a network to the sample's peer twice, once from each end. */
bytes_t batch_of_links(const struct labels *labels, bytes_t monitor_key);

#endif
