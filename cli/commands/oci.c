// SPDX-License-Identifier: Apache-2.0
/* citadel oci: stands between a container engine and its runtime. It changes only what starts a
 * process. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/container/container.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/macros.h"

/* The first word that is neither one of the runtime's own options nor the value of one. */
static char **find_command(char **words)
{
	static const char *const with_value[] = {
		"--root", "--log", "--log-format", "--log-level", "--cgroup-manager", "--criu", NULL
	};

	while (*words && **words == '-')
		words += contains(with_value, *words) && words[1] ? 2 : 1;
	return words;
}

/* Where the value of an option is, or NULL. It must be a word of its own, as engines give it. */
static char **find_value(char **words, const char *name, const char *letter)
{
	for (; words[0] && words[1]; words++)
		if (strcmp(*words, name) == 0 || strcmp(*words, letter) == 0)
			return words + 1;
	return NULL;
}

static json_t *load(const char *path)
{
	json_error_t error;
	json_t *document = json_load_file(path, 0, &error);

	if (json_is_object(document))
		return document;
	complain("cannot read %s: %s", path, document ? "it is no JSON object" : error.text);
	json_decref(document);
	return NULL;
}

static int make_share(const char *share)
{
	AUTO_FREE char *pid_file = format("%s/pid", share), *program = format("%s/enter", share);
	AUTO_FREE char *layer = format("%s/layer", share);

	make_parents(pid_file);
	if (save_file(pid_file, "", 0, SAVE_REPLACE) < 0 ||
	    save_file(program, "", 0, SAVE_REPLACE) < 0 ||
	    (mkdir(layer, 0700) < 0 && errno != EEXIST) || chmod(share, 0755) < 0)
		return complain("cannot make %s: %m", share);
	return 0;
}

/* The engine reads its own bundle again later, so the runtime gets another. */
static int wrap_container(char **command)
{
	char **given = find_value(command, "--bundle", "-b"), **id = command;
	AUTO_FREE char *bundle = realpath(given ? *given : "", NULL);
	AUTO_FREE char *path = NULL, *share = NULL, *layer = NULL;
	AUTO_RUN struct run run = { 0 };
	AUTO_JSON json_t *spec = NULL;

	if (!given || !bundle)
		return complain("%s needs --bundle and a folder", *command);
	while (id[1])
		id++;
	path = format("%s/config.json", bundle);
	share = format("%s/citadel/share", bundle);
	spec = load(path);
	if (!spec || spec_label(spec, bundle, &run) < 0)
		return -1;
	layer = container_layer(&run, *id, bundle);
	if (!layer || make_share(share) < 0 || spec_wrap(spec, bundle, share, layer) < 0)
		return -1;
	*given = format("%s/citadel", bundle);
	replace(&path, format("%s/config.json", *given));
	return json_dump_file(spec, path, 0) < 0 || chmod(*given, 0711) < 0 || chmod(path, 0600) < 0
		       ? complain("cannot write %s: %m", path)
		       : 0;
}

static int wrap_exec(char **command)
{
	char **given = find_value(command, "--process", "-p");
	AUTO_JSON json_t *process = given ? load(*given) : NULL;

	if (!given)
		return complain("exec needs --process and a file");
	if (!process)
		return -1;
	spec_wrap_exec(process);
	return json_dump_file(process, *given, 0) < 0 ? complain("cannot write %s: %m", *given) : 0;
}

static int wrap(char **command)
{
	if (strcmp(*command, "create") == 0 || strcmp(*command, "run") == 0)
		return wrap_container(command);
	if (strcmp(*command, "checkpoint") == 0 || strcmp(*command, "restore") == 0)
		return complain("a labelled container cannot be saved or restored");
	return strcmp(*command, "exec") == 0 ? wrap_exec(command) : 0;
}

int command_oci(const struct arguments *arguments)
{
	static const char *const runtimes[] = { "crun", "runc" };
	char **command = find_command(arguments->operands);
	AUTO_LIST struct list words = { 0 };

	if (*command && strcmp(*command, REMOVE_LAYER) == 0 && command[1])
		return exit_status(container_layer_remove(command[1]));
	if (*command && wrap(command) < 0)
		return EXIT_FAILURE;
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		list_free(&words);
		words = (struct list){ 0 };
		list_add(&words, runtimes[i]);
		list_add_all(&words, (const char *const *)arguments->operands);
		execvp(runtimes[i], (char **)words.items);
	}
	return exit_status(complain("cannot run crun or runc: %m"));
}
