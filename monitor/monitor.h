/* SPDX-License-Identifier: Apache-2.0 */
/* The running monitor, and what the files that serve the kernel share. */
#ifndef CITADEL_MONITOR_MONITOR_H
#define CITADEL_MONITOR_MONITOR_H

#include "monitor/audit/audit.h"
#include "monitor/state.h"
#include "monitor/store/store.h"
#include "monitor/vault.h"

/* More than a full frame of the smallest records can unpack to. */
#define BATCH_BUDGET ((size_t)32 << 20)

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
	/* A bit for each index so far: whether some files were left. */
	uint8_t incomplete[POLICY_MAX_FILES / 8];
};

/* The client that is carrying out the last order, if that was a repair. */
struct repair {
	bool active;
	uint64_t handle;
};

/* What the kernel keeps for the next monitor of this boot. */
struct memento {
	uint64_t format;
	struct mark store;
	struct mark log;
};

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
	/* Unless NULL, what the log is to say once the exchange has succeeded. */
	const char *log_text;
	Citadel__LogKind log_kind;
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
	struct repair repair;
	struct audit audit;
	/* The first @held are granted, but not replied to until the disk has their records. */
	struct exchange exchanges[MAX_HELD];
	size_t held;
	/* As the kernel has it. */
	struct memento memento;
};

/* life.c */

/* For a monitor that the kernel has accepted. Returns when a signal says to stop. */
void monitor_live(struct monitor *monitor, bool recovered);

/* store_commit(), after which the kernel is told the new version. */
MUST_CHECK bool monitor_commit(struct monitor *monitor, struct problem *problem);
/* The same, for what follows from an act of the owner's. It may use the reserved space. */
MUST_CHECK bool monitor_commit_owners(struct monitor *monitor, struct problem *problem);

/*
 * For each act of the owner's: waits until the disk has a record of @kind in the log, and then
 * commits the changes that are in the database, among them the act's serial. On failure the act has
 * not been carried out, and the caller rolls back.
 */
MUST_CHECK bool monitor_commit_act(struct monitor *monitor, Citadel__LogKind kind,
				   struct problem *problem, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* Queues a Memento if the store or the log has moved on. */
void monitor_send_memento(struct monitor *monitor);

/* serve.c */

uint64_t clock_ms(void);

/* Answers the kernel until a signal says to stop. */
void monitor_serve(struct monitor *monitor);

/* Queues the anchors and an Epoch for the policy in force. */
void monitor_send_epoch(struct monitor *monitor, uint64_t now);

/* relay.c */

/*
 * Fills in the exchange's reply and result, or fails with its problem. Changes to the database are
 * committed or rolled back accordingly, before the reply is sent.
 */
typedef bool handler_fn(struct monitor *monitor, struct exchange *exchange);

/* The reply may be held, and @relay must last, until monitor_send_held(). */
void monitor_relay(struct monitor *monitor, const Citadel__Relay *relay, uint64_t now);
void monitor_send_held(struct monitor *monitor);

/* calls.c */
handler_fn handle_describe, handle_change, handle_status, handle_download, handle_attest,
	handle_log;

/* Fails if the xattr of the object is damaged. */
bool check_undamaged(struct exchange *exchange);

/* Has the reply grant the exchange's label. */
void grant_label(struct exchange *exchange);

/* apply.c */
handler_fn handle_upload, handle_apply;
void staging_discard(struct staging *staging);

/* programs.c */
handler_fn handle_create, handle_list, handle_delegate, handle_take_back, handle_present,
	handle_publish;

/* orders.c */
handler_fn handle_order;

/* events.c */
void monitor_log_event(struct monitor *monitor, const Citadel__Event *report, uint64_t now);
/* For a flow that was allowed, though the flow rule alone does not allow it. */
void monitor_log_exception(struct monitor *monitor, const Citadel__Question *question,
			   uint64_t now);
/* Fails, with nothing counted as dropped, unless monitor_log_exception() will find room. */
MUST_CHECK bool monitor_can_log_exception(struct monitor *monitor,
					  const Citadel__Question *question);
void monitor_log_request(struct monitor *monitor, struct exchange *exchange, Citadel__LogKind kind,
			 const char *text);
/* For a publication or a removal, which must not go ahead if this fails. */
MUST_CHECK bool monitor_record_request(struct monitor *monitor, struct exchange *exchange);

/* survey.c */
handler_fn handle_survey;

/* why.c */
handler_fn handle_why;

#endif
