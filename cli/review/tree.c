// SPDX-License-Identifier: Apache-2.0
/*
 * Only a process that has the tags of the folders can find the files, and only one that has none
 * can publish them. So this takes them on and drops them again, which needs `remove`: no name
 * leaves a folder whose tags the user could not have removed.
 */
#include "cli/review/tree.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/review/folder.h"
#include "cli/review/published.h"
#include "cli/review/receipt.h"
#include "cli/review/walk.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"

#define MAX_TREE_FILES 65536
/* How many files are opened for each change of label. */
#define BATCH 128

struct work {
	const struct tree *tree;
	/* Of all the folders. */
	struct list tags;
	struct list names;
	struct new_folder draft;
	/* Those that have been copied, and a receipt for each if that is wanted. */
	struct contents done;
	ProtobufCBinaryData *envelopes;
	struct arena arena;
	struct failure failure;
};

static void work_free(struct work *work)
{
	list_free(&work->tags);
	list_free(&work->names);
	new_folder_free(&work->draft);
	arena_clear(&work->arena);
	failure_free(&work->failure);
}

static bool admit(void *context, const struct list *tags, struct failure *failure)
{
	struct work *work = context;

	if (!take_tags(tags, failure))
		return false;
	list_add_all(&work->tags, tags->items);
	return true;
}

static bool drop_tags(struct work *work)
{
	struct citadel_change change = { .size = sizeof(change), .remove = work->tags.items };

	return !work->tags.count || citadel_change_self(&change, 0, NULL) == 0 ||
	       fail_with(&work->failure, TROUBLE_TAG, "%s: %s", work->tree->path, citadel_reason());
}

static bool list_files(struct work *work)
{
	const struct tree *tree = work->tree;
	bool listed =
		walk_tree(&(struct walk){ tree->top, tree->path, MAX_TREE_FILES, admit, work },
			  &work->names, &work->failure);

	if (!drop_tags(work) || !listed)
		return false;
	return work->names.count ||
	       fail_with(&work->failure, TROUBLE_CONTENTS, "%s has no file in it", tree->path);
}

static bool publish_next(struct work *work, int fd)
{
	size_t index = work->done.count++;
	struct item *item = &work->done.items[index];
	const char *name = work->names.items[index];
	AUTO_FREE char *source = join_path(work->tree->path, name);
	AUTO_FREE char *logged = join_path(work->tree->destination, name);
	AUTO_RESULT struct citadel_bytes *receipt = NULL;
	struct citadel_copy copy = { work->draft.fd, name, logged };

	if (fd < 0)
		return fail_with(&work->failure, TROUBLE_READ, "%s is no longer there", source);
	item->name = name;
	make_folders_for(work->draft.fd, name);
	if (citadel_publish_as(fd, &copy, NULL, item->sha256,
			       work->tree->receipt < 0 ? NULL : &receipt) < 0)
		return fail_with(&work->failure, TROUBLE_READ, "%s: %s", source, citadel_reason());
	if (receipt)
		work->envelopes[index] =
			arena_copy(&work->arena, (ProtobufCBinaryData){ receipt->size,
									(uint8_t *)receipt->data });
	return !work->arena.exhausted ||
	       fail_with(&work->failure, TROUBLE_WRITE, "the receipt would be too large");
}

static bool publish_batch(struct work *work)
{
	size_t first = work->done.count, count = 0;
	int fds[BATCH];
	bool ok;

	if (!take_tags(&work->tags, &work->failure))
		return false;
	for (; count < BATCH && first + count < work->names.count; count++)
		fds[count] = open_below(work->tree->top, work->names.items[first + count], O_PATH);
	ok = drop_tags(work);
	for (size_t i = 0; i < count; i++) {
		ok = ok && publish_next(work, fds[i]);
		cleanup_close(&fds[i]);
	}
	return ok;
}

int publish_tree(const struct tree *tree, json_t **json)
{
	__attribute__((cleanup(work_free))) struct work work = {
		.tree = tree,
		.draft.fd = -1,
		/* Base64 makes it a third longer. */
		.arena.budget = MAX_RECEIPT_FILE / 2,
	};

	if (!list_files(&work))
		return complain("%s", work.failure.text);
	if (new_folder_start(&work.draft, tree->destination) < 0)
		return -1;
	work.done.items = must(arena_alloc(&work.arena, work.names.count * sizeof(struct item)));
	work.envelopes = must(arena_alloc(&work.arena, work.names.count * sizeof(*work.envelopes)));
	while (work.done.count < work.names.count)
		if (!publish_batch(&work))
			return complain("%s; so %s was not made", work.failure.text,
					tree->destination);
	if (tree->receipt >= 0 &&
	    save_receipt(tree->receipt, work.envelopes, work.done.count, NULL) < 0)
		return complain("cannot write the receipt: %m");
	if (new_folder_finish(&work.draft) < 0)
		return -1;
	if (json)
		*json = json_pack("{so so}", "destination", json_of_text(tree->destination),
				  "files", json_of_published(&work.done));
	else
		print_published(tree->destination, &work.done);
	return 0;
}
