/* SPDX-License-Identifier: Apache-2.0 */
/* The running monitor, and what the files that serve the kernel share. */
#ifndef CITADEL_MONITOR_MONITOR_H
#define CITADEL_MONITOR_MONITOR_H

#include "monitor/state.h"
#include "monitor/store/store.h"

/* The one bundle that is on its way in. Nothing of it is in the store. */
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

/* The client whose apply came into force last, while the kernel labels its paths. */
struct labelling {
	bool active;
	uint64_t handle;
	uint32_t index;
};

struct monitor {
	Citadel__Host host;
	uint8_t public_key[NOISE_KEY_SIZE];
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
};

/* serve.c */

/* Answers the kernel until a signal says to stop. */
void monitor_serve(struct monitor *monitor);

/* Queues the anchors and an Epoch for the policy in force. */
void monitor_send_epoch(struct monitor *monitor, uint64_t now);

/* relay.c */

/* One Relay, and the reply that is being built in @arena. */
struct exchange {
	const Citadel__Relay *relay;
	/* NULL after the first step of an apply. */
	const Citadel__Call *call;
	uint64_t now;
	struct arena arena;
	Citadel__RelayReply reply;
	Citadel__Result result;
	struct policy_label_id label;
	struct problem problem;
};

/*
 * Fills in the exchange's reply and result, or fails with its problem. Changes to the database are
 * committed or rolled back accordingly, before the reply is sent.
 */
typedef bool handler_fn(struct monitor *monitor, struct exchange *exchange);

void monitor_relay(struct monitor *monitor, const Citadel__Relay *relay, uint64_t now);

/* calls.c */
handler_fn handle_describe, handle_change, handle_status, handle_provision, handle_download;

/* Fails if the xattr of the object is damaged. */
bool check_undamaged(struct exchange *exchange);

/* Has the reply grant the exchange's label. */
void grant_label(struct exchange *exchange);

/* apply.c */
handler_fn handle_upload, handle_apply;
void staging_discard(struct staging *staging);

/* why.c */
handler_fn handle_why;

#endif
