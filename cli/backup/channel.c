// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/channel.h"

#include <stdalign.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

int channel_send(int channel, enum word word, const void *body, size_t size, int fd)
{
	struct iovec parts[] = { { &word, sizeof(word) }, { (void *)body, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	union control control = { .room = { 0 } };

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return sendmsg(channel, &message, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int channel_say(int channel, enum word word, const char *text)
{
	return channel_send(channel, word, text, strlen(text), -1);
}

struct message channel_receive(int channel)
{
	static alignas(max_align_t) char body[MAX_PIECE + 1];
	struct message received = { .fd = -1, .body = body };
	struct iovec parts[] = { { &received.word, sizeof(received.word) }, { body, MAX_PIECE } };
	union control control;
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = 2,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	ssize_t size = recvmsg(channel, &message, MSG_CMSG_CLOEXEC);

	if (size < (ssize_t)sizeof(received.word) || message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
		return (struct message){ .word = WORD_NONE, .fd = -1, .body = "" };
	if (CMSG_FIRSTHDR(&message))
		memcpy(&received.fd, CMSG_DATA(&control.header), sizeof(received.fd));
	received.size = (size_t)size - sizeof(received.word);
	body[received.size] = '\0';
	return received;
}
