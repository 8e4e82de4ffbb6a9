/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The policy module: question in, verdict and reason out. It does no I/O and reads no clock; @now
 * is in seconds since 1970. It is for one thread.
 *
 * Its state is in the SQLite database that it is given. Tags and labels are in `main`, and must
 * last for ever. Rows are in `temp` and in an index in memory, and are loaded again at each start.
 * It never begins or ends a transaction: whoever keeps the database commits before passing on a
 * label that may be new, and rolls back after a failure.
 *
 * To answer offline: open ":memory:", policy_files_list() and number the named files from 1,
 * policy_load(), make labels with policy_name_label(), then policy_decide() or policy_explain().
 */
#ifndef CITADEL_COMMON_POLICY_POLICY_H
#define CITADEL_COMMON_POLICY_POLICY_H

#include <sqlite3.h>

#include "common/rows/check.h"
#include "common/rows/files.h"
#include "common/rows/limits.h"
#include "common/util/arena.h"
#include "envelope.pb-c.h"

#define POLICY_LABEL_ID_SIZE 16

struct policy;

/* A label as the kernel knows it. @size is 0 for the empty label. */
struct policy_label_id {
	size_t size;
	uint8_t bytes[POLICY_LABEL_ID_SIZE];
};

/* As Answer in link.proto. */
struct policy_answer {
	Citadel__Verdict verdict;
	uint32_t unconditional;
	struct policy_label_id label;
	bool report;
	bool passing;
};

/* The source of label ids, such as randombytes_buf(). */
typedef void policy_random_fn(void *buffer, size_t size);

/* Adds the module's lasting tables to @db, unless it has them. policy_open() does so too. */
MUST_CHECK bool policy_create_tables(sqlite3 *db, struct problem *problem);

/* Starts with no rows. @db must outlive the policy, which takes its rollback hook. */
MUST_CHECK struct policy *policy_open(sqlite3 *db, policy_random_fn *random_bytes,
				      struct problem *problem);
void policy_close(struct policy *policy);

/* Replaces all rows with @rows, which have passed policy_check(). Keeps neither argument. */
MUST_CHECK bool policy_load(struct policy *policy, const Citadel__Policy *rows,
			    const struct policy_files *files, struct problem *problem);

/*
 * A rollback cannot reach the index, so a policy_load() that succeeds keeps the old one. Call this
 * once after it: the old index is freed if the load was @committed, and otherwise put back. Whoever
 * never rolls back need not call it.
 */
void policy_end_load(struct policy *policy, bool committed);

const struct policy_settings *policy_settings(const struct policy *policy);

/* May it allow a flow that no row covers, by permissive mode or a trial? */
bool policy_is_lenient(const struct policy *policy);

/* The first `until` after @now, or 0 if there is none. */
MUST_CHECK bool policy_next_until(struct policy *policy, uint64_t now, uint64_t *until,
				  struct problem *problem);

/* Whatever is malformed, unknown or goes wrong is refused. May make a label. */
struct policy_answer policy_decide(struct policy *policy, const Citadel__Question *question,
				   uint64_t now);

/* Does the flow rule alone let data go between these labels? Not if either is unknown. */
bool policy_may_flow(struct policy *policy, ProtobufCBinaryData from, ProtobufCBinaryData to);

/* Why the rows now loaded refuse @refusal, which the result points into. Makes no label. */
MUST_CHECK Citadel__Explanation *policy_explain(struct policy *policy,
						const Citadel__Refusal *refusal, uint64_t now,
						struct arena *arena, struct problem *problem);

/* As policy_explain(), but only who did what to what. */
MUST_CHECK Citadel__Explanation *policy_state_facts(struct policy *policy,
						    const Citadel__Refusal *facts,
						    struct arena *arena, struct problem *problem);

/* The names of a label's tags. */
MUST_CHECK Citadel__Label *policy_describe(struct policy *policy, ProtobufCBinaryData label,
					   struct arena *arena, struct problem *problem);

/* The reverse of policy_describe(), asking for no privilege. */
MUST_CHECK bool policy_name_label(struct policy *policy, const Citadel__Label *names,
				  struct policy_label_id *label, struct problem *problem);

/* The label that @caller may take on in answer to @change. */
MUST_CHECK bool policy_change(struct policy *policy, const Citadel__Subject *caller,
			      const Citadel__ChangeCall *change, uint64_t now,
			      struct policy_label_id *label, struct problem *problem);

/* The label that @caller may give to a file that has the label @object. */
MUST_CHECK bool policy_relabel(struct policy *policy, const Citadel__Subject *caller,
			       ProtobufCBinaryData object, const Citadel__ChangeCall *change,
			       uint64_t now, struct policy_label_id *label,
			       struct problem *problem);

/* May @caller go on relabelling inside a directory that has the label @object? */
bool policy_may_descend(struct policy *policy, const Citadel__Subject *caller,
			ProtobufCBinaryData object, uint64_t now);

/* What the label @object becomes under the `paths` rows for @path, or those of them for secrecy. */
MUST_CHECK bool policy_transition(struct policy *policy, const char *path, bool only_secrecy,
				  ProtobufCBinaryData object, struct policy_label_id *label,
				  struct problem *problem);

/* Is @object known, with every tag of the `paths` rows for @path? Makes no label. */
bool policy_fits_path(struct policy *policy, const char *path, ProtobufCBinaryData object);

/* What the owner's repair makes of @object, or of a damaged label if that is NULL. */
MUST_CHECK bool policy_repair(struct policy *policy, const ProtobufCBinaryData *object,
			      const Citadel__Label *names, struct policy_label_id *label,
			      struct problem *problem);

/* Makes the tag that a CreateCall names. The result lists it alone. */
MUST_CHECK Citadel__Tags *policy_create_tag(struct policy *policy, const Citadel__Subject *caller,
					    const char *given, uint64_t now, struct arena *arena,
					    struct problem *problem);

/* A page of the tags that @uid has made at run time or, for -1, that anyone has. */
MUST_CHECK Citadel__Tags *policy_list_tags(struct policy *policy, int64_t uid, const char *after,
					   struct arena *arena, struct problem *problem);

/* The answer to a NamedCall. */
MUST_CHECK Citadel__Named *policy_list_named(struct policy *policy, const Citadel__Subject *caller,
					     const char *below, uint64_t now, struct arena *arena,
					     struct problem *problem);

/* The answer to a RulesCall, without its serial. */
MUST_CHECK Citadel__Rules *policy_list_rules(struct policy *policy, const Citadel__Subject *caller,
					     uint32_t from, struct arena *arena,
					     struct problem *problem);

/* As in RelayReply. The privilege points into the caller. */
struct policy_delegation {
	Citadel__Privilege privilege;
	uint64_t basis;
	bool may_tell;
	/* The receiver is to get nothing, and the caller is not to know. */
	bool withheld;
};

/* What @caller may give to a process that has the label @receiver. */
MUST_CHECK bool policy_delegate(struct policy *policy, const Citadel__Subject *caller,
				ProtobufCBinaryData receiver, const Citadel__DelegateCall *call,
				uint64_t now, struct policy_delegation *result,
				struct problem *problem);

/* May @caller take back what it gave when it had the label @label_then? */
MUST_CHECK bool policy_take_back(struct policy *policy, const Citadel__Subject *caller,
				 ProtobufCBinaryData label_then, uint64_t now,
				 struct problem *problem);

/* For example "add on 'medical'". */
char *policy_spell_privilege(struct policy *policy, const Citadel__Privilege *privilege,
			     struct arena *arena);

/* Uses up @token, whose signature has been verified, and gives the caller's next `token`. */
MUST_CHECK bool policy_present(struct policy *policy, const Citadel__Subject *caller,
			       const Citadel__Token *token, uint64_t now, uint32_t *token_number,
			       struct problem *problem);

/* May @caller make an unlabelled copy of a file that has the label @file? */
MUST_CHECK bool policy_publish(struct policy *policy, const Citadel__Subject *caller,
			       ProtobufCBinaryData file, uint64_t now, struct problem *problem);

#endif
