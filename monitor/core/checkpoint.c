// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/checkpoint.h"

#include <endian.h>
#include <string.h>

#include "monitor/host/diagnostics.h"

#define MEMENTO_FORMAT 1

_Static_assert(sizeof(struct memento) == 88, "it is sent as it lies, so it must have no padding");

/* Turns a memento into the form that the kernel keeps, which is little-endian, or back. */
static struct memento convert(struct memento memento)
{
	memento.format = htole64(memento.format);
	memento.store.version = htole64(memento.store.version);
	memento.log.version = htole64(memento.log.version);
	return memento;
}

bool monitor_receive_checkpoint(struct monitor *monitor)
{
	SCOPED_ARENA arena = { .budget = BATCH_BUDGET };
	struct memento *memento = &monitor->memento;
	Citadel__ToMonitor *batch;
	ProtobufCBinaryData data;

	if (!link_receive(&monitor->link, &arena, &batch))
		return false;
	if (batch->n_records != 1 ||
	    batch->records[0]->record_case != CITADEL__KERNEL_RECORD__RECORD_MEMENTO)
		DIE("the kernel sent a frame that is malformed or out of turn");
	data = batch->records[0]->memento->data;
	if (data.len == sizeof(*memento))
		*memento = convert(*(struct memento *)memcpy(memento, data.data, data.len));
	if (data.len && memento->format != MEMENTO_FORMAT)
		DIE("a newer monitor has run in this boot; start that one, or reboot");
	return true;
}

void monitor_send_memento(struct monitor *monitor)
{
	Citadel__Memento record = CITADEL__MEMENTO__INIT;
	struct head *head = &monitor->store.journal.head;
	struct memento memento;

	journal_note_log(&monitor->store.journal, writer_written(&monitor->audit.writer));
	memento = (struct memento){ MEMENTO_FORMAT, head->latest, head->log };
	if (memcmp(&memento, &monitor->memento, sizeof(memento)) == 0)
		return;
	monitor->memento = memento;
	memento = convert(memento);
	record.data = (ProtobufCBinaryData){ sizeof(memento), (uint8_t *)&memento };
	LINK_SEND(&monitor->link, MEMENTO, .memento = &record);
}
