// SPDX-License-Identifier: Apache-2.0
/* citadel log --verify. It opens no block, so it needs only the monitor's public key. */
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "cli/log/log.h"
#include "cli/util/arguments.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

enum fault {
	FAULT_EDITED,
	FAULT_MOVED,
	FAULT_UNCHAINED,
	FAULT_NOT_THE_HEAD,
	FAULT_GAP,
	FAULT_CUT_OFF,
	FAULT_UNREADABLE,
	FAULT_OVERTAKEN,
	FAULT_NO_HEAD,
	FAULT_SHORTER,
	FAULT_FORKED,
};

static const struct {
	const char *kind;
	const char *words;
} faults[] = {
	[FAULT_EDITED] = { "edit", "not as the monitor signed" },
	[FAULT_MOVED] = { "edit", "replaced by a block from elsewhere in the log" },
	[FAULT_UNCHAINED] = { "edit", "not chained to the block before" },
	[FAULT_NOT_THE_HEAD] = { "edit", "not the block that the signed head names" },
	[FAULT_GAP] = { "gap", "missing" },
	[FAULT_CUT_OFF] = { "cut-off end", "missing" },
	[FAULT_UNREADABLE] = { "unreadable", "the disk gave an error" },
	[FAULT_OVERTAKEN] = { "unchecked end", "overwritten since the head was signed" },
	[FAULT_NO_HEAD] = { "unchecked end",
			    "the last found, but the end cannot be checked without a running "
			    "monitor or an export" },
	[FAULT_SHORTER] = { "rollback", "verified before, but the log is now shorter" },
	[FAULT_FORKED] = { "fork", "not the block that was verified before" },
};

struct finding {
	enum fault fault;
	uint64_t first, last;
};

struct audit {
	const struct log *log;
	/* What is checked. `first` rises past blocks that a later lap has overwritten. */
	uint64_t first, last;
	uint64_t overwritten;
	/* Blocks that say that events were lost. */
	uint64_t losses;
	/* The hash of the block before the one in hand, if that was good. */
	bool chained;
	uint8_t previous[BLOCK_HASH_SIZE];
	/* From KEY.log. Its number is 0 if there is none. */
	struct head remembered;
	bool compared;
	struct finding *findings;
	size_t count;
};

static void audit_free(struct audit *audit)
{
	free(audit->findings);
}

/* Neighbours with the same fault make one finding. */
static void find(struct audit *audit, enum fault fault, uint64_t first, uint64_t last)
{
	struct finding *latest = audit->count ? &audit->findings[audit->count - 1] : NULL;

	if (latest && latest->fault == fault && latest->last + 1 == first) {
		latest->last = last;
		return;
	}
	audit->findings = grow(audit->findings, audit->count, sizeof(*audit->findings));
	audit->findings[audit->count++] = (struct finding){ fault, first, last };
}

static void compare_with_memory(struct audit *audit, uint64_t number, const uint8_t *hash)
{
	if (audit->compared || !number || number != audit->remembered.number)
		return;
	audit->compared = true;
	if (!same_key(hash, audit->remembered.hash))
		find(audit, FAULT_FORKED, number, number);
}

static void check_good(struct audit *audit, uint64_t number, const struct block *block)
{
	if (audit->chained && !same_key(block->previous, audit->previous))
		find(audit, FAULT_UNCHAINED, number, number);
	if (le32toh(block->flags) & BLOCK_LOSS &&
	    (block_origin(block) == number || block_origin(block) < audit->first))
		audit->losses++;
	block_hash(block, audit->previous);
	compare_with_memory(audit, number - 1, block->previous);
	compare_with_memory(audit, number, audit->previous);
	if (audit->log->has_head && number == audit->last &&
	    !same_key(audit->previous, audit->log->head.hash))
		find(audit, FAULT_NOT_THE_HEAD, number, number);
}

/* The monitor overwrites in order, so it may overtake this check but cannot skip a slot. */
static void check_overwritten(struct audit *audit, uint64_t number)
{
	struct block before;

	if (number != audit->first &&
	    ring_read(&audit->log->ring, number - 1, &before) != SLOT_OVERWRITTEN) {
		find(audit, FAULT_GAP, number, number);
		return;
	}
	audit->overwritten += number + 1 - audit->first;
	audit->first = number + 1;
	if (number == audit->last)
		find(audit, FAULT_OVERTAKEN, number, number);
}

static void check_block(struct audit *audit, uint64_t number)
{
	static const enum fault fault_of[] = {
		[SLOT_MISSING] = FAULT_GAP,
		[SLOT_MOVED] = FAULT_MOVED,
		[SLOT_EDITED] = FAULT_EDITED,
		[SLOT_UNREADABLE] = FAULT_UNREADABLE,
	};
	struct block block;
	enum slot slot = ring_read(&audit->log->ring, number, &block);

	if (slot == SLOT_GOOD)
		check_good(audit, number, &block);
	else if (slot == SLOT_OVERWRITTEN)
		check_overwritten(audit, number);
	else
		find(audit, fault_of[slot], number, number);
	audit->chained = slot == SLOT_GOOD;
}

static void check_end(struct audit *audit)
{
	struct finding *latest = audit->count ? &audit->findings[audit->count - 1] : NULL;

	if (latest && latest->fault == FAULT_GAP && latest->last == audit->last)
		latest->fault = FAULT_CUT_OFF;
	if (audit->remembered.number > audit->last)
		find(audit, FAULT_SHORTER, audit->last + 1, audit->remembered.number);
	if (!audit->log->has_head)
		find(audit, FAULT_NO_HEAD, audit->last, audit->last);
}

static void print_findings(const struct audit *audit)
{
	AUTO_FREE char *path = memory_path(audit->log);

	for (size_t i = 0; i < audit->count; i++) {
		const struct finding *finding = &audit->findings[i];
		AUTO_FREE char *blocks = blocks_text(finding->first, finding->last);

		complain("%s: %s: %s", faults[finding->fault].kind, blocks,
			 faults[finding->fault].words);
		if (finding->fault == FAULT_SHORTER || finding->fault == FAULT_FORKED)
			complain("%s remembers that; if you restored a backup, remove it", path);
	}
}

static void print_success(const struct audit *audit)
{
	AUTO_FREE char *blocks = blocks_text(audit->first, audit->last);
	AUTO_FREE char *time = time_text(audit->log->head.time);

	say("The log is whole: %s, as of %s.", audit->last ? blocks : "no blocks", time);
	if (audit->first > 1)
		say("Blocks before %" PRIu64 " have been overwritten.", audit->first);
	for (size_t i = 0; i < audit->log->ring.former_keys.count; i++)
		say("It goes on from the blocks of the former monitor key %s.",
		    audit->log->ring.former_keys.items[i]);
	if (audit->losses)
		say("But events were lost before they reached it, as %" PRIu64
		    " block%s: see 'citadel log --kind dropped'.",
		    audit->losses, audit->losses == 1 ? " says" : "s say");
}

static json_t *json_of_audit(const struct audit *audit)
{
	const struct log *log = audit->log;
	json_t *findings = must(json_array());

	for (size_t i = 0; i < audit->count; i++) {
		const struct finding *finding = &audit->findings[i];

		json_array_append_new(findings, json_pack("{ss sI sI ss}", "kind",
							  faults[finding->fault].kind, "first",
							  (json_int_t)finding->first, "last",
							  (json_int_t)finding->last, "problem",
							  faults[finding->fault].words));
	}
	/* clang-format off */
	return json_pack("{sb so so sI sI sI sI so so so}",
		"verified", !audit->count,
		"monitor_key", json_of_key(log->ring.link_key),
		"former_keys", json_of_list(log->ring.former_keys.items),
		"first", (json_int_t)audit->first,
		"last", (json_int_t)audit->last,
		"overwritten", (json_int_t)audit->overwritten,
		"losses", (json_int_t)audit->losses,
		"hash", json_of_key(log->has_head ? log->head.hash : NULL),
		"time", json_of_time(log->head.time),
		"findings", findings);
	/* clang-format on */
}

static void warn_of_limits(const struct audit *audit)
{
	const struct arguments *arguments = audit->log->arguments;

	if (arguments->from && !arguments->nonce)
		complain("warning: without --nonce, nothing shows that the export is recent");
	if (audit->remembered.number && !audit->compared)
		complain("warning: block %" PRIu64 ", the last verified before, has been "
			 "overwritten, so this log cannot be tied to that one",
			 audit->remembered.number);
}

int log_verify(const struct log *log)
{
	__attribute__((cleanup(audit_free))) struct audit audit = { .log = log };
	struct head remembered;
	enum found found = memory_load(log, &remembered);

	if (found == FOUND_ERROR)
		return -1;
	if (found == FOUND_KEY)
		audit.remembered = remembered;
	audit.last = log->has_head ? log->head.number : ring_highest(&log->ring);
	audit.first = ring_first(audit.last);
	/* The first block of all follows a hash of zeros. */
	audit.chained = audit.first == 1;
	for (uint64_t number = audit.first; number <= audit.last; number++)
		check_block(&audit, number);
	check_end(&audit);
	if (log->arguments->json)
		print_json(json_of_audit(&audit));
	else if (audit.count)
		print_findings(&audit);
	else
		print_success(&audit);
	if (audit.count)
		return -1;
	warn_of_limits(&audit);
	return memory_save(log);
}
