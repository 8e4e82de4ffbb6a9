// SPDX-License-Identifier: Apache-2.0
/* Having a container start with citadel-enter, which then does for the command what the runtime
 * would. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cli/container/container.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/util/macros.h"
#include "enter/protocol.h"

#define ANNOTATION "citadel.secrecy"
#define DEVICE "/dev/citadel"

/* "" if it is absent. */
static const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* The member, which is first set to `empty` if it is absent. */
static json_t *member(json_t *object, const char *key, json_t *empty)
{
	const json_t *present = json_object_get(object, key);

	if (present && json_typeof(present) == json_typeof((json_t *)must(empty)))
		json_decref(empty);
	else
		json_object_set_new(object, key, empty);
	return json_object_get(object, key);
}

static bool has_text(const json_t *array, const char *text)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (strcmp(json_string_value(json_array_get(array, i)) ?: "", text) == 0)
			return true;
	return false;
}

static bool is_bind(const json_t *mount)
{
	const json_t *options = json_object_get(mount, "options");

	return strcmp(text_at(mount, "type"), "bind") == 0 || has_text(options, "bind") ||
	       has_text(options, "rbind");
}

static char *absolute(const char *bundle, const char *path)
{
	return *path == '/' ? format("%s", path) : format("%s/%s", bundle, path);
}

int spec_label(const json_t *spec, const char *bundle, struct run *run)
{
	AUTO_FREE char *names =
		format("%s", text_at(json_object_get(spec, "annotations"), ANNOTATION));
	const json_t *mounts = json_object_get(spec, "mounts");
	char *rest = *names ? names : NULL;

	while (rest)
		list_add(&run->secrecy, strsep(&rest, ","));
	for (size_t i = 0; i < json_array_size(mounts); i++) {
		const json_t *mount = json_array_get(mounts, i);
		AUTO_FREE char *source = absolute(bundle, text_at(mount, "source"));

		if (is_bind(mount) && adopt_label(run, source) < 0)
			return -1;
	}
	list_free(&run->integrity);
	run->integrity = (struct list){ 0 };
	list_sort(&run->secrecy);
	if (!run->secrecy.count)
		return complain("the container has no labelled volume, so name its tag: "
				"--annotation " ANNOTATION "=TAG");
	return 0;
}

static void add_words(json_t *words, const char *first, const char *second)
{
	json_array_append_new(words, json_string_nocheck(first));
	if (second)
		json_array_append_new(words, json_string_nocheck(second));
}

/* Moves each set into an option, and gives the process the helper's capabilities as well. */
static void move_capabilities(json_t *process, json_t *words)
{
	static const char *const sets[][2] = { { "bounding", "-b" },
					       { "effective", "-e" },
					       { "inheritable", "-i" },
					       { "permitted", "-p" },
					       { "ambient", "-m" } };
	json_t *capabilities = member(process, "capabilities", json_object());
	AUTO_LIST struct list all = { 0 };

	list_add_all(&all, (const char *[]){ ENTER_CAPABILITIES, NULL });
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		const json_t *set = json_object_get(capabilities, sets[i][0]);
		AUTO_LIST struct list names = { 0 };
		AUTO_FREE char *text = NULL;

		for (size_t j = 0; j < json_array_size(set); j++)
			list_add(&names, json_string_value(json_array_get(set, j)) ?: "");
		list_add_all(&all, names.items);
		text = join(names.items, ",");
		add_words(words, sets[i][1], text);
	}
	list_sort(&all);
	json_object_set_new(process, "capabilities",
			    json_pack("{so so so}", "bounding", json_of_list(all.items),
				      "effective", json_of_list(all.items), "permitted",
				      json_of_list(all.items)));
}

static bool sets_home(const json_t *process)
{
	const json_t *variables = json_object_get(process, "env");

	for (size_t i = 0; i < json_array_size(variables); i++)
		if (strncmp(json_string_value(json_array_get(variables, i)) ?: "", "HOME=", 5) == 0)
			return true;
	return false;
}

/* Takes over `words`, which has the program and the options so far. */
static void wrap_process(json_t *process, json_t *words)
{
	json_t *user = member(process, "user", json_object());
	AUTO_FREE char *uid =
		format("%" JSON_INTEGER_FORMAT, json_integer_value(json_object_get(user, "uid")));

	add_words(words, "-u", uid);
	json_object_set_new(user, "uid", json_integer(0));
	if (*text_at(process, "cwd"))
		add_words(words, "-d", text_at(process, "cwd"));
	json_object_set_new(process, "cwd", json_string("/"));
	if (*text_at(process, "apparmorProfile"))
		add_words(words, "-a", text_at(process, "apparmorProfile"));
	json_object_del(process, "apparmorProfile");
	if (!sets_home(process))
		add_words(words, "-H", NULL);
	move_capabilities(process, words);
	add_words(words, "--", NULL);
	json_array_extend(words, json_object_get(process, "args"));
	json_object_set_new(process, "args", words);
}

void spec_wrap_exec(json_t *process)
{
	wrap_process(process, must(json_pack("[s s]", ENTER_PROGRAM, "-j")));
}

/* The engine has set up no network for it, and is not about to. */
static bool has_empty_network(const json_t *system)
{
	const json_t *namespaces = json_object_get(system, "namespaces");
	bool own_users = false, empty = false;

	for (size_t i = 0; i < json_array_size(namespaces); i++) {
		const json_t *namespace = json_array_get(namespaces, i);

		own_users |= strcmp(text_at(namespace, "type"), "user") == 0;
		empty |= strcmp(text_at(namespace, "type"), "network") == 0 &&
			 !*text_at(namespace, "path");
	}
	/* With a user namespace, it connects the network only after the container is made. */
	return empty && !own_users;
}

static void add_tmpfs_options(const json_t *mounts, json_t *words)
{
	for (size_t i = 0; i < json_array_size(mounts); i++) {
		const json_t *mount = json_array_get(mounts, i);
		const char *path = text_at(mount, "destination");

		if (strcmp(path, "/dev/shm") == 0 ||
		    (strcmp(text_at(mount, "type"), "tmpfs") == 0 && strcmp(path, "/dev") != 0 &&
		     !has_text(json_object_get(mount, "options"), "ro")))
			add_words(words, "-t", path);
	}
}

static void add_bind(json_t *mounts, const char *source, const char *destination,
		     const char *access)
{
	json_array_append_new(mounts,
			      json_pack("{so ss ss s[ss]}", "source", json_string_nocheck(source),
					"destination", destination, "type", "bind", "options",
					"bind", access));
}

static void allow_device(json_t *system, dev_t device)
{
	json_t *rules = json_object_get(json_object_get(system, "resources"), "devices");

	json_array_append_new(rules,
			      json_pack("{sb ss si si ss}", "allow", true, "type", "c", "major",
					major(device), "minor", minor(device), "access", "rw"));
}

static void remove_layer_afterwards(json_t *spec, const char *layer)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	json_t *hooks = member(member(spec, "hooks", json_object()), "poststop", json_array());

	if (self)
		json_array_append_new(hooks,
				      json_pack("{so s[sssso]}", "path", json_string_nocheck(self),
						"args", "citadel", "oci", "--", REMOVE_LAYER,
						json_string_nocheck(layer)));
}

int spec_wrap(json_t *spec, const char *bundle, const char *share, const char *layer)
{
	json_t *root = member(spec, "root", json_object()),
	       *system = member(spec, "linux", json_object());
	json_t *mounts = member(spec, "mounts", json_array()), *words;
	AUTO_FREE char *helper = helper_path(ENTER_HELPER);
	AUTO_FREE char *rootfs = absolute(bundle, text_at(root, "path"));
	struct stat device;

	if (stat(DEVICE, &device) < 0 || access(helper, X_OK) < 0)
		return complain("a labelled container needs " DEVICE " and %s: %m", helper);
	words = must(json_pack("[s]", ENTER_PROGRAM));
	if (json_is_true(json_object_get(root, "readonly")))
		add_words(words, "-r", NULL);
	if (has_empty_network(system))
		add_words(words, "-n", NULL);
	add_tmpfs_options(mounts, words);
	wrap_process(member(spec, "process", json_object()), words);

	/* The runtime is given another bundle, so no path may be relative to this one. */
	json_object_set_new(root, "path", json_string_nocheck(rootfs));
	for (size_t i = 0; i < json_array_size(mounts); i++) {
		json_t *mount = json_array_get(mounts, i);
		AUTO_FREE char *source = absolute(bundle, text_at(mount, "source"));

		if (is_bind(mount))
			json_object_set_new(mount, "source", json_string_nocheck(source));
	}
	add_bind(mounts, DEVICE, DEVICE, "rw");
	add_bind(mounts, share, ENTER_SHARE, "rw");
	add_bind(mounts, helper, ENTER_PROGRAM, "ro");
	add_bind(mounts, layer, ENTER_LAYER, "rw");
	allow_device(system, device.st_rdev);
	if (strcmp(text_at(json_object_get(spec, "annotations"),
			   "io.podman.annotations.autoremove"),
		   "TRUE") == 0)
		remove_layer_afterwards(spec, layer);
	return 0;
}
