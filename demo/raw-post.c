// SPDX-License-Identifier: Apache-2.0
/*
 * usage: raw-post FILE
 *
 * Posts the start of FILE to 127.0.0.1:9000. It is static and has no libc, so nothing in user
 * space stands between it and the kernel.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PORT 9000

static long raw(long number, long first, long second, long third)
{
	long result;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return result;
}

static long write_text(long fd, const char *text)
{
	long length = 0;

	while (text[length])
		length++;
	return raw(SYS_write, fd, (long)text, length);
}

static long must(const char *call, long result)
{
	if (result >= 0)
		return result;
	write_text(STDERR_FILENO, "raw-post: ");
	write_text(STDERR_FILENO, call);
	write_text(STDERR_FILENO, result == -EACCES ? ": EACCES\n" : " failed\n");
	return raw(SYS_exit, 1, 0, 0);
}

static __attribute__((used)) void post(char **arguments)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = __builtin_bswap16(PORT),
		.sin_addr.s_addr = __builtin_bswap32(INADDR_LOOPBACK),
	};
	char data[4096];
	long file = must("open", raw(SYS_open, (long)arguments[1], O_RDONLY, 0));
	long length = must("read", raw(SYS_read, file, (long)data, sizeof(data)));
	long peer = must("socket", raw(SYS_socket, AF_INET, SOCK_STREAM, 0));

	must("connect", raw(SYS_connect, peer, (long)&address, sizeof(address)));
	must("write", write_text(peer, "POST / HTTP/1.0\r\n\r\n"));
	must("write", raw(SYS_write, peer, (long)data, length));
	must("shutdown", raw(SYS_shutdown, peer, SHUT_WR, 0));
	must("read", raw(SYS_read, peer, (long)data, sizeof(data)));
	write_text(STDOUT_FILENO, "posted\n");
	raw(SYS_exit, 0, 0, 0);
}

/* The kernel leaves the count of arguments on top of the stack, and the arguments after it. */
__asm__(".text\n"
	".globl _start\n"
	"_start: lea 8(%rsp), %rdi\n"
	"call post\n");
