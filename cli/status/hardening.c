// SPDX-License-Identifier: Apache-2.0
#include "cli/status/hardening.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/host/monitor.h"
#include "cli/keys/keys.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "client-lib/tools.h"

#define LOCKDOWN "/sys/kernel/security/lockdown"

static bool is_locked_down(void)
{
	AUTO_BUFFER struct buffer levels = { 0 };

	return read_file(LOCKDOWN, 256, &levels) == 0 && strstr(levels.data, "[confidentiality]");
}

/* Only the places where the caller's own commands would look are known. */
static void check_absent(const char *key, const char *path, struct list *missing)
{
	AUTO_FREE char *words = format("%s kept elsewhere, not in %s", key, path);

	if (access(path, F_OK) == 0)
		list_add(missing, words);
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
	if (!kernel->hardened)
		list_add(missing, "citadel.hardened=1 on the kernel's command line");
	if (!is_locked_down())
		list_add(missing, "Lockdown at confidentiality");
	if (monitor && allows_refresh())
		list_add(missing, "the setting refresh off");
	check_absent("the owner's key", owner_key, missing);
	check_absent("the enclave's signing key", enclave_key, missing);
}
