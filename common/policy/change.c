// SPDX-License-Identifier: Apache-2.0
/* Whether a label may change. Permissive mode makes no difference here. */
#include "common/policy/change.h"

#include "common/policy/conflicts.h"
#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/privileges.h"
#include "common/policy/quotas.h"
#include "common/policy/rules.h"
#include "common/policy/tag_set.h"
#include "common/policy/tags.h"
#include "common/rows/syntax.h"

/* Room to name a whole label in each list of a ChangeCall. */
#define MAX_NAMES (4 * (size_t)POLICY_MAX_LABEL_TAGS)

/* A caller, and the change that it asks for. */
struct request {
	struct policy *policy;
	const Citadel__Subject *caller;
	uint64_t now;
	struct label own;
	struct label before;
	struct label after;
	struct problem *problem;
};

bool too_many_tags(struct problem *problem)
{
	return FAIL(problem, LIMIT, "a label may hold at most %d tags", POLICY_MAX_LABEL_TAGS);
}

static bool find_tag(struct policy *policy, const char *name, uint32_t *tag,
		     struct problem *problem)
{
	*tag = tag_find(policy, name);
	if (*tag && policy_is_staging(name))
		return FAIL(problem, REFUSED, STAGING_ADVICE);
	if (*tag && policy_is_family(name))
		return FAIL(problem, INVALID, "'%s' is a family, and a label holds tags", name);
	return *tag || FAIL(problem, NOT_FOUND, "there is no tag '%.200s'", name);
}

enum wanted_kind {
	WANT_SECRECY,
	WANT_INTEGRITY,
	WANT_EITHER
};

static bool add_names(struct policy *policy, char *const *names, size_t count,
		      enum wanted_kind kind, struct label *label, struct problem *problem)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t tag;

		if (!find_tag(policy, names[i], &tag, problem))
			return false;
		if (kind != WANT_EITHER && is_integrity(tag) != (kind == WANT_INTEGRITY))
			return FAIL(problem, INVALID, "the kind of '%s' is %s, not %s", names[i],
				    kind_name(tag), kind_name(tag ^ 1));
		if (!label_add(label, tag))
			return too_many_tags(problem);
	}
	return true;
}

bool add_exactly(struct policy *policy, const Citadel__Label *names, struct label *label,
		 struct problem *problem)
{
	return !names ||
	       (add_names(policy, names->secrecy, names->n_secrecy, WANT_SECRECY, label, problem) &&
		add_names(policy, names->integrity, names->n_integrity, WANT_INTEGRITY, label,
			  problem));
}

static bool work_out_after(struct request *request, const Citadel__ChangeCall *change)
{
	const Citadel__Label *exactly = change->add_exactly;
	struct problem *problem = request->problem;
	struct policy *policy = request->policy;
	struct label added = { 0 };

	if (change->n_add + change->n_remove +
		    (exactly ? exactly->n_secrecy + exactly->n_integrity : 0) >
	    MAX_NAMES)
		return FAIL(problem, LIMIT, "a change may name at most %zu tags", MAX_NAMES);
	if (!add_names(policy, change->add, change->n_add, WANT_EITHER, &added, problem) ||
	    !add_exactly(policy, exactly, &added, problem))
		return false;
	request->after = request->before;
	for (size_t i = 0; i < change->n_remove; i++) {
		uint32_t tag;

		if (!find_tag(policy, change->remove[i], &tag, problem))
			return false;
		if (label_has(&added, tag))
			return FAIL(problem, INVALID, "'%s' cannot be both added and removed",
				    change->remove[i]);
		label_remove(&request->after, tag);
	}
	for (size_t i = 0; i < added.count; i++)
		if (!label_add(&request->after, added.tags[i]))
			return too_many_tags(problem);
	return true;
}

static bool holds(const struct request *request, uint32_t tag, enum power power)
{
	return privilege_is_held(request->policy, request->caller, tag, power, request->now);
}

static bool require(const struct request *request, uint32_t tag, enum power power,
		    const char *context)
{
	return privilege_require(request->policy, request->caller, tag, power, request->now,
				 context, request->problem);
}

static bool require_for_each_new(const struct request *request, const struct label *has,
				 const struct label *lacks, enum power power)
{
	for (size_t i = 0; i < has->count; i++)
		if (!label_has(lacks, has->tags[i]) && !require(request, has->tags[i], power, ""))
			return false;
	return true;
}

/*
 * A file's label is data that the caller writes and that anyone who sees the file can read, so
 * changing it is a flow from the caller to the file, both as it was and as it will be.
 */
static bool check_flow_to_file(const struct request *request)
{
	for (size_t i = 0; i < request->own.count; i++) {
		uint32_t tag = request->own.tags[i];

		if (!is_integrity(tag) &&
		    !(label_has(&request->before, tag) && label_has(&request->after, tag)) &&
		    !require(request, tag, POWER_REMOVE,
			     "relabelling a less secret file lets data out, and "))
			return false;
	}
	/* A tag that comes or goes has had its privilege checked already. */
	for (size_t i = 0; i < request->after.count; i++) {
		uint32_t tag = request->after.tags[i];

		if (is_integrity(tag) && !label_has(&request->own, tag) &&
		    !require(request, tag, POWER_ADD,
			     "relabelling alters a file of higher integrity, and "))
			return false;
	}
	return true;
}

bool check_conflicts(struct policy *policy, const struct label *label, struct problem *problem)
{
	uint32_t pair[2];

	if (conflict_find(policy, label, pair))
		return FAIL(problem, REFUSED, "'%s' conflicts with '%s': no label may hold both",
			    tag_name(policy, pair[0]).text, tag_name(policy, pair[1]).text);
	return true;
}

static bool read_labels(struct request *request, ProtobufCBinaryData object)
{
	return label_read(request->policy, request->caller->label, &request->own,
			  request->problem) &&
	       label_read(request->policy, object, &request->before, request->problem);
}

static bool check_change(const struct request *request, bool of_file)
{
	return label_equal(&request->before, &request->after) ||
	       (require_for_each_new(request, &request->after, &request->before, POWER_ADD) &&
		require_for_each_new(request, &request->before, &request->after, POWER_REMOVE) &&
		(!of_file || check_flow_to_file(request)) &&
		check_conflicts(request->policy, &request->after, request->problem));
}

/* Changes the label of @file or, if that is NULL, the caller's own. */
static bool change_label(struct request *request, const ProtobufCBinaryData *file,
			 const Citadel__ChangeCall *change, struct policy_label_id *label)
{
	bool ok = read_labels(request, file ? *file : request->caller->label) &&
		  work_out_after(request, change) && check_change(request, file) &&
		  label_identify(request->policy, &request->after, maker_of(request->caller), label,
				 request->problem);

	return sql_succeeded(&request->policy->sql, request->problem) && ok;
}

bool policy_change(struct policy *policy, const Citadel__Subject *caller,
		   const Citadel__ChangeCall *change, uint64_t now, struct policy_label_id *label,
		   struct problem *problem)
{
	struct request request = { policy, caller, now, .problem = problem };

	return change_label(&request, NULL, change, label);
}

bool policy_relabel(struct policy *policy, const Citadel__Subject *caller,
		    ProtobufCBinaryData object, const Citadel__ChangeCall *change, uint64_t now,
		    struct policy_label_id *label, struct problem *problem)
{
	struct request request = { policy, caller, now, .problem = problem };

	return change_label(&request, &object, change, label);
}

bool policy_may_descend(struct policy *policy, const Citadel__Subject *caller,
			ProtobufCBinaryData object, uint64_t now)
{
	struct problem problem;
	struct request request = { policy, caller, now, .problem = &problem };
	bool may = read_labels(&request, object);

	for (size_t i = 0; may && i < request.before.count; i++) {
		uint32_t tag = request.before.tags[i];

		may = is_integrity(tag) || label_has(&request.own, tag) ||
		      holds(&request, tag, POWER_ADD) || holds(&request, tag, POWER_REMOVE);
	}
	return sql_succeeded(&policy->sql, &problem) && may;
}

static bool add_tags_of_path(struct policy *policy, const char *path, bool only_secrecy,
			     struct label *label, struct problem *problem)
{
	SCOPED_ROW *row = sql_query(&policy->sql, "SELECT tag FROM paths WHERE path = ?",
				    SQL_VALUES(SQL_TEXT(path)));
	size_t count = label->count;

	for (bool more = row; more; more = sql_next(&policy->sql, row)) {
		uint32_t tag = (uint32_t)sqlite3_column_int64(row, 0);

		if (!(only_secrecy && is_integrity(tag)) && !label_add(label, tag))
			return too_many_tags(problem);
	}
	return label->count == count || check_conflicts(policy, label, problem);
}

bool policy_transition(struct policy *policy, const char *path, bool only_secrecy,
		       ProtobufCBinaryData object, struct policy_label_id *label,
		       struct problem *problem)
{
	struct label tags;
	bool ok = label_read(policy, object, &tags, problem) &&
		  add_tags_of_path(policy, path, only_secrecy, &tags, problem) &&
		  label_identify(policy, &tags, MAKER_OWNER, label, problem);

	return sql_succeeded(&policy->sql, problem) && ok;
}

bool policy_fits_path(struct policy *policy, const char *path, ProtobufCBinaryData object)
{
	struct problem ignored;
	struct label tags;
	size_t count;

	if (!label_read(policy, object, &tags, &ignored))
		return false;
	count = tags.count;
	return add_tags_of_path(policy, path, false, &tags, &ignored) &&
	       sql_succeeded(&policy->sql, &ignored) && tags.count == count;
}

bool policy_name_label(struct policy *policy, const Citadel__Label *names,
		       struct policy_label_id *label, struct problem *problem)
{
	struct label tags = { 0 };
	bool ok = add_exactly(policy, names, &tags, problem) &&
		  label_identify(policy, &tags, MAKER_OWNER, label, problem);

	return sql_succeeded(&policy->sql, problem) && ok;
}

bool policy_repair(struct policy *policy, const ProtobufCBinaryData *object,
		   const Citadel__Label *names, struct policy_label_id *label,
		   struct problem *problem)
{
	struct label wanted = { 0 };
	struct problem unknown;
	struct label known;
	bool ok = add_exactly(policy, names, &wanted, problem) &&
		  check_conflicts(policy, &wanted, problem) &&
		  label_identify(policy,
				 object && label_read(policy, *object, &known, &unknown) ? &known
											 : &wanted,
				 MAKER_OWNER, label, problem);

	return sql_succeeded(&policy->sql, problem) && ok;
}
