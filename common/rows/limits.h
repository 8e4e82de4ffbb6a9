/* SPDX-License-Identifier: Apache-2.0 */
/* Every limit on a policy and on labels. Lengths are in bytes, without a final NUL. */
#ifndef CITADEL_COMMON_ROWS_LIMITS_H
#define CITADEL_COMMON_ROWS_LIMITS_H

/* A full label of the longest names must fit in one Result beside a sealed Why. */
#define POLICY_MAX_TAG_NAME 120
#define POLICY_MAX_LABEL_TAGS 64

#define POLICY_MAX_PATH 4095
#define POLICY_MAX_DESTINATION (POLICY_MAX_PATH + sizeof("directory:") - 1)
#define POLICY_MAX_HOST_NAME 253
/* With a name and methods, it must fit in a destination. */
#define POLICY_MAX_URL_PATH 3072
/* The `ca` of one `hosts` row, and the `header` of a `credentials` row. */
#define POLICY_MAX_AUTHORITY 8192
#define POLICY_MAX_HEADER 1024
#define POLICY_MAX_BECAUSE 1024
#define POLICY_MAX_WHO_NAME 256
/* The last second of the year 9999. */
#define POLICY_MAX_UNTIL 253402300799ULL

/* Of the rows that cover one request or name, how many count. */
#define POLICY_MAX_COVERING_SITES 256
#define POLICY_MAX_HOST_ADDRESSES 16
#define POLICY_MAX_CREDENTIALS 8

#define POLICY_MAX_SECRET_NAME 64
#define POLICY_MAX_SECRET 8192
/* In an order, its length is hidden to within this. */
#define POLICY_SECRET_PADDING 256
/* All their names must fit in a Result. */
#define POLICY_MAX_SECRETS 256
/* So must these, with their public halves. Their names are as a secret's. */
#define POLICY_MAX_KEYS 128

#define POLICY_MAX_PEERS 256
/* It is one label of a host name. */
#define POLICY_MAX_PEER_NAME 63
/* The kernel's limit on labelled shared networks. Each has a UDP port above a peer's own. */
#define POLICY_MAX_NETWORKS 1024

/* Approvals that a row of `reviews` can ask for, and that one submission can have. */
#define POLICY_MAX_NEEDED_APPROVALS 16
#define POLICY_MAX_APPROVALS 64
/* Submissions that the monitor keeps, and how long one can stay open. */
#define POLICY_MAX_SUBMISSIONS 16384
#define POLICY_MAX_SUBMISSION_DAYS 365

#define POLICY_MAX_LEASE_SECONDS 3600
#define POLICY_MAX_WAIT_SECONDS 300

/* In all the tables of one policy together. */
#define POLICY_MAX_ROWS 500000
/* Distinct programs, directories, sockets and paths: the kernel's limit on named files. */
#define POLICY_MAX_FILES 262144
/* The kernel leaves out sockets beyond these, and their rows would never match. */
#define POLICY_MAX_SOCKETS 4096
#define POLICY_MAX_SOCKET_PATH 255

/* Tags and labels are never forgotten, so these count all that there have ever been. */
#define POLICY_MAX_TAGS (1 << 20)
#define POLICY_MAX_LABELS (1 << 19)
/* How many labels, and how many tags, a user may make: unless the policy says, and at most. */
#define POLICY_DEFAULT_QUOTA 4096
#define POLICY_MAX_QUOTA (1 << 19)
/* The last of POLICY_MAX_LABELS are kept for `paths`, so that users cannot block an apply. */
#define POLICY_LABELS_KEPT_FOR_OWNER 16384

/* Slots in the cache, and the most tags that a cached label has. The rest cost a query. */
#define POLICY_CACHED_LABELS 65536
#define POLICY_CACHED_LABEL_TAGS 9
#define POLICY_CACHED_TAGS 16384

/* Of POLICY_MAX_TAGS, how many there may be before no more can be made at run time. */
#define POLICY_MAX_MADE_TAGS (1 << 19)
#define POLICY_TAGS_PER_PAGE 200

/* How far ahead a token may expire; used tokens remembered; pairs of a key and a tag, ever. */
#define POLICY_MAX_TOKEN_SECONDS (31 * 24 * 3600)
#define POLICY_MAX_SPENT_TOKENS (1 << 18)
#define POLICY_MAX_TOKEN_NUMBERS (1 << 20)

#endif
