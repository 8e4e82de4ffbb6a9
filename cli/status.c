// SPDX-License-Identifier: Apache-2.0
/* citadel status. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/hardening.h"
#include "cli/text.h"

struct host {
	const char *name;
	const char *keys_readable_by;
};

struct state {
	struct citadel_kernel_status *kernel;
	/* NULL if it did not answer. */
	struct citadel_monitor_status *monitor;
	struct host host;
	/* What is wrong and what to do, or NULL. */
	char *problem;
	struct list unhardened;
};

static void state_free(struct state *state)
{
	citadel_free(state->kernel);
	citadel_free(state->monitor);
	free(state->problem);
	list_free(&state->unhardened);
}

static struct host host_of(const struct citadel_monitor_status *monitor)
{
	static const struct host hosts[] = {
		[CITADEL_HOST_NATIVE] = { "native", "root" },
		[CITADEL_HOST_GRAMINE_DIRECT] = { "gramine-direct", "root" },
		[CITADEL_HOST_GRAMINE_SGX] = { "gramine-sgx",
					       "whoever holds the enclave's signing key" },
	};

	if (monitor && (size_t)monitor->host < ARRAY_SIZE(hosts))
		return hosts[monitor->host];
	return (struct host){ "unknown", "root, unless it runs under SGX" };
}

/* Asks the monitor only if it can be expected to answer, so that a dead one costs no wait. */
static char *examine(struct state *state)
{
	const struct citadel_kernel_status *kernel = state->kernel;

	if (!kernel->connected)
		return format("no monitor is connected; start citadel-monitor");
	if (!kernel->lease_ms)
		return format("the monitor has let its lease lapse; restart citadel-monitor");
	if (citadel_monitor_status(&state->monitor) < 0)
		return format("cannot ask the monitor: %s", citadel_reason());
	if (!state->monitor->owner_key)
		return format("the monitor has no owner; run 'citadel init'");
	return NULL;
}

static void print_monitor(const struct citadel_monitor_status *monitor)
{
	AUTO_FREE char *owner = monitor->owner_key ? key_text(monitor->owner_key) : NULL;
	AUTO_FREE char *hash = monitor->policy_hash ? key_text(monitor->policy_hash) : NULL;

	say("owner        %s", owner ? owner : "none");
	if (hash)
		say("policy       serial %" PRIu64 ", SHA-256 %s", monitor->policy_serial, hash);
	else
		say("policy       none");
	say("mode         %s",
	    monitor->permissive ? "permissive: the policy refuses nothing" : "enforcing");
	if (monitor->store_version)
		say("store        version %" PRIu64, monitor->store_version);
}

static void print_text(const struct state *state)
{
	const struct citadel_kernel_status *kernel = state->kernel;
	AUTO_FREE char *key = kernel->monitor_key ? key_text(kernel->monitor_key) : NULL;

	if (state->monitor)
		say("monitor      connected, version %s", state->monitor->version);
	else
		say("monitor      %s", kernel->connected ? "not answering" : "not connected");
	say("host         %s; its keys can be read by %s", state->host.name,
	    state->host.keys_readable_by);
	if (key)
		say("monitor key  %s, pinned %s", key,
		    kernel->key_from_command_line ? "on the kernel's command line"
						  : "by the first monitor of this boot");
	else
		say("monitor key  none pinned");
	if (kernel->lease_ms)
		say("lease        %.1f s left", kernel->lease_ms / 1000.0);
	else
		say("lease        lapsed: flows between unequal labels are refused");
	if (state->monitor)
		print_monitor(state->monitor);
	if (kernel->questions || kernel->refusals || kernel->reservations || kernel->labels)
		say("kernel       questions %" PRIu64 ", refusals %" PRIu64
		    ", reservations %" PRIu64 ", labels %" PRIu64,
		    kernel->questions, kernel->refusals, kernel->reservations, kernel->labels);
	say("hardened     %s",
	    state->unhardened.count ? "no, so root is trusted. It needs:" : "yes");
	for (size_t i = 0; i < state->unhardened.count; i++)
		say("             - %s", state->unhardened.items[i]);
	if (state->problem)
		complain("%s", state->problem);
}

static json_t *json_of_kernel(const struct citadel_kernel_status *kernel)
{
	return json_pack("{sb sI so sb sI sI sI sI}", "connected", kernel->connected, "lease_ms",
			 (json_int_t)kernel->lease_ms, "monitor_key",
			 json_of_key(kernel->monitor_key), "key_from_command_line",
			 kernel->key_from_command_line, "questions", (json_int_t)kernel->questions,
			 "refusals", (json_int_t)kernel->refusals, "reservations",
			 (json_int_t)kernel->reservations, "labels", (json_int_t)kernel->labels);
}

static json_t *json_of_monitor(const struct citadel_monitor_status *monitor)
{
	if (!monitor)
		return json_null();
	return json_pack("{so so sI so ss sI sI}", "version", json_of_text(monitor->version),
			 "owner_key", json_of_key(monitor->owner_key), "policy_serial",
			 (json_int_t)monitor->policy_serial, "policy_hash",
			 json_of_key(monitor->policy_hash), "mode",
			 monitor->permissive ? "permissive" : "enforcing", "store_version",
			 (json_int_t)monitor->store_version, "decisions",
			 (json_int_t)monitor->decisions);
}

int command_status(const struct arguments *arguments)
{
	__attribute__((cleanup(state_free))) struct state state = { 0 };

	if (citadel_kernel_status(&state.kernel) < 0) {
		complain_reason();
		return EXIT_FAILURE;
	}
	state.problem = examine(&state);
	state.host = host_of(state.monitor);
	hardening_check(state.kernel, state.monitor, &state.unhardened);
	if (arguments->json)
		print_json(json_pack("{sb so ss ss so so so}", "ok", !state.problem, "problem",
				     json_of_text(state.problem), "host", state.host.name,
				     "keys_readable_by", state.host.keys_readable_by, "kernel",
				     json_of_kernel(state.kernel), "monitor",
				     json_of_monitor(state.monitor), "hardening_missing",
				     json_of_list(state.unhardened.items)));
	else
		print_text(&state);
	return state.problem ? EXIT_FAILURE : EXIT_SUCCESS;
}
