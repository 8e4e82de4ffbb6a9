// SPDX-License-Identifier: Apache-2.0
#include "cli/owner/handover.h"

#include <string.h>

#include "cli/host/mailbox.h"
#include "cli/host/monitor.h"
#include "cli/owner/evidence.h"
#include "cli/owner/order.h"
#include "cli/util/clock.h"
#include "cli/util/file.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

/* An enclave with a large store is slow to start. */
#define CONNECT_PATIENCE_MS 180000
#define CONNECT_POLL_MS 100
#define HANDSHAKE_PATIENCE_MS 5000

void handover_free(struct handover *handover)
{
	arena_clear(&handover->arena);
	owner_free(&handover->owner);
	sodium_memzero(&handover->keys, sizeof(handover->keys));
}

static int check_stage(Citadel__Stage found, Citadel__Stage wanted)
{
	if (found == wanted)
		return 0;
	if (found == CITADEL__STAGE__STAGE_LOCKED)
		return complain("the monitor has a store and is locked; run 'citadel recover'");
	if (found == CITADEL__STAGE__STAGE_NEW)
		return complain("the monitor has no store to recover; restore its folder from a "
				"backup, or run 'citadel init' to start afresh");
	if (wanted == CITADEL__STAGE__STAGE_ROTATING)
		return complain(
			"that evidence has no one-time key; run 'citadel attest --for-rotation'");
	return complain("the monitor is running, and has its data key already");
}

int handover_begin(struct handover *handover, const struct arguments *arguments,
		   Citadel__Stage stage)
{
	unsigned char nonce[KEY_SIZE];

	handover->arguments = arguments;
	handover->arena.budget = EVIDENCE_BUDGET;
	if (arguments->output && output_check(&output_order, arguments->output) < 0)
		return -1;
	randombytes_buf(nonce, sizeof(nonce));
	if (arguments->evidence)
		handover->evidence = evidence_of_file(arguments->evidence, NULL, &handover->arena);
	else if (stage == CITADEL__STAGE__STAGE_ROTATING)
		handover->evidence = evidence_for_rotation(nonce, &handover->arena);
	else if (monitor_is_connected())
		return check_stage(CITADEL__STAGE__STAGE_RUNNING, stage);
	else
		handover->evidence = evidence_of_waiting(arguments, nonce, &handover->arena);
	return handover->evidence ? check_stage(handover->evidence->stage, stage) : -1;
}

bool handover_claims_sgx(const struct handover *handover)
{
	return handover->evidence->quote.len ||
	       handover->evidence->host == CITADEL__HOST__HOST_GRAMINE_SGX;
}

int handover_check_verified(const struct handover *handover)
{
	const char *path = handover->owner.path;
	unsigned char verified[KEY_SIZE];
	enum found found;

	if (!handover_claims_sgx(handover) && !handover->keys.for_sgx)
		return 0;
	found = verified_key_load(&handover->owner, verified);
	if (found == FOUND_ERROR)
		return -1;
	if (found == FOUND_KEY && same_key(verified, handover->evidence->key.data))
		return 0;
	if (!handover_claims_sgx(handover))
		complain("the store was made under SGX, but this monitor is not under SGX");
	if (found == FOUND_KEY)
		complain("this monitor has not been verified: %s.verified names another, or this "
			 "one before it restarted",
			 path);
	else
		complain("this monitor has not been verified: there is no %s.verified", path);
	say_to(stderr,
	       "Under SGX the data key goes only to a monitor that has been. To verify it:");
	say_to(stderr, "  here:         citadel-verify --new-nonce");
	say_to(stderr, "  on the host:  citadel attest%s --nonce NONCE -o evidence.json",
	       handover->evidence->stage == CITADEL__STAGE__STAGE_ROTATING ? " --for-rotation"
									   : "");
	say_to(stderr,
	       "  here:         citadel-verify evidence.json --nonce NONCE --mrenclave HEX "
	       "--pccs URL --key %s",
	       path);
	return -1;
}

int handover_check_without_sgx(const struct handover *handover)
{
	const struct arguments *arguments = handover->arguments;
	unsigned char verified[KEY_SIZE];

	if (handover_claims_sgx(handover) || arguments->unverified)
		return 0;
	if (verified_key_load(&handover->owner, verified) != FOUND_NOTHING)
		complain("%s.verified shows that you expect SGX, but this monitor is not under SGX",
			 handover->owner.path);
	else if (arguments->evidence)
		complain("%s has no hardware evidence", arguments->evidence);
	else
		return 0;
	return complain(
		"root on its host could read the data key; to accept that, give --unverified");
}

void handover_derive(struct handover *handover)
{
	struct derived_keys derived;

	keys_derive(handover->keys.data_key, &derived);
	memcpy(handover->link_key, derived.link_public, KEY_SIZE);
	sodium_memzero(&derived, sizeof(derived));
}

static int await_connection(void)
{
	uint64_t deadline = now_ms() + CONNECT_PATIENCE_MS;

	do {
		AUTO_RESULT struct citadel_kernel_status *kernel = NULL;

		/* Without Citadel in this kernel there is nothing to wait for. */
		if (citadel_kernel_status(&kernel) < 0 || (kernel->connected && kernel->lease_ms))
			return 0;
		sleep_ms(CONNECT_POLL_MS);
	} while (now_ms() < deadline);
	return complain("the monitor has its data key, but has not connected to the kernel; "
			"its own messages say why");
}

/* After a rotation, a monitor answers to its former keys too. */
static bool is_accepted(void)
{
	uint64_t deadline = now_ms() + HANDSHAKE_PATIENCE_MS;

	while (!monitor_is_connected() && now_ms() < deadline)
		sleep_ms(CONNECT_POLL_MS);
	return monitor_is_connected();
}

/* `link_key` is NULL if it is not known here. */
static int deliver(const struct arguments *arguments, const struct buffer *file,
		   const unsigned char *link_key)
{
	SCOPED_ARENA arena = { .budget = MAILBOX_BUDGET };
	Citadel__OrderCall order = CITADEL__ORDER_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	unsigned char pinned[KEY_SIZE];
	bool other_pin = link_key && pinned_key(pinned) && !same_key(pinned, link_key);

	order.order = bytes_of(file);
	call.call_case = CITADEL__CALL__CALL_ORDER;
	call.order = &order;
	if (!mailbox_call(arguments, &call, &arena))
		return -1;
	if (other_pin && !is_accepted())
		return complain(
			"the monitor has its data key, but the kernel expects another "
			"monitor's key; reboot, after changing citadel.key= if that is set");
	return await_connection();
}

int handover_finish(struct handover *handover)
{
	const unsigned char *one_time_key = handover->evidence->key.data;
	Citadel__Handover content = CITADEL__HANDOVER__INIT;
	Citadel__Order order = CITADEL__ORDER__INIT;
	AUTO_BUFFER struct buffer file = { 0 };
	struct sealed_keys sealed;

	if (!keys_seal(&handover->keys, one_time_key, &sealed))
		return complain("nothing can be sealed to the key in the evidence");
	content.keys = (ProtobufCBinaryData){ sizeof(sealed.bytes), sealed.bytes };
	order.order_case = CITADEL__ORDER__ORDER_HANDOVER;
	order.handover = &content;
	if (order_sign(&order, &handover->owner, one_time_key, &file) < 0 ||
	    monitor_key_save(&handover->owner, handover->link_key) < 0)
		return -1;
	if (handover->arguments->output)
		return order_save(handover->arguments->output, &file);
	return deliver(handover->arguments, &file, handover->link_key);
}

static int check_waiting(const struct arguments *arguments, Citadel__Stage stage)
{
	SCOPED_ARENA arena = { .budget = MAILBOX_BUDGET };
	Citadel__StatusCall empty = CITADEL__STATUS_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	const Citadel__Result *result;

	call.call_case = CITADEL__CALL__CALL_STATUS;
	call.status = &empty;
	result = mailbox_call(arguments, &call, &arena);
	if (!result)
		return -1;
	if (result->result_case != CITADEL__RESULT__RESULT_WAITING)
		return complain("the monitor's answer is malformed");
	return check_stage(result->waiting->stage, stage);
}

/* With no key here, the order's signature shows who means to be the owner. */
static int check_same_owner(const char *path, const struct buffer *file)
{
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	AUTO_FREE char *hex = NULL;

	if (citadel_monitor_status(&status) < 0)
		return complain_reason();
	if (order_is_signed_by(file, status->owner_key))
		return 0;
	hex = key_text(status->owner_key);
	return complain("the monitor already has an owner (%s), who did not sign %s", hex, path);
}

static void report_loaded(bool init, bool changed, bool json)
{
	AUTO_RESULT struct citadel_monitor_status *status = local_monitor();
	AUTO_FREE char *owner_key = status ? key_text(status->owner_key) : NULL;
	AUTO_FREE char *monitor_key = status ? key_text(status->monitor_key) : NULL;

	if (json) {
		print_json(json_pack("{sb so so}", init ? "provisioned" : "recovered", changed,
				     "owner_key", json_of_text(owner_key), "monitor_key",
				     json_of_text(monitor_key)));
		return;
	}
	if (changed)
		say("The monitor %s.", init ? "is provisioned" : "has its data key back");
	else
		say("The monitor already has this owner.");
	if (status) {
		say("owner    %s", owner_key);
		say("monitor  %s", monitor_key);
	}
}

int handover_load(const struct arguments *arguments, Citadel__Stage stage)
{
	bool init = stage == CITADEL__STAGE__STAGE_NEW, running = monitor_is_connected();
	AUTO_BUFFER struct buffer file = { 0 };

	if (order_read(arguments->order, CITADEL__ORDER__ORDER_HANDOVER, &file) < 0)
		return EXIT_FAILURE;
	if (running && !init)
		return exit_status(check_stage(CITADEL__STAGE__STAGE_RUNNING, stage));
	if (running ? check_same_owner(arguments->order, &file) < 0
		    : check_waiting(arguments, stage) < 0 || deliver(arguments, &file, NULL) < 0)
		return EXIT_FAILURE;
	report_loaded(init, !running, arguments->json);
	return EXIT_SUCCESS;
}
