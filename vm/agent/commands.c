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
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "agent.h"

#define MAX_COMMANDS 256
/* Enough to empty the largest pipe, yet finite if a child of the command goes on writing. */
#define MAX_FINAL_READS 64
#define NANOSECONDS 1000000000

/* It stays until its outputs end, so that children that outlive it do not get SIGPIPE. */
struct command {
	uint32_t id;  /* zero for a free slot */
	pid_t pid;    /* also its process group; zero for a connection */
	int listener; /* while a connection has yet to come, and otherwise -1 */
	bool exited, paced, is_job;
	int streams[STREAM_COUNT];
	int last_output; /* the terminal, if it is read as none of the others */
	unsigned int untaken[STREAM_COUNT];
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

static void refuse_start(uint32_t id)
{
	char message[128];

	snprintf(message, sizeof(message), "cannot start one more command (at most %d): %s\n",
		 MAX_COMMANDS, strerror(errno));
	port_send(MESSAGE_STDERR, id, message, strlen(message));
	port_send_number(MESSAGE_EXITED, id, EXIT_CANNOT_START);
}

static void start(uint32_t id, struct spawn_request *request, size_t length)
{
	struct command *slot = find(0);
	struct command command = { .id = id,
				   .listener = -1,
				   .paced = request->flags & SPAWN_PACED,
				   .is_job = request->flags & SPAWN_JOB,
				   .last_output = TERMINAL };

	if (is_on_terminal(request, STDOUT_FILENO) || is_on_terminal(request, STDERR_FILENO))
		command.last_output = STDERR_FILENO;
	errno = EAGAIN;
	command.pid = slot ? spawn(request, length, command.streams) : -1;
	if (command.pid < 0) {
		refuse_start(id);
		return;
	}
	*slot = command;
	port_send_number(MESSAGE_STARTED, id, command.pid);
}

static void await_connection(uint32_t id, uint16_t number)
{
	struct command *slot = find(0);
	struct command command = { .id = id,
				   .listener = listener_for(number),
				   .paced = true,
				   .last_output = STDOUT_FILENO,
				   .streams = { -1, -1, -1, -1 } };

	errno = EAGAIN;
	if (slot && command.listener >= 0)
		*slot = command;
	else
		refuse_start(id);
}

static void take_connection(struct command *command)
{
	struct in6_addr address;

	if (accept_streams(command->listener, command->streams, &address))
		return;
	command->listener = -1;
	port_send(MESSAGE_ACCEPTED, command->id, &address, sizeof(address));
}

static void end_connection(struct command *command, bool failed)
{
	for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO; stream++) {
		setsockopt(command->streams[stream], SOL_SOCKET, SO_LINGER,
			   &(struct linger){ .l_onoff = failed }, sizeof(struct linger));
		close_stream(command, stream);
	}
	command->listener = -1;
	command->exited = true;
	port_send_number(MESSAGE_EXITED, command->id, failed);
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
		if (!command->pid)
			shutdown(command->streams[STDIN_FILENO], SHUT_WR);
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
	static const enum message_type types[] = { [STDOUT_FILENO] = MESSAGE_STDOUT,
						   [STDERR_FILENO] = MESSAGE_STDERR,
						   [TERMINAL] = MESSAGE_TERMINAL };
	char chunk[MAX_CHUNK];
	ssize_t count = read(command->streams[stream], chunk, sizeof(chunk));

	if (count < 0 && errno == EAGAIN)
		return false;
	if (count > 0 || (!count && !command->pid)) {
		port_send(types[stream], command->id, chunk, count);
		command->untaken[stream] += command->paced;
	}
	if (count < 0 && !command->pid)
		end_connection(command, true);
	else if (count <= 0)
		close_stream(command, stream);
	return count > 0;
}

static void send_signal(struct command *command, int number)
{
	if (command->is_job && number == SIGHUP)
		number = JOB_SIGHUP;
	if (!command->pid)
		end_connection(command, true);
	/* Just after the fork there is no process group yet. */
	else if (kill(-command->pid, number) && !command->exited)
		kill(command->pid, number);
}

/* The clock stands still while the host sleeps. If it is a little ahead, the message was slow. */
static void follow_clock(int64_t host)
{
	struct timespec now;
	int64_t ahead;

	clock_gettime(CLOCK_REALTIME, &now);
	ahead = now.tv_sec * NANOSECONDS + now.tv_nsec - host;
	if (ahead < 0 || ahead > 5LL * NANOSECONDS)
		clock_settime(CLOCK_REALTIME,
			      &(struct timespec){ host / NANOSECONDS, host % NANOSECONDS });
}

union payload {
	char bytes[MAX_PAYLOAD];
	struct spawn_request request;
	struct winsize size;
	int32_t number;
	int64_t time;
};

static void direct(struct command *command, const struct header *header,
		   const union payload *payload)
{
	int stream = (int)((uint32_t)payload->number % STREAM_COUNT);

	if (header->type == MESSAGE_STDIN && header->length <= MAX_CHUNK)
		take_input(command, payload->bytes, header->length);
	else if (header->type == MESSAGE_SIGNAL ||
		 (header->type == MESSAGE_KEY &&
		  ioctl(command->streams[TERMINAL], TIOCSIG, payload->number)))
		send_signal(command, payload->number);
	else if (header->type == MESSAGE_RESIZE)
		ioctl(command->streams[TERMINAL], TIOCSWINSZ, &payload->size);
	else if (header->type == MESSAGE_OUTPUT_TAKEN && command->untaken[stream])
		command->untaken[stream]--;
	else if (header->type == MESSAGE_OUTPUT_UNREAD)
		close_stream(command, stream);
}

static void handle_message(void)
{
	static union payload payload;
	struct command *command;
	struct header header;

	port_receive(&header, &payload);
	command = find(header.command);
	if (header.type == MESSAGE_SPAWN)
		start(header.command, &payload.request, header.length);
	else if (header.type == MESSAGE_ACCEPT)
		await_connection(header.command, payload.number);
	else if (header.type == MESSAGE_CLOCK)
		follow_clock(payload.time);
	else if (command && header.command)
		direct(command, &header, &payload);
}

static void drain_output(struct command *command)
{
	for (int stream = STDOUT_FILENO; stream <= command->last_output; stream++)
		for (int reads = 0; reads < MAX_FINAL_READS; reads++)
			if (!forward_output(command, stream))
				break;
}

static void finish(struct command *command, int status)
{
	close_stream(command, STDIN_FILENO);
	close_stream(command, TERMINAL);
	command->exited = true;
	/* The host takes no more. */
	command->paced = false;
	memset(command->untaken, 0, sizeof(command->untaken));
	if (WIFSIGNALED(status))
		port_send_number(MESSAGE_KILLED, command->id, WTERMSIG(status));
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
	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
		for (struct command *c = commands; c < commands + MAX_COMMANDS; c++) {
			if (!c->id || c->exited || c->pid != pid)
				continue;
			drain_output(c);
			if (WIFSTOPPED(status))
				port_send_number(MESSAGE_STOPPED, c->id, WSTOPSIG(status));
			else
				finish(c, status);
		}
	}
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

/* The descriptor on which this stream is to be waited for, or -1. */
static int awaited(const struct command *command, int stream)
{
	if (stream == STDIN_FILENO)
		return command->input_length ? command->streams[stream] : -1;
	if (stream == STDOUT_FILENO && command->listener >= 0)
		return command->listener;
	return command->untaken[stream] < MAX_UNTAKEN_CHUNKS ? command->streams[stream] : -1;
}

struct watch {
	struct command *command;
	int stream;
};

/* Frees the slots that are done with, and lists the streams of the rest. */
static int list_streams(struct watch *watches, struct pollfd *fds)
{
	int count = 0;

	for (struct command *c = commands; c < commands + MAX_COMMANDS; c++) {
		if (c->id && !c->pid && !c->exited && c->listener < 0 &&
		    c->streams[STDIN_FILENO] < 0 && c->streams[STDOUT_FILENO] < 0)
			end_connection(c, false);
		if (c->exited && c->streams[STDOUT_FILENO] < 0 && c->streams[STDERR_FILENO] < 0)
			c->id = 0;
		for (int stream = 0; c->id && stream <= c->last_output; stream++) {
			int fd = awaited(c, stream);

			if (fd < 0)
				continue;
			watches[count] = (struct watch){ c, stream };
			fds[count++] = (struct pollfd){ fd, stream ? POLLIN : POLLOUT, 0 };
		}
	}
	return count;
}

static void move_data(struct command *command, int stream)
{
	if (stream == STDIN_FILENO)
		feed_input(command);
	else if (command->listener >= 0)
		take_connection(command);
	else
		forward_output(command, stream);
}

void serve_commands(int port)
{
	struct pollfd fds[2 + STREAM_COUNT * MAX_COMMANDS] = { { port, POLLIN, 0 },
							       { watch_children(), POLLIN, 0 } };
	struct watch watches[STREAM_COUNT * MAX_COMMANDS];

	for (;;) {
		int count = list_streams(watches, fds + 2);

		if (poll(fds, 2 + count, -1) < 0 && errno != EINTR)
			die("cannot poll");
		for (int i = 0; i < count; i++)
			if (fds[2 + i].revents)
				move_data(watches[i].command, watches[i].stream);
		if (fds[1].revents)
			reap_children(fds[1].fd);
		if (fds[0].revents)
			handle_message();
	}
}
