// SPDX-License-Identifier: Apache-2.0
/*
 * Each path is dealt with in a child, which takes on the tags of the directories in the way and
 * drops them again if it may. So tags never pile up, and the parent can always say what happened.
 */
#include "cli/files/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cli/files/links.h"
#include "cli/util/child.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

/* The kernel's limit. */
#define MAX_LINKS 40

/* The bits of a child's exit status. */
enum {
	FAILED = 1,
	PRINTED_ITEM = 2,
	/* It was refused its own output. */
	SILENCED = 4,
};

struct trip {
	visitor visit;
	const void *context;
	bool follow;
	/* The parent's label. */
	const struct citadel_label *home;
	const char *path;
	/* The JSON array has an item already. */
	bool after_item;
};

/* A directory in the way, and those of its secrecy tags that this process lacks. */
struct barrier {
	char *directory;
	struct list tags;
};

static void barrier_free(struct barrier *barrier)
{
	free(barrier->directory);
	list_free(&barrier->tags);
}

#define AUTO_BARRIER __attribute__((cleanup(barrier_free)))

/* `directory` is "" for the current one, and otherwise ends with a slash. */
static bool bars_way(const char *directory, const struct citadel_label *own,
		     struct barrier *barrier)
{
	/* Even "." would be a look-up in the directory. */
	AUTO_CLOSE int fd = open(*directory ? directory : "/proc/self/cwd", O_PATH | O_CLOEXEC);
	AUTO_RESULT struct citadel_label *label = NULL;
	int length = (int)strlen(directory);

	if (fd < 0 || citadel_label_fd(fd, &label) < 0)
		return false;
	list_add_missing(&barrier->tags, label->secrecy, own->secrecy);
	if (!barrier->tags.count)
		return false;
	barrier->directory = length ? format("%.*s", length > 1 ? length - 1 : 1, directory)
				    : format("the current directory");
	return true;
}

bool find_tags_in_overlay(int folder, const char *path, struct list *tags)
{
	AUTO_FREE char *copy = format("%s", path);
	AUTO_CLOSE int parent = openat(folder, dirname(copy), O_PATH | O_CLOEXEC);
	AUTO_RESULT struct citadel_why *why = NULL;
	struct statfs system;
	struct stat file;

	if (parent < 0 || fstatfs(parent, &system) < 0 || system.f_type != OVERLAYFS_SUPER_MAGIC ||
	    fstatat(folder, path, &file, AT_SYMLINK_NOFOLLOW) == 0 || errno != EACCES ||
	    citadel_why(CITADEL_OWN_LABEL, &why) < 0)
		return false;
	for (const struct citadel_refusal *const *each = why->refusals; *each; each++) {
		if ((*each)->pid == getpid()) {
			list_add_missing(tags, (*each)->object_label->secrecy,
					 (*each)->subject_label->secrecy);
			break;
		}
	}
	return tags->count;
}

/* Follows the path as the kernel would, but asks about each directory before looking inside. */
static bool find_barrier(const struct trip *trip, struct barrier *barrier)
{
	AUTO_RESULT struct citadel_label *own = NULL;
	AUTO_FREE char *directory = must(strdup(""));
	AUTO_FREE char *rest = must(strdup(trip->path));
	char target[PATH_MAX];

	if (citadel_label_self(&own) < 0)
		return false;
	for (int links = 0; *rest && links <= MAX_LINKS;) {
		int length = (int)strcspn(rest, "/");
		AUTO_FREE char *next = format("%s%.*s", directory, length, rest);
		const char *after = rest + length;
		ssize_t size;

		if (length && bars_way(directory, own, barrier))
			return true;
		if (length && find_tags_in_overlay(AT_FDCWD, next, &barrier->tags)) {
			barrier->directory = format("%s", next);
			return true;
		}
		size = length && (*after || trip->follow) ? readlink(next, target, PATH_MAX) : -1;
		if (size > 0) {
			links++;
			replace(&rest, format("%.*s%s", (int)size, target, after));
		} else {
			replace(&directory, format("%s/", length ? next : ""));
			replace(&rest, format("%s", after + strspn(after, "/")));
		}
	}
	return false;
}

bool has_secrecy(void)
{
	AUTO_RESULT struct citadel_label *own = NULL;

	return citadel_label_self(&own) == 0 && own->secrecy[0];
}

bool find_tags_in_way(const char *path, struct list *tags)
{
	AUTO_BARRIER struct barrier barrier = { 0 };
	bool found = find_barrier(&(struct trip){ .path = path }, &barrier);

	list_add_all(tags, barrier.tags.items);
	return found;
}

/* Returns a descriptor, or -1 and the cause in *problem. Each round adds a tag, so it ends. */
static int open_through(const struct trip *trip, char **problem)
{
	for (;;) {
		int fd = open(trip->path, O_PATH | O_CLOEXEC | (trip->follow ? 0 : O_NOFOLLOW));
		struct citadel_change change = { .size = sizeof(change) };
		AUTO_BARRIER struct barrier barrier = { 0 };
		AUTO_FREE char *tags = NULL;
		int error = errno;

		if (fd >= 0)
			return fd;
		if (error != EACCES || !find_barrier(trip, &barrier)) {
			*problem = format("%s", strerror(error));
			return -1;
		}
		change.secrecy = barrier.tags.items;
		tags = join(barrier.tags.items, ", ");
		if (citadel_change_self(&change, 0, NULL) < 0) {
			*problem = format("cannot pass through %s, which is labelled %s: %s",
					  barrier.directory, tags, citadel_reason());
			return -1;
		}
	}
}

/* Drops each tag picked up on the way, if the user may. Otherwise the work goes on under it. */
static void drop_tags(const struct citadel_label *home)
{
	AUTO_RESULT struct citadel_label *own = NULL;

	if (citadel_label_self(&own) < 0)
		return;
	for (const char *const *tag = own->secrecy; *tag; tag++) {
		const char *tags[] = { *tag, NULL };
		struct citadel_change change = { .size = sizeof(change), .remove = tags };

		if (!contains(home->secrecy, *tag) && citadel_change_self(&change, 0, NULL) < 0)
			continue;
	}
}

static void print_item(const struct trip *trip, json_t *details)
{
	json_t *item = must(json_pack("{so}", "path", json_of_text(trip->path)));

	json_object_update(item, details);
	json_decref(details);
	fputs(trip->after_item ? ",\n  " : "\n  ", stdout);
	print_json_item(item);
}

static int make_trip(const void *argument)
{
	const struct trip *trip = argument;
	AUTO_FREE char *problem = NULL;
	AUTO_CLOSE int fd = open_through(trip, &problem);
	json_t *json = NULL;
	int outcome = 0;

	drop_tags(trip->home);
	if (fd < 0)
		complain("%s: %s", trip->path, problem);
	if (fd < 0 || trip->visit(trip->context, trip->path, fd, &json) < 0)
		outcome = FAILED;
	if (json)
		print_item(trip, json);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return outcome | (json ? PRINTED_ITEM : 0) | (ferror(stderr) ? SILENCED : 0);
	if (errno == EACCES)
		return outcome | SILENCED;
	complain("cannot write the output: %m");
	return FAILED;
}

static void explain_silence(const struct trip *trip, bool failed)
{
	AUTO_BARRIER struct barrier barrier = { 0 };
	const char *what = failed ? "it failed, and the cause" : "the result";
	/* A visitor may have gone into the directory. */
	AUTO_FREE char *inside = format("%s/.", trip->path);
	AUTO_FREE char *tags = NULL;

	if (!find_barrier(trip, &barrier) &&
	    !(failed && find_barrier(&(struct trip){ .path = inside }, &barrier))) {
		complain("%s: %s cannot be written to this output", trip->path, what);
		return;
	}
	tags = join(barrier.tags.items, ", ");
	complain("%s: %s cannot be shown, since the path leads through %s, which is labelled %s",
		 trip->path, what, barrier.directory, tags);
	complain("that takes 'remove' on each tag on the way, or a release to your output:");
	suggest_output_rows(barrier.tags.items, isatty(STDOUT_FILENO));
}

static bool reach_one(struct trip *trip)
{
	int outcome = in_child(make_trip, trip);

	if (outcome > KILLED_BY) {
		raise(outcome - KILLED_BY);
		complain("%s: %s", trip->path, strsignal(outcome - KILLED_BY));
	}
	if (outcome < 0 || outcome > KILLED_BY)
		return false;
	if (outcome & PRINTED_ITEM)
		trip->after_item = true;
	if (outcome & SILENCED)
		explain_silence(trip, outcome & FAILED);
	return !(outcome & (FAILED | SILENCED));
}

int reach_each(const struct arguments *arguments, bool follow, visitor visit, const void *context)
{
	struct trip trip = { .visit = visit, .context = context, .follow = follow };
	AUTO_RESULT struct citadel_label *home = NULL;
	int status = EXIT_SUCCESS;

	if (citadel_label_self(&home) < 0 ||
	    citadel_change_self(NULL, CITADEL_KEEP_OUTPUT, NULL) < 0) {
		complain_reason();
		return EXIT_FAILURE;
	}
	trip.home = home;
	if (arguments->json)
		putchar('[');
	for (char **path = arguments->operands; *path; path++) {
		trip.path = *path;
		if (!reach_one(&trip))
			status = EXIT_FAILURE;
	}
	if (arguments->json)
		puts("\n]");
	return status;
}

void warn_of_link(const char *path, int fd)
{
	char first;

	if (readlinkat(fd, "", &first, 1) > 0)
		complain(
			"warning: %s is a symbolic link, so only the link changes; %s/ is the tree",
			path, path);
}

int check_labelling(const char *path, const struct citadel_labelling *counts)
{
	warn_of_links_outside(path, counts);
	if (!counts->busy && !counts->failed)
		return 0;
	return complain("%s: %" PRIu64 " changed, but %" PRIu64 " busy and %" PRIu64
			" failed; 'citadel why -n 8' names them, and it is safe to run this again",
			path, counts->changed, counts->busy, counts->failed);
}
