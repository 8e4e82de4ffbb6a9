// SPDX-License-Identifier: Apache-2.0
#include "cli/compiler/draft.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/compiler/compiler.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "common/rows/check.h"

/* The memory for one policy's rows. */
#define ROWS_BUDGET (5 * BUNDLE_MAX_SIZE)

void draft_free(struct draft *draft)
{
	buffer_free(&draft->file);
	bundle_close(&draft->policy);
	free(draft->bundle.data);
}

int complain_at(const char *name, uint32_t line, const char *cause)
{
	if (!line)
		return complain("%s: %s", name, cause);
	say_to(stderr, "%s:%u: %s", name, line, cause);
	return -1;
}

int read_draft(struct draft *draft, const char *path)
{
	draft->name = strcmp(path, "-") == 0 ? "<stdin>" : path;
	if (read_file(path, SOURCE_MAX_SIZE, &draft->file) == 0)
		return 0;
	if (errno == EFBIG)
		return complain("%s: a policy may be at most %zu MiB", draft->name,
				SOURCE_MAX_SIZE >> 20);
	return complain("cannot read %s: %m", draft->name);
}

int compile_draft(struct draft *draft)
{
	struct problem problem;

	if (bundle_has_magic(bytes_of(&draft->file)))
		return complain("%s is a signed bundle, not SQL", draft->name);
	draft->policy.arena.budget = ROWS_BUDGET;
	draft->policy.rows =
		compile(draft->name, &draft->file, &draft->policy.arena, &draft->hidden, &problem);
	return draft->policy.rows ? 0 : complain_at(draft->name, problem.line, problem.cause);
}

static int open_draft(struct draft *draft, ProtobufCBinaryData file)
{
	struct problem problem;

	if (!bundle_open(&draft->policy, file, NULL, &problem))
		return complain_at(draft->name, 0, problem.cause);
	if (!policy_check(draft->policy.rows, &problem))
		return complain_at(problem.line ? draft->policy.rows->source : draft->name,
				   problem.line, problem.cause);
	return 0;
}

int load_draft(struct draft *draft, const char *path)
{
	if (read_draft(draft, path) < 0)
		return -1;
	if (bundle_has_magic(bytes_of(&draft->file)))
		return open_draft(draft, bytes_of(&draft->file));
	return compile_draft(draft);
}

int load_in_force(struct draft *draft)
{
	AUTO_RESULT struct citadel_bytes *file = NULL;

	draft->name = "the policy in force";
	if (citadel_policy_get(&file) == 0)
		return open_draft(draft,
				  (ProtobufCBinaryData){ file->size, (uint8_t *)file->data });
	if (errno != ENOENT)
		return complain_reason();
	draft->policy.arena.budget = ROWS_BUDGET;
	draft->policy.rows =
		must(arena_message(&draft->policy.arena, &citadel__policy__descriptor));
	return 0;
}
