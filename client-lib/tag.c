// SPDX-License-Identifier: Apache-2.0
/* Tags that are made at run time. */
#include <errno.h>
#include <string.h>

#include "client-lib/internal.h"

static struct citadel_tag tag_of(const Citadel__Tag *wire)
{
	return (struct citadel_tag){ wire->name, wire->integrity, wire->uid };
}

int citadel_tag_create(const char *name, struct citadel_tag **tag)
{
	AUTO_RESULT struct citadel_tag *result = result_new(sizeof(*result));
	Citadel__CreateCall create = CITADEL__CREATE_CALL__INIT;
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);

	if (tag)
		*tag = NULL;
	create.name = (char *)name;
	call.call_case = CITADEL__CALL__CALL_CREATE;
	call.create = &create;
	if (!result || exchange_once(&exchange, result) < 0)
		return -1;
	if (exchange.answer->result_case != CITADEL__RESULT__RESULT_TAGS ||
	    exchange.answer->tags->n_tags != 1)
		return fail_reply();
	*result = tag_of(exchange.answer->tags->tags[0]);
	if (tag)
		*tag = TAKE(result);
	return 0;
}

/* The list so far. It belongs to `result`, and has room for `room` tags and a NULL. */
struct listing {
	struct citadel_tags *result;
	const struct citadel_tag **tags;
	size_t count, room;
};

static int add_page(struct listing *listing, const Citadel__Tags *page)
{
	struct citadel_tag *tags = result_alloc(listing->result, page->n_tags, sizeof(*tags));

	if (!tags)
		return -1;
	if (!listing->tags || listing->count + page->n_tags > listing->room) {
		const struct citadel_tag **larger;

		listing->room = 2 * listing->count + page->n_tags;
		larger = result_alloc(listing->result, listing->room + 1, sizeof(void *));
		if (!larger)
			return -1;
		if (listing->tags)
			memcpy(larger, listing->tags, listing->count * sizeof(void *));
		listing->tags = larger;
	}
	for (size_t i = 0; i < page->n_tags; i++) {
		tags[i] = tag_of(page->tags[i]);
		listing->tags[listing->count++] = &tags[i];
	}
	return 0;
}

int citadel_tag_list(struct citadel_tags **tags)
{
	AUTO_RESULT struct citadel_tags *result = result_new(sizeof(*result));
	Citadel__ListCall list = CITADEL__LIST_CALL__INIT;
	struct listing listing = { .result = result };
	Citadel__Call call = CITADEL__CALL__INIT;
	struct exchange exchange = exchange_of(CITADEL__ACTION__ACTION_CALL, &call);
	AUTO_DEVICE struct device device;

	*tags = NULL;
	call.call_case = CITADEL__CALL__CALL_LIST;
	call.list = &list;
	if (device_open(&device) < 0 || !result)
		return -1;
	do {
		if (listing.count)
			list.after = (char *)listing.tags[listing.count - 1]->name;
		if (device_exchange(&device, &exchange, result) < 0)
			return -1;
		if (exchange.answer->result_case != CITADEL__RESULT__RESULT_TAGS)
			return fail_reply();
		if (add_page(&listing, exchange.answer->tags) < 0)
			return -1;
	} while (exchange.answer->tags->n_tags);
	result->tags = listing.tags;
	*tags = TAKE(result);
	return 0;
}
