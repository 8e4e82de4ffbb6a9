/* SPDX-License-Identifier: Apache-2.0 */
/* The state of the running monitor. It belongs to the deciding thread. */
#ifndef CITADEL_MONITOR_CORE_MONITOR_H
#define CITADEL_MONITOR_CORE_MONITOR_H

#include "monitor/audit/audit.h"
#include "monitor/core/exchange.h"
#include "monitor/core/link.h"
#include "monitor/core/networks.h"
#include "monitor/core/postponed.h"
#include "monitor/core/quotes.h"
#include "monitor/core/staging.h"
#include "monitor/core/state.h"
#include "monitor/core/wants.h"
#include "monitor/crypto/vault.h"
#include "monitor/store/store.h"

/* More than a full frame of the smallest records can unpack to. */
#define BATCH_BUDGET ((size_t)32 << 20)

/* The client whose apply came into force last, while the kernel labels its paths. */
struct labelling {
	bool active;
	uint64_t handle;
	uint32_t index;
	/* A bit for each index so far: whether some files were left. */
	uint8_t incomplete[POLICY_MAX_FILES / 8];
};

/* The client that is carrying out the last order, if that was a repair or a restore. */
struct under_way {
	bool active;
	uint64_t handle;
};

/* What the kernel keeps for the next monitor of this boot. */
struct checkpoint {
	uint64_t format;
	struct mark store;
	struct mark log;
};

#define MAX_HELD 32

struct monitor {
	Citadel__Host host;
	struct public_keys keys;
	struct link link;
	struct folder folder;
	struct store store;
	/* For state.h. */
	struct sql sql;
	struct policy *policy;
	/* The id last sent. */
	uint64_t epoch;
	uint64_t decisions;
	struct staging staging;
	struct labelling labelling;
	struct under_way order;
	struct audit audit;
	struct wants wants;
	struct networks networks;
	/* The first @held are granted, but not replied to until the disk has their records. */
	struct exchange exchanges[MAX_HELD];
	size_t held;
	struct binding binding;
	struct postponed postponed;
	struct quotes quotes;
	/* As the kernel has it. */
	struct checkpoint checkpoint;
};

#endif
