// SPDX-License-Identifier: Apache-2.0
/* Passes messages between the probes and the host, until its standard input ends. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "probe.h"

#define MAX_PROBES 900
#define MAX_LINE (2 * sizeof(struct call) + 32)

enum {
	HOST,
	LISTENER,
	FIRST_PROBE,
};

static struct pollfd waits[FIRST_PROBE + MAX_PROBES];
static unsigned long numbers[FIRST_PROBE + MAX_PROBES];
static nfds_t count = FIRST_PROBE;

static int listen_for_probes(void)
{
	const struct sockaddr_un address = { AF_UNIX, HUB_PATH };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	mkdir(HUB_FOLDER, 0755);
	unlink(HUB_PATH);
	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(HUB_PATH, 0777) < 0 || listen(fd, MAX_PROBES) < 0)
		err(1, HUB_PATH);
	return fd;
}

static void greet(void)
{
	static unsigned long last_number;
	int fd = accept(waits[LISTENER].fd, NULL, NULL);

	if (fd < 0 || count == FIRST_PROBE + MAX_PROBES)
		errx(1, "too many probes");
	numbers[count] = ++last_number;
	waits[count++] = (struct pollfd){ .fd = fd, .events = POLLIN };
}

static void pass_up(nfds_t i)
{
	static uint8_t message[sizeof(struct result)];
	ssize_t size = recv(waits[i].fd, message, sizeof(message), 0);

	printf("%lu ", numbers[i]);
	for (ssize_t at = 0; at < size; at++) {
		putchar_unlocked("0123456789abcdef"[message[at] >> 4]);
		putchar_unlocked("0123456789abcdef"[message[at] & 15]);
	}
	putchar('\n');
	if (size <= 0) {
		close(waits[i].fd);
		waits[i] = waits[--count];
		numbers[i] = numbers[count];
	}
}

static int digit(char hex)
{
	return hex >= 'a' ? hex - 'a' + 10 : hex - '0';
}

static void pass_down(char *line, const char *end)
{
	static uint8_t message[MAX_LINE / 2];
	unsigned long number = strtoul(line, &line, 10);
	size_t size = 0;

	for (line++; line + 1 < end; line += 2)
		message[size++] = (uint8_t)(digit(line[0]) << 4 | digit(line[1]));
	for (nfds_t i = FIRST_PROBE; i < count; i++)
		if (numbers[i] == number)
			send(waits[i].fd, message, size, MSG_NOSIGNAL);
}

static void read_host(void)
{
	static char text[MAX_LINE];
	static size_t used;
	ssize_t size = read(STDIN_FILENO, text + used, sizeof(text) - used);
	char *end;

	if (size <= 0)
		exit(0);
	used += (size_t)size;
	while ((end = memchr(text, '\n', used))) {
		pass_down(text, end);
		used -= (size_t)(end + 1 - text);
		memmove(text, end + 1, used);
	}
}

int run_hub(void)
{
	waits[HOST] = (struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN };
	waits[LISTENER] = (struct pollfd){ .fd = listen_for_probes(), .events = POLLIN };

	if (fork() == 0) {
		close(waits[LISTENER].fd);
		if (!freopen("/dev/null", "r", stdin) || !freopen("/dev/null", "w", stdout))
			err(1, "/dev/null");
		return run_probe(NULL);
	}

	while (fflush(stdout) == 0 && poll(waits, count, -1) > 0) {
		if (waits[HOST].revents)
			read_host();
		for (nfds_t i = count; i-- > FIRST_PROBE;)
			if (waits[i].revents)
				pass_up(i);
		if (waits[LISTENER].revents)
			greet();
	}
	err(1, "hub");
}
