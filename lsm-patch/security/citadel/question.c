// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Questions as the monitor sees them
 *
 * A message that is filled in here borrows from the arguments.
 */

#include <linux/cred.h>

#include "question.h"

void citadel_subject_to_pb(struct citadel_pb_subject *pb, struct citadel_groups *room,
			   const struct citadel_subject *subject,
			   const struct group_info *groups)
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

static void place_to_pb(struct citadel_pb_place *pb, const struct citadel_place *place)
{
	*pb = (struct citadel_pb_place){
		.present = true,
		.kind = place->kind,
		.port = place->port,
		.output = place->output,
	};

	if (place->kind == CITADEL_PLACE_CONNECT) {
		pb->address.data = place->address.s6_addr;
		pb->address.len = sizeof(place->address);
		return;
	}
	pb->anchors.data = (const u8 *)place->anchors;
	for (int i = 0; i < CITADEL_MAX_PLACE_ANCHORS && place->anchors[i]; i++)
		pb->anchors.len += sizeof(place->anchors[0]);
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
	place_to_pb(&pb->place, &question->place);
}
