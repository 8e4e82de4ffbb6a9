// SPDX-License-Identifier: Apache-2.0
/*
 * usage: traffic serve
 *        traffic download|upload|connect|hold COUNT HOST [PROXY_PORT]
 *
 * A server, and a client that reaches it at HOST, through an HTTP proxy on the loopback if a port
 * is given. The client moves COUNT MiB on one connection, or makes COUNT connections in turn, and
 * prints the nanoseconds that each took. "hold" instead prints "open" once it has COUNT
 * connections, and keeps them until its input ends.
 */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "perf/guest/bench.h"

#define MIB (1 << 20)
#define SMALL 100
#define BEFORE_HOLDING (32 << 10)
/* Before the work that counts, this fraction of it is done to warm up. */
#define WARM_UP 8

/* The client sends this and then `up` bytes, and the server answers with `down` bytes. */
struct request {
	/* The server then goes on to the next connection, and leaves this one open. */
	uint32_t hold;
	uint32_t up;
	uint32_t down;
};

static char buffer[64 << 10];
static struct sockaddr_in peer;
static char tunnel_request[512];

static void send_bytes(int fd, size_t count)
{
	while (count)
		count -= MUST(write(fd, buffer, count < sizeof(buffer) ? count : sizeof(buffer)));
}

static size_t receive_some(int fd, char *into, size_t most)
{
	size_t count = MUST(read(fd, into, most));

	if (!count)
		errx(1, "the connection ended early");
	return count;
}

static void receive_bytes(int fd, size_t count)
{
	while (count)
		count -= receive_some(fd, buffer, count < sizeof(buffer) ? count : sizeof(buffer));
}

/* Unlike tcp_socket()'s, it closes in the ordinary way, which is part of what a proxy costs. */
static int new_socket(void)
{
	int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));

	MUST(setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	return fd;
}

/* One connection at a time, so that the next waits until the last has been taken down. */
__attribute__((noreturn)) static void serve(void)
{
	struct sockaddr_in address = local_address();
	int listener = new_socket();

	address.sin_addr.s_addr = htonl(INADDR_ANY);
	MUST(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	MUST(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	MUST(listen(listener, SOMAXCONN));
	for (;;) {
		int fd = MUST(accept(listener, NULL, NULL));
		struct request request = { 0 };

		while (!request.hold &&
		       recv(fd, &request, sizeof(request), MSG_WAITALL) == sizeof(request)) {
			receive_bytes(fd, request.up);
			send_bytes(fd, request.down);
		}
		if (!request.hold)
			close(fd);
	}
}

static void find_peer(const char *host, const char *proxy_port)
{
	struct addrinfo *found;
	int error;

	peer = local_address();
	if (proxy_port) {
		peer.sin_port = htons(number(proxy_port));
		snprintf(tunnel_request, sizeof(tunnel_request),
			 "CONNECT %s:%d HTTP/1.1\r\nHost: %s:%d\r\n\r\n", host, PORT, host, PORT);
		return;
	}
	error = getaddrinfo(host, NULL, &(struct addrinfo){ .ai_family = AF_INET }, &found);
	if (error)
		errx(1, "%s: %s", host, gai_strerror(error));
	peer.sin_addr = ((struct sockaddr_in *)found->ai_addr)->sin_addr;
	freeaddrinfo(found);
}

static void open_tunnel(int fd)
{
	char answer[512] = "";

	MUST(write(fd, tunnel_request, strlen(tunnel_request)));
	for (size_t size = 0; !strstr(answer, "\r\n\r\n");)
		size += receive_some(fd, answer + size, sizeof(answer) - 1 - size);
	if (!strstr(answer, " 200 "))
		errx(1, "the proxy answered: %s", answer);
}

static int dial(void)
{
	int fd = new_socket();

	MUST(connect(fd, (struct sockaddr *)&peer, sizeof(peer)));
	if (tunnel_request[0])
		open_tunnel(fd);
	return fd;
}

static void exchange(int fd, struct request request)
{
	MUST(write(fd, &request, sizeof(request)));
	send_bytes(fd, request.up);
	receive_bytes(fd, request.down);
}

static void download(int fd, long count)
{
	exchange(fd, (struct request){ .down = count * MIB });
}

static void upload(int fd, long count)
{
	exchange(fd, (struct request){ .up = count * MIB, .down = 1 });
}

static void connect_often(int unused, long count)
{
	(void)unused;
	while (count--) {
		int fd = dial();

		exchange(fd, (struct request){ .down = SMALL });
		close(fd);
	}
}

static void time_each(void (*work)(int fd, long count), int fd, long count)
{
	uint64_t start;

	work(fd, count / WARM_UP);
	start = nanoseconds();
	work(fd, count);
	printf("%.0f\n", (double)(nanoseconds() - start) / (double)count);
}

static void hold(long count)
{
	int first = -1;

	for (long i = 0; i < count; i++) {
		int fd = dial();

		exchange(fd, (struct request){ true, BEFORE_HOLDING, BEFORE_HOLDING });
		first = i ? first : fd;
	}
	puts("open");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	/* Their descriptors are consecutive. */
	for (int fd = first; fd < first + count; fd++)
		if (recv(fd, buffer, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN)
			errx(1, "a connection did not stay open");
}

int main(int argc, char **argv)
{
	long count;

	if (argc == 2 && strcmp(argv[1], "serve") == 0)
		serve();
	if (argc != 4 && argc != 5)
		errx(2, "usage: traffic serve | traffic WORK COUNT HOST [PROXY_PORT]");
	count = number(argv[2]);
	find_peer(argv[3], argv[4]);
	if (strcmp(argv[1], "download") == 0)
		time_each(download, dial(), count);
	else if (strcmp(argv[1], "upload") == 0)
		time_each(upload, dial(), count);
	else if (strcmp(argv[1], "connect") == 0)
		time_each(connect_often, -1, count);
	else if (strcmp(argv[1], "hold") == 0)
		hold(count);
	else
		errx(2, "there is no work '%s'", argv[1]);
	return 0;
}
