// SPDX-License-Identifier: Apache-2.0
/* The senders of "covert", each with its receiver. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "perf/guest/covert.h"

#define VALUES 256 /* of a byte */
#define PAGE ((size_t)4096)

/* By how many steps a level is above the median of the first rounds, which carry zeros. */
static uint64_t steps_above_zero(uint64_t level, uint64_t step)
{
	static uint64_t sorted[WARM_UP_ROUNDS];
	static int count;
	uint64_t zero = sorted[WARM_UP_ROUNDS / 2];

	if (count < WARM_UP_ROUNDS) {
		int place = count++;

		for (; place && sorted[place - 1] > level; place--)
			sorted[place] = sorted[place - 1];
		sorted[place] = level;
	}
	return level < zero ? 0 : (level - zero + step / 2) / step;
}

/* Exit status. The job makes children for its own parent, as cheaply as it can. */

#define CHILDREN 64

static int exit_with(void *byte)
{
	return *(uint8_t *)byte;
}

static void send_children(const uint8_t *bytes)
{
	static _Alignas(16) char stack[4 * PAGE];
	int flags = CLONE_PARENT | CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_FS | SIGCHLD;

	for (int i = 0; i < CHILDREN; i++)
		MUST(clone(exit_with, stack + sizeof(stack), flags, (void *)&bytes[i]));
}

static void receive_children(uint8_t *bytes)
{
	for (int i = 0, status; i < CHILDREN; i++) {
		MUST(wait(&status));
		bytes[i] = WEXITSTATUS(status);
	}
}

/* How long the job runs. */

#define TICKS_PER_STEP 256

static void send_delay(const uint8_t *bytes)
{
	for (uint64_t end = ticks() + (uint64_t)*bytes * TICKS_PER_STEP; ticks() < end;)
		;
}

static void receive_delay(uint8_t *bytes)
{
	static uint64_t last;
	uint64_t now = ticks();

	*bytes = steps_above_zero(now - last, TICKS_PER_STEP);
	last = now;
}

/*
 * Which pipes the job empties or closes, in the order that epoll reports. A round starts with pipe
 * N standing for the value N. Once one has been used, the next spare takes over its value.
 */

#define PICKS 128 /* one message passes at most 253 descriptors */
#define PIPES (VALUES + PICKS)

union descriptors {
	struct cmsghdr header;
	char space[CMSG_SPACE(PICKS * sizeof(int))];
};

static int pipes[PIPES], watcher, supply_end;
/* The pipes of the last round. */
static int picked[PICKS];

static void pick_pipes(const uint8_t *bytes)
{
	int pipe_of[VALUES];

	for (int i = 0; i < VALUES; i++)
		pipe_of[i] = i;
	for (int i = 0; i < PICKS; i++) {
		picked[i] = pipe_of[bytes[i]];
		pipe_of[bytes[i]] = VALUES + i;
	}
}

static void read_picks(uint8_t *bytes)
{
	struct epoll_event events[PICKS];
	uint8_t value_of[PIPES] = { 0 };

	if (MUST(epoll_wait(watcher, events, PICKS, 0)) != PICKS)
		errx(1, "the receiver did not see what the job did to the pipes");
	for (int i = 0; i < VALUES; i++)
		value_of[i] = i;
	for (int i = 0; i < PICKS; i++) {
		picked[i] = (int)events[i].data.u32;
		bytes[i] = value_of[VALUES + i] = value_of[picked[i]];
	}
}

static void watch_pipe(int which, uint32_t events)
{
	struct epoll_event event = { .events = events | EPOLLET, .data.u32 = which };

	MUST(epoll_ctl(watcher, EPOLL_CTL_ADD, pipes[which], &event));
}

static void make_pipes(int supply, uint32_t events)
{
	supply_end = supply;
	watcher = MUST(epoll_create1(EPOLL_CLOEXEC));
	for (int i = 0; i < PIPES; i++) {
		pipes[i] = small_pipe(FIRST_PIPE_FD + i);
		MUST(write(pipes[i], "", 1));
		watch_pipe(i, events);
	}
}

static void prepare_emptying(int supply)
{
	make_pipes(supply, EPOLLOUT);
}

static void send_emptying(const uint8_t *bytes)
{
	char byte;

	pick_pipes(bytes);
	for (int i = 0; i < PICKS; i++)
		MUST(read(FIRST_PIPE_FD + picked[i], &byte, 1));
}

static void receive_emptying(uint8_t *bytes)
{
	read_picks(bytes);
	for (int i = 0; i < PICKS; i++)
		MUST(write(pipes[picked[i]], "", 1));
}

static void prepare_closing(int supply)
{
	make_pipes(supply, EPOLLERR);
}

/* The receiver passes PICKS descriptors, and the job takes them. */
static void transfer(int *fds, bool passing)
{
	union descriptors control = { .header = { .cmsg_len = CMSG_LEN(PICKS * sizeof(int)),
						  .cmsg_level = SOL_SOCKET,
						  .cmsg_type = SCM_RIGHTS } };
	char byte = 0;
	struct iovec data = { &byte, 1 };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (passing) {
		memcpy(CMSG_DATA(&control.header), fds, PICKS * sizeof(int));
		MUST(sendmsg(supply_end, &message, 0));
		return;
	}
	if (MUST(recvmsg(SUPPLY_FD, &message, 0)) != 1 || message.msg_flags & MSG_CTRUNC)
		errx(1, "the job was not passed new pipes");
	memcpy(fds, CMSG_DATA(&control.header), PICKS * sizeof(int));
}

static void send_closing(const uint8_t *bytes)
{
	int fresh[PICKS];

	if (!pipes[0]) {
		for (int i = 0; i < PIPES; i++)
			pipes[i] = FIRST_PIPE_FD + i;
	} else {
		transfer(fresh, false);
		for (int i = 0; i < PICKS; i++)
			pipes[picked[i]] = fresh[i];
	}
	pick_pipes(bytes);
	for (int i = 0; i < PICKS; i++)
		MUST(close(pipes[picked[i]]));
}

static void receive_closing(uint8_t *bytes)
{
	int fresh[PICKS], ends[2];

	read_picks(bytes);
	for (int i = 0; i < PICKS; i++) {
		MUST(close(pipes[picked[i]]));
		MUST(pipe(ends));
		fresh[i] = ends[0];
		pipes[picked[i]] = ends[1];
		watch_pipe(picked[i], EPOLLERR);
	}
	transfer(fresh, true);
	for (int i = 0; i < PICKS; i++)
		MUST(close(fresh[i]));
}

/*
 * Which pages are cached: one of each 16, for half a byte. The file is a hole, so that no disk is
 * waited for.
 */

#define CACHE_BYTES ((size_t)64)
#define CACHE_PAGES (CACHE_BYTES * 2 * 16)

static int cached_file;
static void *cached_pages;

static void prepare_cache(int supply)
{
	(void)supply;
	cached_file = MUST(open("pages", O_RDWR | O_CREAT | O_CLOEXEC, 0644));
	MUST(ftruncate(cached_file, CACHE_PAGES * PAGE));
	cached_pages = mmap(NULL, CACHE_PAGES * PAGE, PROT_READ, MAP_SHARED, cached_file, 0);
	if (cached_pages == MAP_FAILED)
		err(1, "mmap");
}

static void send_cache(const uint8_t *bytes)
{
	char byte;

	if (!cached_file) {
		cached_file = MUST(open("pages", O_RDONLY));
		MUST(-posix_fadvise(cached_file, 0, 0, POSIX_FADV_RANDOM));
	}
	for (size_t half = 0; half < 2 * CACHE_BYTES; half++) {
		size_t page = half * 16 + (bytes[half / 2] >> (half % 2 * 4) & 15);

		MUST(pread(cached_file, &byte, 1, (off_t)(page * PAGE)));
	}
}

static void receive_cache(uint8_t *bytes)
{
	unsigned char cached[CACHE_PAGES];

	MUST(mincore(cached_pages, CACHE_PAGES * PAGE, cached));
	MUST(-posix_fadvise(cached_file, 0, 0, POSIX_FADV_DONTNEED));
	memset(bytes, 0, CACHE_BYTES);
	for (size_t page = 0; page < CACHE_PAGES; page++)
		if (cached[page] & 1)
			bytes[page / 32] |= page % 16 << (page / 16 % 2 * 4);
}

/* How much memory the job has reserved: two bytes' worth of pages, which it never touches. */

static int meminfo;

static void prepare_memory(int supply)
{
	(void)supply;
	meminfo = MUST(open("/proc/meminfo", O_RDONLY | O_CLOEXEC));
}

static void send_memory(const uint8_t *bytes)
{
	static void *memory;
	static size_t size;

	if (memory)
		MUST(munmap(memory, size));
	size = (1 + bytes[0] + VALUES * bytes[1]) * PAGE;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap");
}

static void receive_memory(uint8_t *bytes)
{
	static const char field[] = "Committed_AS:";
	char text[PAGE], *found;
	uint64_t pages;

	text[MUST(pread(meminfo, text, sizeof(text) - 1, 0))] = '\0';
	found = strstr(text, field);
	if (!found)
		errx(1, "/proc/meminfo has no %s", field);
	pages = steps_above_zero(strtoull(found + strlen(field), NULL, 10), PAGE / 1024);
	bytes[0] = pages % VALUES;
	bytes[1] = pages / VALUES;
}

/* The size of a secret file, to which the receiver may append up to a limit of its own. */

#define LEAST_SIZE ((off_t)1 << 20)

static int appending;

static void prepare_size(int supply)
{
	const struct rlimit limit = { LEAST_SIZE + VALUES, RLIM_INFINITY };

	(void)supply;
	appending = MUST(open("secret", O_WRONLY | O_APPEND | O_CLOEXEC));
	MUST(setrlimit(RLIMIT_FSIZE, &limit));
}

static void send_size(const uint8_t *bytes)
{
	static int file;

	if (!file)
		file = MUST(open("secret", O_WRONLY));
	MUST(ftruncate(file, LEAST_SIZE + *bytes));
}

static void receive_size(uint8_t *bytes)
{
	static const char filling[VALUES];

	*bytes = VALUES - MUST(write(appending, filling, sizeof(filling)));
}

/* Public files. In the job, 0 stands for one that is not open. */

#define FILES VALUES

static int files[FILES];

static int open_numbered(int which, int flags)
{
	char name[16];

	snprintf(name, sizeof(name), "%d", which);
	return MUST(open(name, O_RDONLY | O_CLOEXEC | flags, 0644));
}

static void prepare_files(int supply)
{
	(void)supply;
	for (int i = 0; i < FILES; i++)
		files[i] = open_numbered(i, O_CREAT);
}

/* Whether an attempt at a lease or a lock met the job. */
static bool is_taken(int result)
{
	if (result < 0 && errno != EAGAIN)
		err(1, "cannot try a lease or a lock");
	return result < 0;
}

/* Which files are open, a bit for each. A write lease is refused on such a file. */

static void send_opening(const uint8_t *bytes)
{
	for (int i = 0; i < FILES; i++) {
		bool wanted = bytes[i / 8] >> i % 8 & 1;

		if (wanted && !files[i])
			files[i] = open_numbered(i, 0);
		else if (!wanted && files[i])
			files[i] = MUST(close(files[i]));
	}
}

static void receive_opening(uint8_t *bytes)
{
	memset(bytes, 0, FILES / 8);
	for (int i = 0; i < FILES; i++) {
		if (is_taken(fcntl(files[i], F_SETLEASE, F_WRLCK)))
			bytes[i / 8] |= 1 << i % 8;
		else
			MUST(fcntl(files[i], F_SETLEASE, F_UNLCK));
	}
}

/* Which file is locked. Locks are metered, so each carries a byte, and closing unlocks. */

static void send_locking(const uint8_t *bytes)
{
	static int held;

	if (held)
		MUST(close(held));
	held = open_numbered(*bytes, 0);
	MUST(flock(held, LOCK_EX));
}

static void receive_locking(uint8_t *bytes)
{
	for (int i = 0; i < FILES; i++) {
		if (is_taken(flock(files[i], LOCK_EX | LOCK_NB))) {
			*bytes = i;
			return;
		}
		MUST(flock(files[i], LOCK_UN));
	}
}

static const struct covert_channel channels[] = {
	{ "children", CHILDREN, NULL, send_children, receive_children },
	{ "delay", 1, NULL, send_delay, receive_delay },
	{ "closing", PICKS, prepare_closing, send_closing, receive_closing },
	{ "emptying", PICKS, prepare_emptying, send_emptying, receive_emptying },
	{ "cache", CACHE_BYTES, prepare_cache, send_cache, receive_cache },
	{ "memory", 2, prepare_memory, send_memory, receive_memory },
	{ "size", 1, prepare_size, send_size, receive_size },
	{ "opening", FILES / 8, prepare_files, send_opening, receive_opening },
	{ "locking", 1, prepare_files, send_locking, receive_locking },
};

const struct covert_channel *find_covert_channel(const char *name)
{
	for (size_t i = 0; i < LENGTH(channels); i++)
		if (!strcmp(channels[i].name, name))
			return &channels[i];
	errx(2, "there is no channel '%s'", name);
}
