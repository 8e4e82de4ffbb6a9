// SPDX-License-Identifier: Apache-2.0
#include "cli/analysis/preview.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/analysis/look.h"
#include "cli/compiler/compiler.h"
#include "cli/files/links.h"
#include "cli/keys/keys.h"
#include "cli/util/file.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"
#include "client-lib/tools.h"
#include "common/rows/check.h"
#include "common/rows/files.h"

/* The rows that one policy has and the other lacks, in the order of their file. */
struct difference {
	struct change {
		const struct table *table;
		const ProtobufCMessage *row;
	} * items;
	size_t count;
};

static void difference_free(struct difference *difference)
{
	free(difference->items);
}

#define AUTO_DIFFERENCE __attribute__((cleanup(difference_free)))

static void subtract_table(const Citadel__Policy *has, const Citadel__Policy *lacks,
			   const struct table *table, struct difference *difference)
{
	AUTO_LIST struct list known = { 0 };

	for (size_t i = 0; i < ROW_COUNT(lacks, table); i++) {
		AUTO_FREE char *key = row_key(table, ROWS(lacks, table)[i]);

		list_add(&known, key);
	}
	list_sort(&known);
	for (size_t i = 0; i < ROW_COUNT(has, table); i++) {
		AUTO_FREE char *key = row_key(table, ROWS(has, table)[i]);

		if (list_search(&known, key))
			continue;
		difference->items =
			grow(difference->items, difference->count, sizeof(struct change));
		difference->items[difference->count++] =
			(struct change){ table, ROWS(has, table)[i] };
	}
}

static struct difference subtract(const Citadel__Policy *has, const Citadel__Policy *lacks)
{
	struct difference difference = { 0 };

	for (const struct table *table = schema_tables(); table->name; table++)
		subtract_table(has, lacks, table, &difference);
	return difference;
}

/* These print lines of text if `array` is NULL, and else fill it. */

static void show_rows(const struct difference *difference, char sign, json_t *array)
{
	for (size_t i = 0; i < difference->count; i++) {
		const struct change *change = &difference->items[i];
		AUTO_FREE char *sql = row_sql(change->table, change->row);

		if (array)
			json_array_append_new(array,
					      json_pack("{ss sI so}", "table", change->table->name,
							"line", (json_int_t)row_line(change->row),
							"sql", json_of_text(sql)));
		else
			say("%c %s", sign, sql);
	}
}

static void show_setting(const char *name, const char *from, const char *to, json_t *array)
{
	if (strcmp(from, to) == 0)
		return;
	if (array)
		json_array_append_new(
			array, json_pack("{ss ss ss}", "name", name, "from", from, "to", to));
	else
		say("%s would change from %s to %s.", name, from, to);
}

static void show_number(const char *name, uint32_t from, uint32_t to, json_t *array)
{
	AUTO_FREE char *before = format("%u", from);
	AUTO_FREE char *after = format("%u", to);

	show_setting(name, before, after, array);
}

static void show_settings(const Citadel__Policy *before, const Citadel__Policy *after,
			  json_t *array)
{
	struct policy_settings from, to;
	struct problem problem;

	if (!policy_read_settings(before, &from, &problem) ||
	    !policy_read_settings(after, &to, &problem))
		return;
	show_setting("mode", from.permissive ? "permissive" : "enforcing",
		     to.permissive ? "permissive" : "enforcing", array);
	show_setting("refresh", from.refresh ? "on" : "off", to.refresh ? "on" : "off", array);
	show_number("lease_seconds", from.lease_seconds, to.lease_seconds, array);
	show_number("wait_seconds", from.wait_seconds, to.wait_seconds, array);
	show_number("tags_per_user", from.tags_per_user, to.tags_per_user, array);
	show_number("labels_per_user", from.labels_per_user, to.labels_per_user, array);
	show_number("submissions_per_user", from.submissions_per_user, to.submissions_per_user,
		    array);
	show_number("submission_days", from.submission_days, to.submission_days, array);
}

static bool gives_tag(const struct catalog *catalog, const Citadel__PathRow *row)
{
	for (const struct stamp *at = catalog_label(catalog, row->path); at; at = at->outer)
		if (strcmp(at->row->tag, row->tag) == 0)
			return true;
	return false;
}

static void show_path(const Citadel__PathRow *row, const char *change, const char *words,
		      json_t *array)
{
	if (array)
		json_array_append_new(array,
				      json_pack("{so so ss}", "path", json_of_text(row->path),
						"tag", json_of_text(row->tag), "change", change));
	else
		say("%s %s %s.", row->path, words, row->tag);
}

static void show_paths(const struct catalog *before, const struct catalog *after, json_t *array)
{
	for (size_t i = 0; i < after->policy->n_paths; i++) {
		const Citadel__PathRow *row = after->policy->paths[i];

		if (gives_tag(before, row))
			show_path(row, "again", "would be checked for files that lack", array);
		else
			show_path(row, "new", "and all in it would be labelled", array);
	}
	for (size_t i = 0; i < before->policy->n_paths; i++)
		if (!gives_tag(after, before->policy->paths[i]))
			show_path(before->policy->paths[i], "dropped",
				  "would lose its row, but its files would keep", array);
}

static void show_finding(const char *path, const char *kind, uint64_t files, char *text,
			 json_t *array)
{
	if (files && array)
		json_array_append_new(array,
				      json_pack("{ss so sI so}", "finding", kind, "path",
						json_of_text(path), "files", (json_int_t)files,
						"problem", json_of_text(text)));
	else if (files)
		say("Warning: %s.", text);
	free(text);
}

static void show_links_of(const char *path, const struct citadel_labelling *counts, json_t *array)
{
	show_finding(path, "links_out", counts->links_out, links_out_text(counts->links_out, path),
		     array);
	show_finding(path, "named_outside", counts->named_outside,
		     named_outside_text(counts->named_outside, path), array);
	show_finding(path, "unreadable", counts->failed,
		     format("not all of %s could be searched for links", path), array);
}

/* Root may not go inside a labelled tree, but the kernel surveys those of the policy in force. */
static void show_links_in_force(const struct list *paths, struct list *done, json_t *array)
{
	for (uint32_t from = 0; paths->count;) {
		AUTO_RESULT struct citadel_survey *file = NULL;

		if (citadel_survey(from, false, &file) < 0 || !file)
			return;
		from = file->next;
		if (strcmp(file->kind, "path") != 0 || file->replaced ||
		    !list_search(paths, file->path))
			continue;
		show_links_of(file->path,
			      &(struct citadel_labelling){ .failed = file->unreadable,
							   .links_out = file->links_out,
							   .named_outside = file->named_outside },
			      array);
		list_add(done, file->path);
	}
}

static void show_links_of_new(const char *path, json_t *array)
{
	static const struct citadel_labelling unseen = { .failed = 1 };
	AUTO_RESULT struct citadel_labelling *counts = NULL;
	AUTO_CLOSE int fd = -1;
	struct sight sight;

	look_at(path, &sight, NULL);
	if (sight.outcome == SIGHT_MISSING)
		return;
	if (sight.outcome == SIGHT_FOUND)
		fd = open(sight.path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	show_links_of(path, fd < 0 || count_links(fd, &counts) < 0 ? &unseen : counts, array);
}

static void show_links(const Citadel__Policy *rows, json_t *array)
{
	AUTO_LIST struct list paths = { 0 };
	AUTO_LIST struct list done = { 0 };

	for (size_t i = 0; i < rows->n_paths; i++)
		list_add(&paths, rows->paths[i]->path);
	list_sort(&paths);
	show_links_in_force(&paths, &done, array);
	list_sort(&done);
	for (size_t i = 0; i < paths.count; i++)
		if (!list_search(&done, paths.items[i]))
			show_links_of_new(paths.items[i], array);
}

/* What the kernel would say of a file, as far as that can be seen from here; or NULL. */
static const char *unfit(const struct policy_file *file)
{
	struct sight sight;

	if (file->kind == CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_SOCKET)
		return NULL;
	look_at(file->path, &sight, NULL);
	if (sight.outcome != SIGHT_FOUND)
		return sight.outcome == SIGHT_MISSING ? "does not exist" : NULL;
	if (file->kind == CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_DIRECTORY &&
	    !S_ISDIR(sight.mode))
		return "is not a directory";
	if (file->kind == CITADEL__NAMED_FILE_KIND__NAMED_FILE_KIND_PROGRAM &&
	    (!S_ISREG(sight.mode) || !is_elf(sight.path)))
		return "is not an ELF program (a script counts as its interpreter)";
	return NULL;
}

static void object_to_files(const Citadel__Policy *rows, struct list *objections)
{
	__attribute__((cleanup(policy_files_free))) struct policy_files files = { 0 };
	struct problem problem;

	if (!policy_files_list(rows, &files, &problem)) {
		list_addf(objections, "%s: %s", rows->source, problem.cause);
		return;
	}
	for (size_t i = 0; i < files.count; i++) {
		const char *fault = unfit(&files.files[i]);

		if (fault)
			list_addf(objections, "%s:%u: '%s' %s", rows->source, files.files[i].line,
				  files.files[i].path, fault);
	}
}

static void object_to_kinds(const struct catalog *before, const Citadel__Policy *rows,
			    struct list *objections)
{
	for (size_t i = 0; i < rows->n_tags; i++) {
		const Citadel__TagRow *tag = rows->tags[i], *old = catalog_tag(before, tag->name);

		if (old && strcmp(old->kind, tag->kind) != 0)
			list_addf(
				objections,
				"%s:%u: the kind of '%s' is %s, and a tag keeps its kind for ever",
				rows->source, tag->line, tag->name, old->kind);
	}
}

static int object_to_bundle(const struct draft *draft, struct list *objections)
{
	__attribute__((cleanup(bundle_close))) struct bundle verified = { 0 };
	AUTO_RESULT struct citadel_monitor_status *status = NULL;
	const Citadel__Policy *rows = draft->policy.rows;
	struct problem problem;

	if (!bundle_has_magic(bytes_of(&draft->file)))
		return 0;
	if (citadel_monitor_status(&status) < 0)
		return complain_reason();
	if (!bundle_open(&verified, bytes_of(&draft->file), status->owner_key, &problem))
		list_addf(objections, "%s: %s", draft->name, problem.cause);
	else if (rows->monitor_key.len != CITADEL_KEY_SIZE ||
		 !same_key(rows->monitor_key.data, status->monitor_key))
		list_addf(objections, "%s: the bundle was signed for another monitor", draft->name);
	else if (rows->serial <= status->policy_serial)
		list_addf(
			objections,
			"%s: the bundle is no newer than the policy in force; sign it again, with --after %llu if a clock was ahead",
			draft->name, (unsigned long long)status->policy_serial);
	return 0;
}

/* Without `report`, as text. */
static void show_changes(const struct catalog *before, const struct catalog *after, json_t *report)
{
	AUTO_DIFFERENCE struct difference removed = subtract(before->policy, after->policy);
	AUTO_DIFFERENCE struct difference added = subtract(after->policy, before->policy);

	show_rows(&removed, '-', json_object_get(report, "removed"));
	show_rows(&added, '+', json_object_get(report, "added"));
	show_settings(before->policy, after->policy, json_object_get(report, "settings"));
	show_paths(before, after, json_object_get(report, "paths"));
	show_links(after->policy, json_object_get(report, "links"));
	if (!report)
		say("Dry run: %zu row%s would be added and %zu removed. Nothing was changed.",
		    added.count, plural(added.count), removed.count);
}

static int compare(const struct draft *draft, const Citadel__Policy *in_force,
		   const struct warnings *warnings, bool json)
{
	AUTO_CATALOG struct catalog before = catalog_of(in_force);
	AUTO_CATALOG struct catalog after = catalog_of(draft->policy.rows);
	AUTO_LIST struct list objections = { 0 };
	json_t *report = NULL;

	if (object_to_bundle(draft, &objections) < 0)
		return -1;
	object_to_kinds(&before, after.policy, &objections);
	object_to_files(after.policy, &objections);
	if (json)
		report = must(json_pack("{sb sI s[] s[] s[] s[] s[] so so}", "dry_run", true,
					"serial_in_force", (json_int_t)in_force->serial, "added",
					"removed", "settings", "paths", "links", "warnings",
					json_of_warnings(warnings), "errors",
					json_of_list(objections.items)));
	show_changes(&before, &after, report);
	if (report)
		print_json(report);
	for (size_t i = 0; i < objections.count; i++)
		say_to(stderr, "%s", objections.items[i]);
	return objections.count ? complain("the monitor would refuse this policy") : 0;
}

int preview_apply(const struct draft *draft, const struct warnings *warnings, bool json)
{
	AUTO_DRAFT struct draft in_force = { 0 };

	if (load_in_force(&in_force) < 0)
		return -1;
	return compare(draft, in_force.policy.rows, warnings, json);
}
