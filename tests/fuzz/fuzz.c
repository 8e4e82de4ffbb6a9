// SPDX-License-Identifier: Apache-2.0
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <stdio.h>

#define MAX_MODES 16

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct arena passing = { .budget = SIZE_MAX / 2 };

static struct {
	unsigned long seeds, runs, accepted;
} counts[MAX_MODES];

/* Where the stream that stands in for randomness has got to. */
static uint64_t draws;

static void draw(void *const buffer, const size_t size)
{
	uint8_t seed[randombytes_SEEDBYTES] = { 0 };

	memcpy(seed, &draws, sizeof(draws));
	draws++;
	randombytes_buf_deterministic(buffer, size, seed);
}

static uint32_t draw_number(void)
{
	uint32_t number;

	draw(&number, sizeof(number));
	return number;
}

void restart_randomness(void)
{
	/* Beyond all that went into keys and seeds. */
	draws = 1ULL << 32;
}

void add_seed(unsigned int mode, bytes_t input)
{
	const char *folder = getenv("FUZZ_SEEDS");
	char path[PATH_MAX];
	FILE *file;

	if (!folder)
		return;
	snprintf(path, sizeof(path), "%s/seed-%u-%lu", folder, mode, counts[mode].seeds++);
	file = fopen(path, "w");
	CHECK(file && fputc((int)mode, file) != EOF);
	CHECK(!input.len || fwrite(input.data, input.len, 1, file) == 1);
	CHECK(fclose(file) == 0);
}

static void report(void)
{
	for (unsigned int mode = 0; mode < target_modes; mode++)
		fprintf(stderr, "mode %u: accepted %lu of %lu\n", mode, counts[mode].accepted,
			counts[mode].runs);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static randombytes_implementation repeatable = { .random = draw_number, .buf = draw };

	(void)argc;
	(void)argv;
	CHECK(target_modes <= MAX_MODES);
	CHECK(randombytes_set_implementation(&repeatable) == 0 && sodium_init() >= 0);
	crypto_sign_keypair(owner.public_key, owner.secret_key);
	crypto_sign_keypair(stranger.public_key, stranger.secret_key);
	target_start();
	scratch = &passing;
	CHECK(atexit(report) == 0);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	unsigned int mode;

	if (!size)
		return 0;
	mode = data[0] % target_modes;
	restart_randomness();
	counts[mode].runs++;
	counts[mode].accepted += target_run(mode, (bytes_t){ size - 1, (uint8_t *)data + 1 });
	arena_clear(scratch);
	return 0;
}
