/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The messages that the kernel reads and writes
 *
 * Do not edit. "make messages" writes this from link.proto and client.proto, which
 * also document each message.
 */

#ifndef _SECURITY_CITADEL_WIRE_MESSAGES_H
#define _SECURITY_CITADEL_WIRE_MESSAGES_H

#include "codec.h"

enum citadel_action {
	CITADEL_ACTION_CALL = 0,
	CITADEL_ACTION_STATUS = 1,
	CITADEL_ACTION_DESCRIBE = 2,
	CITADEL_ACTION_CHANGE = 3,
	CITADEL_ACTION_RELABEL = 4,
	CITADEL_ACTION_APPLY = 5,
	CITADEL_ACTION_WHY = 6,
	CITADEL_ACTION_DELEGATE = 7,
	CITADEL_ACTION_TAKE_BACK = 8,
	CITADEL_ACTION_PRESENT = 9,
	CITADEL_ACTION_RESERVE = 10,
	CITADEL_ACTION_PUBLISH = 11,
	CITADEL_ACTION_DESCRIBE_PROCESS = 12,
	CITADEL_ACTION_SURVEY = 13,
	CITADEL_ACTION_CONNECT_NETWORK = 14,
	CITADEL_ACTION_GATEWAY = 15,
	CITADEL_ACTION_EXAMINE = 16,
	CITADEL_ACTION_SIGN = 17,
	CITADEL_ACTION_SHARE_NETWORK = 18,
};

enum citadel_flow_kind {
	CITADEL_FLOW_FD = 0,
	CITADEL_FLOW_CONNECT = 1,
	CITADEL_FLOW_ACCEPT = 2,
};

enum citadel_errand_kind {
	CITADEL_ERRAND_UNSET = 0,
	CITADEL_ERRAND_AWAIT = 1,
	CITADEL_ERRAND_ADOPT = 2,
	CITADEL_ERRAND_SOCKET = 3,
	CITADEL_ERRAND_CATCH = 4,
	CITADEL_ERRAND_IDENTIFY = 5,
	CITADEL_ERRAND_ASK = 6,
	CITADEL_ERRAND_PASS = 7,
	CITADEL_ERRAND_WATCH = 8,
	CITADEL_ERRAND_OWNER = 9,
	CITADEL_ERRAND_AWAIT_SHARED = 10,
	CITADEL_ERRAND_LINK = 11,
};

enum citadel_frame_type {
	CITADEL_FRAME_UNSET = 0,
	CITADEL_FRAME_NOTICE = 1,
	CITADEL_FRAME_KEY = 2,
	CITADEL_FRAME_HANDSHAKE = 3,
	CITADEL_FRAME_SEALED = 4,
};

enum citadel_notice {
	CITADEL_NOTICE_UNSET = 0,
	CITADEL_NOTICE_NO_KEY = 1,
	CITADEL_NOTICE_ACCEPTED = 2,
	CITADEL_NOTICE_BUSY = 3,
	CITADEL_NOTICE_REFUSED = 4,
};

enum citadel_operation {
	CITADEL_OPERATION_UNSET = 0,
	CITADEL_OPERATION_READ = 1,
	CITADEL_OPERATION_WRITE = 2,
	CITADEL_OPERATION_LOOKUP = 3,
	CITADEL_OPERATION_CREATE = 4,
	CITADEL_OPERATION_HOLD = 5,
	CITADEL_OPERATION_JOIN = 6,
};

enum citadel_destination_kind {
	CITADEL_DESTINATION_NONE = 0,
	CITADEL_DESTINATION_CONNECT = 1,
	CITADEL_DESTINATION_ACCEPT = 2,
	CITADEL_DESTINATION_SOCKET = 3,
	CITADEL_DESTINATION_DIRECTORY = 4,
	CITADEL_DESTINATION_LOOPBACK = 5,
	CITADEL_DESTINATION_SITE = 6,
	CITADEL_DESTINATION_PEER = 7,
};

enum citadel_output_kind {
	CITADEL_OUTPUT_NONE = 0,
	CITADEL_OUTPUT_TERMINAL = 1,
	CITADEL_OUTPUT_FILE = 2,
	CITADEL_OUTPUT_PIPE = 3,
	CITADEL_OUTPUT_SOCKET = 4,
	CITADEL_OUTPUT_DEVICE = 5,
	CITADEL_OUTPUT_ARCHIVE = 6,
};

enum citadel_verdict {
	CITADEL_VERDICT_REFUSE = 0,
	CITADEL_VERDICT_ALLOW = 1,
	CITADEL_VERDICT_TAINT = 2,
};

enum citadel_event_kind {
	CITADEL_EVENT_UNSET = 0,
	CITADEL_EVENT_REFUSAL = 1,
	CITADEL_EVENT_CHANGE = 2,
	CITADEL_EVENT_RELABEL = 3,
	CITADEL_EVENT_DROPPED = 4,
	CITADEL_EVENT_PERMITTED = 5,
	CITADEL_EVENT_OUTPUT = 6,
	CITADEL_EVENT_LOST_LABEL = 7,
};

enum citadel_named_file_kind {
	CITADEL_NAMED_FILE_UNSET = 0,
	CITADEL_NAMED_FILE_PROGRAM = 1,
	CITADEL_NAMED_FILE_DIRECTORY = 2,
	CITADEL_NAMED_FILE_SOCKET = 3,
	CITADEL_NAMED_FILE_PATH = 4,
};

enum citadel_step {
	CITADEL_STEP_FIRST = 0,
	CITADEL_STEP_RESOLVED = 1,
	CITADEL_STEP_TRANSITION = 2,
	CITADEL_STEP_LABELLED = 3,
};

enum citadel_instruction_kind {
	CITADEL_INSTRUCTION_NONE = 0,
	CITADEL_INSTRUCTION_RESOLVE = 1,
	CITADEL_INSTRUCTION_LABEL = 2,
};

struct citadel_pb_renew {
	bool present;
	u64 id;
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

struct citadel_pb_destination {
	bool present;
	u32 kind;
	struct citadel_bytes address;
	u32 port;
	struct citadel_bytes named_files;
	bool output;
	struct citadel_bytes site;
	u32 output_kind;
};

struct citadel_pb_question {
	bool present;
	u64 id;
	struct citadel_pb_subject subject;
	u32 operation;
	struct citadel_bytes object;
	struct citadel_pb_destination destination;
	u64 time;
	bool can_report;
};

struct citadel_pb_file_id {
	bool present;
	u64 inode;
	struct citadel_bytes handle;
};

struct citadel_pb_resolved {
	bool present;
	struct citadel_bytes problem;
	struct citadel_pb_file_id file;
	struct citadel_bytes digest;
	struct citadel_bytes head;
};

struct citadel_pb_shared_network {
	bool present;
	u64 serial;
	u32 number;
	struct citadel_bytes name;
	struct citadel_bytes address;
	u64 term;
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
	bool for_pass;
	struct citadel_pb_destination pass;
	bool for_link;
	struct citadel_pb_shared_network shared;
};

struct citadel_pb_refusal {
	bool present;
	struct citadel_pb_question question;
	struct citadel_bytes reason;
	struct citadel_bytes object;
	struct citadel_bytes command;
	u32 pid;
	u64 time;
	struct citadel_bytes executable;
};

struct citadel_pb_event {
	bool present;
	u32 kind;
	struct citadel_pb_refusal details;
	struct citadel_bytes label;
	u64 count;
	u64 files;
};

struct citadel_pb_checkpoint {
	bool present;
	struct citadel_bytes data;
};

struct citadel_pb_kernel_record {
	struct citadel_pb_renew renew;
	struct citadel_pb_question question;
	struct citadel_pb_relay relay;
	struct citadel_pb_event event;
	struct citadel_pb_checkpoint checkpoint;
};

struct citadel_pb_lease {
	bool present;
	u64 id;
	u32 lease_ms;
	u32 wait_ms;
	u32 epoch_ends_ms;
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

struct citadel_pb_instruction {
	bool present;
	u32 kind;
	u32 index;
	struct citadel_bytes path;
	u32 file_kind;
	struct citadel_pb_file_id file;
	bool last;
	bool refresh;
};

struct citadel_pb_tunnel {
	bool present;
	u64 network;
	u64 term;
	struct citadel_bytes private_key;
	u32 port;
	struct citadel_bytes address;
	struct citadel_bytes peer_key;
	struct citadel_pb_destination endpoint;
};

struct citadel_pb_relay_reply {
	bool present;
	u64 id;
	struct citadel_bytes body;
	bool granted;
	struct citadel_bytes label;
	bool descend;
	struct citadel_pb_instruction instruction;
	struct citadel_bytes privilege;
	u64 basis;
	bool may_tell;
	u32 token;
	struct citadel_bytes cause;
	struct citadel_pb_question refused;
	struct citadel_bytes own_address;
	struct citadel_pb_tunnel tunnel;
};

struct citadel_pb_named_file {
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

struct citadel_pb_monitor_record {
	struct citadel_pb_lease lease;
	struct citadel_pb_answer answer;
	struct citadel_pb_relay_reply reply;
	struct citadel_pb_named_file named_file;
	struct citadel_pb_epoch epoch;
	struct citadel_pb_checkpoint checkpoint;
};

struct citadel_pb_errand {
	bool present;
	u32 kind;
	u32 socket;
	u32 caller;
	u32 target;
	struct citadel_bytes address;
	u32 port;
	u64 term;
	bool ipv6;
	bool udp;
	u64 network;
	u64 changes;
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
	bool last_label;
	struct citadel_pb_errand errand;
	bool keep_archive;
	bool head;
	bool only_below;
	struct citadel_bytes network;
};

struct citadel_pb_kernel_status {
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
	bool gateway;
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

struct citadel_pb_outcome {
	bool present;
	u32 fd;
	u32 account;
	struct citadel_bytes label;
	u32 caller;
	u64 term;
	struct citadel_bytes networks;
	u64 changes;
};

struct citadel_pb_reply {
	u32 error;
	struct citadel_bytes reason;
	struct citadel_bytes body;
	struct citadel_pb_kernel_status status;
	struct citadel_pb_labelling labelling;
	u64 delegation;
	struct citadel_bytes verdicts;
	bool replaced;
	bool first_label;
	struct citadel_pb_outcome outcome;
};

struct citadel_pb_delegation {
	u64 serial;
	struct citadel_bytes privilege;
};

struct citadel_pb_flow {
	u32 kind;
	bool read;
	bool write;
	u32 fd;
	struct citadel_bytes address;
	u32 port;
};

extern const struct citadel_pb_table citadel_kernel_record_table;
extern const struct citadel_pb_table citadel_monitor_record_table;
extern const struct citadel_pb_table citadel_request_table;
extern const struct citadel_pb_table citadel_reply_table;
extern const struct citadel_pb_table citadel_delegation_table;
extern const struct citadel_pb_table citadel_flow_table;
extern const struct citadel_pb_table citadel_refusal_table;

#endif /* _SECURITY_CITADEL_WIRE_MESSAGES_H */
