// SPDX-License-Identifier: Apache-2.0
#include "common/rows/files.h"

#include <stdlib.h>
#include <string.h>

#include "common/rows/syntax.h"

static int compare_files(const void *left, const void *right)
{
	const struct policy_file *a = left;
	const struct policy_file *b = right;

	return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->path, b->path);
}

static void add(struct policy_files *list, Citadel__NamedFileKind kind, const char *path,
		uint32_t line)
{
	if (*path)
		list->files[list->count++] = (struct policy_file){ kind, line, path, 0 };
}

static bool add_exceptions(struct policy_files *list, Citadel__ExceptionRow *const *rows,
			   size_t count, struct problem *problem)
{
	struct policy_destination destination;

	for (size_t i = 0; i < count; i++) {
		const Citadel__ExceptionRow *row = rows[i];

		if (!policy_parse_destination(row->destination, &destination, problem))
			return false;
		add(list, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM, row->program,
		    row->line);
		if (destination.kind == POLICY_DESTINATION_DIRECTORY)
			add(list, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_DIRECTORY,
			    row->destination + destination.path_offset, row->line);
		if (destination.kind == POLICY_DESTINATION_SOCKET)
			add(list, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_SOCKET,
			    row->destination + destination.path_offset, row->line);
	}
	return true;
}

static void sort_and_merge(struct policy_files *list)
{
	size_t kept = 0;

	qsort(list->files, list->count, sizeof(*list->files), compare_files);
	for (size_t i = 0; i < list->count; i++) {
		const struct policy_file *file = &list->files[i];

		if (!kept || compare_files(&list->files[kept - 1], file) != 0)
			list->files[kept++] = *file;
		else if (file->line < list->files[kept - 1].line)
			list->files[kept - 1].line = file->line;
	}
	list->count = kept;
}

bool policy_files_list(const Citadel__Policy *rows, struct policy_files *list,
		       struct problem *problem)
{
	size_t most = rows->n_paths + rows->n_grants + rows->n_credentials + rows->n_signers +
		      2 * (rows->n_releases + rows->n_endorsements);

	*list = (struct policy_files){ .files = calloc(most + 1, sizeof(*list->files)) };
	if (!list->files)
		return FAIL(problem, FAILED, "out of memory");
	for (size_t i = 0; i < rows->n_paths; i++)
		add(list, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PATH, rows->paths[i]->path,
		    rows->paths[i]->line);
	for (size_t i = 0; i < rows->n_grants; i++)
		add(list, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM,
		    rows->grants[i]->program, rows->grants[i]->line);
	for (size_t i = 0; i < rows->n_credentials; i++)
		add(list, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM,
		    rows->credentials[i]->program, rows->credentials[i]->line);
	for (size_t i = 0; i < rows->n_signers; i++)
		add(list, CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM,
		    rows->signers[i]->program, rows->signers[i]->line);
	if (!add_exceptions(list, rows->releases, rows->n_releases, problem) ||
	    !add_exceptions(list, rows->endorsements, rows->n_endorsements, problem))
		return false;
	sort_and_merge(list);
	if (list->count > POLICY_MAX_FILES)
		return FAIL(
			problem, LIMIT,
			"the policy names %zu programs, directories, sockets and paths; the limit is %d",
			list->count, POLICY_MAX_FILES);
	return true;
}

struct policy_file *policy_files_find(const struct policy_files *list, Citadel__NamedFileKind kind,
				      const char *path)
{
	struct policy_file key = { .kind = kind, .path = path };

	return bsearch(&key, list->files, list->count, sizeof(key), compare_files);
}

void policy_files_free(struct policy_files *list)
{
	free(list->files);
	*list = (struct policy_files){ 0 };
}
