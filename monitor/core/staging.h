/* SPDX-License-Identifier: Apache-2.0 */
/* The one bundle that is on its way in. Nothing of it is in the store. */
#ifndef CITADEL_MONITOR_CORE_STAGING_H
#define CITADEL_MONITOR_CORE_STAGING_H

#include "monitor/core/state.h"

struct staging {
	/* The client that is uploading it. */
	uint64_t handle;
	ProtobufCBinaryData file;
	size_t received;

	/* Once it has been verified, while the kernel resolves its files. */
	struct bundle bundle;
	struct policy_files files;
	struct identity *identities;
	size_t resolving;
	struct arena arena;
};

/* How a refusal ends, if a client finds that its bundle has gone. */
#define STAGING_GONE "another upload has replaced it, or the monitor has restarted; apply it again"

bool staging_belongs_to(const struct staging *staging, const Citadel__Relay *relay);
/* Keeps what was uploaded. */
void staging_forget_verification(struct staging *staging);
void staging_discard(struct staging *staging);

#endif
