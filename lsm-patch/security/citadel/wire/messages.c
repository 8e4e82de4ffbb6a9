// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The messages that the kernel reads and writes
 *
 * Do not edit. "make messages" writes this from link.proto and client.proto, which
 * also document each message.
 */

#include <linux/array_size.h>
#include <linux/build_bug.h>
#include <linux/stddef.h>

#include "messages.h"

#define FIELD(message, member, type) \
	{ CITADEL_PB_##type, offsetof(struct citadel_pb_##message, member), NULL }
#define NESTED(message, member, type) \
	{ CITADEL_PB_MESSAGE, offsetof(struct citadel_pb_##message, member), &type##_table }
#define TABLE(message) \
	{ message##_fields, ARRAY_SIZE(message##_fields), sizeof(struct citadel_pb_##message) }

static const struct citadel_pb_field renew_fields[] = {
	FIELD(renew, id, U64),
};

static const struct citadel_pb_table renew_table = TABLE(renew);

static const struct citadel_pb_field subject_fields[] = {
	FIELD(subject, label, BYTES),
	FIELD(subject, uid, U32),
	FIELD(subject, gid, U32),
	FIELD(subject, groups, BYTES),
	FIELD(subject, program, FIXED64),
	FIELD(subject, stripped, BOOL),
	FIELD(subject, token, U32),
	FIELD(subject, frozen, BOOL),
	FIELD(subject, delegations, BYTES),
	FIELD(subject, account, U32),
};

static const struct citadel_pb_table subject_table = TABLE(subject);

static const struct citadel_pb_field destination_fields[] = {
	FIELD(destination, kind, U32),
	FIELD(destination, address, BYTES),
	FIELD(destination, port, U32),
	FIELD(destination, named_files, BYTES),
	FIELD(destination, output, BOOL),
	FIELD(destination, site, BYTES),
	FIELD(destination, output_kind, U32),
};

static const struct citadel_pb_table destination_table = TABLE(destination);

static const struct citadel_pb_field question_fields[] = {
	FIELD(question, id, U64),
	NESTED(question, subject, subject),
	FIELD(question, operation, U32),
	FIELD(question, object, BYTES),
	NESTED(question, destination, destination),
	FIELD(question, time, U64),
	FIELD(question, can_report, BOOL),
};

static const struct citadel_pb_table question_table = TABLE(question);

static const struct citadel_pb_field file_id_fields[] = {
	FIELD(file_id, inode, U64),
	FIELD(file_id, handle, BYTES),
};

static const struct citadel_pb_table file_id_table = TABLE(file_id);

static const struct citadel_pb_field resolved_fields[] = {
	FIELD(resolved, problem, BYTES),
	NESTED(resolved, file, file_id),
	FIELD(resolved, digest, BYTES),
	FIELD(resolved, head, BYTES),
};

static const struct citadel_pb_table resolved_table = TABLE(resolved);

static const struct citadel_pb_field shared_network_fields[] = {
	FIELD(shared_network, serial, U64),
	FIELD(shared_network, number, U32),
	FIELD(shared_network, name, BYTES),
	FIELD(shared_network, address, BYTES),
	FIELD(shared_network, term, U64),
};

static const struct citadel_pb_table shared_network_table = TABLE(shared_network);

static const struct citadel_pb_field relay_fields[] = {
	FIELD(relay, id, U64),
	NESTED(relay, caller, subject),
	FIELD(relay, admin, BOOL),
	FIELD(relay, handle, U64),
	FIELD(relay, action, U32),
	FIELD(relay, body, BYTES),
	FIELD(relay, object, BYTES),
	FIELD(relay, damaged, BOOL),
	FIELD(relay, step, U32),
	FIELD(relay, index, U32),
	NESTED(relay, resolved, resolved),
	FIELD(relay, refusals, BYTES),
	FIELD(relay, pid, U32),
	FIELD(relay, peer, U32),
	FIELD(relay, privilege, BYTES),
	FIELD(relay, name, BYTES),
	FIELD(relay, incomplete, BOOL),
	FIELD(relay, for_pass, BOOL),
	NESTED(relay, pass, destination),
	FIELD(relay, for_link, BOOL),
	NESTED(relay, shared, shared_network),
};

static const struct citadel_pb_table relay_table = TABLE(relay);

static const struct citadel_pb_field refusal_fields[] = {
	NESTED(refusal, question, question),
	FIELD(refusal, reason, BYTES),
	FIELD(refusal, object, BYTES),
	FIELD(refusal, command, BYTES),
	FIELD(refusal, pid, U32),
	FIELD(refusal, time, U64),
	FIELD(refusal, executable, BYTES),
};

const struct citadel_pb_table citadel_refusal_table = TABLE(refusal);

static const struct citadel_pb_field event_fields[] = {
	FIELD(event, kind, U32),
	NESTED(event, details, citadel_refusal),
	FIELD(event, label, BYTES),
	FIELD(event, count, U64),
	FIELD(event, files, U64),
};

static const struct citadel_pb_table event_table = TABLE(event);

static const struct citadel_pb_field checkpoint_fields[] = {
	FIELD(checkpoint, data, BYTES),
};

static const struct citadel_pb_table checkpoint_table = TABLE(checkpoint);

static const struct citadel_pb_field kernel_record_fields[] = {
	NESTED(kernel_record, renew, renew),
	NESTED(kernel_record, question, question),
	NESTED(kernel_record, relay, relay),
	NESTED(kernel_record, event, event),
	NESTED(kernel_record, checkpoint, checkpoint),
};

const struct citadel_pb_table citadel_kernel_record_table = TABLE(kernel_record);

static const struct citadel_pb_field lease_fields[] = {
	FIELD(lease, id, U64),
	FIELD(lease, lease_ms, U32),
	FIELD(lease, wait_ms, U32),
	FIELD(lease, epoch_ends_ms, U32),
};

static const struct citadel_pb_table lease_table = TABLE(lease);

static const struct citadel_pb_field answer_fields[] = {
	FIELD(answer, id, U64),
	FIELD(answer, verdict, U32),
	FIELD(answer, unconditional, U32),
	FIELD(answer, label, BYTES),
	FIELD(answer, report, BOOL),
	FIELD(answer, passing, BOOL),
};

static const struct citadel_pb_table answer_table = TABLE(answer);

static const struct citadel_pb_field instruction_fields[] = {
	FIELD(instruction, kind, U32),
	FIELD(instruction, index, U32),
	FIELD(instruction, path, BYTES),
	FIELD(instruction, file_kind, U32),
	NESTED(instruction, file, file_id),
	FIELD(instruction, last, BOOL),
	FIELD(instruction, refresh, BOOL),
};

static const struct citadel_pb_table instruction_table = TABLE(instruction);

static const struct citadel_pb_field tunnel_fields[] = {
	FIELD(tunnel, network, U64),
	FIELD(tunnel, term, U64),
	FIELD(tunnel, private_key, BYTES),
	FIELD(tunnel, port, U32),
	FIELD(tunnel, address, BYTES),
	FIELD(tunnel, peer_key, BYTES),
	NESTED(tunnel, endpoint, destination),
};

static const struct citadel_pb_table tunnel_table = TABLE(tunnel);

static const struct citadel_pb_field relay_reply_fields[] = {
	FIELD(relay_reply, id, U64),
	FIELD(relay_reply, body, BYTES),
	FIELD(relay_reply, granted, BOOL),
	FIELD(relay_reply, label, BYTES),
	FIELD(relay_reply, descend, BOOL),
	NESTED(relay_reply, instruction, instruction),
	FIELD(relay_reply, privilege, BYTES),
	FIELD(relay_reply, basis, U64),
	FIELD(relay_reply, may_tell, BOOL),
	FIELD(relay_reply, token, U32),
	FIELD(relay_reply, cause, BYTES),
	NESTED(relay_reply, refused, question),
	FIELD(relay_reply, own_address, BYTES),
	NESTED(relay_reply, tunnel, tunnel),
};

static const struct citadel_pb_table relay_reply_table = TABLE(relay_reply);

static const struct citadel_pb_field named_file_fields[] = {
	FIELD(named_file, id, FIXED64),
	FIELD(named_file, kind, U32),
	NESTED(named_file, file, file_id),
	FIELD(named_file, digest, BYTES),
	FIELD(named_file, path, BYTES),
};

static const struct citadel_pb_table named_file_table = TABLE(named_file);

static const struct citadel_pb_field epoch_fields[] = {
	FIELD(epoch, id, FIXED64),
};

static const struct citadel_pb_table epoch_table = TABLE(epoch);

static const struct citadel_pb_field monitor_record_fields[] = {
	NESTED(monitor_record, lease, lease),
	NESTED(monitor_record, answer, answer),
	NESTED(monitor_record, reply, relay_reply),
	NESTED(monitor_record, named_file, named_file),
	NESTED(monitor_record, epoch, epoch),
	NESTED(monitor_record, checkpoint, checkpoint),
};

const struct citadel_pb_table citadel_monitor_record_table = TABLE(monitor_record);

static const struct citadel_pb_field errand_fields[] = {
	FIELD(errand, kind, U32),
	FIELD(errand, socket, U32),
	FIELD(errand, caller, U32),
	FIELD(errand, target, U32),
	FIELD(errand, address, BYTES),
	FIELD(errand, port, U32),
	FIELD(errand, term, U64),
	FIELD(errand, ipv6, BOOL),
	FIELD(errand, udp, BOOL),
	FIELD(errand, network, U64),
	FIELD(errand, changes, U64),
};

static const struct citadel_pb_table errand_table = TABLE(errand);

static const struct citadel_pb_field request_fields[] = {
	FIELD(request, version, U32),
	FIELD(request, action, U32),
	FIELD(request, body, BYTES),
	FIELD(request, fd, U32),
	FIELD(request, recursive, BOOL),
	FIELD(request, strip, BOOL),
	FIELD(request, keep_output, BOOL),
	FIELD(request, own_label, BOOL),
	FIELD(request, freeze, BOOL),
	FIELD(request, target_fd, U32),
	FIELD(request, delegation, U64),
	FIELD(request, flows, BYTES),
	FIELD(request, for_good, BOOL),
	FIELD(request, quick, BOOL),
	FIELD(request, last_label, BOOL),
	NESTED(request, errand, errand),
	FIELD(request, keep_archive, BOOL),
	FIELD(request, head, BOOL),
	FIELD(request, only_below, BOOL),
	FIELD(request, network, BYTES),
};

const struct citadel_pb_table citadel_request_table = TABLE(request);

static const struct citadel_pb_field kernel_status_fields[] = {
	FIELD(kernel_status, monitor_key, BYTES),
	FIELD(kernel_status, key_from_command_line, BOOL),
	FIELD(kernel_status, connected, BOOL),
	FIELD(kernel_status, lease_ms, U32),
	FIELD(kernel_status, questions, U64),
	FIELD(kernel_status, refusals, U64),
	FIELD(kernel_status, reservations, U64),
	FIELD(kernel_status, labels, U64),
	FIELD(kernel_status, hardened, BOOL),
	FIELD(kernel_status, walked, U64),
	FIELD(kernel_status, gateway, BOOL),
};

static const struct citadel_pb_table kernel_status_table = TABLE(kernel_status);

static const struct citadel_pb_field labelling_fields[] = {
	FIELD(labelling, changed, U64),
	FIELD(labelling, unchanged, U64),
	FIELD(labelling, busy, U64),
	FIELD(labelling, failed, U64),
	FIELD(labelling, links_out, U64),
	FIELD(labelling, named_outside, U64),
};

static const struct citadel_pb_table labelling_table = TABLE(labelling);

static const struct citadel_pb_field outcome_fields[] = {
	FIELD(outcome, fd, U32),
	FIELD(outcome, account, U32),
	FIELD(outcome, label, BYTES),
	FIELD(outcome, caller, U32),
	FIELD(outcome, term, U64),
	FIELD(outcome, networks, BYTES),
	FIELD(outcome, changes, U64),
};

static const struct citadel_pb_table outcome_table = TABLE(outcome);

static const struct citadel_pb_field reply_fields[] = {
	FIELD(reply, error, U32),
	FIELD(reply, reason, BYTES),
	FIELD(reply, body, BYTES),
	NESTED(reply, status, kernel_status),
	NESTED(reply, labelling, labelling),
	FIELD(reply, delegation, U64),
	FIELD(reply, verdicts, BYTES),
	FIELD(reply, replaced, BOOL),
	FIELD(reply, first_label, BOOL),
	NESTED(reply, outcome, outcome),
};

const struct citadel_pb_table citadel_reply_table = TABLE(reply);

static const struct citadel_pb_field delegation_fields[] = {
	FIELD(delegation, serial, U64),
	FIELD(delegation, privilege, BYTES),
};

const struct citadel_pb_table citadel_delegation_table = TABLE(delegation);

static const struct citadel_pb_field flow_fields[] = {
	FIELD(flow, kind, U32),
	FIELD(flow, read, BOOL),
	FIELD(flow, write, BOOL),
	FIELD(flow, fd, U32),
	FIELD(flow, address, BYTES),
	FIELD(flow, port, U32),
};

const struct citadel_pb_table citadel_flow_table = TABLE(flow);
