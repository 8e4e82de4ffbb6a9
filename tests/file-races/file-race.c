// SPDX-License-Identifier: Apache-2.0
/*
 * file-race RIVAL TAG FILE
 *
 * One thread adds TAG while a rival does what must not outlast that. Each round is a new process
 * with a new FILE. Whichever thread came first starts later next time, so the rounds close in on
 * the moment at which either can win. Prints how many rounds the rival won, lost, and leaked in.
 */
#include <arpa/inet.h>
#include <citadel/citadel.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WINS_EACH 20
#define MAX_ROUNDS 1000
#define MIN_STEP_NS 10000L
#define MAX_STEP_NS 20000000L

/* A round's exit status. */
enum outcome {
	RIVAL_WON = 10,
	RIVAL_LOST,
	LEAKED
};

struct rival {
	const char *name;
	/* Returns whether it now holds something. */
	bool (*attempt)(void);
	/* The file is relabelled, not the process. */
	bool relabels;
};

static const char *tags[2], *path;
static const struct rival *rival;
/* By how much the rival starts after the change. It may be negative. */
static long handicap_ns;
static pthread_barrier_t start;
static atomic_bool decided;
static int file, ends[2], loopback;
static char lent[] = "old";

/* Maps and unmaps, so as to be somewhere in mmap() when the label changes. */
static bool try_mmap(void)
{
	while (!decided) {
		void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

		if (page == MAP_FAILED)
			return false;
		if (write(file, "", 0) < 0)
			return true;
		munmap(page, 1);
	}
	return false;
}

static bool try_vmsplice(void)
{
	return vmsplice(ends[1], &(struct iovec){ lent, sizeof(lent) }, 1, 0) > 0;
}

static bool try_zerocopy(void)
{
	return send(loopback, lent, sizeof(lent), MSG_ZEROCOPY) > 0;
}

static bool try_aio(void)
{
	return syscall(SYS_io_setup, 1, &(unsigned long){ 0 }) == 0;
}

static bool try_io_uring(void)
{
	return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){}) >= 0;
}

static bool try_splice(void)
{
	int fd = open(path, O_RDONLY);
	bool spliced = fd >= 0 && splice(fd, NULL, ends[1], NULL, sizeof(lent), 0) > 0;

	if (fd >= 0)
		close(fd);
	return spliced;
}

static const struct rival rivals[] = {
	{ "mmap", try_mmap, false },	     { "vmsplice", try_vmsplice, false },
	{ "zerocopy", try_zerocopy, false }, { "aio", try_aio, false },
	{ "io_uring", try_io_uring, false }, { "splice", try_splice, true },
};

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void start_after(long delay_ns)
{
	pthread_barrier_wait(&start);
	for (long end = now_ns() + delay_ns; now_ns() < end;)
		;
}

static void *run_rival(void *holds)
{
	start_after(handicap_ns);
	*(bool *)holds = rival->attempt();
	return NULL;
}

static void prepare(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	socklen_t size = sizeof(address);

	unlink(path);
	file = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
	if (file < 0 || write(file, lent, sizeof(lent)) < 0 || pipe2(ends, O_NONBLOCK) < 0)
		err(1, "%s", path);
	if (rival->relabels) {
		close(file);
		file = open(path, O_PATH);
	}
	loopback = socket(AF_INET, SOCK_DGRAM, 0);
	if (loopback < 0 || bind(loopback, (struct sockaddr *)&address, size) < 0 ||
	    getsockname(loopback, (struct sockaddr *)&address, &size) < 0 ||
	    connect(loopback, (struct sockaddr *)&address, size) < 0 ||
	    setsockopt(loopback, SOL_SOCKET, SO_ZEROCOPY, &(int){ 1 }, sizeof(int)) < 0)
		err(1, "loopback");
}

static bool add_tag(void)
{
	const struct citadel_change change = { .size = sizeof(change), .add = tags };
	int result = rival->relabels ? citadel_change_fd(file, &change, 0, NULL)
				     : citadel_change_self(&change, 0, NULL);

	if (result < 0 && errno != EBUSY)
		errx(1, "%s", citadel_reason());
	return result == 0;
}

/* Both threads may succeed if the pipe's pages are no longer the file's. */
static bool pipe_shows_new_bytes(void)
{
	char bytes[sizeof(lent)];
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, "new", sizeof(bytes)) < 0 ||
	    read(ends[0], bytes, sizeof(bytes)) < 0)
		err(1, "overwriting %s", path);
	return memcmp(bytes, lent, sizeof(bytes)) != 0;
}

static enum outcome play(void)
{
	bool holds = false, changed;
	pthread_t thread;

	prepare();
	if (pthread_barrier_init(&start, NULL, 2) ||
	    pthread_create(&thread, NULL, run_rival, &holds))
		errx(1, "no thread");
	start_after(-handicap_ns);
	changed = add_tag();
	decided = true;
	pthread_join(thread, NULL);

	if (changed && holds && (!rival->relabels || pipe_shows_new_bytes()))
		return LEAKED;
	return changed && !holds ? RIVAL_LOST : RIVAL_WON;
}

static enum outcome run_round(void)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(play());
	if (child < 0 || waitpid(child, &status, 0) < 0 || WEXITSTATUS(status) < RIVAL_WON ||
	    WEXITSTATUS(status) > LEAKED)
		errx(1, "a round went wrong");
	return WEXITSTATUS(status);
}

static void race(void)
{
	int counts[LEAKED + 1] = {};
	enum outcome last = LEAKED;
	long step_ns = MIN_STEP_NS;

	for (int round = 0; round < MAX_ROUNDS && !counts[LEAKED]; round++) {
		enum outcome outcome = run_round();

		counts[outcome]++;
		if (counts[RIVAL_WON] >= WINS_EACH && counts[RIVAL_LOST] >= WINS_EACH)
			break;
		if (outcome == last && step_ns < MAX_STEP_NS)
			step_ns *= 2;
		else if (outcome != last && step_ns > MIN_STEP_NS)
			step_ns /= 2;
		handicap_ns += outcome == RIVAL_WON ? step_ns : -step_ns;
		last = outcome;
	}
	printf("%d %d %d\n", counts[RIVAL_WON], counts[RIVAL_LOST], counts[LEAKED]);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 4 && i < sizeof(rivals) / sizeof(rivals[0]); i++)
		if (strcmp(argv[1], rivals[i].name) == 0)
			rival = &rivals[i];
	if (!rival)
		errx(2, "usage: file-race RIVAL TAG FILE");
	tags[0] = argv[2];
	path = argv[3];
	race();
	return 0;
}
