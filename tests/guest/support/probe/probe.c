// SPDX-License-Identifier: Apache-2.0
/*
 * probe        is a probe
 * probe hub    is the hub, with a first probe as its child
 *
 * Probes that share an address space also share libc's errno, so they make raw system calls.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "probe.h"

#define STACK_SIZE (128 * 1024L)
/* Out of the way of the descriptors that tests make. */
#define FIRST_HUB_FD 700

static long raw(long number, const int64_t arguments[6])
{
	register long r10 __asm__("r10") = arguments[3];
	register long r8 __asm__("r8") = arguments[4];
	register long r9 __asm__("r9") = arguments[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10),
			   "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* The sixth argument goes in the frame pointer, which is saved below the red zone. */
static long raw_i386(int number, const int64_t arguments[6])
{
	register long sixth __asm__("r12") = arguments[5];

	__asm__ volatile("sub $128, %%rsp; push %%rbp; mov %%r12, %%rbp; int $0x80;"
			 "pop %%rbp; add $128, %%rsp"
			 : "+a"(number)
			 : "b"(arguments[0]), "c"(arguments[1]), "d"(arguments[2]),
			   "S"(arguments[3]), "D"(arguments[4]), "r"(sixth)
			 : "r8", "r9", "r10", "r11", "cc", "memory");
	return number < 0 && number > -4096 ? number : (long)(unsigned int)number;
}

#define RAW(name, ...) raw(SYS_##name, (const int64_t[6]){ __VA_ARGS__ })

static void *pointer(int64_t address)
{
	void *converted;

	memcpy(&converted, &address, sizeof(converted));
	return converted;
}

static long connect_to_hub(void)
{
	const struct sockaddr_un address = { AF_UNIX, HUB_PATH };
	long low = RAW(socket, AF_UNIX, SOCK_SEQPACKET);
	long fd = RAW(fcntl, low, F_DUPFD_CLOEXEC, FIRST_HUB_FD);

	RAW(close, low);
	return RAW(connect, fd, (intptr_t)&address, sizeof(address)) < 0 ? -1 : fd;
}

static long clone_probe(int64_t flags, long hub)
{
	/* The arena is on it, and a 32-bit call must be able to point there. */
	long stack = RAW(mmap, 0, STACK_SIZE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1);
	int id;

	if (stack < 0)
		return stack;
	if (!(flags & CLONE_THREAD))
		flags |= SIGCHLD;
	id = clone(run_probe, pointer(stack + STACK_SIZE), (int)flags,
		   pointer(flags & CLONE_FILES ? 0 : hub));
	if (!(flags & CLONE_VM))
		RAW(munmap, stack, STACK_SIZE);
	return id < 0 ? -errno : id;
}

static long perform(const struct call *call, long hub)
{
	switch (call->number) {
	case PROBE_CLONE:
		return clone_probe(call->arguments[0], hub);
	case PROBE_COPY:
		memcpy(pointer(call->arguments[0]), pointer(call->arguments[1]),
		       (size_t)call->arguments[2]);
		return 0;
	default:
		if (call->number >= PROBE_I386)
			return raw_i386((int)(call->number - PROBE_I386), call->arguments);
		return raw(call->number, call->arguments);
	}
}

/* `inherited` is the parent's connection, if this probe has a copy of it. */
int run_probe(void *inherited)
{
	const long header = offsetof(struct call, data);
	struct result result = { .value = RAW(gettid, 0) };
	long hub = connect_to_hub(), size;
	const int64_t hello[] = { (intptr_t)result.arena, hub };
	struct call call = { .back = sizeof(hello) };

	if (inherited)
		RAW(close, (intptr_t)inherited);
	memcpy(result.arena, hello, sizeof(hello));
	while (RAW(sendto, hub, (intptr_t)&result, (long)(sizeof(result.value) + call.back),
		   MSG_NOSIGNAL) > 0) {
		do
			size = RAW(recvfrom, hub, (intptr_t)&call, sizeof(call));
		while (size == -EINTR);
		if (size < header || call.back > ARENA_SIZE)
			break;
		memcpy(result.arena, call.data, (size_t)(size - header));
		result.value = perform(&call, hub);
	}
	RAW(close, hub);
	return 0;
}

int main(int argc, char **argv)
{
	(void)signal(SIGPIPE, SIG_IGN);
	return argc > 1 && strcmp(argv[1], "hub") == 0 ? run_hub() : run_probe(NULL);
}
