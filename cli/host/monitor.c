// SPDX-License-Identifier: Apache-2.0
#include "cli/host/monitor.h"

#include <string.h>
#include <unistd.h>

#include "calls.pb-c.h"
#include "cli/host/request.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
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
		[CITADEL__STAGE__STAGE_ROTATING] = "rotating",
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

void local_former_keys(struct list *keys)
{
	SCOPED_ARENA arena = { .budget = ANSWER_BUDGET };
	Citadel__StatusCall empty = CITADEL__STATUS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;

	call.call_case = CITADEL__CALL__CALL_STATUS;
	call.status = &empty;
	result = send_request(-1, REQUEST(CALL), &call, CITADEL__RESULT__RESULT_STATUS, &arena)
			 .result;
	for (size_t i = 0; result && i < result->status->n_former_keys; i++) {
		ProtobufCBinaryData key = result->status->former_keys[i];
		AUTO_FREE char *hex = hex_text(key.data, key.len);

		list_add(keys, hex);
	}
}

bool local_monitor_key(unsigned char key[CITADEL_KEY_SIZE])
{
	AUTO_RESULT struct citadel_monitor_status *status = local_monitor();

	if (status)
		memcpy(key, status->monitor_key, CITADEL_KEY_SIZE);
	return status || pinned_key(key);
}

bool is_admin(void)
{
	AUTO_RESULT struct citadel_label *own = NULL;

	return geteuid() == 0 && (!monitor_is_connected() || citadel_label_self(&own) < 0 ||
				  (!own->secrecy[0] && !own->integrity[0]));
}
