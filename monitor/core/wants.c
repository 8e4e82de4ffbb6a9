// SPDX-License-Identifier: Apache-2.0
#include "monitor/core/wants.h"

#include <stdlib.h>
#include <string.h>

/* So that a whole list fits in a Result. */
#define MAX_WANTS 128
#define MAX_BYTES 28000

struct want_list {
	uint32_t uid, account;
	struct policy_label_id label;
	Citadel__Wants message;
	Citadel__Want *pointers[MAX_WANTS], items[MAX_WANTS];
	size_t used;
	uint8_t bytes[MAX_BYTES];
};

static bool is_for(const struct want_list *list, const Citadel__Subject *subject)
{
	return list->uid == subject->uid && list->label.size == subject->label.len &&
	       (!subject->label.len ||
		memcmp(list->label.bytes, subject->label.data, subject->label.len) == 0);
}

/* At a limit it takes over the oldest list: the account's own, if that is at its limit. */
static size_t find_place(struct want_list *const *lists, const Citadel__Subject *subject,
			 uint32_t account)
{
	size_t at = 0, own = 0, oldest_own = 0;

	for (; at < WANTS_MAX_LISTS && lists[at]; at++) {
		if (is_for(lists[at], subject))
			return at;
		if (lists[at]->account == account) {
			own++;
			oldest_own = at;
		}
	}
	if (own >= WANTS_MAX_USER_LISTS)
		return oldest_own;
	return at < WANTS_MAX_LISTS ? at : at - 1;
}

static struct want_list *list_for(struct want_list **lists, const Citadel__Subject *subject)
{
	uint32_t account = subject->account ? subject->account : subject->uid;
	size_t at = find_place(lists, subject, account);
	struct want_list *list = lists[at];

	if (!list || !is_for(list, subject)) {
		list = calloc(1, sizeof(*list));
		if (!list)
			return NULL;
		free(lists[at]);
		list->uid = subject->uid;
		list->account = account;
		list->label.size = subject->label.len;
		if (subject->label.len)
			memcpy(list->label.bytes, subject->label.data, subject->label.len);
		citadel__wants__init(&list->message);
		list->message.wants = list->pointers;
	}
	memmove(lists + 1, lists, at * sizeof(void *));
	return lists[0] = list;
}

/* NULL if it is new and there is no room. */
static Citadel__Want *want_for(struct want_list *list, const Citadel__LogEvent *event)
{
	size_t size = citadel__log_event__get_packed_size(event), count = list->message.n_wants;
	uint8_t packed[MAX_BYTES];

	if (size > sizeof(packed))
		return NULL;
	citadel__log_event__pack(event, packed);
	for (Citadel__Want *want = list->items; want < list->items + count; want++)
		if (want->event.len == size && memcmp(want->event.data, packed, size) == 0)
			return want;
	if (count == MAX_WANTS || size > MAX_BYTES - list->used)
		return NULL;
	citadel__want__init(&list->items[count]);
	list->items[count].event =
		(ProtobufCBinaryData){ size, memcpy(list->bytes + list->used, packed, size) };
	list->used += size;
	return list->pointers[list->message.n_wants++] = &list->items[count];
}

void wants_add(struct wants *wants, struct policy *policy, const Citadel__Subject *subject,
	       const Citadel__LogEvent *event, uint64_t time, uint64_t count)
{
	struct want_list *list;
	Citadel__Want *want = NULL;

	if (!subject || (subject->label.len && subject->label.len != POLICY_LABEL_ID_SIZE))
		return;
	list = list_for(
		wants->lists[!policy_may_flow(policy, subject->label, (ProtobufCBinaryData){ 0 })],
		subject);
	if (!list)
		return;
	if (event) {
		Citadel__Explanation detail = *event->detail;
		Citadel__LogEvent alike = *event;

		/* Many processes that lack one row should take up one place. */
		detail.pid = 0;
		alike.detail = &detail;
		want = want_for(list, &alike);
	}
	if (want) {
		want->count += count;
		want->time = time;
	} else {
		list->message.lost += count;
	}
}

Citadel__Wants *wants_find(const struct wants *wants, struct policy *policy,
			   const Citadel__Subject *caller, uint32_t index)
{
	for (size_t kind = 0; kind < 2; kind++) {
		for (size_t at = 0; at < WANTS_MAX_LISTS && wants->lists[kind][at]; at++) {
			struct want_list *list = wants->lists[kind][at];
			ProtobufCBinaryData label = { list->label.size, list->label.bytes };

			if (list->uid == caller->uid &&
			    policy_may_flow(policy, label, caller->label) && !index--)
				return &list->message;
		}
	}
	return NULL;
}

void wants_clear(struct wants *wants)
{
	for (size_t kind = 0; kind < 2; kind++)
		for (size_t at = 0; at < WANTS_MAX_LISTS; at++)
			free(wants->lists[kind][at]);
	*wants = (struct wants){ 0 };
}
