// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The messages that the kernel reads and writes
 *
 * Each table lists a message's fields in the order of their numbers.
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

static const struct citadel_pb_field delegation_fields[] = {
	FIELD(delegation, serial, U64),
	FIELD(delegation, privilege, BYTES),
};

const struct citadel_pb_table citadel_delegation_table = TABLE(delegation);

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

static const struct citadel_pb_field place_fields[] = {
	FIELD(place, kind, U32),
	FIELD(place, address, BYTES),
	FIELD(place, port, U32),
	FIELD(place, anchors, BYTES),
	FIELD(place, output, BOOL),
};

static const struct citadel_pb_table place_table = TABLE(place);

static const struct citadel_pb_field question_fields[] = {
	FIELD(question, id, U64),
	NESTED(question, subject, subject),
	FIELD(question, operation, U32),
	FIELD(question, object, BYTES),
	NESTED(question, place, place),
	FIELD(question, time, U64),
	FIELD(question, can_report, BOOL),
};

static const struct citadel_pb_table question_table = TABLE(question);

static const struct citadel_pb_field answer_fields[] = {
	FIELD(answer, id, U64),
	FIELD(answer, verdict, U32),
	FIELD(answer, unconditional, U32),
	FIELD(answer, label, BYTES),
	FIELD(answer, report, BOOL),
	FIELD(answer, passing, BOOL),
};

static const struct citadel_pb_table answer_table = TABLE(answer);

static const struct citadel_pb_field refusal_fields[] = {
	NESTED(refusal, question, question),
	FIELD(refusal, reason, BYTES),
	FIELD(refusal, object, BYTES),
	FIELD(refusal, command, BYTES),
	FIELD(refusal, pid, U32),
	FIELD(refusal, time, U64),
};

const struct citadel_pb_table citadel_refusal_table = TABLE(refusal);

static const struct citadel_pb_field event_fields[] = {
	FIELD(event, kind, U32),
	NESTED(event, facts, citadel_refusal),
	FIELD(event, label, BYTES),
	FIELD(event, count, U64),
	FIELD(event, files, U64),
};

static const struct citadel_pb_table event_table = TABLE(event);

static const struct citadel_pb_field memento_fields[] = {
	FIELD(memento, data, BYTES),
};

static const struct citadel_pb_table memento_table = TABLE(memento);

static const struct citadel_pb_field file_id_fields[] = {
	FIELD(file_id, inode, U64),
	FIELD(file_id, handle, BYTES),
};

static const struct citadel_pb_table file_id_table = TABLE(file_id);

static const struct citadel_pb_field anchor_fields[] = {
	FIELD(anchor, id, FIXED64),
	FIELD(anchor, kind, U32),
	NESTED(anchor, file, file_id),
	FIELD(anchor, digest, BYTES),
	FIELD(anchor, path, BYTES),
};

static const struct citadel_pb_table anchor_table = TABLE(anchor);

static const struct citadel_pb_field epoch_fields[] = {
	FIELD(epoch, id, FIXED64),
};

static const struct citadel_pb_table epoch_table = TABLE(epoch);

static const struct citadel_pb_field renew_fields[] = {
	FIELD(renew, id, U64),
};

static const struct citadel_pb_table renew_table = TABLE(renew);

static const struct citadel_pb_field lease_fields[] = {
	FIELD(lease, id, U64),
	FIELD(lease, lease_ms, U32),
	FIELD(lease, wait_ms, U32),
	FIELD(lease, epoch_ends_ms, U32),
};

static const struct citadel_pb_table lease_table = TABLE(lease);

static const struct citadel_pb_field errand_fields[] = {
	FIELD(errand, kind, U32),
	FIELD(errand, index, U32),
	FIELD(errand, path, BYTES),
	FIELD(errand, anchor, U32),
	NESTED(errand, file, file_id),
	FIELD(errand, last, BOOL),
};

static const struct citadel_pb_table errand_table = TABLE(errand);

static const struct citadel_pb_field resolved_fields[] = {
	FIELD(resolved, problem, BYTES),
	NESTED(resolved, file, file_id),
	FIELD(resolved, digest, BYTES),
};

static const struct citadel_pb_table resolved_table = TABLE(resolved);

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
};

static const struct citadel_pb_table relay_table = TABLE(relay);

static const struct citadel_pb_field relay_reply_fields[] = {
	FIELD(relay_reply, id, U64),
	FIELD(relay_reply, body, BYTES),
	FIELD(relay_reply, granted, BOOL),
	FIELD(relay_reply, label, BYTES),
	FIELD(relay_reply, descend, BOOL),
	NESTED(relay_reply, errand, errand),
	FIELD(relay_reply, privilege, BYTES),
	FIELD(relay_reply, basis, U64),
	FIELD(relay_reply, may_tell, BOOL),
	FIELD(relay_reply, token, U32),
};

static const struct citadel_pb_table relay_reply_table = TABLE(relay_reply);

static const struct citadel_pb_field kernel_record_fields[] = {
	NESTED(kernel_record, renew, renew),
	NESTED(kernel_record, question, question),
	NESTED(kernel_record, relay, relay),
	NESTED(kernel_record, event, event),
	NESTED(kernel_record, memento, memento),
};

const struct citadel_pb_table citadel_kernel_record_table = TABLE(kernel_record);

static const struct citadel_pb_field monitor_record_fields[] = {
	NESTED(monitor_record, lease, lease),
	NESTED(monitor_record, answer, answer),
	NESTED(monitor_record, reply, relay_reply),
	NESTED(monitor_record, anchor, anchor),
	NESTED(monitor_record, epoch, epoch),
	NESTED(monitor_record, memento, memento),
};

const struct citadel_pb_table citadel_monitor_record_table = TABLE(monitor_record);

static const struct citadel_pb_field flow_fields[] = {
	FIELD(flow, kind, U32),
	FIELD(flow, read, BOOL),
	FIELD(flow, write, BOOL),
	FIELD(flow, fd, U32),
	FIELD(flow, address, BYTES),
	FIELD(flow, port, U32),
};

const struct citadel_pb_table citadel_flow_table = TABLE(flow);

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
};

const struct citadel_pb_table citadel_request_table = TABLE(request);

static const struct citadel_pb_field status_fields[] = {
	FIELD(status, monitor_key, BYTES),
	FIELD(status, key_from_command_line, BOOL),
	FIELD(status, connected, BOOL),
	FIELD(status, lease_ms, U32),
	FIELD(status, questions, U64),
	FIELD(status, refusals, U64),
	FIELD(status, reservations, U64),
	FIELD(status, labels, U64),
	FIELD(status, hardened, BOOL),
	FIELD(status, walked, U64),
};

static const struct citadel_pb_table status_table = TABLE(status);

static const struct citadel_pb_field labelling_fields[] = {
	FIELD(labelling, changed, U64),
	FIELD(labelling, unchanged, U64),
	FIELD(labelling, busy, U64),
	FIELD(labelling, failed, U64),
	FIELD(labelling, links_out, U64),
	FIELD(labelling, named_outside, U64),
};

static const struct citadel_pb_table labelling_table = TABLE(labelling);

static const struct citadel_pb_field reply_fields[] = {
	FIELD(reply, error, U32),
	FIELD(reply, reason, BYTES),
	FIELD(reply, body, BYTES),
	NESTED(reply, status, status),
	NESTED(reply, labelling, labelling),
	FIELD(reply, delegation, U64),
	FIELD(reply, verdicts, BYTES),
	FIELD(reply, replaced, BOOL),
	FIELD(reply, first_label, BOOL),
};

const struct citadel_pb_table citadel_reply_table = TABLE(reply);
