/* SPDX-License-Identifier: Apache-2.0 */
/* What the benchmark's programs share. They run in a guest, and end at the first failure. */
#ifndef PERF_GUEST_BENCH_H
#define PERF_GUEST_BENCH_H

#include <err.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* These are as in citadel_perf/places.py. */
#define DATA "/srv/data"
#define RELEASED DATA "/released"
#define LINES DATA "/lines"
#define PORT 9000

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define MUST(call) must(call, #call)

static inline long must(long result, const char *call)
{
	if (result < 0)
		err(1, "%s", call);
	return result;
}

long number(const char *text);

/* The time-stamp counter, which under -icount counts instructions. */
static inline uint64_t ticks(void)
{
	uint32_t low, high;

	__asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return (uint64_t)high << 32 | low;
}

/* The monotonic clock, which does too. */
uint64_t nanoseconds(void);
/* What two readings in a row differ by. */
uint64_t cost_of_ticks(void);
/* Over the time since the program started. */
double ticks_per_nanosecond(void);
void print_list(const char *name, const uint64_t *values, size_t count);

/* Labels. Until use_labels() is called, the other functions do nothing. */

enum level {
	EMPTY,
	LOW,
	/* More secret than LOW. */
	HIGH,
	/* Released to anywhere. */
	OPEN,
};

void use_labels(void);
void take_level(enum level level);
/* More secret than LOW, and different for each number. */
void take_numbered_label(unsigned int which);
void join_group(gid_t group);
/* Gives a file that nobody has open the label LOW. */
void label_file(const char *path);

/* A second process or thread, and a line each way that every label may use. */

struct line {
	int in;
	int out;
};

void make_line(struct line *near, struct line *far);
void tell(const struct line *line, uint64_t value);
uint64_t hear(const struct line *line);
/* As fork(), but the child dies with its parent. */
pid_t fork_helper(void);
void end_helper(pid_t helper);

/* Channels. ends[0] is for reading and ends[1] for writing. */

struct sockaddr_in local_address(void);
int tcp_socket(void);
int tcp_listener(void);
void open_pipe(int ends[2]);
void open_socket_pair(int ends[2]);
void open_tcp(int ends[2]);
void close_ends(const int ends[2]);

#endif
