/* SPDX-License-Identifier: Apache-2.0 */
/*
 * libcitadel-ifc: read and change the labels of processes and files, load a policy, and ask why
 * something was refused. Build with `pkg-config --cflags --libs citadel-ifc`.
 *
 *	const char *tags[] = { "medical", NULL };
 *	struct citadel_change change = { .size = sizeof(change), .secrecy = tags };
 *
 *	if (citadel_change_self(&change, CITADEL_STRIP, NULL) < 0)
 *		errx(1, "%s", citadel_reason());
 *
 * Errors. A function that returns int returns 0, or -1 with errno set and the cause in words in
 * citadel_reason(). These mean the same everywhere; others come from the kernel:
 *
 *	ENOSYS		the kernel has no Citadel
 *	ENOTCONN	no monitor is connected
 *	ETIMEDOUT	the monitor did not answer in time
 *	EACCES		refused
 *	EINVAL		a bad argument, or a bad row in a policy
 *	ENOENT		no such tag, label, policy or refusal
 *	EBUSY		something is in the way that no later check would see
 *	EDQUOT		one of the monitor's limits was reached
 *	EMSGSIZE	the request is larger than 32 KiB
 *	EIO		the monitor could not write its store; nothing changed
 *	EPROTO		the reply made no sense
 *
 * Results. The library allocates each result, and citadel_free() releases it with everything that
 * it points to. After a failure the result is NULL. Later versions may add members at the end of
 * these structures, so never allocate or copy one. No string or list in a result is NULL, and each
 * list ends with NULL. Text can hold bytes that an untrusted process chose: escape it for display.
 *
 * Threads and fork. There is nothing to set up, and no descriptor, lock or state is kept between
 * calls. Any thread may call anything at any time, before or after fork(). No function is a
 * cancellation point, and none may be called from a signal handler.
 */
#ifndef CITADEL_CITADEL_H
#define CITADEL_CITADEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CITADEL_MUST_CHECK __attribute__((warn_unused_result))

/* The size of every key, seed and hash here. */
#define CITADEL_KEY_SIZE 32

/* Why this thread's latest failed call failed. Valid until its next call into the library. */
const char *citadel_reason(void);

/* The line of a policy's source that citadel_reason() is about, or 0. */
unsigned int citadel_reason_line(void);

/* Releases a result. NULL is allowed, and errno is kept. */
void citadel_free(void *result);

/* Labels */

/* Tag names, sorted bytewise. */
struct citadel_label {
	const char *const *secrecy;
	const char *const *integrity;
};

/* The label of the calling process. */
int citadel_label_self(struct citadel_label **label) CITADEL_MUST_CHECK;

/*
 * The label of what `fd` refers to. Open a file with O_PATH to ask about one that the caller may
 * not read.
 */
int citadel_label_fd(int fd, struct citadel_label **label) CITADEL_MUST_CHECK;

/*
 * A change of label, made whole or not at all. Zero it, set `size` to its sizeof, and fill in the
 * lists that you need, each ending with NULL. Adding a tag takes the privilege `add` and removing
 * one takes `remove`, unless the label would stay as it is.
 */
struct citadel_change {
	size_t size;
	/* Tags of either kind. */
	const char *const *add;
	const char *const *remove;
	/* Tags to add, which must be of this kind. */
	const char *const *secrecy;
	const char *const *integrity;
};

/*
 * Afterwards, give up `remove` on secrecy and `add` on integrity for good, for all descendants too.
 */
#define CITADEL_STRIP (1U << 0)

/*
 * Standard output, standard error and the terminal become what the policy calls `output`. Ignored
 * if the caller is already labelled or already has an `output`.
 */
#define CITADEL_KEEP_OUTPUT (1U << 1)

/*
 * Changes the label of the calling process, all its threads included. `flags` are CITADEL_STRIP and
 * CITADEL_KEEP_OUTPUT; if `change` is NULL, only they take effect. Unless `label` is NULL it gets
 * the new label, and then `change` must be given.
 *
 * Fails with EBUSY while the process has a tracer, or a mapping that the new label does not allow.
 * Once it has a secrecy tag it cannot write to anything that lacks the tag, its own standard error
 * included, without a release.
 */
int citadel_change_self(const struct citadel_change *change, unsigned int flags,
			struct citadel_label **label) CITADEL_MUST_CHECK;

/* Counts of files. citadel_why() names those that were busy or failed. */
struct citadel_labelling {
	uint64_t changed;
	uint64_t unchanged;
	uint64_t busy;
	uint64_t failed;
};

/* Also everything below `fd`. Symbolic links are not followed. */
#define CITADEL_RECURSIVE (1U << 2)

/*
 * Changes the label of a file that the caller owns. Open it with O_PATH: the change is refused with
 * EBUSY while anything but a directory is open in any other way. The only flag is
 * CITADEL_RECURSIVE. Trouble with files below `fd` does not fail the call, so check the counts in
 * `labelling`, which may be NULL only without that flag.
 */
int citadel_change_fd(int fd, const struct citadel_change *change, unsigned int flags,
		      struct citadel_labelling **labelling) CITADEL_MUST_CHECK;

/* Status. An admin is an unlabelled process with CAP_MAC_ADMIN in the initial user namespace. */

struct citadel_kernel_status {
	/* The monitor's public key, or NULL if none is pinned yet. */
	const unsigned char *monitor_key;
	bool key_from_command_line;
	bool connected;
	/* What is left of the lease; 0 once it has lapsed. */
	uint32_t lease_ms;
	/* These are 0 except for an admin. */
	uint64_t questions;
	uint64_t refusals;
	uint64_t reservations;
	uint64_t labels;
	/* It was booted with citadel.hardened=1. */
	bool hardened;
};

/* Needs no monitor. */
int citadel_kernel_status(struct citadel_kernel_status **status) CITADEL_MUST_CHECK;

/* Later versions may add more. */
enum citadel_host {
	CITADEL_HOST_NATIVE = 0,
	CITADEL_HOST_GRAMINE_DIRECT = 1,
	CITADEL_HOST_GRAMINE_SGX = 2,
};

/* What the monitor says of itself. It is not attestation. */
struct citadel_monitor_status {
	const char *version;
	enum citadel_host host;
	const unsigned char *monitor_key;
	/* NULL until the monitor is provisioned. */
	const unsigned char *owner_key;
	/* Of the policy in force; 0 and NULL if there is none. */
	uint64_t policy_serial;
	const unsigned char *policy_hash;
	bool permissive;
	/* These are 0 except for an admin. */
	uint64_t store_version;
	uint64_t decisions;
};

int citadel_monitor_status(struct citadel_monitor_status **status) CITADEL_MUST_CHECK;

/* Policy. Only for an admin. */

struct citadel_bytes {
	const unsigned char *data;
	size_t size;
};

/* Gives a monitor that has no owner the owner's public Ed25519 key. */
int citadel_provision(const unsigned char owner_key[CITADEL_KEY_SIZE]) CITADEL_MUST_CHECK;

/*
 * Puts a signed bundle of at most 64 MiB in force, and labels its paths. Success means that it is
 * in force even if some files could not be labelled, so check the counts in `labelling`. After
 * ENOTCONN or ETIMEDOUT only citadel_monitor_status() can tell which policy is in force.
 */
int citadel_policy_apply(const void *bundle, size_t size,
			 struct citadel_labelling **labelling) CITADEL_MUST_CHECK;

/* The bundle in force. Fails with EAGAIN if the policy keeps changing while it is fetched. */
int citadel_policy_get(struct citadel_bytes **bundle) CITADEL_MUST_CHECK;

/* Refusals */

/* One thing that the policy lacks for an operation to be allowed. */
struct citadel_obstacle {
	const char *tag;
	const char *problem;
	/* The INSERT statement that would remove it, with users by number; or "". */
	const char *row;
};

struct citadel_refusal {
	/* Seconds since 1970. */
	uint64_t time;
	pid_t pid;
	uid_t uid;
	/* The refused process chose these: any bytes at all. */
	const struct citadel_bytes *command;
	const struct citadel_bytes *object;
	/* The `program` that it counted as, or "". */
	const char *program;
	/* "read", "write", "look up", "create" or "". */
	const char *operation;
	const struct citadel_label *subject_label;
	const struct citadel_label *object_label;
	/* As a policy would write it, such as "accept:8080"; or "". */
	const char *destination;
	/* The cause, if it was not for want of rows; or "". */
	const char *reason;
	/* By the policy now in force. */
	const struct citadel_obstacle *const *obstacles;
	/* The `because` of rows that bear on it. */
	const char *const *because;
};

/*
 * A refusal is as secret as the process that was refused. If data may not flow from there to the
 * caller, `refusals` is empty. The caller can then take on `label` and ask again with
 * CITADEL_OWN_LABEL, or open `sealed` with citadel_why_unseal().
 */
struct citadel_why {
	/* The label that the refusals were under. */
	const struct citadel_label *label;
	/* At most 8, the latest first. */
	const struct citadel_refusal *const *refusals;
	/* The refusals encrypted to the owner. Its size is 0 except for an admin. */
	const struct citadel_bytes *sealed;
};

/* Only refusals under the caller's own label, rather than the latest under any. */
#define CITADEL_OWN_LABEL (1U << 3)

/*
 * The latest refusals of the caller's user; for an admin, of anyone. The only flag is
 * CITADEL_OWN_LABEL. Fails with ENOENT if there are none.
 */
int citadel_why(unsigned int flags, struct citadel_why **why) CITADEL_MUST_CHECK;

/*
 * Fills in why->refusals from why->sealed, given the seed of the owner's Ed25519 key. Fails with
 * EACCES, leaving `why` as it was, if that is not the owner's. Needs no kernel.
 */
int citadel_why_unseal(struct citadel_why *why,
		       const unsigned char owner_seed[CITADEL_KEY_SIZE]) CITADEL_MUST_CHECK;

#ifdef __cplusplus
}
#endif

#endif
