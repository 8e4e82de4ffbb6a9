// SPDX-License-Identifier: Apache-2.0
/* Reading a service from `systemctl cat`, which keeps the quoting that `systemctl show` loses. */
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/unit/unit.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define MAX_OUTPUT ((size_t)4 << 20)
#define SPACES " \t\r"

const char *const exec_keys[EXEC_KEY_COUNT] = { "ExecCondition", "ExecStartPre", "ExecStart",
						"ExecStartPost", "ExecReload",	 "ExecStop",
						"ExecStopPost" };

int systemctl(const char *const *arguments, char **output)
{
	AUTO_LIST struct list words = { 0 };
	AUTO_CLOSE int fd = memfd_create("output", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	AUTO_BUFFER struct buffer text = { 0 };
	int status;
	pid_t child;

	list_add(&words, "systemctl");
	list_add_all(&words, arguments);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
	errno = posix_spawnp(&child, words.items[0], &actions, NULL, (char **)words.items, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (errno || waitpid(child, &status, 0) < 0)
		return complain("cannot run systemctl: %m");
	if (status != 0)
		return complain("'systemctl %s' failed", arguments[0]);
	if (!output)
		return 0;
	if (lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, MAX_OUTPUT, &text) < 0)
		return complain("cannot read what systemctl printed: %m");
	*output = format("%s", text.data);
	return 0;
}

static char *trim(char *text)
{
	size_t length;

	text += strspn(text, SPACES);
	for (length = strlen(text); length && strchr(SPACES, text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

static void take_setting(struct service *service, char *line)
{
	char *key = trim(strsep(&line, "=")), *value = line ? trim(line) : NULL;

	if (!value)
		return;
	if (strcmp(key, "Type") == 0)
		replace(&service->type, format("%s", value));
	if (strcmp(key, "PIDFile") == 0)
		replace(&service->pid_file, format("%s", value));
	for (size_t i = 0; i < EXEC_KEY_COUNT; i++) {
		if (strcmp(key, exec_keys[i]) != 0)
			continue;
		if (*value) {
			list_add(&service->commands[i], value);
		} else {
			list_free(&service->commands[i]);
			service->commands[i] = (struct list){ 0 };
		}
	}
}

/* A line that ends in a backslash goes on in the next that is no comment. */
static void take_lines(struct service *service, char *text)
{
	AUTO_FREE char *whole = must(strdup(""));
	bool in_service = false, is_ours = false;

	while (text) {
		char *line = trim(strsep(&text, "\n"));
		size_t length = strlen(line), backslashes = 0;

		/* Each file comes after a comment with its path. */
		if (strncmp(line, "# /", 3) == 0 && access(line + 2, F_OK) == 0)
			is_ours = strcmp(strrchr(line, '/') + 1, DROP_IN) == 0;
		if (*line == '#' || *line == ';' || is_ours)
			continue;
		while (backslashes < length && line[length - 1 - backslashes] == '\\')
			backslashes++;
		if (backslashes % 2)
			line[length - 1] = ' ';
		replace(&whole, format("%s%s", whole, line));
		if (backslashes % 2)
			continue;
		if (*whole == '[')
			in_service = strcmp(whole, "[Service]") == 0;
		else if (in_service)
			take_setting(service, whole);
		*whole = '\0';
	}
}

int service_read(const char *unit, struct service *service)
{
	AUTO_FREE char *text = NULL;

	service->type = must(strdup(""));
	service->pid_file = must(strdup(""));
	if (systemctl((const char *[]){ "cat", "--", unit, NULL }, &text) < 0)
		return -1;
	take_lines(service, text);
	return 0;
}

void service_free(struct service *service)
{
	for (size_t i = 0; i < EXEC_KEY_COUNT; i++)
		list_free(&service->commands[i]);
	free(service->type);
	free(service->pid_file);
}
