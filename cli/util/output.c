// SPDX-License-Identifier: Apache-2.0
#include "cli/util/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

const struct output_kind output_bundle = { "a bundle", "CITADELB" };
const struct output_kind output_order = { "an order", "CITADELO" };

bool is_standard_output(const char *path)
{
	return path && strcmp(path, "-") == 0;
}

int output_check(const struct output_kind *kind, const char *path)
{
	AUTO_BUFFER struct buffer start = { 0 };
	size_t length = strlen(kind->start);
	struct stat file;

	if (is_standard_output(path) || stat(path, &file) < 0)
		return 0;
	if (!S_ISREG(file.st_mode))
		return complain("%s is not a regular file; '-' writes to standard output", path);
	if (read_file(path, length, &start) < 0 && errno != EFBIG)
		return complain("cannot read %s: %m", path);
	if (start.size && strncmp(start.data, kind->start, length) != 0)
		return complain("%s exists and is not %s, so it is left alone", path, kind->name);
	return 0;
}

int output_save(const struct output_kind *kind, const char *path, writer write_content,
		const void *content)
{
	AUTO_FREE char *target = realpath(path, NULL);

	if (is_standard_output(path))
		return write_content(STDOUT_FILENO, content) < 0
			       ? complain("cannot write the output: %m")
			       : 0;
	if (output_check(kind, path) < 0)
		return -1;
	if (save_with(target ? target : path, write_content, content, SAVE_REPLACE) < 0)
		return complain("cannot write %s: %m", path);
	return 0;
}
