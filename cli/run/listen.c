// SPDX-License-Identifier: Apache-2.0
/*
 * --listen. The ports are opened in the host's network under the run's label, so the kernel asks
 * for their `accept:` rows as it would for any server. A process in the run then copies between
 * each client and the same port of the run's loopback.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/text.h"

/* Each takes two descriptors, of the 1,024 that a process usually may have. Others wait. */
#define MAX_CLIENTS 500
#define PIECE_SIZE 32768
#define STACK_SIZE (256 << 10)
/* For sending what the command wrote before it ended. */
#define DRAIN_MS 5000
#define PAUSE_MS 50

struct client {
	int outside, inside;
	uint16_t port;
};

static sem_t room;
static pthread_attr_t small_stack;
/* Held for reading while anything may still come from the command. */
static pthread_rwlock_t sending = PTHREAD_RWLOCK_INITIALIZER;

int ports_read(const struct arguments *arguments, struct ports *ports)
{
	if (arguments->listen.count && !arguments->isolate)
		return complain(
			"--listen needs --isolate; without that, the command can listen by itself");
	if (arguments->listen.count > MAX_PORTS)
		return complain("--listen may be given %d times at most", MAX_PORTS);
	for (size_t i = 0; i < arguments->listen.count; i++) {
		uint32_t number;
		size_t same = 0;

		if (!text_to_number(arguments->listen.items[i], UINT16_MAX, &number) || !number)
			return complain("--listen takes a port from 1 to 65535, and not '%s'",
					arguments->listen.items[i]);
		while (same < ports->count && ports->numbers[same] != number)
			same++;
		if (same == ports->count)
			ports->numbers[ports->count++] = (uint16_t)number;
	}
	return 0;
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* Binds to every address, or connects to the loopback. Returns the socket, or -1. */
static int open_socket(int family, uint16_t port, bool listens)
{
	const struct sockaddr_in v4 = {
		AF_INET, htons(port), { htonl(listens ? INADDR_ANY : INADDR_LOOPBACK) }, {}
	};
	const struct sockaddr_in6 v6 = { AF_INET6, htons(port), 0,
					 listens ? in6addr_any : in6addr_loopback, 0 };
	const struct sockaddr *address = family == AF_INET ? (const void *)&v4 : (const void *)&v6;
	socklen_t size = family == AF_INET ? sizeof(v4) : sizeof(v6);
	int fd = socket(family, SOCK_STREAM | (listens ? SOCK_NONBLOCK : 0), 0), error;

	if (fd < 0)
		return -1;
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, SOL_TCP, TCP_NODELAY, 1);
	/* Or the gateway could take it to the host's loopback, and so back to the listener. */
	if (!listens)
		set_option(fd, SOL_SOCKET, SO_DONTROUTE, 1);
	if (family == AF_INET6)
		set_option(fd, SOL_IPV6, IPV6_V6ONLY, 0);
	if (listens ? bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0
		    : connect(fd, address, size) == 0)
		return fd;
	error = errno;
	close(fd);
	errno = error;
	return -1;
}

int ports_open(struct ports *ports)
{
	for (size_t i = 0; i < ports->count; i++) {
		ports->fds[i] = open_socket(AF_INET6, ports->numbers[i], true);
		if (ports->fds[i] < 0 && errno == EAFNOSUPPORT)
			ports->fds[i] = open_socket(AF_INET, ports->numbers[i], true);
		if (ports->fds[i] < 0)
			return -1;
	}
	return 0;
}

void ports_close(const struct ports *ports)
{
	for (size_t i = 0; i < ports->count; i++)
		close(ports->fds[i]);
}

/* So that the peer does not take what it has had for the whole. */
static void reset_on_close(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		   sizeof(struct linger));
}

static void copy(int from, int to)
{
	char piece[PIECE_SIZE];
	ssize_t size;

	while ((size = read(from, piece, sizeof(piece))) > 0)
		if (write_all(to, piece, (size_t)size) < 0)
			break;
	if (size == 0 && shutdown(to, SHUT_WR) == 0)
		return;
	/* A peer that has only stopped reading may still have something to say. */
	if (size > 0 && errno == EPIPE)
		return;
	reset_on_close(from);
	reset_on_close(to);
	/* These end the other direction. */
	shutdown(from, SHUT_RD);
	shutdown(to, SHUT_RD);
}

static void *copy_inward(void *argument)
{
	const struct client *client = argument;

	copy(client->outside, client->inside);
	return NULL;
}

static void *serve_client(void *argument)
{
	struct client *client = argument;
	pthread_t inward;

	client->inside = open_socket(AF_INET, client->port, false);
	if (client->inside < 0)
		client->inside = open_socket(AF_INET6, client->port, false);
	if (client->inside >= 0 &&
	    pthread_create(&inward, &small_stack, copy_inward, client) == 0) {
		pthread_rwlock_rdlock(&sending);
		copy(client->inside, client->outside);
		pthread_rwlock_unlock(&sending);
		pthread_join(inward, NULL);
	} else {
		reset_on_close(client->outside);
	}
	close(client->inside);
	close(client->outside);
	free(client);
	sem_post(&room);
	return NULL;
}

static bool take_client(int listener, uint16_t port)
{
	struct client *client;
	pthread_t thread;

	if (sem_trywait(&room) < 0)
		return false;
	client = must(malloc(sizeof(*client)));
	*client = (struct client){ accept(listener, NULL, NULL), -1, port };
	/* A client that has vanished would keep its place for ever. */
	set_option(client->outside, SOL_SOCKET, SO_KEEPALIVE, 1);
	if (client->outside >= 0 &&
	    pthread_create(&thread, &small_stack, serve_client, client) == 0)
		return pthread_detach(thread) == 0;
	close(client->outside);
	free(client);
	sem_post(&room);
	return false;
}

/* All signals are blocked. It serves until `end` can be read. */
static void forward(const struct ports *ports, int end)
{
	struct pollfd watched[MAX_PORTS + 1] = { { end, POLLIN, 0 } };

	sem_init(&room, 0, MAX_CLIENTS);
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, STACK_SIZE);
	for (size_t i = 0; i < ports->count; i++)
		watched[i + 1] = (struct pollfd){ ports->fds[i], POLLIN, 0 };
	while (poll(watched, ports->count + 1, -1) < 0 || !watched[0].revents)
		for (size_t i = 0; i < ports->count; i++)
			if (watched[i + 1].revents &&
			    !take_client(ports->fds[i], ports->numbers[i]))
				poll(watched, 1, PAUSE_MS);
	ports_close(ports);
	/* All else in the run, so that its sockets close. */
	kill(-1, SIGKILL);
	pthread_rwlock_wrlock(&sending);
}

struct forwarder forwarder_start(const struct ports *ports)
{
	struct forwarder forwarder = { -1, -1 };
	int end[2];

	if (!ports->count)
		return forwarder;
	if (pipe2(end, O_CLOEXEC) == 0) {
		forwarder = (struct forwarder){ fork(), end[1] };
		/* Only in a pid namespace of its own may it signal every process. */
		if (forwarder.pid == 0) {
			close(end[1]);
			if (getppid() == 0)
				forward(ports, end[0]);
			_exit(EXIT_SUCCESS);
		}
		close(end[0]);
	}
	if (forwarder.pid < 0)
		complain("cannot forward ports: %m");
	ports_close(ports);
	return forwarder;
}

void forwarder_finish(struct forwarder forwarder)
{
	AUTO_CLOSE int pidfd = forwarder.pid < 0 ? -1 : pidfd_open(forwarder.pid, 0);

	if (forwarder.pid < 0)
		return;
	close(forwarder.end);
	poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, DRAIN_MS);
	kill(forwarder.pid, SIGKILL);
	waitpid(forwarder.pid, NULL, 0);
}
