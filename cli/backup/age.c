// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/age.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/util/file.h"
#include "cli/util/text.h"

/* Bech32 (BIP 173) writes five bits to a letter, and ends with six letters of checksum. */
#define KEY_LETTERS ((8 * CITADEL_KEY_SIZE + 4) / 5)
#define CHECK_LETTERS 6

#define IDENTITIES_FD 3
#define PIPE_SIZE (1 << 20)

static uint32_t add_to_checksum(uint32_t checksum, unsigned int value)
{
	static const uint32_t generator[] = { 0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd,
					      0x2a1462b3 };
	uint32_t next = (checksum & 0x1ffffff) << 5 ^ value;

	for (int bit = 0; bit < 5; bit++)
		if (checksum >> (25 + bit) & 1)
			next ^= generator[bit];
	return next;
}

static char *bech32(const char *prefix, const unsigned char key[CITADEL_KEY_SIZE])
{
	static const char alphabet[] = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";
	char letters[KEY_LETTERS + CHECK_LETTERS + 1] = { 0 };
	uint32_t checksum = 1;

	for (const char *next = prefix; *next; next++)
		checksum = add_to_checksum(checksum, (unsigned int)*next >> 5);
	checksum = add_to_checksum(checksum, 0);
	for (const char *next = prefix; *next; next++)
		checksum = add_to_checksum(checksum, *next & 31);
	for (int i = 0; i < KEY_LETTERS + CHECK_LETTERS; i++) {
		unsigned int value = 0;

		for (int bit = 5 * i; bit < 5 * i + 5; bit++)
			value = value << 1 |
				(bit < 8 * CITADEL_KEY_SIZE && key[bit / 8] & 0x80 >> bit % 8);
		checksum = add_to_checksum(checksum, value);
		letters[i] = alphabet[value];
	}
	for (int i = 0; i < CHECK_LETTERS; i++)
		letters[KEY_LETTERS + i] = alphabet[(checksum ^ 1) >> 5 * (5 - i) & 31];
	return format("%s1%s", prefix, letters);
}

char *age_recipient(const unsigned char public_key[CITADEL_KEY_SIZE])
{
	return bech32("age", public_key);
}

char *age_identity(const unsigned char secret_key[CITADEL_KEY_SIZE])
{
	char *text = bech32("age-secret-key-", secret_key);

	for (char *letter = text; *letter; letter++)
		*letter = (char)toupper(*letter);
	return text;
}

char *age_identity_of(const struct owner *owner)
{
	unsigned char secret_key[CITADEL_KEY_SIZE];
	char *text;

	crypto_sign_ed25519_sk_to_curve25519(secret_key, owner->secret_key);
	text = age_identity(secret_key);
	sodium_memzero(secret_key, sizeof(secret_key));
	return text;
}

/* `identities` is -1 for encrypting. */
static int start(struct age *age, char *const *words, int file, int identities)
{
	bool decrypts = identities >= 0;
	posix_spawn_file_actions_t actions;
	int ends[2];

	*age = (struct age){ .plain = -1, .messages = memfd_create("age", MFD_CLOEXEC) };
	if (age->messages < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return complain("cannot start age: %m");
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, decrypts ? file : ends[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, decrypts ? ends[1] : file, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, age->messages, STDERR_FILENO);
	if (decrypts)
		posix_spawn_file_actions_adddup2(&actions, identities, IDENTITIES_FD);
	signal(SIGCHLD, SIG_DFL);
	errno = posix_spawnp(&age->pid, words[0], &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	cleanup_close(&ends[decrypts]);
	age->plain = ends[!decrypts];
	if (errno == ENOENT)
		return complain("the program age is not on PATH; Debian's package is called age");
	return errno ? complain("cannot start age: %m") : 0;
}

int age_encrypt(struct age *age, const char *one, const char *other, int file)
{
	char *words[] = { "age", "--encrypt", "-r", (char *)one, "-r", (char *)other, NULL };

	return start(age, words, file, -1);
}

int age_decrypt(struct age *age, const struct list *identities, int file)
{
	char *words[] = { "age", "--decrypt", "-i", "/proc/self/fd/3", NULL };
	AUTO_CLOSE int keys = memfd_create("identities", MFD_CLOEXEC);

	for (size_t i = 0; i < identities->count; i++)
		if (keys < 0 || dprintf(keys, "%s\n", identities->items[i]) < 0)
			return complain("cannot start age: %m");
	return start(age, words, file, keys);
}

char *age_finish(struct age *age)
{
	AUTO_CLOSE int messages = age->messages;
	char said[512] = { 0 };
	int status = -1;

	close(age->plain);
	TEMP_FAILURE_RETRY(waitpid(age->pid, &status, 0));
	if (!status)
		return NULL;
	if (pread(messages, said, sizeof(said) - 1, 0) <= 0)
		return format("age ended with the wait status %d", status);
	return format("%.*s", (int)strcspn(said, "\n"), said);
}
