// SPDX-License-Identifier: Apache-2.0
/* citadel status. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/host/mailbox.h"
#include "cli/host/monitor.h"
#include "cli/host/request.h"
#include "cli/status/hardening.h"
#include "cli/status/lost_labels.h"
#include "cli/status/peers.h"
#include "cli/status/survey.h"
#include "cli/util/arguments.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

#define PATIENCE_MS 3000
#define MAX_MISC_SIZE 65536

struct state {
	/* NULL if the kernel has no Citadel, and then the monitor is waiting. */
	struct citadel_kernel_status *kernel;
	/* NULL if it did not answer. */
	struct citadel_monitor_status *monitor;
	/* NULL unless it is waiting for its data key. It lies in the arena. */
	const Citadel__Waiting *waiting;
	struct arena arena;
	struct host host;
	/* What is wrong and what to do, or NULL. */
	char *problem;
	struct list unhardened, former_keys;
	struct file_survey survey;
	/* NULL if the monitor did not answer. */
	json_t *lost_labels;
	/* The same, or if it is too old to have any. It lies in the arena. */
	const Citadel__Peers *peers;
};

static void state_free(struct state *state)
{
	citadel_free(state->kernel);
	citadel_free(state->monitor);
	arena_clear(&state->arena);
	free(state->problem);
	list_free(&state->unhardened);
	list_free(&state->former_keys);
	file_survey_free(&state->survey);
	json_decref(state->lost_labels);
}

static char *examine_mailbox(struct state *state, const char *folder)
{
	Citadel__StatusCall empty = CITADEL__STATUS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;

	call.call_case = CITADEL__CALL__CALL_STATUS;
	call.status = &empty;
	result = mailbox_exchange(folder, &call, PATIENCE_MS, &state->arena);
	if (!result && errno == EACCES)
		return format("no monitor is connected; start citadel-monitor, or ask as root "
			      "whether one is waiting");
	if (!result || result->result_case != CITADEL__RESULT__RESULT_WAITING)
		return format("no monitor is connected; start citadel-monitor");
	state->waiting = result->waiting;
	state->host = host_of(result->waiting->host);
	return format("the monitor is waiting: %s", result->waiting->cause);
}

/* Asks the monitor only if it can be expected to answer, so that a dead one costs no wait. */
static char *examine(struct state *state, const char *folder)
{
	const struct citadel_kernel_status *kernel = state->kernel;

	if (!kernel || !kernel->connected)
		return examine_mailbox(state, folder);
	if (!kernel->lease_ms)
		return format("the monitor has let its lease lapse; restart citadel-monitor");
	if (citadel_monitor_status(&state->monitor) < 0)
		return format("cannot ask the monitor: %s", citadel_reason());
	state->host = host_of(state->monitor->host);
	local_former_keys(&state->former_keys);
	state->lost_labels = lost_labels_fetch();
	if (!state->lost_labels)
		return format("cannot ask the monitor: %s", citadel_reason());
	if (state->monitor->unconfirmed && state->monitor->tpm_busy)
		return format("the monitor grants nothing until the TPM has answered");
	if (state->monitor->unconfirmed)
		return format(
			"the monitor grants nothing, since no TPM has confirmed that its store "
			"is the latest; put the latest back, or have the owner accept this "
			"one with 'citadel tpm bind'");
	state->peers = request_peers(&state->arena);
	if (!state->peers && errno != EINVAL)
		return format("cannot ask the monitor: %s", citadel_reason());
	return NULL;
}

static const char *guard_text(const struct citadel_monitor_status *monitor)
{
	if (monitor->keys_guarded)
		return "guarded";
	return monitor->host == CITADEL_HOST_GRAMINE_SGX ? "not guarded: the enclave has no EDMM"
							 : "not guarded";
}

static void print_binding(const struct citadel_monitor_status *monitor)
{
	AUTO_FREE char *tpm = monitor->tpm ? key_text(monitor->tpm) : NULL;

	say("tpm          %s%s", tpm ? "bound to " : "not bound", tpm ? tpm : "");
	if (monitor->unconfirmed || *monitor->tpm_problem)
		say("             %s%s%s", monitor->unconfirmed ? "unconfirmed" : "failing",
		    *monitor->tpm_problem ? ": " : "", monitor->tpm_problem);
	else if (monitor->tpm_writes)
		say("             written %" PRIu64 " time%s since the monitor started",
		    monitor->tpm_writes, plural(monitor->tpm_writes));
}

static void print_monitor(const struct citadel_monitor_status *monitor)
{
	AUTO_FREE char *owner = key_text(monitor->owner_key);
	AUTO_FREE char *hash = monitor->policy_hash ? key_text(monitor->policy_hash) : NULL;

	say("keys         %s", guard_text(monitor));
	say("owner        %s", owner);
	if (hash)
		say("policy       serial %" PRIu64 ", SHA-256 %s", monitor->policy_serial, hash);
	else
		say("policy       none");
	say("mode         %s",
	    monitor->permissive ? "permissive: the policy refuses nothing" : "enforcing");
	if (monitor->store_version)
		say("store        version %" PRIu64, monitor->store_version);
	if (*monitor->store_problem)
		say("             failing: %s", monitor->store_problem);
	print_binding(monitor);
	if (*monitor->log_problem)
		say("log          failing: %s", monitor->log_problem);
}

static void print_key(const struct state *state, const char *title, const char *key)
{
	AUTO_FREE char *pin = key_text(state->kernel->monitor_key);

	if (strcmp(key, pin) != 0)
		say("%s %s, not pinned", title, key);
	else
		say("%s %s, pinned %s", title, key,
		    state->kernel->key_from_command_line ? "on the kernel's command line"
							 : "by the first monitor of this boot");
}

static void print_kernel(const struct state *state)
{
	const struct citadel_kernel_status *kernel = state->kernel;

	if (kernel->monitor_key) {
		AUTO_FREE char *key = key_text(state->monitor ? state->monitor->monitor_key
							      : kernel->monitor_key);

		print_key(state, "monitor key ", key);
		for (size_t i = 0; i < state->former_keys.count; i++)
			print_key(state, "former key  ", state->former_keys.items[i]);
	} else {
		say("monitor key  none pinned");
	}
	if (kernel->lease_ms)
		say("lease        %.1f s left", kernel->lease_ms / 1000.0);
	else
		say("lease        lapsed: flows between unequal labels are refused");
	if (state->monitor)
		print_monitor(state->monitor);
	say("gateway      %s",
	    kernel->gateway ? "running" : "not running: isolated runs reach nothing outside");
	peer_status_print(state->peers);
	if (kernel->questions || kernel->refusals || kernel->reservations || kernel->labels)
		say("kernel       questions %" PRIu64 ", refusals %" PRIu64
		    ", reservations %" PRIu64 ", labels %" PRIu64,
		    kernel->questions, kernel->refusals, kernel->reservations, kernel->labels);
	if (state->monitor && state->monitor->store_version)
		say("decisions    %" PRIu64 " since the monitor started",
		    state->monitor->decisions);
	file_survey_print(&state->survey);
	lost_labels_print(state->lost_labels);
	say("hardened     %s",
	    state->unhardened.count ? "no, so root is trusted. It needs:" : "yes");
	for (size_t i = 0; i < state->unhardened.count; i++)
		say("             - %s", state->unhardened.items[i]);
}

static void print_text(const struct state *state)
{
	if (state->monitor)
		say("monitor      connected, version %s", state->monitor->version);
	else if (state->waiting)
		say("monitor      waiting for 'citadel %s'",
		    state->waiting->stage == CITADEL__STAGE__STAGE_NEW ? "init" : "recover");
	else
		say("monitor      %s",
		    state->kernel && state->kernel->connected ? "not answering" : "not connected");
	say("host         %s; its keys can be read by %s", state->host.name,
	    state->host.keys_readable_by);
	if (state->kernel)
		print_kernel(state);
	else
		say("kernel       not running Citadel");
	if (state->problem)
		complain("%s", state->problem);
}

static json_t *json_of_kernel(const struct citadel_kernel_status *kernel)
{
	if (!kernel)
		return json_null();
	return json_pack("{sb sI so sb sI sI sI sI sb}", "connected", kernel->connected, "lease_ms",
			 (json_int_t)kernel->lease_ms, "monitor_key",
			 json_of_key(kernel->monitor_key), "key_from_command_line",
			 kernel->key_from_command_line, "questions", (json_int_t)kernel->questions,
			 "refusals", (json_int_t)kernel->refusals, "reservations",
			 (json_int_t)kernel->reservations, "labels", (json_int_t)kernel->labels,
			 "gateway", kernel->gateway);
}

static json_t *json_of_binding(const struct citadel_monitor_status *monitor)
{
	return json_pack("{so sb sb so sI}", "bound_to", json_of_key(monitor->tpm), "unconfirmed",
			 monitor->unconfirmed, "busy", monitor->tpm_busy, "problem",
			 json_of_text(monitor->tpm_problem), "writes",
			 (json_int_t)monitor->tpm_writes);
}

static json_t *json_of_monitor(const struct citadel_monitor_status *monitor,
			       const struct list *former_keys)
{
	if (!monitor)
		return json_null();
	return json_pack("{so so so so sI so ss sI sI sb sI so so so}", "version",
			 json_of_text(monitor->version), "monitor_key",
			 json_of_key(monitor->monitor_key), "former_keys",
			 json_of_list(former_keys->items), "owner_key",
			 json_of_key(monitor->owner_key), "policy_serial",
			 (json_int_t)monitor->policy_serial, "policy_hash",
			 json_of_key(monitor->policy_hash), "mode",
			 monitor->permissive ? "permissive" : "enforcing", "store_version",
			 (json_int_t)monitor->store_version, "decisions",
			 (json_int_t)monitor->decisions, "keys_guarded", monitor->keys_guarded,
			 "order_serial", (json_int_t)monitor->order_serial, "log_problem",
			 json_of_text(monitor->log_problem), "store_problem",
			 json_of_text(monitor->store_problem), "tpm", json_of_binding(monitor));
}

static json_t *json_of_waiting(const Citadel__Waiting *waiting)
{
	if (!waiting)
		return json_null();
	return json_pack("{ss so}", "state", stage_name(waiting->stage), "cause",
			 json_of_text(waiting->cause));
}

static json_t *json_of_state(const struct state *state)
{
	/* clang-format off */
	return json_pack("{sb so ss ss so so so so sO? so so}",
		"ok", !state->problem,
		"problem", json_of_text(state->problem),
		"host", state->host.name,
		"keys_readable_by", state->host.keys_readable_by,
		"kernel", json_of_kernel(state->kernel),
		"monitor", json_of_monitor(state->monitor, &state->former_keys),
		"waiting", json_of_waiting(state->waiting),
		"files", json_of_file_survey(&state->survey),
		"lost_labels", state->lost_labels,
		"peers", json_of_peer_status(state->peers),
		"hardening_missing", state->kernel ? json_of_list(state->unhardened.items) : json_null());
	/* clang-format on */
}

/* /proc/kallsyms names what is built in, whether or not it is turned on. */
static bool kernel_has_citadel(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	bool found = false;
	char line[512];

	while (symbols && !found && fgets(line, sizeof(line), symbols))
		found = strstr(line, " citadel_serve\n");
	if (symbols)
		fclose(symbols);
	return found;
}

static int explain_absence(void)
{
	AUTO_BUFFER struct buffer devices = { 0 };

	complain_reason();
	if (read_file("/proc/misc", MAX_MISC_SIZE, &devices) == 0 &&
	    strstr(devices.data, " citadel\n"))
		return complain("the module is on, so pass /dev/citadel into this container or "
				"sandbox");
	complain("until it is, nothing is enforced, and labelled files are open to whoever their "
		 "modes let in");
	if (kernel_has_citadel())
		return complain("the module is built in but off: add 'citadel' to lsm= on the "
				"kernel's command line, and reboot");
	return complain("install a kernel from 'make kernel-deb', and reboot");
}

/* Only root is told the store's version. */
static bool is_told_all(const struct state *state)
{
	return state->monitor && state->monitor->store_version;
}

/* For --check, to which what could not be looked at is as bad as a finding. */
static int check_findings(const struct state *state)
{
	if (!is_told_all(state))
		return complain("--check needs root, to look at the policy's files");
	if (*state->monitor->log_problem || *state->monitor->store_problem)
		return complain("the check failed: see '%s'",
				*state->monitor->log_problem ? "log" : "store");
	if (state->monitor->tpm && *state->monitor->tpm_problem)
		return complain("the check failed: see 'tpm'");
	if (state->survey.findings || state->survey.trouble)
		return complain("the check failed: see 'files'");
	if (json_array_size(state->lost_labels))
		return complain("the check failed: see 'labels'");
	return 0;
}

int command_status(const struct arguments *arguments)
{
	__attribute__((cleanup(state_free))) struct state state = {
		.arena.budget = MAILBOX_BUDGET + PEERS_BUDGET,
		.host = unknown_host,
	};

	if (citadel_kernel_status(&state.kernel) < 0 && errno != ENOSYS)
		return exit_status(complain_reason());
	state.problem = examine(&state, state_folder(arguments));
	if (!state.kernel && !state.waiting)
		return exit_status(explain_absence());
	if (is_told_all(&state) && state.monitor->policy_hash && !state.monitor->unconfirmed)
		file_survey_make(&state.survey, arguments->all || arguments->check);
	if (state.kernel)
		hardening_check(state.kernel, state.monitor, &state.unhardened);
	if (arguments->json)
		print_json(json_of_state(&state));
	else
		print_text(&state);
	if (state.problem)
		return EXIT_FAILURE;
	return arguments->check ? exit_status(check_findings(&state)) : EXIT_SUCCESS;
}
