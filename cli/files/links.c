// SPDX-License-Identifier: Apache-2.0
#include "cli/files/links.h"

#include <inttypes.h>

#include "cli/util/memory.h"
#include "cli/util/text.h"

char *links_out_text(uint64_t count, const char *tree)
{
	return format("%" PRIu64 " symbolic link%s out of %s, to what its label does not protect",
		      count, count == 1 ? " leads" : "s lead", tree);
}

char *named_outside_text(uint64_t count, const char *tree)
{
	return format("%" PRIu64 " file%s outside %s, and a hard link shares its file's label",
		      count, count == 1 ? " also has a name" : "s also have names", tree);
}

void warn_of_links_outside(const char *tree, const struct citadel_labelling *counts)
{
	AUTO_FREE char *links = links_out_text(counts->links_out, tree);
	AUTO_FREE char *names = named_outside_text(counts->named_outside, tree);

	if (counts->links_out)
		complain("warning: %s", links);
	if (counts->named_outside)
		complain("warning: %s; to keep the two apart, label a copy, as from 'cp -r' or "
			 "'git clone --no-hardlinks'",
			 names);
	if (counts->links_out || counts->named_outside)
		complain("'citadel why -n 8' names some of them, to those who may see their names");
}

int count_links(int fd, struct citadel_labelling **counts)
{
	const struct citadel_change none = { .size = sizeof(none) };

	return citadel_change_fd(fd, &none, CITADEL_RECURSIVE, counts);
}
