// SPDX-License-Identifier: Apache-2.0
/*
 * p256-probe KEY DIGEST NONCE...: for each three, all in hex, prints the monitor's public key and
 * its signature with that nonce.
 */
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "monitor/crypto/p256.h"

static const char *nonce;

static size_t from_hex(void *bytes, size_t room, const char *hex)
{
	size_t size = 0;

	return sodium_hex2bin(bytes, room, hex, strlen(hex), NULL, &size, NULL) == 0 ? size : 0;
}

static void draw_nonce(void *buffer, size_t size)
{
	from_hex(buffer, size, nonce);
}

static void print_hex(const uint8_t *bytes, size_t size, char end)
{
	char hex[2 * P256_POINT_SIZE + 1];

	printf("%s%c", sodium_bin2hex(hex, sizeof(hex), bytes, size), end);
}

int main(int argc, char **argv)
{
	uint8_t key[P256_NUMBER_SIZE], digest[P256_MAX_DIGEST];
	uint8_t point[P256_POINT_SIZE], signature[2 * P256_NUMBER_SIZE];

	p256_start();
	for (int i = 1; i + 2 < argc; i += 3) {
		size_t size = from_hex(digest, sizeof(digest), argv[i + 1]);

		nonce = argv[i + 2];
		if (from_hex(key, sizeof(key), argv[i]) != sizeof(key) ||
		    !p256_public(key, point) ||
		    !p256_sign(key, digest, size, draw_nonce, signature))
			return 1;
		print_hex(point, sizeof(point), ' ');
		print_hex(signature, sizeof(signature), '\n');
	}
	return 0;
}
