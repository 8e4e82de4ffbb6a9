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
struct mail {
	/* BLAKE2b of the rest, since it may be read while it is being written. */
	uint8_t checksum[32];
	uint8_t magic[8];
	uint32_t format;
	uint32_t size;
	uint64_t id;
	uint8_t body[MAIL_MAX_BODY];
};

static void sum(const struct mail *mail, uint8_t checksum[32])
{
	crypto_generichash(
		checksum, sizeof(mail->checksum), (const uint8_t *)mail + sizeof(mail->checksum),
		offsetof(struct mail, body) - sizeof(mail->checksum) + le32toh(mail->size), NULL,
		0);
}

bool mail_write(int fd, uint64_t id, const void *message)
{
	struct mail mail = { .magic = MAGIC, .format = htole32(FORMAT), .id = htole64(id) };
	size_t size = protobuf_c_message_get_packed_size(message);

	errno = EMSGSIZE;
	if (size > sizeof(mail.body))
		return false;
	mail.size = htole32((uint32_t)protobuf_c_message_pack(message, mail.body));
	sum(&mail, mail.checksum);
	size += offsetof(struct mail, body);
	/* What a short write leaves. */
	errno = ENOSPC;
	return pwrite(fd, &mail, size, 0) == (ssize_t)size;
}

uint64_t mail_read(int fd, struct arena *arena, ProtobufCBinaryData *body)
{
	struct mail mail;
	uint8_t checksum[sizeof(mail.checksum)];
	ssize_t size = pread(fd, &mail, sizeof(mail), 0) - (ssize_t)offsetof(struct mail, body);

	if (size < 0 || memcmp(mail.magic, MAGIC, sizeof(mail.magic)) != 0 ||
	    le32toh(mail.format) != FORMAT || le32toh(mail.size) > (size_t)size)
		return 0;
	sum(&mail, checksum);
	if (memcmp(checksum, mail.checksum, sizeof(checksum)) != 0)
		return 0;
	*body = arena_copy(arena, (ProtobufCBinaryData){ le32toh(mail.size), mail.body });
	return arena->exhausted ? 0 : le64toh(mail.id);
}
