// SPDX-License-Identifier: Apache-2.0
#include "cli/backup/source.h"

#include <string.h>
#include <unistd.h>

#include "cli/util/memory.h"

#define BUFFER_SIZE ((size_t)128 << 10)

static la_ssize_t give(struct archive *tar, void *context, const void **bytes)
{
	struct source *source = context;

	(void)tar;
	source->filled -= source->given;
	memmove(source->buffer, source->buffer + source->given, source->filled);
	source->given = 0;
	while (source->filled <= sizeof(source->trailer)) {
		ssize_t got = read(source->age.plain, source->buffer + source->filled,
				   BUFFER_SIZE - source->filled);

		if (got <= 0)
			return got;
		source->filled += (size_t)got;
	}
	source->given = source->filled - sizeof(source->trailer);
	crypto_generichash_update(&source->hash, (uint8_t *)source->buffer, source->given);
	meter_add(&source->meter, source->given);
	*bytes = source->buffer;
	return (la_ssize_t)source->given;
}

int source_open(struct source *source, int file, const struct list *identities, const char *doing)
{
	*source = (struct source){ .meter.what = doing };
	if (age_decrypt(&source->age, identities, file) < 0)
		return -1;
	crypto_generichash_init(&source->hash, NULL, 0, sizeof(source->digest));
	source->buffer = must(malloc(BUFFER_SIZE));
	source->tar = must(archive_read_new());
	archive_read_support_format_tar(source->tar);
	/* If this fails, so does the first header. */
	archive_read_open(source->tar, source, NULL, give, NULL);
	return 0;
}

char *source_close(struct source *source)
{
	const void *rest;

	archive_read_free(source->tar);
	while (give(NULL, source, &rest) > 0)
		continue;
	if (source->filled == sizeof(source->trailer))
		memcpy(&source->trailer, source->buffer, source->filled);
	crypto_generichash_final(&source->hash, source->digest, sizeof(source->digest));
	free(source->buffer);
	meter_end(&source->meter);
	return age_finish(&source->age);
}
