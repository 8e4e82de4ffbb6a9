// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The open files and the peers that a task has lately used by a ruling
 */

#include "recent.h"

/* Returns the task's memory, emptied if it was of another subject or era. */
static struct citadel_recent *recent_for(const struct citadel_subject *subject, unsigned long era)
{
	struct citadel_recent *recent = &citadel_task(current)->recent;

	if (recent->era != era || memcmp(&recent->subject, subject, sizeof(*subject)))
		*recent = (struct citadel_recent){ .subject = *subject, .era = era };
	return recent;
}

/* The answer to @question, which was about sending, allowed it for @era. */
void citadel_remember_peer(const struct citadel_question *question, unsigned long era)
{
	const struct citadel_place *place = &question->place;
	struct citadel_recent_peer *known;

	/* Another socket with the same peer need not be an output. */
	if (question->object || question->operation != CITADEL_OP_WRITE || place->output ||
	    (place->kind != CITADEL_PLACE_ACCEPT && place->kind != CITADEL_PLACE_CONNECT))
		return;
	known = &recent_for(&question->subject, era)->peers[place->kind == CITADEL_PLACE_CONNECT];
	known->address = place->address;
	known->port = place->port;
}

/* The answer to @question, which was about an open file, allowed it for @era. */
void citadel_remember_file(const struct citadel_object *object,
			   const struct citadel_question *question, unsigned long era)
{
	struct citadel_recent_file *known;
	struct citadel_recent *recent;
	u64 serial;

	/* The place may be by the anchors of another policy. */
	if (era != object->found.era)
		return;
	recent = recent_for(&question->subject, era);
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
	if (question->operation == CITADEL_OP_READ)
		known->untried &= ~MAY_READ;
	else if (question->operation == CITADEL_OP_WRITE)
		known->untried &= ~MAY_WRITE;
}
