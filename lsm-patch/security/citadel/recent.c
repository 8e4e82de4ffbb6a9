// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The open files that a task has lately used by a ruling
 */

#include "recent.h"

/* The answer to @question, which was about an open file, allowed it for @era. */
void citadel_remember(const struct citadel_object *object, const struct citadel_question *question,
		      unsigned long era)
{
	struct citadel_recent *recent = &citadel_task(current)->recent;
	struct citadel_recent_file *known;
	u64 serial;

	/* The place may be by the anchors of another policy. */
	if (era != object->found.era)
		return;

	if (recent->era != era || recent->renames != object->found.renames ||
	    memcmp(&recent->subject, &question->subject, sizeof(recent->subject))) {
		memset(recent->files, 0, sizeof(recent->files));
		recent->subject = question->subject;
		recent->era = era;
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
