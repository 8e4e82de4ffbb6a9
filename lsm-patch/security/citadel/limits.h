/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Every limit in one place
 */

#ifndef _SECURITY_CITADEL_LIMITS_H
#define _SECURITY_CITADEL_LIMITS_H

/* Labels are never freed. Ids found on disk may fill only half of the table. */
#define CITADEL_MAX_LABELS		1048576U
#define CITADEL_MAX_DISK_LABELS		524288U
#define CITADEL_LABEL_HASH_BITS		14

/* Each of the two caches has this many buckets, of at most this many entries. */
#define CITADEL_CACHE_HASH_BITS		14
#define CITADEL_CACHE_DEPTH		4

/* Open files for which each task remembers a reservation. A power of two. */
#define CITADEL_RECENT_FILES		4

/* One user's questions and requests before the monitor. The rest wait in their own tasks. */
#define CITADEL_MAX_IN_FLIGHT		32
/* And apart from those, its requests to sign, which keep the monitor busy for longer. */
#define CITADEL_MAX_SIGNING		1
#define CITADEL_QUESTION_HASH_BITS	10

/*
 * A user's turns at what less secret processes can notice: their rate, how many can
 * be saved up, and how many booked ahead. Users whose ids hash alike share theirs.
 */
#define CITADEL_TURNS_PER_SECOND	16
#define CITADEL_SAVED_TURNS		16
#define CITADEL_BOOKED_TURNS		64
#define CITADEL_METER_HASH_BITS		10

/* Buffers in front of one pipe, one for each label that its reader has had. */
#define CITADEL_MAX_PIPE_BUFFERS	4

/* Bounds on what the monitor may set, and the wait until it has. */
#define CITADEL_MAX_LEASE_MS		(24 * 3600 * 1000U)
#define CITADEL_MAX_WAIT_MS		(3600 * 1000U)
#define CITADEL_DEFAULT_WAIT_MS		5000U

/* The wait for one step of an apply, which may be to load a very large policy. */
#define CITADEL_APPLY_WAIT_MS		(600 * 1000U)

/* How long an exec waits for visitors, and a label change at least for other threads. */
#define CITADEL_PARK_WAIT_MS		2000U

/* How long the first stored file waits for an initramfs to close its devices. */
#define CITADEL_LATCH_WAIT_MS		30000U

/* The patterns in citadel.allow=, and their size with commas and a NUL. */
#define CITADEL_MAX_ALLOWED		64
#define CITADEL_MAX_ALLOW_BYTES		1024

/* Descriptor tables and working directories that its tasks may have between them. */
#define CITADEL_MAX_TASK_TABLES		16

/* Sizes of messages and of their parts, in bytes. */
#define CITADEL_MAX_FRAME		65536
#define CITADEL_MAX_BODY		32768
#define CITADEL_MAX_REQUEST		(CITADEL_MAX_BODY + 1024)
#define CITADEL_MAX_CHECKPOINT		128

/* How much of a submission's frozen copy the monitor is shown. */
#define CITADEL_HEAD_SIZE		2048

/* Supplementary groups that the monitor is told of. Rows only ever allow. */
#define CITADEL_MAX_GROUPS		256

/* Named files in a policy, sockets among them, and named files that one object can match. */
#define CITADEL_MAX_NAMED_FILES		262144U
#define CITADEL_MAX_NAMED_SOCKETS	4096
#define CITADEL_MAX_MATCHES		4
#define CITADEL_MAX_SOCKET_PATH		256

/* Directories below the top of a tree that is being labelled. */
#define CITADEL_MAX_WALK_DEPTH		2048

/* Symbolic links, one behind another, in a path that is refreshed. */
#define CITADEL_MAX_REFRESH_LINKS	8

/* File systems that labelling goes on in before it flushes them. */
#define CITADEL_MAX_TOUCHED		64

/* Files with names that a walk has yet to meet, and those of them whose path it keeps. */
#define CITADEL_MAX_SHARED		1048576U
#define CITADEL_MAX_SHARED_PATHS	256

/* A quick survey's files in one tree, and bytes in one program. */
#define CITADEL_QUICK_FILES		20000
#define CITADEL_QUICK_BYTES		(256 << 20)

/* Refusals are kept in one ring for each user and label. Unlabelled rings count apart. */
#define CITADEL_MAX_RINGS		256
#define CITADEL_MAX_USER_RINGS		16
#define CITADEL_RING_SIZE		8
#define CITADEL_MAX_OBJECT_NAME		320
#define CITADEL_MAX_DETAIL		256

/* Users for whom the label that they took on last is remembered. */
#define CITADEL_MAX_HINTS		64

/* Delegations that one process can still take back, and the length of a chain of them. */
#define CITADEL_MAX_GIVEN		1024
#define CITADEL_MAX_CHAIN		16

/* Bytes of one privilege; of all that a process holds from one user; and of all. */
#define CITADEL_MAX_PRIVILEGE		2048
#define CITADEL_MAX_USER_HELD		4096
#define CITADEL_MAX_HELD		12288

/* Flows in one request to reserve. */
#define CITADEL_MAX_FLOWS		256

/* Subjects that may use one network's way out. */
#define CITADEL_MAX_CALLERS		64

/* Passes that such a network's worker can have again without the monitor. */
#define CITADEL_KEPT_PASSES		16

/* How long a worker of the gateway has to start, and how soon after a failure one is tried. */
#define CITADEL_GATEWAY_WAIT_MS		30000U
#define CITADEL_GATEWAY_RETRY_MS	1000U

/* Labelled shared networks: in all, of one user, and of one user under one label. */
#define CITADEL_MAX_NETWORKS		1024
#define CITADEL_MAX_USER_NETWORKS	128
#define CITADEL_MAX_LABEL_NETWORKS	16
/* With its user's name. */
#define CITADEL_MAX_NETWORK_NAME	127

/* Events that wait for the monitor, which is woken for a batch or after the delay. */
#define CITADEL_MAX_EVENTS		256
#define CITADEL_MAX_USER_EVENTS		64
#define CITADEL_EVENT_BATCH		16
#define CITADEL_EVENT_DELAY_MS		1000U

#endif /* _SECURITY_CITADEL_LIMITS_H */
