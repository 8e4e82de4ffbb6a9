// SPDX-License-Identifier: Apache-2.0
#include "cli/host/monitor.h"

#include <string.h>
#include <unistd.h>

#include "calls.pb-c.h"
#include "cli/util/memory.h"
#include "common/util/macros.h"

const struct host unknown_host = { "unknown", "root, unless it runs under SGX" };

struct host host_of(unsigned int host)
{
	static const struct host hosts[] = {
		[CITADEL_HOST_NATIVE] = { "native", "root" },
		[CITADEL_HOST_GRAMINE_DIRECT] = { "gramine-direct", "root" },
		[CITADEL_HOST_GRAMINE_SGX] = { "gramine-sgx",
					       "whoever holds the enclave's signing key" },
	};

	return host < ARRAY_SIZE(hosts) ? hosts[host] : unknown_host;
}

const char *stage_name(unsigned int stage)
{
	static const char *const names[] = {
		[CITADEL__STAGE__STAGE_RUNNING] = "running",
		[CITADEL__STAGE__STAGE_NEW] = "new",
		[CITADEL__STAGE__STAGE_LOCKED] = "locked",
		[CITADEL__STAGE__STAGE_UNCONFIRMED] = "unconfirmed",
	};

	return stage < ARRAY_SIZE(names) ? names[stage] : "unknown";
}

bool monitor_is_connected(void)
{
	AUTO_RESULT struct citadel_kernel_status *kernel = NULL;

	return citadel_kernel_status(&kernel) == 0 && kernel->connected;
}

struct citadel_monitor_status *local_monitor(void)
{
	AUTO_RESULT struct citadel_kernel_status *kernel = NULL;
	struct citadel_monitor_status *status;

	if (citadel_kernel_status(&kernel) < 0 || !kernel->connected || !kernel->lease_ms ||
	    citadel_monitor_status(&status) < 0)
		return NULL;
	return status;
}

bool pinned_key(unsigned char key[CITADEL_KEY_SIZE])
{
	AUTO_RESULT struct citadel_kernel_status *kernel = NULL;

	if (citadel_kernel_status(&kernel) < 0 || !kernel->monitor_key)
		return false;
	memcpy(key, kernel->monitor_key, CITADEL_KEY_SIZE);
	return true;
}

bool is_admin(void)
{
	AUTO_RESULT struct citadel_label *own = NULL;

	return geteuid() == 0 && (!monitor_is_connected() || citadel_label_self(&own) < 0 ||
				  (!own->secrecy[0] && !own->integrity[0]));
}
