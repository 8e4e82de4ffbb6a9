/* SPDX-License-Identifier: Apache-2.0 */
/* What to say of the links that reach outside a labelled tree. The kernel only counts them. */
#ifndef CITADEL_CLI_FILES_LINKS_H
#define CITADEL_CLI_FILES_LINKS_H

#include <citadel/citadel.h>

/* `tree` is a path, or words such as "the tree". */
char *links_out_text(uint64_t count, const char *tree);
char *named_outside_text(uint64_t count, const char *tree);

void warn_of_links_outside(const char *tree, const struct citadel_labelling *counts);

/* Counts the links in the tree at `fd`, and changes nothing. Returns as citadel_change_fd() does.
 */
int count_links(int fd, struct citadel_labelling **counts);

#endif
