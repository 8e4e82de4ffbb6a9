// SPDX-License-Identifier: Apache-2.0
/* citadel receipt. */
#include "cli/review/receipt.h"

#include <inttypes.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/host/monitor.h"
#include "cli/keys/keys.h"
#include "cli/review/beside.h"
#include "cli/review/visible.h"
#include "cli/util/file.h"
#include "cli/util/text.h"

#define MAX_OTHERS_NAMED 8

static const char *const finding_names[] = {
	[FINDING_UNCHECKED] = "unchecked",   [FINDING_MATCHES] = "matches",
	[FINDING_DIFFERS] = "differs",	     [FINDING_MISSING] = "missing",
	[FINDING_UNREADABLE] = "unreadable",
};

/* A receipt whose signer is trusted, and what lies beside it. */
struct checked {
	const struct receipts *receipts;
	const enum finding *findings;
	/* This machine signed it, so its users' names are known here. */
	bool local;
};

/* Anyone can sign a receipt, with a key of their own. */
static int check_signer(const struct arguments *arguments, unsigned char *expected,
			const unsigned char *signer)
{
	AUTO_FREE char *actual = key_text(signer);
	AUTO_OWNER struct owner owner = { 0 };
	AUTO_FREE char *wanted = NULL;
	enum found found = FOUND_KEY;

	owner_locate(&owner, arguments->key);
	if (!arguments->monitor)
		found = monitor_key_load(&owner, expected);
	if (found == FOUND_ERROR)
		return -1;
	if (found == FOUND_NOTHING && !local_monitor_key(expected))
		return complain(
			"the receipt is signed by %s, and no monitor is known here; get the key "
			"that 'citadel status' shows from the host's owner, and give it as "
			"--monitor",
			actual);
	wanted = key_text(expected);
	if (!same_key(expected, signer))
		return complain("the receipt is signed by %s, and not by the monitor %s", actual,
				wanted);
	return 0;
}

static bool is_local(const unsigned char *signer)
{
	AUTO_FREE char *hex = key_text(signer);
	unsigned char key[CITADEL_KEY_SIZE];
	AUTO_LIST struct list former = { 0 };

	if (!local_monitor_key(key))
		return false;
	local_former_keys(&former);
	return same_key(key, signer) || contains(former.items, hex);
}

static char *user_text(const struct checked *checked, uint32_t uid, uint64_t time)
{
	AUTO_FREE char *when = time_text(time);

	return checked->local ? format("by %s (user %u) at %s", user_name(uid), uid, when)
			      : format("by user %u at %s", uid, when);
}

static void print_user(const struct checked *checked, const char *what, uint32_t uid, uint64_t time)
{
	AUTO_FREE char *text = user_text(checked, uid, time);

	say("%s: %s", what, text);
}

static void list_receipt_tags(const Citadel__Receipt *receipt, struct list *tags)
{
	for (size_t i = 0; i < receipt->n_tags; i++)
		list_add(tags, receipt->tags[i]);
}

static void print_publication(const struct checked *checked, const Citadel__Receipt *receipt)
{
	AUTO_FREE char *policy = hex_text(receipt->policy_hash.data, receipt->policy_hash.len);
	AUTO_FREE char *id = hex_text(receipt->submission.data, receipt->submission.len);
	AUTO_LIST struct list tags = { 0 };
	AUTO_FREE char *names = NULL;

	list_receipt_tags(receipt, &tags);
	names = join(tags.items, ", ");
	putchar('\n');
	if (*id) {
		say("Submission: %s", id);
		print_user(checked, "Submitted", receipt->submitter, receipt->submitted);
	}
	for (size_t i = 0; i < receipt->n_approvals; i++)
		print_user(checked, "Approved", receipt->approvals[i]->uid,
			   receipt->approvals[i]->time);
	print_user(checked, *id ? "Published" : "Published without review", receipt->publisher,
		   receipt->time);
	say("Tags: %s", *names ? names : "none");
	say("Policy: serial %" PRIu64 ", SHA-256 %s", receipt->policy_serial,
	    *policy ? policy : "none");
}

/* Of the files, those of signed part `part` are from `part` to before this. */
static size_t end_of_files(const struct receipts *receipts, size_t part)
{
	return receipts->signed_parts[part]->submission.len ? receipts->files.count : part + 1;
}

static void print_checked(const struct checked *checked)
{
	const struct receipts *receipts = checked->receipts;
	AUTO_FREE char *monitor = key_text(receipts->monitor);

	say("Signed by the monitor %s", monitor);
	for (size_t part = 0; part < receipts->count; part++) {
		print_publication(checked, receipts->signed_parts[part]);
		for (size_t i = part; i < end_of_files(receipts, part); i++) {
			AUTO_FREE char *digest = key_text(receipts->files.items[i].sha256);
			AUTO_FREE char *name = visible_name(receipts->files.items[i].name);

			say("%s  %-10s  %s", digest, finding_names[checked->findings[i]], name);
		}
	}
}

static json_t *json_of_user(const struct checked *checked, uint32_t uid, uint64_t time)
{
	return must(json_pack("{sI so so}", "uid", (json_int_t)uid, "user",
			      json_of_text(checked->local ? user_name(uid) : NULL), "time",
			      json_of_time(time)));
}

static json_t *json_of_findings(const struct checked *checked, size_t part)
{
	const struct receipts *receipts = checked->receipts;
	bool sized = receipts->signed_parts[part]->submission.len;
	json_t *files = must(json_array());

	for (size_t i = part; i < end_of_files(receipts, part); i++) {
		const struct item *item = &receipts->files.items[i];

		json_array_append_new(
			files, json_pack("{so so so ss}", "name", json_of_text(item->name), "size",
					 sized ? json_integer((json_int_t)item->size) : json_null(),
					 "sha256", json_of_key(item->sha256), "found",
					 finding_names[checked->findings[i]]));
	}
	return files;
}

static json_t *json_of_publication(const struct checked *checked, size_t part)
{
	const Citadel__Receipt *receipt = checked->receipts->signed_parts[part];
	json_t *approvals = must(json_array());
	AUTO_LIST struct list tags = { 0 };

	list_receipt_tags(receipt, &tags);
	for (size_t i = 0; i < receipt->n_approvals; i++)
		json_array_append_new(approvals, json_of_user(checked, receipt->approvals[i]->uid,
							      receipt->approvals[i]->time));
	return must(json_pack(
		"{so so so so so sI so so}", "submission",
		json_of_hex(receipt->submission.data, receipt->submission.len), "submitted",
		receipt->submission.len
			? json_of_user(checked, receipt->submitter, receipt->submitted)
			: json_null(),
		"approved", approvals, "published",
		json_of_user(checked, receipt->publisher, receipt->time), "tags",
		json_of_list(tags.items), "policy_serial", (json_int_t)receipt->policy_serial,
		"policy_hash", json_of_hex(receipt->policy_hash.data, receipt->policy_hash.len),
		"files", json_of_findings(checked, part)));
}

static void print_checked_json(const struct checked *checked, const struct list *others)
{
	json_t *publications = must(json_array());

	for (size_t part = 0; part < checked->receipts->count; part++)
		json_array_append_new(publications, json_of_publication(checked, part));
	print_json(json_pack("{so so so}", "monitor", json_of_key(checked->receipts->monitor),
			     "publications", publications, "other_files",
			     json_of_list(others->items)));
}

static int conclude(const struct checked *checked, const struct list *others)
{
	size_t count = checked->receipts->files.count, wrong = 0;

	if (checked->findings[0] == FINDING_UNCHECKED) {
		complain("note: none of the files lies beside the receipt, so none was checked");
		return 0;
	}
	for (size_t i = 0; i < others->count && i < MAX_OTHERS_NAMED; i++)
		complain("warning: the receipt does not cover %s", others->items[i]);
	if (others->count > MAX_OTHERS_NAMED)
		complain("warning: nor does it cover %zu more", others->count - MAX_OTHERS_NAMED);
	for (size_t i = 0; i < count; i++)
		wrong += checked->findings[i] != FINDING_MATCHES;
	if (!wrong)
		return 0;
	return complain(
		"the receipt is genuine, but %zu of its %zu file%s %s not here as published", wrong,
		count, plural(count), wrong == 1 ? "is" : "are");
}

static int check(const struct arguments *arguments, unsigned char *expected)
{
	const char *path = arguments->operands[0];
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO_FREE enum finding *findings = NULL;
	AUTO_LIST struct list others = { 0 };
	SCOPED_ARENA arena = { 0 };
	struct receipts receipts;
	struct checked checked;
	struct problem problem;

	if (read_file(path, MAX_RECEIPT_FILE, &file) < 0)
		return complain("cannot read %s: %m", path);
	arena.budget = RECEIPT_BUDGET(file.size);
	if (!receipts_parse(bytes_of(&file), &arena, &receipts, &problem))
		return complain("%s: %s", path, problem.cause);
	if (check_signer(arguments, expected, receipts.monitor) < 0)
		return -1;
	findings = check_beside(path, &receipts, &others);
	checked = (struct checked){ &receipts, findings, is_local(receipts.monitor) };
	if (arguments->json)
		print_checked_json(&checked, &others);
	else
		print_checked(&checked);
	return conclude(&checked, &others);
}

int command_receipt(const struct arguments *arguments)
{
	unsigned char expected[CITADEL_KEY_SIZE];

	if (!key_from_option(arguments, "monitor", arguments->monitor, expected))
		return EXIT_USAGE;
	return exit_status(check(arguments, expected));
}
