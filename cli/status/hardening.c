// SPDX-License-Identifier: Apache-2.0
#include "cli/status/hardening.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/host/monitor.h"
#include "cli/keys/keys.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "client-lib/tools.h"

#define LOCKDOWN "/sys/kernel/security/lockdown"
#define EXT4_FOLDERS "/sys/fs/ext4/"
#define MODULE_KEY "the modules' signing key"
#define DKMS_KEY "DKMS's signing key"
/* Where "make kernel-deb" builds, in its cache. */
#define BUILT_KEY "kernel*/package*/certs/signing_key.pem"
#define MAX_SETTINGS 65536

static bool is_locked_down(void)
{
	AUTO_BUFFER struct buffer levels = { 0 };

	return read_file(LOCKDOWN, 256, &levels) == 0 && strstr(levels.data, "[confidentiality]");
}

/* Only the places where the caller's own commands would look are known. */
static void check_absent(const char *key, const char *path, struct list *missing)
{
	AUTO_FREE char *words = format("%s kept elsewhere, not in %s", key, path);

	if (access(path, F_OK) == 0 && !contains(missing->items, words))
		list_add(missing, words);
}

static void check_none_match(const char *key, const char *pattern, struct list *missing)
{
	glob_t found = { 0 };

	if (glob(pattern, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			check_absent(key, found.gl_pathv[i], missing);
	globfree(&found);
}

static void check_cache(const char *variable, const char *below, struct list *missing)
{
	const char *folder = getenv(variable);
	AUTO_FREE char *pattern = format("%s/%s" BUILT_KEY, folder ? folder : "", below);

	if (folder && *folder)
		check_none_match(MODULE_KEY, pattern, missing);
}

/* A kernel's build leaves its key behind. So did "make kernel-deb", under whichever user ran it. */
static void check_module_keys(struct list *missing)
{
	struct utsname kernel = { 0 };
	AUTO_FREE char *in_tree = NULL;

	uname(&kernel);
	in_tree = format("/lib/modules/%s/build/certs/signing_key.pem", kernel.release);
	check_absent(MODULE_KEY, in_tree, missing);
	check_cache("CITADEL_CACHE", "", missing);
	if (!strstr(kernel.release, "-citadel"))
		return;
	check_cache("XDG_CACHE_HOME", "citadel/", missing);
	check_cache("HOME", ".cache/citadel/", missing);
	check_none_match(MODULE_KEY, "/root/.cache/citadel/" BUILT_KEY, missing);
	check_none_match(MODULE_KEY, "/home/*/.cache/citadel/" BUILT_KEY, missing);
}

static void check_key_named_in(const char *settings, struct list *missing)
{
	AUTO_BUFFER struct buffer text = { 0 };
	char path[1024], *rest;

	if (read_file(settings, MAX_SETTINGS, &text) < 0)
		return;
	rest = text.data;
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (sscanf(line, " mok_signing_key=%*[\"']%1023[^\"']", path) == 1 ||
		    sscanf(line, " mok_signing_key=%1023s", path) == 1)
			check_absent(DKMS_KEY, path, missing);
}

static void check_dkms_keys(struct list *missing)
{
	glob_t settings = { 0 };

	check_absent(DKMS_KEY, "/var/lib/dkms/mok.key", missing);
	check_absent(DKMS_KEY, "/var/lib/shim-signed/mok/MOK.priv", missing);
	if (glob("/etc/dkms/framework.conf{,.d/*.conf}", GLOB_BRACE, NULL, &settings) == 0)
		for (size_t i = 0; i < settings.gl_pathc; i++)
			check_key_named_in(settings.gl_pathv[i], missing);
	globfree(&settings);
}

static void check_boot_keys(struct list *missing)
{
	static const char *const names[] = { "boot/PK.key", "boot/KEK.key", "boot/db.key" };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		AUTO_FREE char *path = config_path(names[i]);

		check_absent("the key for Secure Boot", path, missing);
	}
}

/* Without a journal, a crash of root's making leaves freed blocks in root's own files. */
static void check_journals(struct list *missing)
{
	glob_t found = { 0 };

	if (glob(EXT4_FOLDERS "*/journal_task", 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++) {
			const char *disk = found.gl_pathv[i] + strlen(EXT4_FOLDERS);
			AUTO_BUFFER struct buffer task = { 0 };

			if (read_file(found.gl_pathv[i], 256, &task) == 0 &&
			    strstr(task.data, "none"))
				list_addf(missing, "a journal on the file system of %.*s",
					  (int)strcspn(disk, "/"), disk);
		}
	globfree(&found);
}

/* Only an admin can ask. With no policy's serial, the call fails either way, but not alike. */
static bool allows_refresh(void)
{
	AUTO_RESULT struct citadel_survey *nothing = NULL;

	return is_admin() && citadel_refresh(0, 0, &nothing) < 0 && errno == EINVAL;
}

void hardening_check(const struct citadel_kernel_status *kernel,
		     const struct citadel_monitor_status *monitor, struct list *missing)
{
	AUTO_FREE char *enclave_key = config_path("enclave-key.pem");
	AUTO_FREE char *owner_key = owner_default_path();

	if (!monitor || monitor->host != CITADEL_HOST_GRAMINE_SGX)
		list_add(missing, "the monitor under SGX");
	if (!kernel->key_from_command_line)
		list_add(missing, "citadel.key= on the kernel's command line");
	else if (monitor &&
		 memcmp(monitor->monitor_key, kernel->monitor_key, CITADEL_KEY_SIZE) != 0)
		list_add(missing, "the monitor's present key in citadel.key=, not a former one");
	if (!kernel->hardened)
		list_add(missing, "citadel.hardened=1 on the kernel's command line");
	/* Under =1, the initramfs that this host booted with could not find its root. */
	if (!kernel->hardened && access("/run/initramfs", F_OK) == 0)
		list_add(missing, "or citadel.hardened=latch instead, to boot from an initramfs");
	if (kernel->hardened)
		check_journals(missing);
	if (!is_locked_down())
		list_add(missing, "Lockdown at confidentiality");
	if (monitor && allows_refresh())
		list_add(missing, "the setting refresh off");
	check_absent("the owner's key", owner_key, missing);
	check_absent("the enclave's signing key", enclave_key, missing);
	check_boot_keys(missing);
	check_module_keys(missing);
	check_dkms_keys(missing);
}
