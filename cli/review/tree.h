/* SPDX-License-Identifier: Apache-2.0 */
/* `citadel publish` of a folder, by the privilege `remove`. */
#ifndef CITADEL_CLI_REVIEW_TREE_H
#define CITADEL_CLI_REVIEW_TREE_H

#include <jansson.h>

struct tree {
	/* The folder, with O_PATH; and its path, for messages. */
	int top;
	const char *path;
	const char *destination;
	/* Where the receipt goes, or -1. */
	int receipt;
};

/*
 * For a child, since a failure can leave it with the folders' tags. Unless `json` is NULL it gets
 * what would have been printed. Returns 0, or complains and returns -1.
 */
int publish_tree(const struct tree *tree, json_t **json);

#endif
