/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the gatherer of a backup and its readers say to each other. Only one reader works at a time,
 * so their pieces of the tar stream need only be put in a row.
 */
#ifndef CITADEL_CLI_BACKUP_CHANNEL_H
#define CITADEL_CLI_BACKUP_CHANNEL_H

#include <sys/stat.h>

#include "cli/backup/format.h"

#define MAX_PIECE (96 << 10)

enum word {
	/* The socket has closed, or failed. */
	WORD_NONE,
	/* Either way: a struct visit, and the file. It is answered by DONE. */
	WORD_VISIT,
	/* Also a new reader's first word. Its text, if any, says why that could not be done. */
	WORD_DONE,
	/* The rest are a reader's. This one has a piece of the stream. */
	WORD_PIECE,
	/* A struct link. It is answered by DONE, with the name that the file has had, if any. */
	WORD_LINK,
	/* A file was not read, or there is something else to say of it. The text never names it. */
	WORD_UNREAD,
	WORD_REMARK,
};

struct visit {
	/* The roots of the plan that the file is on the way to. None, if all below it is wanted. */
	size_t first, count;
	char name[MAX_NAME + 1];
};

struct link {
	/* Compared as bytes. An inode's number alone could be another file's by the next name. */
	struct link_key {
		dev_t device;
		ino_t inode;
		struct timespec changed;
		uint8_t label[24];
	} key;
	nlink_t names;
	char name[MAX_NAME + 1];
};

struct message {
	enum word word;
	/* The receiver's to close, or -1. */
	int fd;
	size_t size;
	/* A NUL follows. Valid until the next message. */
	const void *body;
};

/* `fd` may be -1. Returns 0, or -1 with errno set. */
int channel_send(int channel, enum word word, const void *body, size_t size, int fd);
int channel_say(int channel, enum word word, const char *text);
struct message channel_receive(int channel);

#endif
