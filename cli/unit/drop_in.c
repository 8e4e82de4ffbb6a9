// SPDX-License-Identifier: Apache-2.0
/* The drop-in that runs a service under a label. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/analysis/look.h"
#include "cli/run/run.h"
#include "cli/unit/unit.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/syntax.h"

/* What may stand before a command, to say how systemd is to run it. */
#define PREFIXES "-@:+!"

/* One word of a command line. `variables` if systemd will expand those in it. */
static char *quoted(const char *text, bool variables)
{
	char *word = must(calloc(2 * strlen(text) + 3, 1)), *at = word;
	bool plain = !strpbrk(text, " \"';\\");

	if (!plain)
		*at++ = '"';
	for (; *text; *at++ = *text++) {
		if (*text == '%' || (*text == '$' && variables))
			*at++ = *text;
		else if (*text == '"' || *text == '\\')
			*at++ = '\\';
	}
	if (!plain)
		*at = '"';
	return word;
}

static int add_tags(struct list *words, const char *option, const struct list *tags)
{
	for (size_t i = 0; i < tags->count; i++) {
		char name[POLICY_MAX_TAG_NAME + 1];
		struct problem problem;

		if (!policy_parse_tag(tags->items[i], name, &problem))
			return complain("%s", problem.cause);
		list_add(words, option);
		list_add(words, name);
	}
	return 0;
}

static int add_command(struct list *lines, const char *key, const char *command,
		       const struct list *run)
{
	int length = (int)strspn(command, PREFIXES);
	AUTO_FREE char *prefix = format("%.*s", length, command);
	AUTO_FREE char *line = format("%s=%s", key, prefix);

	/* Such a command sets things up with root's powers, and unlabelled it can read no secret.
	 */
	if (strpbrk(prefix, "+!") && strcmp(key, "ExecStart") != 0) {
		list_addf(lines, "%s=%s", key, command);
		return 0;
	}
	if (strchr(prefix, '@') || strstr(command, " ; "))
		return complain(
			"cannot wrap a command that has '@' or ';': put it on lines of its own, "
			"without those, with 'systemctl edit': %s=%s",
			key, command);
	for (size_t i = 0; i < run->count; i++) {
		AUTO_FREE char *word = quoted(run->items[i], !strchr(prefix, ':'));

		replace(&line, format("%s%s ", line, word));
	}
	list_addf(lines, "%s%s", line, command + length);
	return 0;
}

static bool is_hidden(const char *pid_file)
{
	AUTO_FREE char *path = format("%s%s", *pid_file == '/' ? "" : "/run/", pid_file);
	struct sight sight;

	*strrchr(path, '/') = '\0';
	look_at(path, &sight, NULL);
	return sight.outcome == SIGHT_HIDDEN;
}

/* From version 255, systemd takes a main process from a pid file only if it can read its state. */
static bool inspects_main_process(void)
{
	AUTO_FREE char *text = NULL;

	return systemctl((const char *[]){ "--version", NULL }, &text) == 0 &&
	       strtol(text + strcspn(text, " "), NULL, 10) >= 255;
}

static void add_what_systemd_cannot_hear(const struct service *service, bool is_secret,
					 struct list *lines)
{
	if (strncmp(service->type, "notify", 6) == 0 || strcmp(service->type, "dbus") == 0)
		list_add_all(
			lines,
			(const char *[]){
				"# A labelled process cannot tell systemd that it is ready, or still alive.",
				"Type=exec", "NotifyAccess=none", "WatchdogSec=0", NULL });
	if (*service->pid_file && is_hidden(service->pid_file))
		list_add_all(
			lines,
			(const char *[]){
				"# The pid file is in a labelled folder, which systemd cannot read.",
				"PIDFile=", NULL });
	else if (*service->pid_file && is_secret && inspects_main_process())
		list_add_all(
			lines,
			(const char *[]){
				"# systemd would wait to see the state of that process, which is secret.",
				"PIDFile=", NULL });
}

int drop_in_make(const struct service *service, const struct arguments *arguments,
		 struct list *lines)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *program = quoted(self ? self : "citadel", true);
	AUTO_LIST struct list run = { 0 };

	if (arguments->isolate && strcmp(service->type, "forking") == 0)
		return complain("this service forks, and --isolate would end it at once; "
				"use --private-tmp and --private-net");
	list_add_all(&run, (const char *[]){ self ? self : "citadel", "run", NULL });
	if (check_network_name(arguments->network) < 0 ||
	    add_tags(&run, "--secrecy", &arguments->secrecy) < 0 ||
	    add_tags(&run, "--integrity", &arguments->integrity) < 0)
		return -1;
	if (arguments->isolate)
		list_add(&run, "--isolate");
	if (arguments->network)
		list_add_all(&run, (const char *[]){ "--network", arguments->network, NULL });
	for (size_t i = 0; i < arguments->listen.count; i++)
		list_add_all(&run,
			     (const char *[]){ "--listen", arguments->listen.items[i], NULL });
	if (arguments->private_tmp)
		list_add(&run, "--private-tmp");
	if (arguments->private_net)
		list_add(&run, "--private-net");
	list_add(&run, "--");

	list_add_all(
		lines,
		(const char *[]){
			"# From 'citadel unit'. Run that again if the service's own commands change.",
			"[Unit]", "Requires=citadel-online.service",
			"After=citadel-online.service citadel-monitor.service", NULL });
	if (arguments->isolate)
		list_add(lines, "After=citadel-gateway.service");
	list_add_all(lines, (const char *[]){ "", "[Service]", NULL });
	add_what_systemd_cannot_hear(service, arguments->secrecy.count > 0, lines);
	for (size_t i = 0; i < EXEC_KEY_COUNT; i++) {
		const struct list *commands = &service->commands[i];
		bool refreshes = strcmp(exec_keys[i], "ExecStartPre") == 0;

		if (commands->count || refreshes)
			list_addf(lines, "%s=", exec_keys[i]);
		/* An upgrade restarts the service before apt's hook runs, and folders in /run are
		 * new. */
		if (refreshes)
			list_addf(lines, "ExecStartPre=-+%s refresh --quiet", program);
		for (size_t j = 0; j < commands->count; j++)
			if (add_command(lines, exec_keys[i], commands->items[j], &run) < 0)
				return -1;
	}
	list_add(lines, "");
	return 0;
}
