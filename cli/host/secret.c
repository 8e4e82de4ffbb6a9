// SPDX-License-Identifier: Apache-2.0
#include "cli/host/secret.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/host/probe.h"
#include "cli/util/child.h"
#include "cli/util/list.h"
#include "cli/util/memory.h"
#include "cli/util/text.h"

/* The exit status of a child that took on the label and may not print. */
#define SILENCED 3

/* Whoever made a tag may remove it, and so needs no release. */
static bool made_by_user(const struct citadel_label *label)
{
	AUTO_RESULT struct citadel_tags *all = NULL;
	size_t made = 0;

	if (!label->secrecy[0] || citadel_tag_list(&all) < 0)
		return false;
	for (const struct citadel_tag *const *tag = all->tags; *tag; tag++)
		made += (*tag)->uid == geteuid() && contains(label->secrecy, (*tag)->name);
	return !label->secrecy[made];
}

static int show_in_child(const void *argument)
{
	const struct secret *secret = argument;
	const struct citadel_change take = {
		.size = sizeof(take),
		.secrecy = secret->label->secrecy,
		.integrity = secret->label->integrity,
	};
	const struct citadel_change drop = { .size = sizeof(drop),
					     .remove = secret->label->secrecy };
	bool probe = can_probe(STDOUT_FILENO), own = made_by_user(secret->label);

	/* Looked up now, since under the label the name service may be out of reach. */
	user_name(geteuid());
	if (citadel_change_self(&take, (own ? 0 : CITADEL_STRIP) | CITADEL_KEEP_OUTPUT, NULL) < 0) {
		complain_reason();
		return EXIT_FAILURE;
	}
	if (secret->gather(secret->context) < 0)
		return EXIT_FAILURE;
	if (!(own && citadel_change_self(&drop, 0, NULL) == 0) && probe &&
	    write_is_refused(STDOUT_FILENO))
		return SILENCED;
	secret->print(secret->context);
	return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : SILENCED;
}

static void explain_secrecy(const struct secret *secret, bool can_take_label)
{
	AUTO_FREE char *text = label_text(secret->label);
	AUTO_FREE char *options = join(secret->label->secrecy, " --secrecy ");

	complain("the latest command ran under the label %s, and any refusal is as secret as that",
		 text);
	say_to(stderr, "The owner can see it: sudo %s --key KEY", secret->command);
	if (!can_take_label || !*options)
		return;
	say_to(stderr, "You can put it in a labelled file:");
	say_to(stderr, "  citadel run --secrecy %s --output FILE -- %s", options, secret->command);
	say_to(stderr, "To see it here, you need a release to your output:");
	suggest_output_rows(secret->label->secrecy, isatty(STDOUT_FILENO));
}

int show_secret(const struct secret *secret)
{
	int outcome = in_child(show_in_child, secret);

	if (outcome == EXIT_FAILURE || outcome == SILENCED)
		explain_secrecy(secret, outcome == SILENCED);
	return outcome == EXIT_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
