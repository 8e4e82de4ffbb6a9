// SPDX-License-Identifier: Apache-2.0
/*
 * player SOCKET
 *
 * Reads steps from standard input, and has its actors make those system calls one at a time, so
 * that a whole script costs the host one round trip. The policy must let every label use SOCKET.
 * See guest/model/script.py.
 *
 * It prints "STEP RESULT HEX" for a step that asks for its data, and for the first step whose
 * error is not the expected one, after which it plays no more. At a pause it prints an empty line.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_ACTORS 4096
#define DATA_SIZE 1024
/* Above all that a script opens. */
#define DIRECTOR_FD 700

/* In place of a system call's number. The argument of FORK is the flags for clone(). */
enum {
	FORK = -1,
	PAUSE = -2,
};

struct step {
	int32_t actor, number, error;
	/* Masks of the arguments that are offsets in `data`, and actors that stand for their pids.
	 */
	int32_t offsets, pids;
	/* Whether the result counts bytes at the start of `data`, which are to be printed. */
	int32_t print;
	int64_t size, arguments[6];
	uint8_t data[DATA_SIZE];
};

struct result {
	int64_t value;
	uint8_t data[DATA_SIZE];
};

static struct sockaddr_un address = { .sun_family = AF_UNIX };
static int listener;
/* Numbered in order of birth. */
static struct {
	int fd;
	pid_t pid;
} actors[MAX_ACTORS];
static int actor_count;

static void join(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    dup2(fd, DIRECTOR_FD) < 0)
		_exit(1);
	close(fd);
}

static long perform(struct step *step)
{
	int64_t *words = step->arguments;

	if (step->number == FORK)
		return syscall(SYS_clone, words[0] | SIGCHLD, 0, 0, 0, 0);
	for (int i = 0; i < 6; i++)
		if (step->offsets >> i & 1)
			words[i] += (intptr_t)step->data;
	return syscall(step->number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static _Noreturn void act(void)
{
	struct result result;
	struct step step;

	close_range(STDERR_FILENO + 1, ~0U, 0);
	join();
	while (recv(DIRECTOR_FD, &step, sizeof(step), 0) > 0) {
		long value = perform(&step);
		size_t size = step.print && value > 0 ? (size_t)value : 0;

		if (step.print && step.number == SYS_stat && value == 0)
			size = (size_t)step.size + sizeof(struct stat);
		if (step.number == FORK && value == 0) {
			join();
			continue;
		}
		result.value = value < 0 ? -errno : value;
		memcpy(result.data, step.data, size);
		send(DIRECTOR_FD, &result, sizeof(result.value) + size, 0);
	}
	_exit(0);
}

static void admit(pid_t pid)
{
	if (pid < 0 || actor_count == MAX_ACTORS)
		errx(1, "no room for another actor");
	actors[actor_count].pid = pid;
	actors[actor_count++].fd = accept(listener, NULL, NULL);
}

/* Returns whether it went as expected. A call that would block has been allowed. */
static bool direct(struct step *step, unsigned long index)
{
	int fd = actors[step->actor].fd;
	struct result result = { 0 };
	ssize_t size;
	bool expected;

	for (int i = 0; i < 6; i++)
		if (step->pids >> i & 1)
			step->arguments[i] = actors[step->arguments[i]].pid;
	send(fd, step, offsetof(struct step, data) + (size_t)step->size, 0);
	size = recv(fd, &result, sizeof(result), 0) - (ssize_t)sizeof(result.value);
	if (step->number == SYS_exit_group)
		close(fd);
	else if (size < 0)
		errx(1, "the actor of step %lu has gone", index);
	else if (step->number == FORK && result.value > 0)
		admit((pid_t)result.value);

	expected = step->error == (result.value < 0 && result.value != -EAGAIN ? -result.value : 0);
	if (step->print || !expected) {
		printf("%lu %ld ", index, (long)result.value);
		for (ssize_t i = 0; i < size; i++)
			printf("%02x", result.data[i]);
		putchar('\n');
	}
	return expected;
}

static bool read_step(struct step *step)
{
	if (!fread(step, offsetof(struct step, data), 1, stdin))
		return false;
	if ((uint64_t)step->size > DATA_SIZE || (uint32_t)step->actor >= MAX_ACTORS ||
	    fread(step->data, 1, (size_t)step->size, stdin) != (size_t)step->size)
		errx(1, "a step makes no sense");
	return true;
}

int main(int argc, char **argv)
{
	bool going = true;
	struct step step;
	pid_t first;

	if (argc != 2)
		errx(2, "usage: player SOCKET");
	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
	(void)signal(SIGPIPE, SIG_IGN);
	umask(0);
	unlink(address.sun_path);
	listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 1) < 0)
		err(1, "%s", address.sun_path);

	first = fork();
	if (first == 0)
		act();
	admit(first);
	for (unsigned long index = 0; read_step(&step); index++) {
		if (step.number != PAUSE)
			going = going && direct(&step, index);
		else if (putchar('\n') == EOF || fflush(stdout) == EOF)
			err(1, "standard output");
	}
	return 0;
}
