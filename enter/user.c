// SPDX-License-Identifier: Apache-2.0
/* Users and capabilities. */
#include <err.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "enter/enter.h"

static bool is_listed(const char *names, cap_value_t capability)
{
	char *name = cap_to_name(capability);
	size_t length = name ? strlen(name) : 0;
	bool found = false;

	while (name && *names && !found) {
		found = strcspn(names, ",") == length && strncasecmp(names, name, length) == 0;
		names += strcspn(names, ",");
		names += *names == ',';
	}
	cap_free(name);
	return found;
}

static void set_capabilities(const char *effective, const char *inheritable, const char *permitted)
{
	const char *names[] = { [CAP_EFFECTIVE] = effective,
				[CAP_INHERITABLE] = inheritable,
				[CAP_PERMITTED] = permitted };
	cap_t set = cap_init();

	must(set ? 0 : -1, "change capabilities");
	for (cap_flag_t flag = 0; flag < sizeof(names) / sizeof(*names); flag++)
		for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
			if (is_listed(names[flag], capability))
				cap_set_flag(set, flag, 1, &capability, CAP_SET);
	must(cap_set_proc(set), "change capabilities");
	cap_free(set);
}

static void raise_all(void)
{
	cap_t set = cap_get_proc();

	must(set && cap_fill(set, CAP_EFFECTIVE, CAP_PERMITTED) == 0 ? cap_set_proc(set) : -1,
	     "change capabilities");
	cap_free(set);
}

void user_borrow(uid_t uid)
{
	if (seteuid(uid) < 0)
		errx(ENTER_FAILED,
		     "the user who starts a labelled container must have an id in it");
	raise_all();
}

static void set_home(uid_t uid)
{
	FILE *users = fopen("/etc/passwd", "re");
	const struct passwd *user = NULL;

	while (users && (user = fgetpwent(users)) && user->pw_uid != uid)
		continue;
	must(setenv("HOME", user ? user->pw_dir : "/", 1), "set HOME");
	if (users)
		fclose(users);
}

/* A container's usual profile forbids mounts, so it starts only with the command. */
static void ask_for_profile(const char *profile)
{
	int fd =
		must(open("/proc/self/attr/apparmor/exec", O_WRONLY | O_CLOEXEC), "reach AppArmor");

	must(dprintf(fd, "exec %s", profile), "take on the AppArmor profile");
	close(fd);
}

void user_become(const struct options *options)
{
	if (options->set_home)
		set_home(options->uid);
	if (options->profile)
		ask_for_profile(options->profile);
	if (chdir(options->folder) < 0)
		err(ENTER_FAILED, "cannot enter %s", options->folder);
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		if (!is_listed(options->bounding, capability))
			must(cap_drop_bound(capability), "give up capabilities");
	must(prctl(PR_SET_KEEPCAPS, 1), "keep capabilities");
	must(setresuid(options->uid, options->uid, options->uid), "become the command's user");
	set_capabilities(options->effective, options->inheritable, options->permitted);
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		if (is_listed(options->ambient, capability) &&
		    is_listed(options->inheritable, capability))
			must(cap_set_ambient(capability, CAP_SET), "pass on capabilities");
}

void user_retire(void)
{
	set_capabilities("CAP_KILL", "", "CAP_KILL");
}
