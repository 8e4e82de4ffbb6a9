// SPDX-License-Identifier: Apache-2.0
/*
 * A restore writes under a tag of its own, and at the end swaps that for each file's tags. So it
 * can label only what it wrote, and no other secrecy tag ever comes off.
 */
#include "common/policy/backups.h"

#include <string.h>

#include "common/policy/change.h"
#include "common/policy/internal.h"
#include "common/policy/labels.h"
#include "common/policy/quotas.h"
#include "common/policy/rules.h"
#include "common/policy/tags.h"

#define STEP(name) CITADEL__RESTORE_STEP__RESTORE_STEP_##name

static bool lacks_release(uint32_t uid, const char *tag, struct problem *problem)
{
	char quoted[2 * POLICY_MAX_TAG_NAME + 3];

	sqlite3_snprintf(sizeof(quoted), quoted, "%Q", tag);
	return FAIL(
		problem, REFUSED,
		"no release lets %s out to backup; the owner can add this row to the policy: "
		"INSERT INTO releases (who, tag, destination) VALUES ('user:%u', %s, 'backup');",
		tag, uid, quoted);
}

bool policy_reader(struct policy *policy, const Citadel__Subject *caller,
		   const Citadel__ReaderCall *call, uint64_t now, struct policy_label_id *label,
		   struct problem *problem)
{
	Citadel__Destination archive = CITADEL__DESTINATION__INIT;
	Citadel__Label names = CITADEL__LABEL__INIT;
	struct label tags = { 0 };
	bool ok;

	archive.output_kind = OUTPUT_KIND(ARCHIVE);
	names.n_secrecy = call->n_secrecy;
	names.secrecy = call->secrecy;
	ok = add_exactly(policy, &names, &tags, problem) &&
	     (!caller->stripped ||
	      FAIL(problem, REFUSED, "a process under citadel run cannot make a backup"));
	for (size_t i = 0; ok && i < tags.count; i++)
		ok = rule_find_exception(policy, caller, tags.tags[i], &archive, now) ||
		     lacks_release(caller->uid, tag_name(policy, tags.tags[i]).text, problem);
	ok = ok && check_conflicts(policy, &tags, problem) &&
	     label_identify(policy, &tags, maker_of(caller), label, problem);
	return sql_succeeded(&policy->sql, problem) && ok;
}

static bool check_declared(struct policy *policy, char *const *names, size_t count,
			   struct problem *problem)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t tag = tag_find(policy, names[i]);

		if (!tag && declared_family(policy, names[i]))
			return FAIL(
				problem, NOT_FOUND,
				"nobody has made the tag '%.200s' here; its user can, with citadel tag create",
				names[i]);
		if (!tag || !tag_is_declared(policy, tag))
			return FAIL(problem, NOT_FOUND,
				    "the policy does not declare the tag '%.200s'", names[i]);
	}
	return true;
}

static bool add_declared(struct policy *policy, const Citadel__Label *names, struct label *label,
			 struct problem *problem)
{
	return !names || (check_declared(policy, names->secrecy, names->n_secrecy, problem) &&
			  check_declared(policy, names->integrity, names->n_integrity, problem) &&
			  add_exactly(policy, names, label, problem));
}

/* Each tag of @label, of that kind, must be one that the order has. */
static bool check_allowed(struct policy *policy, const struct restore_step *step,
			  const struct label *label, bool integrity, struct problem *problem)
{
	const Citadel__Label none = CITADEL__LABEL__INIT;
	const Citadel__Label *allowed = step->allowed ? step->allowed : &none;
	char *const *names = integrity ? allowed->integrity : allowed->secrecy;
	size_t count = integrity ? allowed->n_integrity : allowed->n_secrecy;

	for (size_t i = 0; i < label->count; i++) {
		struct tag_name name = tag_name(policy, label->tags[i]);
		bool found = is_integrity(label->tags[i]) != integrity;

		for (size_t j = 0; !found && j < count; j++)
			found = strcmp(names[j], name.text) == 0;
		if (!found)
			return FAIL(problem, REFUSED, "the order does not cover the tag '%s'",
				    name.text);
	}
	return true;
}

/* Adds the restore's own tag to @label, which is that of the folder that is restored into. */
static bool stage(struct policy *policy, const struct restore_step *step, uint32_t own,
		  struct label *label, struct problem *problem)
{
	label_remove(label, own);
	if (!label_within(label, &(struct label){ 0 }, true))
		return FAIL(problem, REFUSED,
			    "nothing is restored into a folder with integrity tags");
	return check_allowed(policy, step, label, false, problem) &&
	       (label_add(label, own) || too_many_tags(problem));
}

static bool settle(struct policy *policy, const struct restore_step *step, uint32_t own,
		   struct label *label, struct problem *problem)
{
	if (!label_has(label, own))
		return true;
	label_remove(label, own);
	return add_declared(policy, step->names, label, problem) &&
	       check_allowed(policy, step, label, true, problem) &&
	       check_conflicts(policy, label, problem);
}

static bool restore(struct policy *policy, const struct restore_step *step,
		    struct policy_label_id *id, struct problem *problem)
{
	struct label label = { 0 };
	uint32_t own;

	if (step->step == STEP(CHECK))
		return add_declared(policy, step->names, &label, problem) &&
		       check_conflicts(policy, &label, problem);
	own = tag_declare(policy, step->tag, false, problem);
	return own &&
	       (step->step == STEP(ENTER) ? add_exactly(policy, step->names, &label, problem)
					  : label_read(policy, step->object, &label, problem)) &&
	       (step->step == STEP(SETTLE) ? settle : stage)(policy, step, own, &label, problem) &&
	       label_identify(policy, &label, MAKER_OWNER, id, problem);
}

bool policy_restore(struct policy *policy, const struct restore_step *step,
		    struct policy_label_id *label, struct problem *problem)
{
	bool ok = restore(policy, step, label, problem);

	return sql_succeeded(&policy->sql, problem) && ok;
}
