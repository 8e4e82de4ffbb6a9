// SPDX-License-Identifier: Apache-2.0
/* citadel ps. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "cli/commands/commands.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"
#include "common/util/text.h"

#define MAX_PROC_FILE (1 << 20)

struct process {
	pid_t pid;
	uid_t uid;
	struct citadel_label *label;
	/* It may have taken on another label since, but that is not for this caller to know. */
	bool first;
	/* NULL if it is as secret as the process. */
	char *command;
	char *cgroup;
};

struct listing {
	const struct arguments *arguments;
	json_t *json;
	size_t count;
	bool any_first;
};

static void process_free(struct process *process)
{
	citadel_free(process->label);
	free(process->command);
	free(process->cgroup);
}

/* The rest of the first line of /proc/PID/NAME that starts with `prefix`, or NULL. */
static char *proc_line(pid_t pid, const char *name, const char *prefix)
{
	AUTO_FREE char *path = format("/proc/%d/%s", pid, name);
	AUTO_BUFFER struct buffer content = { 0 };
	char *rest;

	if (read_file(path, MAX_PROC_FILE, &content) < 0)
		return NULL;
	rest = content.data;
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (strncmp(line, prefix, strlen(prefix)) == 0)
			return format("%s", line + strlen(prefix));
	return NULL;
}

/* Returns 0, or -1 with errno set: to ESRCH if there is no such process, and else with a reason. */
static int examine(struct process *process)
{
	AUTO_FREE char *path = format("/proc/%d", process->pid);
	AUTO_CLOSE int pidfd = pidfd_open(process->pid, 0);
	struct stat folder;

	if (pidfd < 0 || stat(path, &folder) < 0) {
		errno = ESRCH;
		return -1;
	}
	process->uid = folder.st_uid;
	return citadel_label_process(pidfd, &process->label, &process->first);
}

static bool has_tags(const struct citadel_label *label)
{
	return *label->secrecy || *label->integrity;
}

/* Not even its first label is for this caller to know. */
static bool is_hidden(const struct process *process)
{
	return process->first && !has_tags(process->label);
}

static void print_process(struct listing *listing, const struct process *process)
{
	const char *unit = process->cgroup ? strrchr(process->cgroup, '/') : NULL;
	AUTO_FREE char *tags = label_text(process->label);
	AUTO_FREE char *label = is_hidden(process)
					? format("(secret)")
					: format("%s%s", tags, process->first ? "*" : "");
	AUTO_FREE char *hidden =
		unit && unit[1] ? format("(secret, in %s)", unit + 1) : format("(secret)");

	if (!listing->count)
		say("%7s  %-10s  %-24s  %s", "PID", "USER", "LABEL", "COMMAND");
	say("%7d  %-10s  %-24s  %s", process->pid, user_name(process->uid), label,
	    process->command ? process->command : hidden);
}

static void list(struct listing *listing, struct process *process)
{
	process->command = proc_line(process->pid, "comm", "");
	process->cgroup = proc_line(process->pid, "cgroup", "0::");
	if (listing->json)
		json_array_append_new(
			listing->json,
			json_pack("{si sI so so sb so so}", "pid", process->pid, "uid",
				  (json_int_t)process->uid, "user",
				  json_of_text(user_name(process->uid)), "label",
				  is_hidden(process) ? json_null() : json_of_label(process->label),
				  "first_label", process->first, "command",
				  json_of_text(process->command), "cgroup",
				  json_of_text(process->cgroup)));
	else
		print_process(listing, process);
	listing->count++;
	listing->any_first |= process->first && !is_hidden(process);
}

/* One that was not asked for by its number is left out if it has no label, or has ended. */
static int consider(struct listing *listing, uint32_t pid, bool named)
{
	__attribute__((cleanup(process_free))) struct process process = { .pid = (pid_t)pid };

	if (examine(&process) < 0) {
		if (errno != ESRCH)
			return complain_reason();
		return named ? complain("there is no process %u", pid) : 0;
	}
	if (named || listing->arguments->all || process.first || has_tags(process.label))
		list(listing, &process);
	return 0;
}

static int consider_all(struct listing *listing)
{
	DIR *proc = opendir("/proc");
	int outcome = 0;
	uint32_t pid;

	if (!proc)
		return complain("cannot read /proc: %m");
	for (const struct dirent *entry; outcome == 0 && (entry = readdir(proc));)
		if (text_to_number(entry->d_name, INT_MAX, &pid))
			outcome = consider(listing, pid, false);
	closedir(proc);
	return outcome;
}

int command_ps(const struct arguments *arguments)
{
	AUTO_JSON json_t *json = arguments->json ? must(json_array()) : NULL;
	struct listing listing = { arguments, json, 0, false };
	AUTO_RESULT struct citadel_label *own = NULL;
	int outcome = 0;
	uint32_t pid;

	for (char **word = arguments->operands; *word; word++)
		if (!text_to_number(*word, INT_MAX, &pid))
			return wrong_usage(arguments->command, "'%s' is not a process id", *word);
	/* Without Citadel or its monitor, say so once. */
	if (citadel_label_self(&own) < 0)
		return exit_status(complain_reason());

	for (char **word = arguments->operands; *word; word++)
		if (text_to_number(*word, INT_MAX, &pid))
			outcome |= consider(&listing, pid, true);
	if (!*arguments->operands)
		outcome = consider_all(&listing);

	if (json)
		print_json(json_incref(json));
	else if (listing.any_first)
		say("* The label that it started with. Any later one is as secret as the process.");
	else if (!listing.count && outcome == 0)
		say("No process has a label.");
	return exit_status(outcome);
}
