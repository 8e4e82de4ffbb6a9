// SPDX-License-Identifier: Apache-2.0
/* Helper processes, the lines that control them, and the channels that are measured. */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "perf/guest/bench.h"

/* A FIFO, since a release can name the folder that it is in. */
static int open_fifo(void)
{
	static unsigned int count;
	char path[64];

	snprintf(path, sizeof(path), LINES "/%d-%u", getpid(), count++);
	MUST(mkfifo(path, 0600));
	return MUST(open(path, O_RDWR | O_CLOEXEC));
}

void make_line(struct line *near, struct line *far)
{
	near->in = far->out = open_fifo();
	near->out = far->in = open_fifo();
}

void tell(const struct line *line, uint64_t value)
{
	MUST(write(line->out, &value, sizeof(value)));
}

uint64_t hear(const struct line *line)
{
	uint64_t value;

	if (MUST(read(line->in, &value, sizeof(value))) != sizeof(value))
		errx(1, "a message was cut");
	return value;
}

pid_t fork_helper(void)
{
	pid_t child;

	fflush(stdout);
	child = MUST(fork());
	if (!child)
		MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return child;
}

/* Leaves the caller with the empty label, which may signal any other. */
void end_helper(pid_t helper)
{
	take_level(EMPTY);
	MUST(kill(helper, SIGKILL));
	MUST(waitpid(helper, NULL, 0));
}

struct sockaddr_in local_address(void)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(PORT),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
}

/* Closing it resets the connection, so that none lingers to slow the next. */
int tcp_socket(void)
{
	const struct linger reset = { .l_onoff = 1 };
	int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));
	const int on = 1;

	MUST(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	MUST(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)));
	MUST(setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on)));
	return fd;
}

int tcp_listener(void)
{
	struct sockaddr_in address = local_address();
	int fd = tcp_socket();

	MUST(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	MUST(listen(fd, 1));
	return fd;
}

void open_pipe(int ends[2])
{
	MUST(pipe(ends));
}

void open_socket_pair(int ends[2])
{
	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

void open_tcp(int ends[2])
{
	struct sockaddr_in address = local_address();
	int listener = tcp_listener();

	ends[1] = tcp_socket();
	MUST(connect(ends[1], (struct sockaddr *)&address, sizeof(address)));
	ends[0] = MUST(accept(listener, NULL, NULL));
	close(listener);
}

void close_ends(const int ends[2])
{
	close(ends[0]);
	close(ends[1]);
}
