// SPDX-License-Identifier: Apache-2.0
/* The agent's event loop: carries the streams of running commands, and reaps every orphan. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent.h"

#define MAX_COMMANDS 256
/* Enough to empty the largest pipe, yet finite if a child of the command goes on writing. */
#define MAX_FINAL_READS 64
#define STATUS_NOT_STARTED 125

/* It stays until its outputs end, so that children that outlive it do not get SIGPIPE. */
struct command {
	uint32_t id; /* zero for a free slot */
	pid_t pid;   /* also its process group */
	bool exited;
	int streams[3];
	size_t input_done, input_length;
};

static struct command commands[MAX_COMMANDS];
/* Apart from the table, so that walking it touches few pages. */
static char inputs[MAX_COMMANDS][MAX_CHUNK];

static struct command *find(uint32_t id)
{
	for (int i = 0; i < MAX_COMMANDS; i++)
		if (commands[i].id == id)
			return &commands[i];
	return NULL;
}

static void close_stream(struct command *command, int stream)
{
	if (command->streams[stream] >= 0)
		close(command->streams[stream]);
	command->streams[stream] = -1;
}

static void start(uint32_t id, struct spawn_request *request, size_t length)
{
	struct command *slot = find(0);
	struct command command = { .id = id };
	char message[128];

	errno = EAGAIN;
	command.pid = slot ? spawn(request, length, command.streams) : -1;
	if (command.pid > 0) {
		*slot = command;
		port_send_number(MESSAGE_STARTED, id, command.pid);
		return;
	}
	snprintf(message, sizeof(message), "cannot start one more command (at most %d): %s\n",
		 MAX_COMMANDS, strerror(errno));
	port_send(MESSAGE_STDERR, id, message, strlen(message));
	port_send_number(MESSAGE_EXITED, id, STATUS_NOT_STARTED);
}

static void feed_input(struct command *command)
{
	const char *rest = inputs[command - commands] + command->input_done;
	ssize_t count = write(command->streams[STDIN_FILENO], rest,
			      command->input_length - command->input_done);

	if (count < 0 && errno == EAGAIN)
		return;
	if (count < 0)
		close_stream(command, STDIN_FILENO);
	else if ((command->input_done += count) < command->input_length)
		return;
	command->input_length = 0;
	port_send_number(MESSAGE_STDIN_TAKEN, command->id, count >= 0);
}

static void take_input(struct command *command, const void *chunk, size_t length)
{
	if (!length) {
		close_stream(command, STDIN_FILENO);
		return;
	}
	memcpy(inputs[command - commands], chunk, length);
	command->input_done = 0;
	command->input_length = length;
	feed_input(command);
}

/* Returns whether there may be more to read at once. */
static bool forward_output(struct command *command, int stream)
{
	char chunk[MAX_CHUNK];
	ssize_t count = read(command->streams[stream], chunk, sizeof(chunk));

	if (count > 0)
		port_send(stream == STDOUT_FILENO ? MESSAGE_STDOUT : MESSAGE_STDERR, command->id,
			  chunk, count);
	else if (!count || errno != EAGAIN)
		close_stream(command, stream);
	return count > 0;
}

static void send_signal(const struct command *command, int number)
{
	/* Just after the fork there is no process group yet. */
	if (kill(-command->pid, number) && !command->exited)
		kill(command->pid, number);
}

static void handle_message(void)
{
	static union {
		char bytes[MAX_PAYLOAD];
		struct spawn_request request;
		struct winsize size;
		int32_t number;
	} payload;
	struct command *command;
	struct header header;

	port_receive(&header, &payload);
	command = find(header.command);
	if (header.type == MESSAGE_SPAWN)
		start(header.command, &payload.request, header.length);
	else if (command && header.type == MESSAGE_STDIN && header.length <= MAX_CHUNK)
		take_input(command, payload.bytes, header.length);
	else if (command && header.type == MESSAGE_SIGNAL)
		send_signal(command, payload.number);
	else if (command && header.type == MESSAGE_RESIZE)
		ioctl(command->streams[STDOUT_FILENO], TIOCSWINSZ, &payload.size);
}

static void finish(struct command *command, int status)
{
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
		for (int reads = 0; reads < MAX_FINAL_READS; reads++)
			if (!forward_output(command, stream))
				break;
	close_stream(command, STDIN_FILENO);
	command->exited = true;
	port_send_number(MESSAGE_EXITED, command->id,
			 WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void reap_children(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(signals, &info, sizeof(info)) < 0)
		die("cannot read signals");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (struct command *c = commands; c < commands + MAX_COMMANDS; c++)
			if (c->id && !c->exited && c->pid == pid)
				finish(c, status);
}

static int watch_children(void)
{
	sigset_t set;
	int signals;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signals = signalfd(-1, &set, SFD_CLOEXEC);
	if (signals < 0)
		die("cannot watch for children");
	return signals;
}

/* Frees the slots that are done with, and lists the rest with three entries of @fds each. */
static int list_commands(struct command **listed, struct pollfd *fds)
{
	int count = 0;

	for (struct command *c = commands; c < commands + MAX_COMMANDS; c++) {
		if (c->exited && c->streams[STDOUT_FILENO] < 0 && c->streams[STDERR_FILENO] < 0)
			c->id = 0;
		if (!c->id)
			continue;
		listed[count++] = c;
		*fds++ = (struct pollfd){ c->input_length ? c->streams[0] : -1, POLLOUT, 0 };
		*fds++ = (struct pollfd){ c->streams[STDOUT_FILENO], POLLIN, 0 };
		*fds++ = (struct pollfd){ c->streams[STDERR_FILENO], POLLIN, 0 };
	}
	return count;
}

static void move_data(struct command *command, const struct pollfd fds[3])
{
	if (fds[STDIN_FILENO].revents)
		feed_input(command);
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
		if (fds[stream].revents)
			forward_output(command, stream);
}

void serve_commands(int port)
{
	struct pollfd fds[2 + 3 * MAX_COMMANDS] = { { port, POLLIN, 0 },
						    { watch_children(), POLLIN, 0 } };
	struct command *listed[MAX_COMMANDS];

	port_send_number(MESSAGE_HELLO, 0, 0);
	for (;;) {
		int count = list_commands(listed, fds + 2);

		if (poll(fds, 2 + 3 * count, -1) < 0 && errno != EINTR)
			die("cannot poll");
		for (int i = 0; i < count; i++)
			move_data(listed[i], &fds[2 + 3 * i]);
		if (fds[1].revents)
			reap_children(fds[1].fd);
		if (fds[0].revents)
			handle_message();
	}
}
