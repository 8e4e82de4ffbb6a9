// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Questions as the monitor sees them
 *
 * A message that is filled in here borrows from the arguments.
 */

#include <linux/cred.h>
#include <net/ipv6.h>

#include "state/output.h"
#include "state/question.h"

void citadel_subject_to_pb(struct citadel_pb_subject *pb, struct citadel_groups *room,
			   const struct citadel_subject *subject, const struct group_info *groups)
{
	int count = groups ? min(groups->ngroups, CITADEL_MAX_GROUPS) : 0;

	for (int i = 0; i < count; i++)
		room->ids[i] = cpu_to_le32(from_kgid(&init_user_ns, groups->gid[i]));

	*pb = (struct citadel_pb_subject){
		.present = true,
		.label = citadel_label_id(subject->label),
		.uid = from_kuid(&init_user_ns, subject->uid),
		.gid = from_kgid(&init_user_ns, subject->gid),
		.groups = { (const u8 *)room->ids, count * sizeof(room->ids[0]) },
		.program = subject->program,
		.token = subject->token,
		.frozen = subject->frozen,
	};
}

/* The rest of @pb has been filled in. */
void citadel_account_to_pb(struct citadel_pb_subject *pb, kuid_t account)
{
	u32 user = from_kuid(&init_user_ns, account);

	pb->account = user == pb->uid ? 0 : user;
}

static void destination_to_pb(struct citadel_pb_destination *pb,
			      const struct citadel_destination *dest)
{
	enum citadel_output_kind output = FIELD_GET(CITADEL_OUTPUT_KIND, dest->output);

	*pb = (struct citadel_pb_destination){
		.present = true,
		.kind = dest->kind,
		.port = dest->port,
		.output = output && output != CITADEL_OUTPUT_ARCHIVE,
		.output_kind = output,
	};

	if (dest->kind == CITADEL_DESTINATION_SITE && ipv6_addr_any(&dest->address))
		return;
	if (dest->kind == CITADEL_DESTINATION_CONNECT || dest->kind == CITADEL_DESTINATION_PEER ||
	    dest->kind == CITADEL_DESTINATION_LOOPBACK || dest->kind == CITADEL_DESTINATION_SITE) {
		pb->address.data = dest->address.s6_addr;
		pb->address.len = sizeof(dest->address);
		return;
	}
	pb->named_files.data = (const u8 *)dest->named_files;
	for (int i = 0; i < CITADEL_MAX_MATCHES && dest->named_files[i]; i++)
		pb->named_files.len += sizeof(dest->named_files[0]);
}

void citadel_question_to_pb(struct citadel_pb_question *pb, struct citadel_groups *room,
			    const struct citadel_question *question,
			    const struct group_info *groups)
{
	*pb = (struct citadel_pb_question){
		.present = true,
		.operation = question->operation,
		.object = citadel_label_id(question->object),
	};
	citadel_subject_to_pb(&pb->subject, room, &question->subject, groups);
	destination_to_pb(&pb->destination, &question->dest);
}
