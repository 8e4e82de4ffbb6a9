/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How the host calls the porter, which does its work inside a box. The other end is
 * citadel_box/porter.py; both come from one build, so there is no version.
 *
 *	porter -u UID -g GID [-s TAG]... [-l LAYER [-f] [-t TREE]...] -- TASK [ARG]...
 *
 * It starts as root with no label, and works under the TAGs. With a LAYER it sees each TREE as a
 * run with those tags does: see view.c. -f empties that layer first.
 *
 *	enter CMD...   becomes the user, and executes CMD
 *	put            for each entry that it reads, makes the path so, and answers with no path
 *	scan PATH...   writes an entry for all that is at or below each PATH, with links' content
 *	get            for each entry that it reads, writes what is at that path, with its content
 *	publish        the same, by way of the log. Each entry's content is the SHA-256 to expect
 *	grow BYTES     grows the file system
 */
#ifndef BOX_PORTER_PROTOCOL_H
#define BOX_PORTER_PROTOCOL_H

#include <stdint.h>

#define MAX_PUBLICATIONS 500

/* In the `status` of an entry for get: the answer is to have no content. */
#define GET_NO_CONTENT 1

/* In the `status` of an entry for put. */
enum manner {
	/* Replace what has this `ctime`. If that is 0, only an empty file may be there. */
	PUT_REPLACE,
	/* The same, but write into the file, since the policy names it. */
	PUT_IN_PLACE,
	/* Make an empty one, unless there is one of that type. Anything else is moved aside. */
	PUT_ENSURE,
};

/*
 * The absolute path follows, and then `size` bytes of content if there are to be any. For put, one
 * more byte follows a file's content, and is 0 if the file changed while the host read it.
 */
struct entry {
	/* With the type. 0 if there is nothing, or is to be nothing. */
	uint32_t mode;
	uint32_t path_length;
	uint64_t size;
	/* In nanoseconds. Both are 0 for a file that is too secret to be seen. */
	int64_t mtime, ctime;
	/*
	 * In an answer, an errno. ESTALE means that put found something else there. If publish
	 * fails, the content is the reason.
	 */
	int64_t status;
};

#endif
