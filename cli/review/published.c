// SPDX-License-Identifier: Apache-2.0
#include "cli/review/published.h"

#include <unistd.h>

#include "cli/review/receipt.h"
#include "cli/review/walk.h"
#include "cli/util/file.h"
#include "cli/util/text.h"

void print_published(const char *folder, const struct contents *contents)
{
	for (size_t i = 0; i < contents->count; i++) {
		AUTO_FREE char *path = join_path(folder, contents->items[i].name);
		AUTO_FREE char *digest = key_text(contents->items[i].sha256);

		say("%s  %s", digest, path);
	}
}

json_t *json_of_published(const struct contents *contents)
{
	json_t *files = must(json_array());

	for (size_t i = 0; i < contents->count; i++)
		json_array_append_new(
			files, json_pack("{so so}", "name", json_of_text(contents->items[i].name),
					 "sha256", json_of_key(contents->items[i].sha256)));
	return files;
}

int save_receipt(int fd, const ProtobufCBinaryData *envelopes, size_t count,
		 const struct contents *list)
{
	AUTO_BUFFER struct buffer text = { 0 };
	FILE *stream = must(open_memstream(&text.data, &text.size));
	bool failed;

	receipt_write_start(stream);
	for (size_t i = 0; i < count; i++)
		receipt_write_envelope(stream, envelopes[i]);
	if (list)
		receipt_write_list(stream, list);
	failed = ferror(stream);
	if (fclose(stream) != 0 || failed || write_all(fd, text.data, text.size) < 0)
		return -1;
	return fsync(fd);
}
