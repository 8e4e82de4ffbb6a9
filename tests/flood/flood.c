// SPDX-License-Identifier: Apache-2.0
/*
 * flood KIND THREADS ATTEMPTS
 *
 * Loads Citadel in a guest, for guest/resilience/test_floods.py. It prints "ready" and starts when
 * it has read a line. The threads share the attempts, and stop early when standard input ends. Each
 * then prints how many of its attempts succeeded, how many failed, and why the last of those did.
 * For "changes" they are processes, with one attempt each.
 */
#include <citadel/citadel.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_THREADS 20000
/* Few enough for each to have an address of its own on the loopback device. */
#define MAX_ATTEMPTS 1000000
#define STACK_SIZE (256 * 1024L)
#define PORT 9
#define REFUSALS_PER_LABEL 64
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static const char *const tags[] = { "t0", "t1", "t2", "t3",  "t4",  "t5", "t6",
				    "t7", "t8", "t9", "t10", "t11", "t12" };

/* An attempt returns NULL, or why it failed. */
struct kind {
	const char *name;
	const char *tag;
	int (*open)(void);
	const char *(*attempt)(int fd, unsigned int number);
};

static const struct kind *kind;
static unsigned int threads, attempts;
static atomic_uint next_thread, running;
static atomic_bool stopped;
static pthread_barrier_t gate;

static int open_socket(void)
{
	return socket(AF_INET, SOCK_DGRAM, 0);
}

static int open_file(void)
{
	char path[32];

	(void)snprintf(path, sizeof(path), "flood%d", gettid());
	return mknod(path, 0600, 0) < 0 ? -1 : open(path, O_PATH);
}

static int open_log(void)
{
	static int fd;

	if (!fd)
		fd = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
	return fd;
}

static const char *append(int fd, unsigned int number)
{
	(void)number;
	return write(fd, ".", 1) < 0 ? strerrorname_np(errno) : NULL;
}

/* Connecting a UDP socket is judged, but sends nothing. */
static const char *miss(int fd, unsigned int number)
{
	const struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(PORT),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK + number),
	};

	return connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0
		       ? strerrorname_np(errno)
		       : NULL;
}

/* Gives the tags that the bits of `number` pick to a file or, if `fd` is -1, to this process. */
static const char *label(int fd, unsigned int number)
{
	const char *add[COUNT(tags) + 1] = { 0 }, *remove[COUNT(tags) + 1] = { 0 };
	const struct citadel_change change = { sizeof(change), .add = add, .remove = remove };
	size_t added = 0, removed = 0;
	int result;

	for (size_t i = 0; i < COUNT(tags); i++) {
		if ((number + 1) >> i & 1)
			add[added++] = tags[i];
		else
			remove[removed++] = tags[i];
	}
	result = fd < 0 ? citadel_change_self(&change, 0, NULL)
			: citadel_change_fd(fd, &change, 0, NULL);
	return result < 0 ? citadel_reason() : NULL;
}

static const char *refusal(int fd, unsigned int number)
{
	if (number % REFUSALS_PER_LABEL == 0 && label(-1, number / REFUSALS_PER_LABEL))
		errx(1, "%s", citadel_reason());
	return miss(fd, 0);
}

static const char *request(int fd, unsigned int number)
{
	struct citadel_label *own;

	(void)fd;
	(void)number;
	if (citadel_label_self(&own) < 0)
		return citadel_reason();
	citadel_free(own);
	return NULL;
}

static const struct kind kinds[] = {
	{ "misses", "secret", open_socket, miss }, { "refusals", "secret", open_socket, refusal },
	{ "labels", NULL, open_file, label },	   { "requests", NULL, NULL, request },
	{ "writes", "secret", open_log, append },  { "changes", NULL, NULL, NULL },
};

static void *run_thread(void *unused)
{
	unsigned int number = next_thread++, succeeded = 0, failed = 0;
	int fd = kind->open ? kind->open() : 0;
	char last[256] = "";

	if (fd < 0)
		err(1, "%s", kind->name);
	pthread_barrier_wait(&gate);
	pthread_barrier_wait(&gate);
	for (; number < attempts && !stopped; number += threads) {
		const char *failure = kind->attempt(fd, number);

		if (failure)
			(void)snprintf(last, sizeof(last), "%s", failure);
		succeeded += !failure;
		failed += !!failure;
	}
	dprintf(STDOUT_FILENO, "%u %u %s\n", succeeded, failed, last);
	if (--running == 0)
		_exit(0);
	return unused;
}

static void start_threads(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	running = threads;
	pthread_barrier_init(&gate, NULL, threads + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	for (unsigned int i = 0; i < threads; i++)
		if (pthread_create(&thread, &attributes, run_thread, NULL))
			errx(1, "cannot start thread %u", i);
	pthread_barrier_wait(&gate);
}

static void take_on(const char *tag)
{
	const char *add[] = { tag, NULL };
	const struct citadel_change change = { sizeof(change), .add = add };

	if (citadel_change_self(&change, CITADEL_KEEP_OUTPUT, NULL) < 0)
		errx(1, "%s", citadel_reason());
}

static void change_at_once(void)
{
	const char *add[] = { "secret", NULL };
	const struct citadel_change change = { sizeof(change), .add = add };
	int start[2];
	char byte;

	if (pipe(start) < 0)
		err(1, "pipe");
	for (unsigned int i = 0; i < threads; i++) {
		pid_t child = fork();

		if (child < 0)
			err(1, "cannot start process %u", i);
		if (child)
			continue;
		close(start[1]);
		if (read(start[0], &byte, 1) != 0)
			_exit(1);
		if (citadel_change_self(&change, 0, NULL) < 0)
			dprintf(STDOUT_FILENO, "0 1 %s\n", citadel_reason());
		else
			dprintf(STDOUT_FILENO, "1 0 \n");
		_exit(0);
	}
	dprintf(STDOUT_FILENO, "ready\n");
	(void)getchar();
	close(start[1]);
	while (wait(NULL) > 0)
		;
}

static unsigned int parse_count(const char *text, unsigned long most)
{
	unsigned long count = strtoul(text, NULL, 10);

	if (!count || count > most)
		errx(2, "'%s' is not a number from 1 to %lu", text, most);
	return (unsigned int)count;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 4 && i < COUNT(kinds); i++)
		if (strcmp(argv[1], kinds[i].name) == 0)
			kind = &kinds[i];
	if (!kind)
		errx(2,
		     "usage: flood misses|refusals|labels|requests|writes|changes THREADS ATTEMPTS");
	threads = parse_count(argv[2], MAX_THREADS);
	attempts = parse_count(argv[3], MAX_ATTEMPTS);

	take_on(kind->tag);
	if (!kind->attempt) {
		change_at_once();
		return 0;
	}
	start_threads();
	dprintf(STDOUT_FILENO, "ready\n");
	stopped = getchar() == EOF;
	pthread_barrier_wait(&gate);
	while (getchar() != EOF)
		;
	stopped = true;
	for (;;)
		pause();
}
