// SPDX-License-Identifier: Apache-2.0
#include "common/formats/mailbox.h"

#include <endian.h>
#include <errno.h>
#include <sodium.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "CITADELM"
#define FORMAT 1

/* Numbers are little-endian. Only @size bytes of the body are written. */
struct mailbox_message {
	/* BLAKE2b of the rest, since it may be read while it is being written. */
	uint8_t checksum[32];
	uint8_t magic[8];
	uint32_t format;
	uint32_t size;
	uint64_t id;
	uint8_t body[MAILBOX_MAX_BODY];
};

static void sum(const struct mailbox_message *message, uint8_t checksum[32])
{
	crypto_generichash(checksum, sizeof(message->checksum),
			   (const uint8_t *)message + sizeof(message->checksum),
			   offsetof(struct mailbox_message, body) - sizeof(message->checksum) +
				   le32toh(message->size),
			   NULL, 0);
}

bool mailbox_write(int fd, uint64_t id, const void *body)
{
	struct mailbox_message message = { .magic = MAGIC,
					   .format = htole32(FORMAT),
					   .id = htole64(id) };
	size_t size = protobuf_c_message_get_packed_size(body);

	errno = EMSGSIZE;
	if (size > sizeof(message.body))
		return false;
	message.size = htole32((uint32_t)protobuf_c_message_pack(body, message.body));
	sum(&message, message.checksum);
	size += offsetof(struct mailbox_message, body);
	/* What a short write leaves. */
	errno = ENOSPC;
	return pwrite(fd, &message, size, 0) == (ssize_t)size;
}

uint64_t mailbox_read(int fd, struct arena *arena, ProtobufCBinaryData *body)
{
	struct mailbox_message message;
	uint8_t checksum[sizeof(message.checksum)];
	ssize_t size = pread(fd, &message, sizeof(message), 0) -
		       (ssize_t)offsetof(struct mailbox_message, body);

	if (size < 0 || memcmp(message.magic, MAGIC, sizeof(message.magic)) != 0 ||
	    le32toh(message.format) != FORMAT || le32toh(message.size) > (size_t)size)
		return 0;
	sum(&message, checksum);
	if (memcmp(checksum, message.checksum, sizeof(checksum)) != 0)
		return 0;
	*body = arena_copy(arena, (ProtobufCBinaryData){ le32toh(message.size), message.body });
	return arena->exhausted ? 0 : le64toh(message.id);
}
