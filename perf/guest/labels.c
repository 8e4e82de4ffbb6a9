// SPDX-License-Identifier: Apache-2.0
/* Moves the process between the labels that citadel_perf/policy.py provides. */
#include <citadel/citadel.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perf/guest/bench.h"

#define NUMBERED_TAGS 128
#define MAX_TAGS 3
#define LOW_TAG "bench/low"

struct tags {
	char names[MAX_TAGS][16];
};

static const struct tags levels[] = {
	[LOW] = { { LOW_TAG } },
	[HIGH] = { { LOW_TAG, "bench/high" } },
	[OPEN] = { { "open" } },
};

static bool labelled;
static struct tags held;

/* Lists the tags of @these that @those lacks. */
static void subtract(const struct tags *these, const struct tags *those, const char **list)
{
	for (int i = 0; i < MAX_TAGS && these->names[i][0]; i++) {
		bool shared = false;

		for (int j = 0; j < MAX_TAGS; j++)
			shared = shared || !strcmp(these->names[i], those->names[j]);
		if (!shared)
			*list++ = these->names[i];
	}
	*list = NULL;
}

static void take(const struct tags *wanted)
{
	const char *add[MAX_TAGS + 1], *drop[MAX_TAGS + 1];
	struct citadel_change change = { .size = sizeof(change), .add = add, .remove = drop };

	subtract(wanted, &held, add);
	subtract(&held, wanted, drop);
	if (!labelled || (!add[0] && !drop[0]))
		return;
	if (citadel_change_self(&change, 0, NULL) < 0) {
		warnx("cannot change label: %s", citadel_reason());
		_exit(1);
	}
	held = *wanted;
}

/* Or else the signal that ends the helpers would be refused. */
static void drop_label(void)
{
	take(&levels[EMPTY]);
}

void use_labels(void)
{
	if (citadel_change_self(NULL, CITADEL_KEEP_OUTPUT, NULL) < 0)
		errx(1, "%s", citadel_reason());
	labelled = true;
	atexit(drop_label);
}

void take_level(enum level level)
{
	take(&levels[level]);
}

/* One tag from each half of the numbered ones, so that labels are many and yet small. */
void take_numbered_label(unsigned int which)
{
	const unsigned int half = NUMBERED_TAGS / 2;
	struct tags tags = levels[LOW];

	if (which >= half * half)
		errx(1, "there are only %u numbered labels", half * half);
	snprintf(tags.names[1], sizeof(tags.names[1]), "bench/%u", which % half);
	snprintf(tags.names[2], sizeof(tags.names[2]), "bench/%u", half + which / half);
	take(&tags);
}

/* A supplementary group, since a labelled process has to wait its turn to change its ids. */
void join_group(gid_t group)
{
	MUST(setgroups(1, &group));
}

void label_file(const char *path)
{
	const char *tags[] = { LOW_TAG, NULL };
	struct citadel_change change = { .size = sizeof(change), .add = tags };
	int fd;

	if (!labelled)
		return;
	fd = MUST(open(path, O_PATH));
	if (citadel_change_fd(fd, &change, 0, NULL) < 0)
		errx(1, "cannot label %s: %s", path, citadel_reason());
	close(fd);
}
