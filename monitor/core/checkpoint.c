// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/checkpoint.h"

#include <endian.h>
#include <string.h>

#include "monitor/host/diagnostics.h"

#define CHECKPOINT_FORMAT 1

_Static_assert(sizeof(struct checkpoint) == 88,
	       "it is sent as it lies, so it must have no padding");

/* Turns a checkpoint into the form that the kernel keeps, which is little-endian, or back. */
static struct checkpoint convert(struct checkpoint checkpoint)
{
	checkpoint.format = htole64(checkpoint.format);
	checkpoint.store.version = htole64(checkpoint.store.version);
	checkpoint.log.version = htole64(checkpoint.log.version);
	return checkpoint;
}

bool monitor_receive_checkpoint(struct monitor *monitor)
{
	SCOPED_ARENA arena = { .budget = BATCH_BUDGET };
	struct checkpoint *checkpoint = &monitor->checkpoint;
	Citadel__ToMonitor *batch;
	ProtobufCBinaryData data;

	if (!link_receive(&monitor->link, &arena, &batch))
		return false;
	if (batch->n_records != 1 ||
	    batch->records[0]->record_case != CITADEL__KERNEL_RECORD__RECORD_CHECKPOINT)
		DIE("the kernel sent a frame that is malformed or out of turn");
	data = batch->records[0]->checkpoint->data;
	if (data.len == sizeof(*checkpoint))
		*checkpoint =
			convert(*(struct checkpoint *)memcpy(checkpoint, data.data, data.len));
	if (data.len && checkpoint->format != CHECKPOINT_FORMAT)
		DIE("a newer monitor has run in this boot; start that one, or reboot");
	return true;
}

void monitor_send_checkpoint(struct monitor *monitor)
{
	Citadel__Checkpoint record = CITADEL__CHECKPOINT__INIT;
	struct head *head = &monitor->store.journal.head;
	struct checkpoint checkpoint;

	journal_note_log(&monitor->store.journal, writer_written(&monitor->audit.writer));
	checkpoint = (struct checkpoint){ CHECKPOINT_FORMAT, head->latest, head->log };
	/* The right store may yet be put back in this boot. */
	if (monitor->binding.unconfirmed ||
	    memcmp(&checkpoint, &monitor->checkpoint, sizeof(checkpoint)) == 0)
		return;
	monitor->checkpoint = checkpoint;
	checkpoint = convert(checkpoint);
	record.data = (ProtobufCBinaryData){ sizeof(checkpoint), (uint8_t *)&checkpoint };
	LINK_SEND(&monitor->link, CHECKPOINT, .checkpoint = &record);
}
