// SPDX-License-Identifier: Apache-2.0
/*
 * usage: files make|open FOLDER COUNT
 *
 * Makes so many empty files, named by number from 0, or opens each for writing.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "perf/guest/bench.h"

int main(int argc, char **argv)
{
	char name[24];
	bool make;

	if (argc != 4)
		errx(2, "usage: files make|open FOLDER COUNT");
	make = !strcmp(argv[1], "make");
	if (make)
		MUST(mkdir(argv[2], 0755));
	MUST(chdir(argv[2]));
	for (long i = 0, count = number(argv[3]); i < count; i++) {
		snprintf(name, sizeof(name), "%ld", i);
		MUST(make ? mknod(name, S_IFREG | 0644, 0) : close(open(name, O_WRONLY)));
	}
	return 0;
}
