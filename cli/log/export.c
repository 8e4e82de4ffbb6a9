// SPDX-License-Identifier: Apache-2.0
#include "cli/log/export.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/util/file.h"
#include "cli/util/output.h"
#include "cli/util/text.h"

#define MAGIC "CITADELX"
#define FORMAT 1

/* Stored as it lies, and followed by the signed head and the ring. Numbers are little-endian. */
struct header {
	uint8_t magic[8];
	uint32_t format;
	uint8_t signer[KEY_SIZE];
	uint32_t head_size;
};

_Static_assert(sizeof(struct header) == 48, "it must have no padding");

struct content {
	const struct signed_head *head;
	const struct ring *ring;
};

/* A slot that changes between two reads was being written, and is whole by the third. */
static int copy_slot(int fd, const struct ring *ring, uint64_t slot)
{
	off_t offset = ring->start + block_offset(slot + 1);
	uint8_t first[BLOCK_SIZE], second[BLOCK_SIZE];
	ssize_t size = pread(ring->fd, first, BLOCK_SIZE, offset);

	if (size >= 0 && (pread(ring->fd, second, BLOCK_SIZE, offset) != size ||
			  memcmp(first, second, (size_t)size) != 0))
		size = pread(ring->fd, first, BLOCK_SIZE, offset);
	return size < 0 ? -1 : write_all(fd, first, (size_t)size);
}

static int write_export(int fd, const void *argument)
{
	const struct content *content = argument;
	const struct signed_head *head = content->head;
	uint64_t slots = ring_slots(content->ring);
	struct header header = {
		.magic = MAGIC,
		.format = htole32(FORMAT),
		.head_size = htole32((uint32_t)head->size),
	};

	memcpy(header.signer, head->signer, KEY_SIZE);
	if (write_all(fd, &header, sizeof(header)) < 0 ||
	    write_all(fd, head->bytes, head->size) < 0)
		return -1;
	for (uint64_t slot = 0; slot < slots; slot++)
		if (copy_slot(fd, content->ring, slot) < 0)
			return -1;
	return 0;
}

int export_save(const char *path, const struct signed_head *head, const struct ring *ring)
{
	static const struct output_kind kind = { "an exported log", MAGIC };

	return output_save(&kind, path, write_export, &(struct content){ head, ring });
}

int export_open(const char *path, struct signed_head *head, struct ring *ring)
{
	struct header header;
	ssize_t size;

	ring->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	size = ring->fd < 0 ? -1 : pread(ring->fd, &header, sizeof(header), 0);
	if (size < 0)
		return complain("cannot read %s: %m", path);
	if (size != sizeof(header) || memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0)
		return complain("%s is not from 'citadel log --export'", path);
	if (le32toh(header.format) != FORMAT)
		return complain("%s is in a format that this version cannot read", path);
	head->size = le32toh(header.head_size);
	if (head->size > MAX_SIGNED_HEAD ||
	    pread(ring->fd, head->bytes, head->size, sizeof(header)) != (ssize_t)head->size)
		return complain("%s is damaged: it has no whole head", path);
	memcpy(head->signer, header.signer, KEY_SIZE);
	ring->start = (off_t)(sizeof(header) + head->size);
	return 0;
}
