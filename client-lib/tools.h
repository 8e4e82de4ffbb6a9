/* SPDX-License-Identifier: Apache-2.0 */
/* What the library does for the citadel command alone. No installed library exports it. */
#ifndef CITADEL_CLIENT_LIB_TOOLS_H
#define CITADEL_CLIENT_LIB_TOOLS_H

#include <citadel/citadel.h>

/* *first is as `first_label` in proto/client.proto. */
int citadel_label_process(int pidfd, struct citadel_label **label, bool *first);

/* One file that the policy names. */
struct citadel_survey {
	const char *path;
	/* "program", "directory" or "path". */
	const char *kind;
	/* Where the survey goes on. */
	uint32_t next;
	bool replaced;
	/* In the tree of a "path". Any other kind can only be unreadable. */
	uint64_t labelled, unlabelled, unreadable;
	/* As in struct citadel_labelling. */
	uint64_t links_out, named_outside;
	/* From citadel_unfinished(): `apply` did not come to its end. Else it left some files. */
	bool interrupted;
	/* From citadel_refresh(): why the file was left alone, or "". */
	const char *problem;
};

/* Start from 0. After the last file *survey is NULL. `quick` is as in a Request. */
int citadel_survey(uint32_t from, bool quick, struct citadel_survey **survey);

/* The same, but it only names the `paths` rows whose labelling was not finished. */
int citadel_unfinished(uint32_t from, struct citadel_survey **survey);

/*
 * The same, but it finds the file again. It is `replaced` if the path now stands for another, and
 * then the counts are of the files that were labelled, and that could not be. Fails with ENOENT if
 * the policy does not allow it.
 */
int citadel_refresh(uint64_t serial, uint32_t from, struct citadel_survey **survey);

/* The label that the user's unlabelled processes took on last. Empty for a labelled caller. */
int citadel_last_label(struct citadel_label **label);

/* Each gives a packed Result, for the call of that name in proto/calls.proto. */
int citadel_own_rules(uint32_t from, struct citadel_bytes **result);
int citadel_own_wants(uint32_t index, struct citadel_bytes **result);
int citadel_secrets(struct citadel_bytes **result);

/* Where a publication goes, as in openat(); and what the log and a receipt are to call it. */
struct citadel_copy {
	int directory;
	const char *path;
	const char *logged;
};

/* As citadel_publish(). Unless `receipt` is NULL it gets a signed Receipt. */
int citadel_publish_as(int fd, const struct citadel_copy *where, const unsigned char *expected,
		       unsigned char *sha256, struct citadel_bytes **receipt);

/* Returns a descriptor for several requests that belong together, or -1. */
int citadel_open_device(void);

/*
 * Sends a packed Request, in which this sets the version, on `device` or, for -1, on one of its
 * own. Unless the kernel or the monitor failed, gives their packed Reply.
 */
int citadel_request(int device, const struct citadel_bytes *request, struct citadel_bytes **reply);

/* As for NamedCall in proto/calls.proto. */
struct citadel_named {
	const char *const *paths;
};

int citadel_named_below(const char *folder, struct citadel_named **named);

/* As Network in proto/calls.proto. */
struct citadel_network {
	unsigned char monitor_key[CITADEL_KEY_SIZE];
	bool has_requests;
};

/* Gives the caller's network a way out through the gateway, unless it has one, and describes it. */
int citadel_connect_network(struct citadel_network *network);

/* How many files this process has come to in labelling trees, in all its threads. */
int citadel_files_walked(uint64_t *count);

/* Tells the monitor that there is a copy of its log up to this block. Only for an admin. */
int citadel_log_exported(uint64_t number);

#endif
