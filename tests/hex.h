/* SPDX-License-Identifier: Apache-2.0 */
/* Bytes to and from hex, for test programs that pytest talks to. */
#ifndef TESTS_HEX_H
#define TESTS_HEX_H

#include <err.h>
#include <sodium.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define MAX_BYTES 65536

/* With room to spare for a tag or a key. */
struct bytes {
	size_t size;
	uint8_t data[MAX_BYTES + 64];
};

static inline struct bytes from_hex(const char *hex)
{
	struct bytes bytes = { 0 };

	if (sodium_hex2bin(bytes.data, MAX_BYTES, hex, strlen(hex), "\n", &bytes.size, NULL) != 0)
		errx(2, "not hex: %s", hex);
	return bytes;
}

static inline void print_hex(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		printf("%02x", data[i]);
	putchar('\n');
}

static inline void require(int accepted)
{
	if (!accepted)
		errx(1, "refused");
}

#endif
