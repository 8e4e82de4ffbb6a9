// SPDX-License-Identifier: Apache-2.0
#include "monitor/requests/transfer.h"

#include <stdlib.h>
#include <string.h>

/* The monitor is not told when a client goes away, so a new upload displaces any other. */
static bool start_upload(struct staging *staging, struct exchange *exchange, uint64_t total)
{
	if (!total)
		return FAIL(&exchange->problem, INVALID, "the bundle is empty");
	if (total > BUNDLE_MAX_SIZE)
		return FAIL(&exchange->problem, LIMIT, "a bundle may be at most %zu MiB",
			    BUNDLE_MAX_SIZE >> 20);
	staging_discard(staging);
	staging->handle = exchange->relay->handle;
	staging->file = (ProtobufCBinaryData){ total, malloc(total) };
	return staging->file.data || FAIL(&exchange->problem, LIMIT, "out of memory");
}

bool handle_upload(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__UploadCall *upload = exchange->call->upload;
	struct staging *staging = &monitor->staging;
	struct problem *problem = &exchange->problem;

	if (upload->offset == 0 && !start_upload(staging, exchange, upload->total))
		return false;
	if (!staging_belongs_to(staging, exchange->relay))
		return FAIL(problem, REFUSED, "the start of this bundle is gone: " STAGING_GONE);
	if (upload->offset != staging->received || upload->total != staging->file.len ||
	    upload->data.len > staging->file.len - staging->received)
		return FAIL(problem, INVALID, "this piece does not follow on from byte %zu of %zu",
			    staging->received, staging->file.len);
	if (upload->data.len)
		memcpy(staging->file.data + staging->received, upload->data.data, upload->data.len);
	staging->received += upload->data.len;
	return true;
}

bool handle_download(struct monitor *monitor, struct exchange *exchange)
{
	Citadel__Piece *piece = arena_message(&exchange->arena, &citadel__piece__descriptor);
	uint64_t offset = exchange->call->download->offset;
	struct state state = state_read(&monitor->sql);

	if (!arena_succeeded(&exchange->arena, &exchange->problem))
		return false;
	if (!state.size)
		return FAIL(&exchange->problem, NOT_FOUND, "no policy has been applied");
	piece->serial = state.serial;
	piece->total = state.size;
	/* Past the end is no error: a shorter bundle may have come in, as `serial` will show. */
	if (offset < state.size)
		piece->data = state_read_piece(&monitor->sql, offset, &exchange->arena);
	exchange->result.result_case = CITADEL__RESULT__RESULT_PIECE;
	exchange->result.piece = piece;
	return true;
}
