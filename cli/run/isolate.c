// SPDX-License-Identifier: Apache-2.0
/*
 * --isolate. The helper in isolate/ makes the namespaces. This file tells it what to keep, and then
 * stands between it and the command:
 *
 *	citadel run          keeps the caller's label
 *	  citadel            has the run's label. It was the helper, and ends the init afterwards
 *	    init, CMD        are in the new pid namespace, as is the forwarder for --listen
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/analysis/look.h"
#include "cli/run/run.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"
#include "common/util/text.h"
#include "isolate/protocol.h"

#define MAX_HANDOVER ((size_t)64 << 20)

/* What the run is told, past the helper. Strings follow it: two folders, and the environment. */
struct handover {
	struct heritage heritage;
	struct ports ports;
	/* The name of the run's label, as for its layer. Empty if it has none. */
	char label[ISOLATE_NAME_LENGTH + 1];
};

/* Without touching a labelled file, which could taint this process. */
static void keep_real_path(struct run *run, const char *path)
{
	struct sight sight;

	look_at(path, &sight, NULL);
	if (sight.outcome != SIGHT_MISSING)
		list_add(&run->kept, sight.path);
}

static int keep_named_below(struct run *run, const char *folder)
{
	AUTO_RESULT struct citadel_named *named = NULL;

	if (citadel_named_below(folder, &named) < 0)
		return complain("cannot isolate %s: %s", folder, citadel_reason());
	for (const char *const *path = named->paths; *path; path++)
		keep_real_path(run, *path);
	return 0;
}

/* An overlay shows one file system, and none of those that are mounted in it. */
static void keep_mounts(struct run *run)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;

	while (table && (mount = getmntent(table)))
		if (is_within(mount->mnt_dir, run->home) && strcmp(mount->mnt_dir, run->home) != 0)
			list_add(&run->kept, mount->mnt_dir);
	if (table)
		endmntent(table);
}

static bool is_kept(const struct list *kept, const char *path)
{
	for (size_t i = 0; i < kept->count; i++)
		if (is_within(path, kept->items[i]))
			return true;
	return false;
}

static bool is_labelled(const struct run *run)
{
	return run->secrecy.count || run->integrity.count;
}

static bool can_hold_layer(const char *folder)
{
	struct statfs system;

	return statfs(folder, &system) == 0 && isolate_can_use(system.f_type);
}

/* Returns why the layer cannot last, or NULL. */
static const char *make_layer(const struct run *run)
{
	AUTO_FREE char *layers = layers_folder(run->home);
	AUTO_FREE char *folder = format("%s/%s", layers, run->layer);
	AUTO_RESULT struct citadel_label *own = NULL;

	if (!can_hold_layer(run->home))
		return "it is an overlay already, or on a file system that cannot hold a layer";
	if (access(folder, F_OK) == 0)
		return NULL;
	/* The name of a layer is public, and tells which tags were asked for. */
	if (citadel_label_self(&own) < 0 || own->secrecy[0])
		return "a labelled process cannot make a layer";
	return layer_make(run, run->home) < 0 ? strerror(errno) : NULL;
}

/* What is in a labelled folder is out of this process's sight, and is taken to have its label. */
static bool seems_to_have_label(const struct run *run, const char *path)
{
	AUTO_FREE char *top = format("%s", path);
	struct sight sight;

	for (char *slash; (slash = strrchr(top, '/')) != top; *slash = '\0') {
		AUTO_FREE char *parent = format("%.*s", (int)(slash - top), top);

		look_at(parent, &sight, NULL);
		if (sight.outcome == SIGHT_FOUND)
			break;
	}
	return has_label(run, top);
}

static void warn_of_working_folder(const struct run *run)
{
	const char *given = run->arguments->chdir ? run->arguments->chdir : ".";
	AUTO_FREE char *here = given[0] == '/' ? NULL : getcwd(NULL, 0);
	AUTO_FREE char *path = format("%s/%s", here ? here : "", given);
	struct sight sight;

	look_at(path, &sight, NULL);
	if (sight.outcome == SIGHT_MISSING || !is_within(sight.path, run->home) ||
	    is_kept(&run->kept, sight.path))
		return;
	if (strcmp(sight.path, run->home) == 0 || !seems_to_have_label(run, sight.path))
		complain("warning: what the command writes in %s will land in this label's layer, "
			 "and not in the folder itself; see 'citadel home --help'",
			 sight.path);
}

int check_network_name(const char *name)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

	if (name && (!*name || strlen(name) > ISOLATE_MAX_NETWORK || name[strspn(name, letters)]))
		return complain(
			"--network takes up to %d letters, digits, dots, hyphens and underscores, and not '%s'",
			ISOLATE_MAX_NETWORK, name);
	return 0;
}

int isolation_prepare(struct run *run)
{
	AUTO_FREE char *helper = helper_path(ISOLATE_HELPER);
	const struct passwd *user;
	const char *problem;

	if (check_network_name(run->arguments->network) < 0)
		return -1;
	if (access(helper, X_OK) < 0)
		return complain("--isolate needs %s: %m", helper);
	for (size_t i = 0; i < run->arguments->keep.count; i++)
		keep_real_path(run, run->arguments->keep.items[i]);
	run->home = home_folder();
	if (run->home && is_labelled(run) && has_label(run, run->home))
		replace(&run->home, NULL);
	if (!run->home) {
		run->layer = format(ISOLATE_NO_LAYER);
		return 0;
	}
	/* A policy may name the home folder by a link to it. */
	user = getpwuid(getuid());
	if (keep_named_below(run, run->home) < 0 || (user && strcmp(user->pw_dir, run->home) != 0 &&
						     keep_named_below(run, user->pw_dir) < 0))
		return -1;
	keep_mounts(run);
	run->layer = layer_name(run);
	problem = make_layer(run);
	if (!problem) {
		warn_of_working_folder(run);
		return 0;
	}
	complain("warning: what the command writes in %s will not be kept: %s", run->home, problem);
	replace(&run->layer, format(ISOLATE_TEMPORARY));
	return 0;
}

/* The helper gets no environment, and would lose some of it. So that goes round it, in a file. */
static int write_handover(const struct run *run, const char *folder)
{
	AUTO_FREE char *label = is_labelled(run) ? layer_name(run) : format("%s", "");
	AUTO_FREE char *cache = run->home ? format("%s/.cache", run->home) : format("%s", "");
	struct handover handover = { run->heritage, run->ports, "" };
	int fd = memfd_create("handover", 0);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file)
		return -1;
	snprintf(handover.label, sizeof(handover.label), "%s", label);
	fwrite(&handover, sizeof(handover), 1, file);
	fprintf(file, "%s%c%s%c", folder, 0, cache, 0);
	for (char **variable = environ; *variable; variable++)
		fwrite(*variable, strlen(*variable) + 1, 1, file);
	return fflush(file) != 0 || ferror(file) || lseek(fd, 0, SEEK_SET) < 0 ? -1 : fd;
}

/* The working folder stays in view even if it is one of these, but then only as ".". */
static struct list emptied_folders(void)
{
	static const char *const fixed[] = { ISOLATE_EMPTIED, NULL };
	struct list emptied = { 0 };

	list_add_all(&emptied, fixed);
	list_addf(&emptied, "/run/user/%u", getuid());
	return emptied;
}

/* To keep such a folder would keep nothing that is covered inside it. */
static bool holds_covered(const struct run *run, const struct list *emptied, const char *folder)
{
	for (size_t i = 0; i < emptied->count; i++)
		if (is_within(emptied->items[i], folder))
			return true;
	return run->home && is_within(run->home, folder);
}

void isolation_enter(struct run *run)
{
	AUTO_FREE char *helper = helper_path(ISOLATE_HELPER), *folder = getcwd(NULL, 0);
	AUTO_LIST struct list words = { 0 }, kept = { 0 }, emptied = emptied_folders();
	int program = open("/proc/self/exe", O_PATH), handover;

	if (!folder || contains(emptied.items, folder))
		replace(&folder, format("."));
	else if (!run->home || !is_within(folder, run->home) || has_label(run, "."))
		list_add(&run->kept, folder);
	handover = write_handover(run, folder);
	if (program < 0 || handover < 0)
		return;

	list_sort(&run->kept);
	for (size_t i = 0; i < run->kept.count; i++)
		if (!is_kept(&kept, run->kept.items[i]) &&
		    !holds_covered(run, &emptied, run->kept.items[i]))
			list_add(&kept, run->kept.items[i]);
	list_add_all(&words, (const char *[]){ helper, run->arguments->network ? "join" : "run",
					       run->arguments->network, NULL });
	list_add(&words, run->layer);
	list_addf(&words, "%d", program);
	list_add_all(&words, kept.items);
	list_add_all(&words, (const char *[]){ "--", "citadel", ISOLATED_ARGUMENT, NULL });
	list_addf(&words, "%d", program);
	list_addf(&words, "%d", handover);
	list_add_all(&words, (const char *const *)run->arguments->operands);
	errno = E2BIG;
	if (kept.count <= ISOLATE_MAX_KEPT)
		execve(helper, (char **)words.items, (char *[]){ NULL });
}

/* The helper replaces only the usual one. */
static void redirect_runtime_folder(void)
{
	AUTO_FREE char *usual = format("/run/user/%u", getuid());
	const char *given = getenv("XDG_RUNTIME_DIR");
	char folder[] = "/tmp/runtime-XXXXXX";

	if (given && (strcmp(given, usual) != 0 || access(usual, F_OK) < 0) && mkdtemp(folder))
		setenv("XDG_RUNTIME_DIR", folder, 1);
}

static char *next_string(char *string)
{
	return string + strlen(string) + 1;
}

/* `network` is NULL if there is no way out. */
static int start_isolated(const struct buffer *content, const struct citadel_network *network,
			  char **command)
{
	const struct handover *handover = (const void *)content->data;
	char *folder = content->data + sizeof(*handover), *cache = next_string(folder);

	ports_close(&handover->ports);
	for (char *at = next_string(cache); at < content->data + content->size;
	     at = next_string(at))
		putenv(at);
	redirect_runtime_folder();
	if (network) {
		/* The gateway answers for any name, so a search domain would hide the right one. */
		add_to_variable("RES_OPTIONS", "ndots:0");
		trust_gateway(network, cache, handover->label);
	}
	if (strcmp(folder, ".") != 0 && chdir(folder) < 0) {
		complain("cannot enter %s: %m", folder);
		return EXIT_CANNOT_START;
	}
	signals_restore(&handover->heritage);
	execvp(command[0], command);
	return report_exec(command[0], errno);
}

/* A shell in the run cannot hand the terminal back to a process group that it cannot see. */
static void reclaim_terminal(void)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
	pid_t group = terminal < 0 ? -1 : tcgetpgrp(terminal);

	if (group > 0 && kill(-group, 0) < 0 && errno == ESRCH)
		tcsetpgrp(terminal, getpgrp());
}

static bool read_number(const char *text, uint32_t *number)
{
	return text && text_to_number(text, INT_MAX, number);
}

static bool connect_network(const struct handover *handover, struct citadel_network *network)
{
	if (!*handover->label)
		return false;
	if (citadel_connect_network(network) == 0)
		return true;
	/* A kernel from before the gateway. */
	if (errno != EPROTONOSUPPORT)
		complain("warning: the run's network has no way out: %s", citadel_reason());
	return false;
}

int isolated_main(char **arguments)
{
	AUTO_BUFFER struct buffer content = { 0 };
	const struct handover *handover;
	struct citadel_network network;
	bool connected;
	uint32_t init, program, fd;
	int status = W_EXITCODE(EXIT_CANNOT_START, 0);
	pid_t child;

	if (!read_number(getenv(ISOLATE_INIT_VARIABLE), &init) || !init ||
	    !read_number(arguments[0], &program) || !read_number(arguments[1], &fd) ||
	    !arguments[2] || read_all((int)fd, MAX_HANDOVER, &content) < 0 ||
	    content.size < sizeof(*handover) + 2)
		return wrong_usage("", ISOLATED_ARGUMENT " is for citadel-isolate to give");
	close((int)fd);
	close((int)program);
	clearenv();
	/* Gaining capabilities cleared it. If this process is killed, the init follows it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	handover = (const void *)content.data;
	if (getppid() != handover->heritage.parent)
		return EXIT_CANNOT_START;

	connected = connect_network(handover, &network);
	child = fork();
	if (child == 0)
		_exit(start_isolated(&content, connected ? &network : NULL, arguments + 2));
	if (child < 0) {
		complain("cannot start a process: %m");
	} else {
		struct forwarder forwarder = forwarder_start(&handover->ports);

		supervise(child, false);
		waitpid(child, &status, 0);
		forwarder_finish(forwarder);
	}
	/* The init is not gone until all else in its namespace is. */
	kill((pid_t)init, SIGKILL);
	waitpid((pid_t)init, NULL, 0);
	reclaim_terminal();
	/* No process can be started now, as a leak checker would on the way out. */
	_exit(end_like(status));
}
