// SPDX-License-Identifier: Apache-2.0
#include "cli/owner/binding.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/owner/evidence.h"
#include "cli/owner/order.h"
#include "cli/util/clock.h"
#include "cli/util/text.h"
#include "common/formats/envelope.h"

#define PATIENCE_MS 60000
#define POLL_MS 50

struct plan {
	const Citadel__Evidence *evidence;
	struct tpm_identity identity;
	unsigned char fingerprint[CITADEL_KEY_SIZE];
};

static int look_here(const struct arguments *arguments, bool bind, struct plan *plan,
		     struct arena *arena)
{
	unsigned char nonce[CITADEL_KEY_SIZE];
	SCOPED_TPM tpm = { 0 };
	struct problem problem;

	if (bind && !tpm_identify(&tpm, tpm_device(arguments), &plan->identity, &problem))
		return complain("%s", problem.cause);
	randombytes_buf(nonce, sizeof(nonce));
	plan->evidence = evidence_of_running(nonce, arena);
	return plan->evidence ? 0 : -1;
}

static int check_monitor(const struct signer *signer, const Citadel__Evidence *evidence)
{
	if (evidence->stage == CITADEL__STAGE__STAGE_NEW ||
	    evidence->stage == CITADEL__STAGE__STAGE_LOCKED)
		return complain("the monitor has no data key yet; run 'citadel %s' first",
				evidence->stage == CITADEL__STAGE__STAGE_NEW ? "init" : "recover");
	if (evidence->stage == CITADEL__STAGE__STAGE_ROTATING)
		return complain(
			"that evidence is only for a rotation; attest without --for-rotation");
	if (!same_key(evidence->key.data, signer->monitor_key))
		return complain("this is not the monitor that %s names",
				signer->owner.monitor_path);
	return evidence->challenge.len ? 0 : complain("the monitor is too old to use a TPM");
}

/* Root could offer keys of its own making, and would then learn the index's secret. */
static int check_tpm(const struct owner *owner, const unsigned char *found,
		     const unsigned char *given, bool on_host)
{
	AUTO_FREE char *hex = key_text(found);
	unsigned char pinned[CITADEL_KEY_SIZE];
	enum found pin;

	if (given)
		return same_key(found, given)
			       ? 0
			       : complain("the TPM's fingerprint is %s, not the one given", hex);
	if (on_host)
		return 0;
	pin = pin_load(owner, &pin_tpm, pinned);
	if (pin == FOUND_ERROR || (pin == FOUND_KEY && same_key(found, pinned)))
		return pin == FOUND_KEY ? 0 : -1;
	return complain("the host says that its TPM is %s, but %s.tpm %s; give --fingerprint with "
			"what 'citadel tpm show' printed when you could trust the host",
			hex, owner->path, pin == FOUND_KEY ? "names another" : "does not exist");
}

/* By these, citadel-verify later notices a store that is not bound. */
static int save_pins(const struct signer *signer, const unsigned char *fingerprint)
{
	AUTO_FREE char *path = pin_path(&signer->owner, &pin_bound);

	if (!fingerprint)
		return unlink(path) == 0 || errno == ENOENT
			       ? 0
			       : complain("cannot remove %s: %m", path);
	if (pin_save(&signer->owner, &pin_tpm, fingerprint) < 0)
		return -1;
	return pin_save(&signer->owner, &pin_bound, signer->monitor_key);
}

static int await_outcome(const Citadel__BindingOrder *order)
{
	uint64_t deadline = now_ms() + PATIENCE_MS;

	do {
		AUTO_RESULT struct citadel_monitor_status *status = NULL;

		if (citadel_monitor_status(&status) < 0)
			return complain_reason();
		if (status->tpm_busy && order->tpm.len) {
			sleep_ms(POLL_MS);
			continue;
		}
		if (order->tpm.len && *status->tpm_problem)
			return complain("the order failed: %s", status->tpm_problem);
		if (order->tpm.len ? same_key(status->tpm, order->tpm.data) : !status->tpm)
			return 0;
		return complain("the monitor has restarted, or taken another order; try again");
	} while (now_ms() < deadline);
	return complain("the TPM has not answered; 'citadel status' shows when it has");
}

static int carry_out(const struct buffer *file, const Citadel__BindingOrder *order)
{
	return citadel_order(file->data, file->size) < 0 ? complain_reason() : await_outcome(order);
}

static void report(const struct arguments *arguments, const Citadel__BindingOrder *order)
{
	AUTO_FREE char *policy = hex_text(order->policy_hash.data, order->policy_hash.len);
	AUTO_FREE char *tpm = hex_text(order->tpm.data, order->tpm.len);
	const char *path = arguments->output;
	/* The owner must see which store this accepts, even if the order goes down a pipe. */
	FILE *stream = is_standard_output(path) ? stderr : stdout;

	if (arguments->json && stream == stdout) {
		print_json(json_pack("{ss sb so so sI so}", "action", *tpm ? "bind" : "unbind",
				     "done", !path, "tpm", json_of_text(tpm), "policy_hash",
				     json_of_text(policy), "store_version",
				     (json_int_t)order->store_version, "order",
				     json_of_text(path)));
		return;
	}
	if (path)
		say_to(stream, "The order is signed. On the host, run: citadel tpm --order %s",
		       stream == stdout ? path : "ORDER");
	else
		say("The store is %s.", *tpm ? "bound to the TPM" : "not bound to a TPM any more");
	say_to(stream, "tpm      %s", *tpm ? tpm : "none");
	say_to(stream, "policy   %s", *policy ? policy : "none");
	say_to(stream, "store    version %" PRIu64, order->store_version);
}

int binding_order(const struct arguments *arguments, bool bind, const unsigned char *fingerprint,
		  uint64_t after)
{
	Citadel__BindingOrder binding = CITADEL__BINDING_ORDER__INIT;
	SCOPED_ARENA arena = { .budget = EVIDENCE_BUDGET };
	AUTO_SIGNER struct signer signer = { .after = after };
	Citadel__Order order = CITADEL__ORDER__INIT;
	AUTO_BUFFER struct buffer file = { 0 };
	struct plan plan = { 0 };

	if (order_signer(arguments, &signer) < 0)
		return -1;
	if (arguments->evidence)
		plan.evidence =
			evidence_of_file(arguments->evidence, bind ? &plan.identity : NULL, &arena);
	else if (look_here(arguments, bind, &plan, &arena) < 0)
		return -1;
	if (!plan.evidence || check_monitor(&signer, plan.evidence) < 0)
		return -1;
	if (bind) {
		tpm_fingerprint(&plan.identity, plan.fingerprint);
		if (check_tpm(&signer.owner, plan.fingerprint, fingerprint, !arguments->evidence) <
		    0)
			return -1;
		binding.tpm = (ProtobufCBinaryData){ TPM_HASH_SIZE, plan.fingerprint };
		binding.session_key =
			(ProtobufCBinaryData){ TPM_HASH_SIZE, plan.identity.session_key.hash };
	}
	binding.challenge = plan.evidence->challenge;
	binding.policy_hash = plan.evidence->policy_hash;
	binding.store_version = plan.evidence->store_version;
	if (plan.evidence->stage == CITADEL__STAGE__STAGE_UNCONFIRMED)
		complain(
			"warning: the TPM has not confirmed this store, so it may be an old copy; the order accepts it as it is");
	else
		binding.confirmed = plan.evidence->bound_to.len;
	order.order_case = CITADEL__ORDER__ORDER_BINDING;
	order.binding = &binding;
	if (order_sign_next(&order, &signer, &file) < 0 ||
	    (arguments->output ? order_save(arguments->output, &file)
			       : carry_out(&file, &binding)) < 0 ||
	    save_pins(&signer, binding.tpm.data) < 0)
		return -1;
	report(arguments, &binding);
	return 0;
}

int binding_load(const struct arguments *arguments)
{
	SCOPED_ARENA arena = { .budget = EVIDENCE_BUDGET };
	AUTO_BUFFER struct buffer file = { 0 };
	const Citadel__Order *order;
	struct problem unused;

	if (order_read(arguments->order, CITADEL__ORDER__ORDER_BINDING, &file) < 0)
		return -1;
	order = must(envelope_open(&envelope_order, bytes_of(&file), NULL, NULL, &arena, &unused));
	if (carry_out(&file, order->binding) < 0)
		return -1;
	report(arguments, order->binding);
	return 0;
}
