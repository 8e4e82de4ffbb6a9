// SPDX-License-Identifier: Apache-2.0
/* citadel log --rows for a user: from what the monitor remembers, since the log is the owner's. */
#include "cli/host/secret.h"
#include "cli/log/rows.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"
#include "common/util/arena.h"

#define BUDGET ((size_t)16 << 20)

struct inquiry {
	struct needed_rows rows;
	bool json;
};

static int gather(void *context)
{
	struct needed_rows *rows = &((struct inquiry *)context)->rows;

	for (uint32_t index = 0;; index++) {
		AUTO_RESULT struct citadel_bytes *packed = NULL;
		SCOPED_ARENA arena = { .budget = BUDGET };
		const Citadel__Result *result;

		if (citadel_own_wants(index, &packed) < 0)
			return complain_reason();
		result = must(arena_unpack(
			&arena, &citadel__result__descriptor,
			(ProtobufCBinaryData){ packed->size, (uint8_t *)packed->data }));
		if (result->result_case != CITADEL__RESULT__RESULT_WANTS)
			return 0;
		rows->lost += result->wants->lost;
		for (size_t i = 0; i < result->wants->n_wants; i++) {
			const Citadel__Want *want = result->wants->wants[i];
			const struct entry entry = {
				.time = want->time,
				.count = want->count,
				.event = must(arena_unpack(&arena, &citadel__log_event__descriptor,
							   want->event)),
			};

			needed_rows_add(rows, &entry);
		}
	}
}

static void print(void *context)
{
	struct inquiry *inquiry = context;

	needed_rows_print(&inquiry->rows, inquiry->json);
}

/* Which labels have entries is the choice of labelled processes, so the user must name one. */
int own_rows_show(const struct filter *filter, bool json)
{
	struct inquiry inquiry = { { .filter = filter, .local = true }, json };
	struct secret secret = { NULL, "citadel log --rows", gather, print, &inquiry };
	AUTO_RESULT struct citadel_label *own = NULL, *last = NULL;
	const char *const tag[] = { filter->tag, NULL };
	const struct citadel_label named = { tag, tag + 1 };
	int outcome;

	if (citadel_label_self(&own) < 0 || citadel_last_label(&last) < 0)
		return exit_status(complain_reason());
	if (filter->tag && !contains(own->secrecy, filter->tag) &&
	    !contains(last->secrecy, filter->tag) && !contains(last->integrity, filter->tag))
		secret.label = &named;
	else if (last->secrecy[0] || last->integrity[0])
		secret.label = last;
	if (secret.label)
		return show_secret(&secret);
	outcome = gather(&inquiry);
	if (outcome == 0)
		print(&inquiry);
	needed_rows_free(&inquiry.rows);
	return exit_status(outcome);
}
