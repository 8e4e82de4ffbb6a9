// SPDX-License-Identifier: Apache-2.0
/*
 * The monitor is unlabelled. So a secrecy tag keeps it from a file and from all below a directory,
 * and an integrity tag keeps it from writing.
 */
#include "cli/analysis/lockout.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/analysis/look.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "common/util/macros.h"

#define PROGRAMS "the monitor's programs"
#define LIBRARIES "the monitor's libraries"
#define UNIT "what the monitor's unit starts it with"
#define GRAMINE "Gramine"

enum {
	/* It needs all that is below the path too. */
	TREE = 1,
	WRITES = 2,
	/* Not every installation has it, so it counts only if this one does. */
	OPTIONAL = 4,
};

struct need {
	const char *path;
	const char *what;
	int flags;
};

static const struct need usual_needs[] = {
	{ "/dev/citadel-monitor", "the monitor's device", 0 },
	{ "/usr/bin/citadel-monitor", PROGRAMS, 0 },
	{ "/usr/sbin/citadel-monitor", PROGRAMS, 0 },
	{ "/usr/bin/citadel", PROGRAMS, 0 },
	{ "/usr/local/bin/citadel-monitor", PROGRAMS, OPTIONAL },
	{ "/usr/local/sbin/citadel-monitor", PROGRAMS, OPTIONAL },
	{ "/opt/citadel-monitor", PROGRAMS, TREE | OPTIONAL },
	{ "/lib/systemd/system/citadel-monitor.service", UNIT, 0 },
	{ "/etc/default/citadel-monitor", UNIT, 0 },
	{ "/usr/libexec/citadel-ifc", UNIT, TREE },
	{ "/usr/local/libexec/citadel-ifc", UNIT, TREE | OPTIONAL },
	{ "/bin/bash", UNIT, 0 },
	{ "/bin/dd", UNIT, 0 },
	{ "/lib", LIBRARIES, 0 },
	{ "/lib64", LIBRARIES, 0 },
	{ "/etc/ld.so.cache", LIBRARIES, 0 },
	{ "/usr/bin/gramine-sgx", GRAMINE, 0 },
	{ "/usr/bin/gramine-direct", GRAMINE, 0 },
	{ "/usr/lib/x86_64-linux-gnu/gramine", GRAMINE, TREE },
	{ "/run/aesmd", "the attestation service", TREE | WRITES | OPTIONAL },
};

struct needs {
	/* They own their paths. */
	struct need *items;
	size_t count;
};

static void needs_free(struct needs *needs)
{
	for (size_t i = 0; i < needs->count; i++)
		free((char *)needs->items[i].path);
	free(needs->items);
}

static void add(struct needs *needs, const char *path, const char *what, int flags)
{
	needs->items = grow(needs->items, needs->count, sizeof(*needs->items));
	needs->items[needs->count++] = (struct need){ format("%s", path), what, flags };
}

/* The file, and each symbolic link on the way to it. */
static void need(struct needs *needs, const char *path, const char *what, int flags)
{
	AUTO_LIST struct list links = { 0 };
	struct sight sight;

	look_at(path, &sight, &links);
	if (flags & OPTIONAL && sight.outcome != SIGHT_FOUND)
		return;
	add(needs, sight.path, what, flags);
	for (size_t i = 0; i < links.count; i++)
		add(needs, links.items[i], what, 0);
}

/* This program is linked to all that the monitor is, but for these, which lie beside the rest. */
static int need_library(struct dl_phdr_info *library, size_t size, void *needs)
{
	static const char *const others[] = { "libhogweed.so.6", "libnettle.so.8", "libgmp.so.10" };
	const char *name = library->dlpi_name;

	(void)size;
	if (name[0] != '/')
		return 0;
	need(needs, name, LIBRARIES, 0);
	for (size_t i = 0; strstr(name, "/libsodium.") && i < ARRAY_SIZE(others); i++) {
		AUTO_FREE char *path =
			format("%.*s/%s", (int)(strrchr(name, '/') - name), name, others[i]);

		need(needs, path, LIBRARIES, OPTIONAL);
	}
	return 0;
}

static void need_from(struct needs *needs, const char *folder)
{
	static const struct need neighbours[] = {
		{ "citadel-monitor", PROGRAMS, 0 },
		{ "../sbin/citadel-monitor", PROGRAMS, 0 },
		{ "../libexec/citadel-ifc", UNIT, TREE },
		{ "../lib/systemd/system/citadel-monitor.service", UNIT, 0 },
		{ "../gramine", PROGRAMS, TREE },
		{ "gramine-sgx", GRAMINE, 0 },
		{ "gramine-direct", GRAMINE, 0 },
		{ "../lib/x86_64-linux-gnu/gramine", GRAMINE, TREE },
	};

	for (size_t i = 0; folder[0] == '/' && i < ARRAY_SIZE(neighbours); i++) {
		AUTO_FREE char *path = format("%s/%s", folder, neighbours[i].path);

		need(needs, path, neighbours[i].what, neighbours[i].flags | OPTIONAL);
	}
}

/* Wherever else they are installed: beside this program, or on PATH. */
static void need_installed(struct needs *needs)
{
	const char *variable = getenv("PATH");
	AUTO_FREE char *folders = format("%s", variable ? variable : "");
	char own[PATH_MAX] = "";

	if (readlink("/proc/self/exe", own, sizeof(own) - 1) > 0 && own[0] == '/') {
		need(needs, own, PROGRAMS, 0);
		*strrchr(own, '/') = '\0';
		need_from(needs, own);
	}
	for (char *rest = folders; rest;)
		need_from(needs, strsep(&rest, ":"));
	dl_iterate_phdr(need_library, needs);
}

static void list_needs(struct needs *needs, const char *state)
{
	AUTO_FREE char *here = state[0] == '/' ? NULL : getcwd(NULL, 0);
	AUTO_FREE char *store = format("%s/%s", here ? here : "", state);

	need(needs, store, "the monitor's store", TREE | WRITES);
	for (size_t i = 0; i < ARRAY_SIZE(usual_needs); i++)
		need(needs, usual_needs[i].path, usual_needs[i].what, usual_needs[i].flags);
	need_installed(needs);
}

static const struct need *find_covered(const struct needs *needs, const char *path, bool integrity)
{
	for (const struct need *at = needs->items; at < needs->items + needs->count; at++)
		if ((!integrity || at->flags & WRITES) &&
		    (is_within(at->path, path) || (at->flags & TREE && is_within(path, at->path))))
			return at;
	return NULL;
}

bool check_lockout(const struct catalog *catalog, const char *state, struct problem *problem)
{
	__attribute__((cleanup(needs_free))) struct needs needs = { 0 };
	const Citadel__Policy *policy = catalog->policy;

	if (policy->n_paths)
		list_needs(&needs, state);
	for (size_t i = 0; i < policy->n_paths; i++) {
		const Citadel__PathRow *row = policy->paths[i];
		bool integrity = catalog_is_integrity(catalog, row->tag);
		const struct need *covered;
		struct sight sight;
		bool linked;

		look_at(row->path, &sight, NULL);
		covered = find_covered(&needs, sight.path, integrity);
		if (!covered)
			continue;
		linked = strcmp(sight.path, row->path) != 0;
		problem_set(problem, CITADEL__CODE__CODE_INVALID,
			    "this would lock out the monitor: with %s on %.150s%s%.150s%s it could "
			    "not %s %.150s (%s); label only the folders that hold your data",
			    row->tag, row->path, linked ? ", which leads to " : "",
			    linked ? sight.path : "", linked ? "," : "",
			    integrity ? "write" : "read", covered->path, covered->what);
		problem->line = row->line;
		return false;
	}
	return true;
}
