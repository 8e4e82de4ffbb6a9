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
 *	EEXIST		the tag or the file is there already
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
 * The label of the file at `path`, which the caller must be able to look up but need not be able to
 * read. The only flag is CITADEL_NOFOLLOW, for a symbolic link itself.
 */
#define CITADEL_NOFOLLOW (1U << 5)

int citadel_label_path(const char *path, unsigned int flags,
		       struct citadel_label **label) CITADEL_MUST_CHECK;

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
 * Afterwards, give up every privilege for good, for all descendants too: no grant or delegation
 * counts any more, automatic ones included. Releases and endorsements still do.
 */
#define CITADEL_FREEZE (1U << 4)

/*
 * Standard output, standard error and the terminal become what the policy calls `output`. Ignored
 * if the caller is already labelled or already has an `output`.
 */
#define CITADEL_KEEP_OUTPUT (1U << 1)

/*
 * Changes the label of the calling process, all its threads included. `flags` are CITADEL_STRIP,
 * CITADEL_FREEZE and CITADEL_KEEP_OUTPUT; if `change` is NULL, only they take effect. Unless
 * `label` is NULL it gets the new label, and then `change` must be given.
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
	/*
	 * In a tree, and counted above as well: symbolic links that may lead out of it, to what
	 * keeps its own label; and files that also have a name outside it, which shares theirs.
	 */
	uint64_t links_out;
	uint64_t named_outside;
};

/* Also everything below `fd`. Symbolic links are not followed. */
#define CITADEL_RECURSIVE (1U << 2)

/*
 * Changes the label of a file that the caller owns. Open it with O_PATH: the change is refused with
 * EBUSY while anything but a directory is open in any other way. The only flag is
 * CITADEL_RECURSIVE. Trouble with files below `fd` does not fail the call, so check the counts in
 * `labelling`, which may be NULL only without that flag. When it returns, the labels are on the
 * disk.
 */
int citadel_change_fd(int fd, const struct citadel_change *change, unsigned int flags,
		      struct citadel_labelling **labelling) CITADEL_MUST_CHECK;

/*
 * Makes `destination`, which is relative to `directory` as in openat(), a copy of the regular file
 * `fd` without its secrecy tags, and logs the SHA-256 of the bytes. `fd` may be O_PATH. The caller
 * needs `remove` on each of those tags and leave to read the file by its modes, and must have no
 * secrecy tag itself. Unless `expected` is NULL the file must have that SHA-256. Unless `sha256` is
 * NULL it gets the copy's. The copy has the caller's integrity tags, so any that the file lacks
 * take `add`. Fails with EBUSY while the file is open for writing. Never replaces a file, and
 * leaves none behind when it fails.
 */
int citadel_publish(int fd, int directory, const char *destination,
		    const unsigned char expected[CITADEL_KEY_SIZE],
		    unsigned char sha256[CITADEL_KEY_SIZE]) CITADEL_MUST_CHECK;

/* Tags made at run time */

struct citadel_tag {
	const char *name;
	/* Its kind is that of its family. */
	bool integrity;
	/* Its creator, who holds `add` and `remove` on it while the policy declares the family. */
	uid_t uid;
};

/*
 * Makes the tag `name`, such as "customer/acme", in a family that the policy declares. Given the
 * family's own name, the monitor picks a random member. The caller must be unlabelled and hold
 * `create` on the family. The tag lasts for ever. `tag` may be NULL.
 */
int citadel_tag_create(const char *name, struct citadel_tag **tag) CITADEL_MUST_CHECK;

struct citadel_tags {
	/* Sorted bytewise by name. */
	const struct citadel_tag *const *tags;
};

/* The tags that the caller's user has made; for an admin, that anyone has. */
int citadel_tag_list(struct citadel_tags **tags) CITADEL_MUST_CHECK;

/* Privileges */

enum citadel_privilege {
	CITADEL_ADD = 0,
	CITADEL_REMOVE = 1,
	/* On a family. */
	CITADEL_CREATE = 2,
};

/*
 * Hands a privilege that the caller holds to the process that `pidfd` names, if data may flow
 * there. The receiver keeps it across exec and may pass it on, but its children do not get it. It
 * counts while the process that first gave it would still have it by the policy, and is never
 * automatic. Unless `delegation` is NULL it gets a number for citadel_take_back(); a process may
 * have 1,024 that it has not taken back, even from receivers that have ended.
 *
 * Fails with ESRCH if the receiver has ended, EBUSY if it is being traced, and EDQUOT if it holds
 * too many. A caller that is less secret than the receiver may not learn those things: the call
 * then succeeds, and gives nothing.
 */
int citadel_delegate(int pidfd, const char *tag, enum citadel_privilege privilege,
		     uint64_t *delegation) CITADEL_MUST_CHECK;

/*
 * Ends a delegation that this process gave, and all that was passed on from it. Labels that were
 * taken on meanwhile stay. Doing so twice is harmless. It tells the receiver something, so the
 * caller needs `remove` on any secrecy tag that it has taken on since it gave.
 */
int citadel_take_back(uint64_t delegation) CITADEL_MUST_CHECK;

/* As citadel_change_self() with no change. `flags` are CITADEL_STRIP or CITADEL_FREEZE. */
int citadel_give_up(unsigned int flags) CITADEL_MUST_CHECK;

/* Tokens */

struct citadel_token {
	/* At most 1,024 letters, digits, '-' and '_'. Whoever has it can present it. */
	const char *text;
	/* The public key, as `key:` names it in a policy. */
	const unsigned char *signer;
};

/*
 * Signs a token for one tag and one monitor, with the seed of an Ed25519 key. It can be presented
 * once, before `expires`, which is in seconds since 1970 and then at most 31 days ahead. Needs no
 * kernel.
 */
int citadel_token_sign(const unsigned char seed[CITADEL_KEY_SIZE],
		       const unsigned char monitor_key[CITADEL_KEY_SIZE], const char *tag,
		       uint64_t expires, struct citadel_token **token) CITADEL_MUST_CHECK;

/*
 * Uses up a token. From then on the rows for its signer's `key:` count for this process, as far as
 * they bear on the token's tag. That lasts across exec and past the token's expiry, until the
 * process ends or presents another; children do not get it. The caller must have no secrecy tag
 * yet, and no tracer.
 */
int citadel_token_present(const char *text) CITADEL_MUST_CHECK;

/* Flows */

#define CITADEL_READ (1U << 0)
#define CITADEL_WRITE (1U << 1)

/* Later versions may add more. */
enum citadel_flow_kind {
	/*
	 * Using `fd`: a file, a directory or a device, which may be O_PATH, a pipe, or a connected
	 * TCP, UDP or UNIX stream socket. Writing to a directory is making files in it.
	 */
	CITADEL_FLOW_FD = 0,
	/* Connecting or sending to `address`, which is AF_INET or AF_INET6; to read, receiving too.
	 */
	CITADEL_FLOW_CONNECT = 1,
	/* Listening on the TCP `port`, and answering; to read, receiving too. */
	CITADEL_FLOW_ACCEPT = 2,
};

struct sockaddr;

/* Unlike results, this structure will never grow. */
struct citadel_flow {
	enum citadel_flow_kind kind;
	/* CITADEL_READ, CITADEL_WRITE or both. */
	unsigned int operations;
	int fd;
	unsigned int port;
	const struct sockaddr *address;
};

enum citadel_verdict {
	CITADEL_REFUSED = 0,
	CITADEL_ALLOWED = 1,
	/* Reading would add a tag to the caller's label, by an automatic grant. */
	CITADEL_TAINTS = 2,
};

/*
 * Has the kernel get the monitor's answers for `count` flows now, many to a round trip, so that
 * using them later waits for nothing. Unless `verdicts` is NULL it gets one for each. A flow that
 * would be refused is no failure, and leaves no refusal on record. File modes are not looked at.
 *
 * The answers are for the caller's present label, ids, program and token, and serve all processes
 * alike. They last until the policy changes, an `until` passes or the lease lapses, unless the
 * kernel's cache overflows. Fails with EOPNOTSUPP for any other kind of descriptor.
 */
int citadel_reserve(const struct citadel_flow *flows, size_t count,
		    enum citadel_verdict *verdicts) CITADEL_MUST_CHECK;

/* The same for one flow. */
int citadel_would_allow(const struct citadel_flow *flow,
			enum citadel_verdict *verdict) CITADEL_MUST_CHECK;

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
	/* The gateway, which connects isolated runs to the outside, is running. */
	bool gateway;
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
	const unsigned char *owner_key;
	/* Of the policy in force; 0 and NULL if there is none. */
	uint64_t policy_serial;
	const unsigned char *policy_hash;
	bool permissive;
	/* These are 0 except for an admin. */
	uint64_t store_version;
	uint64_t decisions;
	/* Its long-term keys cannot be touched from outside their gate. Under SGX that takes EDMM.
	 */
	bool keys_guarded;
	/* Of the last rotation or repair, or 0. The next must have a higher one. */
	uint64_t order_serial;
	/* For an admin, what is wrong with the log, and with the store; otherwise "". */
	const char *log_problem;
	const char *store_problem;
	/* The fingerprint of the TPM that the store is bound to, or NULL. */
	const unsigned char *tpm;
	/* The store may be an old copy, so the monitor grants nothing. */
	bool unconfirmed;
	/* For an admin: the TPM is at work; why it is not in step, or ""; this run's writes to it.
	 */
	bool tpm_busy;
	const char *tpm_problem;
	uint64_t tpm_writes;
};

int citadel_monitor_status(struct citadel_monitor_status **status) CITADEL_MUST_CHECK;

/* Policy. Only for an admin. */

struct citadel_bytes {
	const unsigned char *data;
	size_t size;
};

/*
 * Puts a signed bundle of at most 64 MiB in force, and labels its paths. Success means that it is
 * in force even if some files could not be labelled, so check the counts in `labelling`. After
 * ENOTCONN or ETIMEDOUT only citadel_monitor_status() can tell which policy is in force.
 */
int citadel_policy_apply(const void *bundle, size_t size,
			 struct citadel_labelling **labelling) CITADEL_MUST_CHECK;

/* The bundle in force. Fails with EAGAIN if the policy keeps changing while it is fetched. */
int citadel_policy_get(struct citadel_bytes **bundle) CITADEL_MUST_CHECK;

/* The owner's calls. Only for an admin. An order is what `citadel rotate -o` or `repair -o` signs.
 */

/* What a running monitor claims. Only a quote that has been verified makes any of it certain. */
struct citadel_evidence {
	enum citadel_host host;
	const unsigned char *monitor_key;
	const unsigned char *owner_key;
	/* NULL if no policy is in force. */
	const unsigned char *policy_hash;
	uint64_t store_version;
	/* An SGX quote that binds the nonce and the four members above. Its size is 0 without SGX.
	 */
	const struct citadel_bytes *quote;
	/* It binds these two too: the store's TPM or NULL, and that none vouches for it as it is.
	 */
	const unsigned char *tpm;
	bool unconfirmed;
	/* What an order from `citadel tpm` must repeat. NULL if the monitor is too old for one. */
	const unsigned char *challenge;
};

int citadel_attest(const unsigned char nonce[CITADEL_KEY_SIZE],
		   struct citadel_evidence **evidence) CITADEL_MUST_CHECK;

/* Has the monitor carry out an order from `citadel rotate`, `citadel secret` or `citadel tpm`. */
int citadel_order(const void *order, size_t size) CITADEL_MUST_CHECK;

/*
 * Gives the label in a repair order to a file whose label is unknown or damaged. Any other file
 * counts as unchanged. An order serves one call. The rest is as for citadel_change_fd().
 */
int citadel_repair_fd(int fd, const void *order, size_t size, unsigned int flags,
		      struct citadel_labelling **labelling) CITADEL_MUST_CHECK;

/* Where the audit log ends. docs/log.md has the formats. */
struct citadel_log_end {
	/* The nonce and the last block's number and hash, signed. The library does not check it. */
	const struct citadel_bytes *head;
	/* The Ed25519 key that signed it, whose X25519 form is the monitor's key. */
	const unsigned char *signer;
	/* The number of the last block that is on the disk, which can lag behind the head's. */
	uint64_t written;
};

/* Has the monitor seal the events that it holds into a block. The nonce is at most 32 bytes. */
int citadel_log_end(const void *nonce, size_t size,
		    struct citadel_log_end **end) CITADEL_MUST_CHECK;

/* Refusals */

/* One thing that the policy lacks for an operation to be allowed. */
struct citadel_obstacle {
	const char *tag;
	const char *problem;
	/* The INSERT statement that would remove it, with users by number; or "". */
	const char *row;
	/*
	 * A row would have removed it if the process had counted as this program; or "". If that is
	 * the refusal's `executable`, it has probably been replaced since the policy was applied.
	 */
	const char *program;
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
	/* The path of the program that it ran, if an obstacle has a `program`; else empty. */
	const struct citadel_bytes *executable;
	/* The monitor does not know the object's label, so `object_label` has no tags. */
	bool object_unknown;
	/* If the object is the run's `output`: "terminal", "file", "pipe", "socket" or "device".
	 * Else "". */
	const char *output;
};

/*
 * A refusal is as secret as the process that was refused, and so is the fact that there was one. If
 * the caller's user has started a labelled process since its last unlabelled refusal, an unlabelled
 * caller gets only that `label`, and `refusals` is empty. It can take on the label and ask again.
 * An admin gets the latest refusals under any label, and opens them with citadel_why_unseal().
 */
struct citadel_why {
	/* The label that the refusals were under. */
	const struct citadel_label *label;
	/* At most 8, the latest first. */
	const struct citadel_refusal *const *refusals;
	/* The refusals encrypted to the owner. Its size is 0 except for an admin. */
	const struct citadel_bytes *sealed;
};

/* Only refusals under the caller's own label, not also those under others. */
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
