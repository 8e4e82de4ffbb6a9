// SPDX-License-Identifier: Apache-2.0
/* One operation is in use at a time, so they share the variables below. */
#include "perf/guest/operations.h"

#include <fcntl.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define INPUT DATA "/input"
#define OUTPUT RELEASED "/output"
#define FIFO RELEASED "/fifo"
#define PROGRAM DATA "/nothing"

/* The result is checked once the clock has stopped. */
#define TIMED(result, call)                         \
	({                                          \
		uint64_t start = ticks();           \
		long outcome = (long)(call);        \
		uint64_t elapsed = ticks() - start; \
                                                    \
		(result) = must(outcome, #call);    \
		elapsed;                            \
	})

static char message[100];
static int fd, listener, segment, ends[2];
static long result;
static struct line line;
static pid_t writer;

static uint64_t whole(uint64_t elapsed)
{
	if (result != sizeof(message))
		errx(1, "%ld bytes were moved, not %zu", result, sizeof(message));
	return elapsed;
}

static void close_fd(void)
{
	MUST(close(fd));
}

static void close_both(void)
{
	close_ends(ends);
}

/* Files */

static void make_file(const char *path)
{
	fd = MUST(open(path, O_WRONLY | O_CREAT, 0600));
	MUST(write(fd, message, sizeof(message)));
}

static void make_input(void)
{
	unlink(INPUT);
	make_file(INPUT);
	close_fd();
	label_file(INPUT);
}

static void open_input(void)
{
	fd = MUST(open(INPUT, O_RDONLY));
}

static void make_and_open_input(void)
{
	make_input();
	take_level(HIGH);
	open_input();
}

static void make_output(void)
{
	make_file(OUTPUT);
}

static uint64_t sample_open(void)
{
	return TIMED(fd, open(INPUT, O_RDONLY));
}

static uint64_t sample_close(void)
{
	return TIMED(result, close(fd));
}

static uint64_t sample_open_close(void)
{
	return TIMED(result, close(open(INPUT, O_RDONLY)));
}

static uint64_t sample_stat(void)
{
	struct stat status;

	return TIMED(result, stat(INPUT, &status));
}

static uint64_t sample_read(void)
{
	return whole(TIMED(result, pread(fd, message, sizeof(message), 0)));
}

static uint64_t sample_write(void)
{
	return whole(TIMED(result, pwrite(fd, message, sizeof(message), 0)));
}

static uint64_t sample_mkfifo(void)
{
	return TIMED(result, mkfifo(FIFO, 0600));
}

static void remove_fifo(void)
{
	MUST(unlink(FIFO));
}

/* Pipes and sockets */

static uint64_t send_message(void)
{
	return whole(TIMED(result, write(ends[1], message, sizeof(message))));
}

static uint64_t receive_message(void)
{
	return whole(TIMED(result, read(ends[0], message, sizeof(message))));
}

/* The writer is less secret than the channel, and the channel than the reader. */
static void start_writer(void (*open_channel)(int ends[2]))
{
	struct line far;

	make_line(&line, &far);
	take_level(LOW);
	open_channel(ends);
	writer = fork_helper();
	if (writer)
		return;
	take_level(EMPTY);
	for (;;) {
		hear(&far);
		tell(&far, send_message());
	}
}

static void start_pipe_writer(void)
{
	start_writer(open_pipe);
}

static void start_socket_writer(void)
{
	start_writer(open_socket_pair);
}

static uint64_t writing;

/* They take turns, so neither call blocks or wakes the other. */
static void have_it_written(void)
{
	tell(&line, 0);
	writing = hear(&line);
}

static uint64_t sample_received(void)
{
	return writing + receive_message();
}

static void stop_writer(void)
{
	end_helper(writer);
	close_both();
}

static void connect_both(void)
{
	take_level(HIGH);
	open_tcp(ends);
}

static uint64_t sample_tcp(void)
{
	writing = send_message();
	return sample_received();
}

static uint64_t sample_pipe(void)
{
	return TIMED(result, pipe(ends));
}

static uint64_t sample_socket(void)
{
	return TIMED(fd, socket(AF_INET, SOCK_STREAM, 0));
}

static void make_socket(void)
{
	fd = tcp_socket();
}

static uint64_t sample_bind(void)
{
	struct sockaddr_in address = local_address();

	return TIMED(result, bind(fd, (struct sockaddr *)&address, sizeof(address)));
}

static void make_bound_socket(void)
{
	make_socket();
	sample_bind();
}

static uint64_t sample_listen(void)
{
	return TIMED(result, listen(fd, 1));
}

static void start_listening(void)
{
	listener = tcp_listener();
}

static uint64_t sample_connect(void)
{
	struct sockaddr_in address = local_address();

	return TIMED(result, connect(fd, (struct sockaddr *)&address, sizeof(address)));
}

static void hang_up(void)
{
	close(MUST(accept(listener, NULL, NULL)));
	close_fd();
}

static void stop_listening(void)
{
	close(listener);
}

/* Shared memory */

static long attached;

static uint64_t sample_shmget(void)
{
	return TIMED(segment, shmget(IPC_PRIVATE, 4096, 0600));
}

static void remove_segment(void)
{
	MUST(shmctl(segment, IPC_RMID, NULL));
}

static void make_low_segment(void)
{
	take_level(LOW);
	sample_shmget();
}

/* Attaching a less secret segment is metered, so it would time the wait for a turn. */
static void make_own_segment(void)
{
	take_level(HIGH);
	sample_shmget();
}

static void remove_low_segment(void)
{
	take_level(LOW);
	remove_segment();
}

static uint64_t sample_shmat(void)
{
	return TIMED(attached, shmat(segment, NULL, SHM_RDONLY));
}

static uint64_t sample_shmctl(void)
{
	struct shmid_ds status;

	return TIMED(result, shmctl(segment, IPC_STAT, &status));
}

static uint64_t sample_shmdt(void)
{
	return TIMED(result, shmdt((void *)attached));
}

static void attach(void)
{
	sample_shmat();
}

static void detach(void)
{
	sample_shmdt();
}

/* Processes. Each is timed until it has been reaped, so it does not matter which runs first. */

static int reap(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) < 0)
		return -1;
	if (status)
		errx(1, "a child ended with status %#x", status);
	return 0;
}

static int fork_and_reap(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	return reap(child);
}

static int execute_and_reap(void)
{
	static char *const arguments[] = { PROGRAM, NULL };
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it adds least to the exec */
	pid_t child = vfork();

	if (!child) {
		execve(PROGRAM, arguments, arguments + 1);
		_exit(1);
	}
	return reap(child);
}

static uint64_t sample_fork(void)
{
	return TIMED(result, fork_and_reap());
}

static void label_program(void)
{
	label_file(PROGRAM);
}

static uint64_t sample_exec(void)
{
	return TIMED(result, execute_and_reap());
}

/* clang-format off */
static const struct operation operations[] = {
	{ "open", NEW_LABEL, .set_up = make_input, .sample = sample_open, .after = close_fd },
	{ "close", .set_up = make_input, .before = open_input, .sample = sample_close },
	{ "open-close", NEW_LABEL, .set_up = make_input, .sample = sample_open_close },
	{ "stat", NEW_LABEL, .set_up = make_input, .sample = sample_stat },
	{ "read", NEW_LABEL, .set_up = make_and_open_input, .sample = sample_read,
	  .tear_down = close_fd },
	{ "write", NEW_GROUP, .set_up = make_output, .sample = sample_write,
	  .tear_down = close_fd },
	{ "pipe-io", NEW_LABEL, .timings = 2, .set_up = start_pipe_writer,
	  .before = have_it_written, .sample = sample_received, .tear_down = stop_writer },
	{ "unix-io", NEW_LABEL, .timings = 2, .set_up = start_socket_writer,
	  .before = have_it_written, .sample = sample_received, .tear_down = stop_writer },
	{ "tcp-io", NEW_GROUP, .timings = 2, .set_up = connect_both, .sample = sample_tcp,
	  .tear_down = close_both },
	{ "socket", .sample = sample_socket, .after = close_fd },
	{ "bind", NEW_GROUP, .before = make_socket, .sample = sample_bind, .after = close_fd },
	{ "listen", NEW_GROUP, .before = make_bound_socket, .sample = sample_listen,
	  .after = close_fd },
	{ "connect", NEW_GROUP, .set_up = start_listening, .before = make_socket,
	  .sample = sample_connect, .after = hang_up, .tear_down = stop_listening },
	{ "shmget", .sample = sample_shmget, .after = remove_segment },
	{ "shmat", .set_up = make_own_segment, .sample = sample_shmat, .after = detach,
	  .tear_down = remove_segment },
	{ "shmctl", NEW_LABEL, .set_up = make_low_segment, .sample = sample_shmctl,
	  .tear_down = remove_low_segment },
	{ "shmdt", .set_up = make_own_segment, .before = attach, .sample = sample_shmdt,
	  .tear_down = remove_segment },
	{ "pipe", .sample = sample_pipe, .after = close_both },
	{ "mkfifo", NEW_GROUP, .sample = sample_mkfifo, .after = remove_fifo },
	{ "fork", .sample = sample_fork },
	{ "exec", NEW_LABEL, .set_up = label_program, .sample = sample_exec },
};
/* clang-format on */

const struct operation *find_operation(const char *name)
{
	for (size_t i = 0; i < LENGTH(operations); i++)
		if (!strcmp(operations[i].name, name))
			return &operations[i];
	errx(2, "there is no operation '%s'", name);
}
