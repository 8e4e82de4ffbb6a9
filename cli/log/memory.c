// SPDX-License-Identifier: Apache-2.0
/* KEY.log is one line: its kind, the format, the monitor's key, and a block's number and hash. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/log/log.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define START "citadel-log-head 1 "
#define MAX_FILE 4095

char *memory_path(const struct log *log)
{
	AUTO_OWNER struct owner owner = { 0 };

	owner_locate(&owner, log->arguments->key);
	return format("%s.log", owner.path);
}

static bool parse(const char *line, unsigned char link_key[KEY_SIZE], struct head *head)
{
	char key[65], number[20], hash[65], more;

	if (sscanf(line, START "%64s %19[0-9] %64s %c", key, number, hash, &more) != 3)
		return false;
	*head = (struct head){ .number = strtoull(number, NULL, 10) };
	return key_from_hex(link_key, key, strlen(key)) &&
	       key_from_hex(head->hash, hash, strlen(hash));
}

enum found memory_load(const struct log *log, struct head *head)
{
	AUTO_FREE char *path = memory_path(log);
	AUTO_BUFFER struct buffer file = { 0 };
	unsigned char link_key[KEY_SIZE];
	AUTO_FREE char *hex = NULL;

	if (read_file(path, MAX_FILE, &file) < 0)
		return errno == ENOENT ? FOUND_NOTHING : complain("cannot read %s: %m", path);
	if (!parse(file.data, link_key, head))
		return complain("%s is damaged, or is not a citadel-log-head file of format 1",
				path);
	hex = key_text(link_key);
	return same_key(link_key, log->ring.link_key) || contains(log->ring.former_keys.items, hex)
		       ? FOUND_KEY
		       : FOUND_NOTHING;
}

int memory_save(const struct log *log)
{
	AUTO_FREE char *path = memory_path(log);
	AUTO_FREE char *key = key_text(log->ring.link_key);
	AUTO_FREE char *hash = key_text(log->head.hash);
	AUTO_FREE char *line = format(START "%s %" PRIu64 " %s\n", key, log->head.number, hash);

	if (save_file(path, line, strlen(line), SAVE_REPLACE) < 0 && errno != ENOENT)
		return complain("the log is whole, but %s cannot be written: %m", path);
	return 0;
}
