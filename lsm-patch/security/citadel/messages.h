/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The messages that the kernel reads and writes
 *
 * link.proto and client.proto define and document them.
 */

#ifndef _SECURITY_CITADEL_MESSAGES_H
#define _SECURITY_CITADEL_MESSAGES_H

#include "codec.h"

#define CITADEL_REQUEST_VERSION	1

enum citadel_frame_type {
	CITADEL_FRAME_NOTICE = 1,
	CITADEL_FRAME_KEY,
	CITADEL_FRAME_HANDSHAKE,
	CITADEL_FRAME_SEALED,
};

enum citadel_notice {
	CITADEL_NOTICE_NO_KEY = 1,
	CITADEL_NOTICE_ACCEPTED,
	CITADEL_NOTICE_BUSY,
	CITADEL_NOTICE_REFUSED,
};

enum citadel_operation {
	CITADEL_OP_READ = 1,
	CITADEL_OP_WRITE,
	CITADEL_OP_LOOKUP,
	CITADEL_OP_CREATE,
	CITADEL_OP_HOLD,
};

enum citadel_place_kind {
	CITADEL_PLACE_NONE,
	CITADEL_PLACE_CONNECT,
	CITADEL_PLACE_ACCEPT,
	CITADEL_PLACE_SOCKET,
	CITADEL_PLACE_DIRECTORY,
};

enum citadel_verdict {
	CITADEL_VERDICT_REFUSE,
	CITADEL_VERDICT_ALLOW,
	CITADEL_VERDICT_TAINT,
};

enum citadel_event_kind {
	CITADEL_EVENT_REFUSAL = 1,
	CITADEL_EVENT_CHANGE,
	CITADEL_EVENT_RELABEL,
	CITADEL_EVENT_DROPPED,
	CITADEL_EVENT_PERMITTED,
};

enum citadel_anchor_kind {
	CITADEL_ANCHOR_PROGRAM = 1,
	CITADEL_ANCHOR_DIRECTORY,
	CITADEL_ANCHOR_SOCKET,
	CITADEL_ANCHOR_PATH,
};

enum citadel_step {
	CITADEL_STEP_FIRST,
	CITADEL_STEP_RESOLVED,
	CITADEL_STEP_TRANSITION,
	CITADEL_STEP_LABELLED,
};

enum citadel_errand_kind {
	CITADEL_ERRAND_NONE,
	CITADEL_ERRAND_RESOLVE,
	CITADEL_ERRAND_LABEL,
};

enum citadel_action {
	CITADEL_ACTION_CALL,
	CITADEL_ACTION_STATUS,
	CITADEL_ACTION_DESCRIBE,
	CITADEL_ACTION_CHANGE,
	CITADEL_ACTION_RELABEL,
	CITADEL_ACTION_APPLY,
	CITADEL_ACTION_WHY,
	CITADEL_ACTION_DELEGATE,
	CITADEL_ACTION_TAKE_BACK,
	CITADEL_ACTION_PRESENT,
	CITADEL_ACTION_RESERVE,
	CITADEL_ACTION_PUBLISH,
	CITADEL_ACTION_DESCRIBE_PROCESS,
	CITADEL_ACTION_SURVEY,
};

enum citadel_flow_kind {
	CITADEL_FLOW_FD,
	CITADEL_FLOW_CONNECT,
	CITADEL_FLOW_ACCEPT,
};

struct citadel_pb_delegation {
	u64 serial;
	struct citadel_bytes privilege;
};

struct citadel_pb_subject {
	bool present;
	struct citadel_bytes label;
	u32 uid;
	u32 gid;
	struct citadel_bytes groups;
	u64 program;
	bool stripped;
	u32 token;
	bool frozen;
	struct citadel_bytes delegations;
	u32 account;
};

struct citadel_pb_place {
	bool present;
	u32 kind;
	struct citadel_bytes address;
	u32 port;
	struct citadel_bytes anchors;
	bool output;
};

struct citadel_pb_question {
	bool present;
	u64 id;
	struct citadel_pb_subject subject;
	u32 operation;
	struct citadel_bytes object;
	struct citadel_pb_place place;
	u64 time;
	bool can_report;
};

struct citadel_pb_answer {
	bool present;
	u64 id;
	u32 verdict;
	u32 unconditional;
	struct citadel_bytes label;
	bool report;
	bool passing;
};

struct citadel_pb_refusal {
	bool present;
	struct citadel_pb_question question;
	struct citadel_bytes reason;
	struct citadel_bytes object;
	struct citadel_bytes command;
	u32 pid;
	u64 time;
};

struct citadel_pb_event {
	bool present;
	u32 kind;
	struct citadel_pb_refusal facts;
	struct citadel_bytes label;
	u64 count;
	u64 files;
};

struct citadel_pb_memento {
	bool present;
	struct citadel_bytes data;
};

struct citadel_pb_file_id {
	bool present;
	u64 inode;
	struct citadel_bytes handle;
};

struct citadel_pb_anchor {
	bool present;
	u64 id;
	u32 kind;
	struct citadel_pb_file_id file;
	struct citadel_bytes digest;
	struct citadel_bytes path;
};

struct citadel_pb_epoch {
	bool present;
	u64 id;
};

struct citadel_pb_renew {
	bool present;
	u64 id;
};

struct citadel_pb_lease {
	bool present;
	u64 id;
	u32 lease_ms;
	u32 wait_ms;
	u32 epoch_ends_ms;
};

struct citadel_pb_errand {
	bool present;
	u32 kind;
	u32 index;
	struct citadel_bytes path;
	u32 anchor;
	struct citadel_pb_file_id file;
	bool last;
};

struct citadel_pb_resolved {
	bool present;
	struct citadel_bytes problem;
	struct citadel_pb_file_id file;
	struct citadel_bytes digest;
};

struct citadel_pb_relay {
	bool present;
	u64 id;
	struct citadel_pb_subject caller;
	bool admin;
	u64 handle;
	u32 action;
	struct citadel_bytes body;
	struct citadel_bytes object;
	bool damaged;
	u32 step;
	u32 index;
	struct citadel_pb_resolved resolved;
	struct citadel_bytes refusals;
	u32 pid;
	u32 peer;
	struct citadel_bytes privilege;
	struct citadel_bytes name;
	bool incomplete;
};

struct citadel_pb_relay_reply {
	bool present;
	u64 id;
	struct citadel_bytes body;
	bool granted;
	struct citadel_bytes label;
	bool descend;
	struct citadel_pb_errand errand;
	struct citadel_bytes privilege;
	u64 basis;
	bool may_tell;
	u32 token;
};

struct citadel_pb_kernel_record {
	struct citadel_pb_renew renew;
	struct citadel_pb_question question;
	struct citadel_pb_relay relay;
	struct citadel_pb_event event;
	struct citadel_pb_memento memento;
};

struct citadel_pb_monitor_record {
	struct citadel_pb_lease lease;
	struct citadel_pb_answer answer;
	struct citadel_pb_relay_reply reply;
	struct citadel_pb_anchor anchor;
	struct citadel_pb_epoch epoch;
	struct citadel_pb_memento memento;
};

struct citadel_pb_flow {
	u32 kind;
	bool read;
	bool write;
	u32 fd;
	struct citadel_bytes address;
	u32 port;
};

struct citadel_pb_request {
	u32 version;
	u32 action;
	struct citadel_bytes body;
	u32 fd;
	bool recursive;
	bool strip;
	bool keep_output;
	bool own_label;
	bool freeze;
	u32 target_fd;
	u64 delegation;
	struct citadel_bytes flows;
	bool for_good;
	bool quick;
};

struct citadel_pb_status {
	bool present;
	struct citadel_bytes monitor_key;
	bool key_from_command_line;
	bool connected;
	u32 lease_ms;
	u64 questions;
	u64 refusals;
	u64 reservations;
	u64 labels;
	bool hardened;
	u64 walked;
};

struct citadel_pb_labelling {
	bool present;
	u64 changed;
	u64 unchanged;
	u64 busy;
	u64 failed;
	u64 links_out;
	u64 named_outside;
};

struct citadel_pb_reply {
	u32 error;
	struct citadel_bytes reason;
	struct citadel_bytes body;
	struct citadel_pb_status status;
	struct citadel_pb_labelling labelling;
	u64 delegation;
	struct citadel_bytes verdicts;
	bool replaced;
	bool first_label;
};

extern const struct citadel_pb_table citadel_delegation_table;
extern const struct citadel_pb_table citadel_flow_table;
extern const struct citadel_pb_table citadel_refusal_table;
extern const struct citadel_pb_table citadel_kernel_record_table;
extern const struct citadel_pb_table citadel_monitor_record_table;
extern const struct citadel_pb_table citadel_request_table;
extern const struct citadel_pb_table citadel_reply_table;

#endif /* _SECURITY_CITADEL_MESSAGES_H */
