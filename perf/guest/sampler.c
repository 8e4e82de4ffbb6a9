// SPDX-License-Identifier: Apache-2.0
/*
 * usage: sampler NANOSECONDS
 *
 * Prints "ready", and samples the first processor at this period of its clock until the input ends.
 * Then it prints a line "ADDRESS COUNT" for each kernel address seen. User space is address 0.
 */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "perf/guest/bench.h"

#define PAGE 4096
#define RING_BYTES (256 * PAGE)
#define SLOTS (1 << 17)

static struct {
	uint64_t address;
	uint64_t count;
} slots[SLOTS];

static void count(uint64_t address)
{
	for (size_t probe = 0; probe < SLOTS; probe++) {
		size_t i = (address * 31 + probe) % SLOTS;

		if (!slots[i].count || slots[i].address == address) {
			slots[i].address = address;
			slots[i].count++;
			return;
		}
	}
	errx(1, "too many different addresses");
}

static void drain(struct perf_event_mmap_page *page)
{
	const char *ring = (const char *)page + PAGE;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

	for (uint64_t at = page->data_tail; at < head;) {
		const struct perf_event_header *header = (const void *)(ring + at % RING_BYTES);
		const uint64_t *address =
			(const void *)(ring + (at + sizeof(*header)) % RING_BYTES);

		if (header->type == PERF_RECORD_SAMPLE)
			count((int64_t)*address < 0 ? *address : 0);
		at += header->size;
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

int main(int argc, char **argv)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(event),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_type = PERF_SAMPLE_IP,
		.exclude_idle = 1,
	};
	struct pollfd waits[2] = { { STDIN_FILENO, POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct perf_event_mmap_page *page;

	if (argc != 2)
		errx(2, "usage: sampler NANOSECONDS");
	event.sample_period = number(argv[1]);
	waits[1].fd = MUST(syscall(SYS_perf_event_open, &event, -1, 0, -1, 0));
	page = mmap(NULL, PAGE + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, waits[1].fd, 0);
	if (page == MAP_FAILED)
		err(1, "mmap");
	puts("ready");
	fflush(stdout);
	while (!waits[0].revents) {
		MUST(poll(waits, LENGTH(waits), -1));
		drain(page);
	}
	MUST(ioctl(waits[1].fd, PERF_EVENT_IOC_DISABLE, 0));
	for (size_t i = 0; i < SLOTS; i++)
		if (slots[i].count)
			printf("%" PRIx64 " %" PRIu64 "\n", slots[i].address, slots[i].count);
	return 0;
}
