// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The open files and the peers that a task was lately allowed
 */

#include "decide/recent.h"
#include "state/file.h"

/* Returns the task's memory, emptied if it was of another subject or epoch. */
static struct citadel_recent *recent_for(const struct citadel_subject *subject, unsigned long epoch)
{
	struct citadel_recent *recent = &citadel_task(current)->recent;

	if (recent->epoch != epoch || memcmp(&recent->subject, subject, sizeof(*subject)))
		*recent = (struct citadel_recent){ .subject = *subject, .epoch = epoch };
	return recent;
}

/* The reservation for @question, which was about sending, allowed it for @epoch. */
void citadel_remember_peer(const struct citadel_question *question, unsigned long epoch)
{
	const struct citadel_destination *dest = &question->dest;
	struct citadel_recent_peer *known;
	struct citadel_recent *recent;

	/* Another socket with the same peer need not be an output. */
	if (question->object || question->operation != CITADEL_OPERATION_WRITE || dest->output ||
	    (dest->kind != CITADEL_DESTINATION_ACCEPT && dest->kind != CITADEL_DESTINATION_CONNECT))
		return;
	recent = recent_for(&question->subject, epoch);
	known = &recent->peers[dest->kind == CITADEL_DESTINATION_CONNECT];
	known->address = dest->address;
	known->port = dest->port;
}

/* The reservation for @question, which was about an open file, allowed it for @epoch. */
void citadel_remember_file(const struct citadel_object *object,
			   const struct citadel_question *question, unsigned long epoch)
{
	struct citadel_recent_file *known;
	struct citadel_recent *recent;
	u64 serial;

	/* The destination may have been found among another policy's named files. */
	if (epoch != object->found.epoch)
		return;
	recent = recent_for(&question->subject, epoch);
	if (recent->renames != object->found.renames) {
		memset(recent->files, 0, sizeof(recent->files));
		recent->renames = object->found.renames;
	}

	serial = citadel_serial(&citadel_file(object->found.file)->serial);
	known = &recent->files[serial % CITADEL_RECENT_FILES];
	if (known->serial != serial || known->label != question->object) {
		known->serial = serial;
		known->label = question->object;
		known->untried = MAY_READ | MAY_WRITE;
	}
	if (question->operation == CITADEL_OPERATION_READ)
		known->untried &= ~MAY_READ;
	else if (question->operation == CITADEL_OPERATION_WRITE)
		known->untried &= ~MAY_WRITE;
}
