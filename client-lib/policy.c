// SPDX-License-Identifier: Apache-2.0
/* Carrying bundles to and from the monitor in pieces. */
#include <errno.h>
#include <string.h>

#include "client-lib/internal.h"

#define MAX_BUNDLE ((size_t)64 << 20)
/* Leaves room in a body for the fields around the data. */
#define PIECE_SIZE 32000
#define DOWNLOAD_ATTEMPTS 4

static int upload_piece(const struct device *device, const uint8_t *bundle, size_t size,
			size_t offset)
{
	AUTO_RESULT void *scratch = result_new(0);
	Citadel__UploadCall upload = CITADEL__UPLOAD_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);

	upload.offset = offset;
	upload.total = size;
	upload.data.data = (uint8_t *)bundle + offset;
	upload.data.len = size - offset < PIECE_SIZE ? size - offset : PIECE_SIZE;
	call.call_case = CITADEL__CALL__CALL_UPLOAD;
	call.upload = &upload;
	return scratch ? device_exchange(device, &exchange, scratch) : -1;
}

int citadel_policy_apply(const void *bundle, size_t size, struct citadel_labelling **labelling)
{
	AUTO_RESULT struct citadel_labelling *result = result_new(sizeof(*result));
	Citadel__ApplyCall empty = CITADEL__APPLY_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_APPLY, &call);
	/* An upload belongs to the descriptor that it was made on. */
	AUTO_DEVICE struct device device;

	*labelling = NULL;
	if (device_open(&device) < 0 || !result)
		return -1;
	if (!size || size > MAX_BUNDLE)
		return fail(EINVAL, "a bundle cannot be empty or larger than 64 MiB");
	for (size_t offset = 0; offset < size; offset += PIECE_SIZE)
		if (upload_piece(&device, bundle, size, offset) < 0)
			return -1;
	call.call_case = CITADEL__CALL__CALL_APPLY;
	call.apply = &empty;
	if (device_exchange(&device, &exchange, result) < 0)
		return -1;
	copy_labelling(result, exchange.reply);
	*labelling = TAKE(result);
	return 0;
}

struct download {
	struct citadel_bytes *bundle;
	uint8_t *data;
	size_t offset;
	uint64_t serial;
};

static int download_piece(const struct device *device, struct download *download)
{
	AUTO_RESULT void *scratch = result_new(0);
	Citadel__DownloadCall ask = CITADEL__DOWNLOAD_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);
	struct citadel_bytes *bundle = download->bundle;
	const Citadel__Piece *piece;

	ask.offset = download->offset;
	call.call_case = CITADEL__CALL__CALL_DOWNLOAD;
	call.download = &ask;
	if (!scratch || device_exchange(device, &exchange, scratch) < 0)
		return -1;
	piece = exchange.answer->piece;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_PIECE ||
	    piece->total > MAX_BUNDLE)
		return fail_reply();
	if (!download->data) {
		download->serial = piece->serial;
		download->data = result_alloc(bundle, 1, piece->total);
		if (!download->data)
			return -1;
		*bundle = (struct citadel_bytes){ download->data, piece->total };
	}
	if (piece->serial != download->serial)
		return fail(EAGAIN, "the policy changed while it was being fetched");
	if (!piece->data.len || piece->data.len > bundle->size - download->offset)
		return fail_reply();
	memcpy(download->data + download->offset, piece->data.data, piece->data.len);
	download->offset += piece->data.len;
	return 0;
}

static int download_bundle(const struct device *device, struct citadel_bytes **out)
{
	AUTO_RESULT struct citadel_bytes *bundle = result_new(sizeof(*bundle));
	struct download download = { .bundle = bundle };

	if (!bundle)
		return -1;
	do {
		if (download_piece(device, &download) < 0)
			return -1;
	} while (download.offset < bundle->size);
	*out = TAKE(bundle);
	return 0;
}

int citadel_policy_get(struct citadel_bytes **bundle)
{
	AUTO_DEVICE struct device device;

	*bundle = NULL;
	if (device_open(&device) < 0)
		return -1;
	for (int attempt = 1; download_bundle(&device, bundle) < 0; attempt++)
		if (errno != EAGAIN || attempt == DOWNLOAD_ATTEMPTS)
			return -1;
	return 0;
}
