// SPDX-License-Identifier: Apache-2.0
#include "monitor/store/space.h"

#include <stdint.h>
#include <string.h>

#include "monitor/store/paths.h"

#define PAGE 4096
#define CHUNK ((size_t)256 << 10)

/* Never written. As a constant it would take room in the program's file. */
static uint8_t zeros[CHUNK];

static ssize_t read_some(int fd, void *buffer, size_t size, off_t offset)
{
	ssize_t got;

	do {
		got = pread(fd, buffer, size, offset);
	} while (got < 0 && errno == EINTR);
	return got;
}

/* The file's size, up to @most; or -1. Gramine's fstat() can give one that is out of date. */
static off_t find_size(int fd, off_t most)
{
	off_t least = 0;
	uint8_t byte;

	for (off_t guess = most; least < most; guess = most - (most - least) / 2) {
		ssize_t got = read_some(fd, &byte, 1, guess - 1);

		if (got < 0)
			return -1;
		if (got)
			least = guess;
		else
			most = guess - 1;
	}
	return least;
}

bool space_reserve(int fd, off_t size)
{
	off_t wanted = (size + PAGE - 1) / PAGE * PAGE;
	off_t end = find_size(fd, wanted);

	for (; end >= 0 && end < wanted; end += (off_t)CHUNK) {
		size_t left = (size_t)(wanted - end);

		if (!write_at(fd, end, zeros, left < CHUNK ? left : CHUNK))
			return false;
	}
	return end >= 0;
}

bool space_erase(int fd, off_t offset)
{
	static uint8_t chunk[CHUNK];
	ssize_t got;

	for (; (got = read_some(fd, chunk, sizeof(chunk), offset)) > 0; offset += got) {
		size_t used = (size_t)got;

		if (memcmp(chunk, zeros, used) == 0)
			continue;
		while (!chunk[used - 1])
			used--;
		if (!write_at(fd, offset, zeros, used))
			return false;
	}
	return got == 0;
}
