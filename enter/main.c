// SPDX-License-Identifier: Apache-2.0
/*
 * citadel-enter: the first process of a labelled container, and of each `podman exec` in one.
 *
 * It stays unlabelled, so that the runtime can watch it and enter its namespaces. Its child takes
 * on the label, makes a labelled copy of the container's root, and becomes the command. It needs no
 * trust to keep a secret: the kernel judges all that the child does.
 */
#include <citadel/citadel.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enter/enter.h"

#define PID_FILE ENTER_SHARE "/pid"
#define KILLED_BY 128

int must(long result, const char *action)
{
	if (result < 0)
		err(ENTER_FAILED, "cannot %s", action);
	return (int)result;
}

static struct options read_options(int argc, char **argv)
{
	struct options options = { .folder = "/",
				   .bounding = "",
				   .effective = "",
				   .inheritable = "",
				   .permitted = "",
				   .ambient = "" };
	const char **texts[] = { ['d'] = &options.folder,      ['a'] = &options.profile,
				 ['b'] = &options.bounding,    ['e'] = &options.effective,
				 ['i'] = &options.inheritable, ['p'] = &options.permitted,
				 ['m'] = &options.ambient };
	bool *flags[] = { ['j'] = &options.join,
			  ['r'] = &options.read_only,
			  ['n'] = &options.network,
			  ['H'] = &options.set_home };
	int letter;

	while ((letter = getopt(argc, argv, "+jrnHt:u:d:a:b:e:i:p:m:")) != -1) {
		if (letter == '?' || options.tmpfs_count == ENTER_MAX_TMPFS)
			break;
		if (letter == 't')
			options.tmpfs[options.tmpfs_count++] = optarg;
		else if (letter == 'u')
			options.uid = (uid_t)strtoul(optarg, NULL, 10);
		else if (strchr("jrnH", letter))
			*flags[letter] = true;
		else
			*texts[letter] = optarg;
	}
	if (letter != -1 || optind == argc)
		errx(ENTER_FAILED, "this program is for 'citadel oci' to call");
	return options;
}

/* As the user who started the container, whoever the image runs as. */
static void take_label(void)
{
	struct citadel_change change = { .size = sizeof(change) };
	struct citadel_label *label;
	struct stat share;

	must(stat(ENTER_SHARE, &share), "look at " ENTER_SHARE);
	user_borrow(share.st_uid);
	if (citadel_label_path(ENTER_LAYER, 0, &label) < 0)
		errx(ENTER_FAILED, "cannot find the label: %s", citadel_reason());
	change.secrecy = label->secrecy;
	if (citadel_change_self(&change, CITADEL_STRIP | CITADEL_KEEP_OUTPUT, NULL) < 0)
		errx(ENTER_FAILED, "cannot take on the label: %s", citadel_reason());
	citadel_free(label);
	user_borrow(0);
}

/* The first process holds the file's lock until its child has made the namespaces. */
static int open_first_child(int pid_file)
{
	pid_t pid;

	must(flock(pid_file, LOCK_SH), "wait for the container");
	if (read(pid_file, &pid, sizeof(pid)) != sizeof(pid))
		errx(ENTER_FAILED, "the container has not started yet");
	return must(pidfd_open(pid, 0), "find the container's command");
}

__attribute__((noreturn)) static void start(const struct options *options, int pid_file,
					    const sigset_t *mask, char **command)
{
	int first = options->join ? open_first_child(pid_file) : -1;

	close(pid_file);
	/* So that the command can open /dev/stdout, as the runtime would have seen to. */
	for (int fd = 0; fd <= STDERR_FILENO && options->uid; fd++) {
		struct stat stream;

		if (fstat(fd, &stream) == 0 && (S_ISFIFO(stream.st_mode) || isatty(fd)) &&
		    fchown(fd, options->uid, -1) < 0)
			break;
	}
	take_label();
	if (options->join)
		root_join(first);
	else
		root_make(options);
	user_become(options);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);
	err(errno == ENOENT ? 127 : 126, "cannot run %s", command[0]);
}

/* Also reaps the orphans, as the first process of a pid namespace must. */
static int supervise(pid_t child, const sigset_t *all)
{
	for (;;) {
		siginfo_t signal;
		int status;
		pid_t ended;

		if (sigwaitinfo(all, &signal) < 0)
			continue;
		/* The terminal's own signals reach the child by themselves. */
		if (signal.si_signo != SIGCHLD &&
		    (signal.si_code <= 0 || signal.si_signo == SIGHUP))
			kill(child, signal.si_signo);
		while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
			if (ended == child)
				return WIFEXITED(status) ? WEXITSTATUS(status)
							 : KILLED_BY + WTERMSIG(status);
	}
}

int main(int argc, char **argv)
{
	struct options options = read_options(argc, argv);
	int flags = O_CLOEXEC | (options.join ? O_RDONLY : O_WRONLY | O_TRUNC);
	int pid_file = must(open(PID_FILE, flags), "open " PID_FILE);
	sigset_t all, mask;
	int started[2];
	pid_t child;
	char nothing;

	if (!options.join)
		must(flock(pid_file, LOCK_EX), "lock " PID_FILE);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	must(pipe2(started, O_CLOEXEC), "make a pipe");
	child = must(fork(), "start a process");
	if (child == 0)
		start(&options, pid_file, &mask, argv + optind);
	/* The child cannot write to the pipe, but closes it when it executes the command. */
	close(started[1]);
	must(read(started[0], &nothing, 1), "wait for the command");
	if (!options.join)
		must(write(pid_file, &child, sizeof(child)), "write " PID_FILE);
	close(pid_file);
	user_retire();
	return supervise(child, &all);
}
