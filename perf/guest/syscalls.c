// SPDX-License-Identifier: Apache-2.0
/*
 * usage: syscalls plain|counted|labelled HITS MISSES FIRST OPERATION...
 *
 * Times single system calls, and prints a line of JSON for each operation. Unless "plain", it also
 * tells how many questions the kernel asked, which takes CAP_MAC_ADMIN. Misses take CAP_SETGID,
 * and use a label or a group each, numbered from FIRST, which nobody may have had in this boot.
 */
#include <citadel/citadel.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "perf/guest/operations.h"

#define WARM_UP 20
#define FIRST_GROUP 100000
/* For the monitor to finish with a change of label, so that a miss finds it waiting. */
#define SETTLE_MICROSECONDS 2000

static bool counting;
static struct line counter;
static unsigned int next_novelty;

/* Only an unlabelled process may read the kernel's counters. */
static void start_counter(void)
{
	struct citadel_kernel_status *status;
	struct line far;

	counting = true;
	make_line(&counter, &far);
	if (fork_helper())
		return;
	for (;;) {
		hear(&far);
		if (citadel_kernel_status(&status) < 0)
			errx(1, "%s", citadel_reason());
		tell(&far, status->questions);
		citadel_free(status);
	}
}

static uint64_t questions(void)
{
	if (!counting)
		return 0;
	tell(&counter, 0);
	return hear(&counter);
}

static void call(void (*step)(void))
{
	if (step)
		step();
}

static uint64_t *allocate(size_t count)
{
	uint64_t *values = malloc((count + 1) * sizeof(*values));

	if (!values)
		err(1, "malloc");
	return memset(values, 0xff, count * sizeof(*values));
}

static uint64_t hit(const struct operation *operation)
{
	uint64_t elapsed;

	call(operation->before);
	elapsed = operation->sample();
	call(operation->after);
	return elapsed;
}

static void print_hits(const struct operation *operation, size_t count)
{
	uint64_t *samples = allocate(count);
	uint64_t asked;

	for (int i = 0; i < WARM_UP; i++)
		hit(operation);
	asked = questions();
	for (size_t i = 0; i < count; i++)
		samples[i] = hit(operation);
	asked = questions() - asked;
	print_list("hits", samples, count);
	if (counting)
		printf(", \"hit_questions\": %" PRIu64, asked);
	free(samples);
}

/* Leaves the operation's own object as the only one that the process has no reservation for. */
static void become_new(enum novelty novelty)
{
	struct stat status;

	if (novelty == NEW_LABEL)
		take_numbered_label(next_novelty++);
	else
		join_group(FIRST_GROUP + next_novelty++);
	MUST(stat(DATA, &status));
	questions();
	usleep(SETTLE_MICROSECONDS);
}

static void print_misses(const struct operation *operation, size_t count)
{
	uint64_t *samples = allocate(count), *asked = allocate(count);

	for (size_t i = 0; i < count; i++) {
		call(operation->before);
		become_new(operation->novelty);
		asked[i] = questions();
		samples[i] = operation->sample();
		asked[i] = questions() - asked[i];
		call(operation->after);
	}
	printf(", ");
	print_list("misses", samples, count);
	printf(", ");
	print_list("miss_questions", asked, count);
	free(samples);
	free(asked);
}

static void measure(const struct operation *operation, size_t hits, size_t misses)
{
	call(operation->set_up);
	take_level(HIGH);
	printf("{");
	print_hits(operation, hits);
	if (misses && operation->novelty != CANNOT_MISS)
		print_misses(operation, misses);
	call(operation->tear_down);
	take_level(EMPTY);
	printf(", \"clock_cost\": %" PRIu64 ", \"ticks_per_nanosecond\": %f}\n",
	       (operation->timings ?: 1) * cost_of_ticks(), ticks_per_nanosecond());
	fflush(stdout);
}

/* A fork costs by the page, so all pages that changing label could touch are touched by all. */
static void touch_memory(void)
{
	MUST(mlockall(MCL_CURRENT));
	MUST(munlockall());
}

int main(int argc, char **argv)
{
	if (argc < 6)
		errx(2, "usage: syscalls plain|counted|labelled HITS MISSES FIRST OPERATION...");
	next_novelty = number(argv[4]);
	touch_memory();
	/* So that an exec has the same work to do in every configuration. */
	MUST(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0));
	if (strcmp(argv[1], "plain"))
		start_counter();
	if (!strcmp(argv[1], "labelled"))
		use_labels();
	for (int i = 5; i < argc; i++)
		measure(find_operation(argv[i]), number(argv[2]), number(argv[3]));
	return 0;
}
