// SPDX-License-Identifier: Apache-2.0
/*
 * datagram-monitor PORT [NAME=VALUE]...: the monitor of faults.c, with those variables set and a
 * UDP port on the loopback device for its link. Gramine passes in no descriptor, and without the
 * LSM there is no device that keeps frames apart.
 */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int __real_main(int argc, char **argv);
int __wrap_main(int argc, char **argv);

int __wrap_main(int argc, char **argv)
{
	struct sockaddr_in test = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	char option[32];

	if (argc < 2)
		errx(2, "wrong usage");
	for (; argc > 2; argc--) {
		putenv(argv[argc - 1]);
		argv[argc - 1] = NULL;
	}
	test.sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10));
	/* The first datagram tells the test where to answer. */
	if (fd < 0 || connect(fd, (struct sockaddr *)&test, sizeof(test)) != 0 ||
	    write(fd, "hello", 5) < 0)
		err(2, "cannot reach the test");
	snprintf(option, sizeof(option), "--link-fd=%d", fd);
	argv[1] = option;
	return __real_main(argc, argv);
}
