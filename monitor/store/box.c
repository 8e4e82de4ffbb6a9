// SPDX-License-Identifier: Apache-2.0
#include "monitor/store/box.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "monitor/crypto/vault.h"
#include "monitor/store/paths.h"

#define MAGIC "CITADELS"
#define MAX_CLEAR (1U << 16)
#define MAX_SECRET (1U << 30)

/* Numbers are little-endian. The clear bytes, the sealed bytes and the tag follow. */
struct header {
	uint8_t magic[8];
	uint32_t format;
	uint32_t kind;
	uint32_t clear_size;
	uint32_t secret_size;
	uint8_t nonce[VAULT_NONCE_SIZE];
};

/* A box in memory. All up to the sealed bytes is associated data; the mark is not written. */
struct layout {
	struct mark mark;
	struct header header;
	uint8_t body[];
};

_Static_assert(sizeof(struct layout) == 40 + 48, "the layout must have no padding");

static size_t stored_size(const struct header *header)
{
	return sizeof(*header) + le32toh(header->clear_size) + le32toh(header->secret_size) +
	       VAULT_TAG_SIZE;
}

static struct layout *allocate(struct box *box, const struct mark *mark,
			       const struct header *header)
{
	struct layout *layout;

	box->size = stored_size(header);
	box->memory_size = sizeof(*mark) + box->size;
	layout = malloc(box->memory_size);
	box->memory = (uint8_t *)layout;
	if (layout) {
		layout->mark = *mark;
		layout->mark.version = htole64(mark->version);
		layout->header = *header;
	}
	return layout;
}

static void set_next(struct box *box, const struct mark *mark)
{
	box->next.version = mark->version + 1;
	crypto_generichash(box->next.hash, sizeof(box->next.hash), box->memory, box->memory_size,
			   NULL, 0);
}

static struct sealing sealing_of(const struct box *box)
{
	struct layout *layout = (struct layout *)box->memory;

	return (struct sealing){
		.text = { box->secret.len, layout->body + box->clear.len },
		.associated = { sizeof(*layout) + box->clear.len, box->memory },
		.nonce = layout->header.nonce,
	};
}

/* Nothing is at hand to seal the data key under, so the tag of its box is only a checksum. */
static void sum_key_box(const struct sealing *sealing, uint8_t tag[VAULT_TAG_SIZE])
{
	crypto_generichash(tag, VAULT_TAG_SIZE, sealing->associated.data, sealing->associated.len,
			   NULL, 0);
}

static bool unseal(const struct box *box, enum box_kind kind)
{
	struct sealing sealing = sealing_of(box);
	uint8_t tag[VAULT_TAG_SIZE];

	if (kind != BOX_KEY)
		return vault_unseal(sealing);
	sum_key_box(&sealing, tag);
	return !sealing.text.len && memcmp(tag, sealing.text.data, sizeof(tag)) == 0;
}

static void seal(const struct box *box, enum box_kind kind)
{
	struct sealing sealing = sealing_of(box);

	if (kind == BOX_KEY) {
		sum_key_box(&sealing, sealing.text.data);
		return;
	}
	memcpy(sealing.text.data, box->secret.data, box->secret.len);
	vault_seal(sealing);
}

/* Finds the end by reading: Gramine's fstat() remembers a size from before another's writes. */
static enum box_result read_at(int fd, off_t offset, void *buffer, size_t size)
{
	size_t done = 0;

	while (fd >= 0 && done < size) {
		ssize_t got =
			pread(fd, (uint8_t *)buffer + done, size - done, offset + (off_t)done);

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return BOX_ERROR;
		done += got < 0 ? 0 : (size_t)got;
	}
	if (done == size)
		return BOX_OK;
	return done ? BOX_DAMAGED : BOX_ABSENT;
}

static enum box_result read_header(int fd, off_t offset, enum box_kind kind, struct header *header,
				   uint32_t *format)
{
	enum box_result result =
		read_at(fd, offset, memset(header, 0, sizeof(*header)), sizeof(*header));
	uint8_t last;

	if (result != BOX_ERROR && sodium_is_zero((const uint8_t *)header, sizeof(*header)))
		return BOX_ABSENT;
	if (result != BOX_OK)
		return result;
	if (memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0)
		return BOX_DAMAGED;
	*format = le32toh(header->format);
	if (*format < BOX_FORMAT || *format > (kind == BOX_HEAD ? BOX_LAST_FORMAT : BOX_FORMAT) ||
	    le32toh(header->kind) != kind || le32toh(header->clear_size) > MAX_CLEAR ||
	    le32toh(header->secret_size) > MAX_SECRET)
		return BOX_DAMAGED;
	/* A damaged size must not cost more memory than the file has bytes. */
	result = read_at(fd, offset + (off_t)stored_size(header) - 1, &last, 1);
	return result == BOX_ABSENT ? BOX_DAMAGED : result;
}

enum box_result box_read(int fd, off_t offset, const struct box_context *context, struct box *box)
{
	struct header header;
	struct layout *layout;
	enum box_result result;

	*box = (struct box){ 0 };
	result = read_header(fd, offset, context->kind, &header, &box->format);
	if (result != BOX_OK)
		return result;
	layout = allocate(box, &context->mark, &header);
	if (!layout)
		return BOX_ERROR;
	result = read_at(fd, offset + (off_t)sizeof(header), layout->body,
			 box->size - sizeof(header));
	if (result != BOX_OK)
		return result == BOX_ERROR ? BOX_ERROR : BOX_DAMAGED;

	set_next(box, &context->mark);
	box->clear = (ProtobufCBinaryData){ le32toh(header.clear_size), layout->body };
	box->secret =
		(ProtobufCBinaryData){ le32toh(header.secret_size), layout->body + box->clear.len };
	return unseal(box, context->kind) ? BOX_OK : BOX_DAMAGED;
}

bool box_write(int fd, off_t offset, const struct box_context *context, struct box *box)
{
	struct header header = {
		.magic = MAGIC,
		.format = htole32(box->format ? box->format : BOX_FORMAT),
		.kind = htole32(context->kind),
		.clear_size = htole32((uint32_t)box->clear.len),
		.secret_size = htole32((uint32_t)box->secret.len),
	};
	struct layout *layout;

	if (box->clear.len > MAX_CLEAR || box->secret.len > MAX_SECRET) {
		errno = EFBIG;
		return false;
	}
	randombytes_buf(header.nonce, sizeof(header.nonce));
	layout = allocate(box, &context->mark, &header);
	if (!layout)
		return false;
	if (box->clear.len)
		memcpy(layout->body, box->clear.data, box->clear.len);
	seal(box, context->kind);
	set_next(box, &context->mark);
	return write_at(fd, offset, box->memory + sizeof(layout->mark), box->size) &&
	       fsync(fd) == 0;
}

void box_free(struct box *box)
{
	if (box->memory)
		sodium_memzero(box->memory, box->memory_size);
	free(box->memory);
	box->memory = NULL;
}
