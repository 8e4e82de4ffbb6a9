// SPDX-License-Identifier: Apache-2.0
#include "cli/review/summary.h"

#include "cli/util/text.h"

char *id_text(const Citadel__Submission *submission)
{
	return hex_text(submission->id.data, submission->id.len);
}

static bool is_approved(const Citadel__Submission *submission)
{
	for (size_t i = 0; i < submission->n_tallies; i++)
		if (!submission->tallies[i]->needed ||
		    submission->tallies[i]->approvals < submission->tallies[i]->needed)
			return false;
	return true;
}

const char *state_name(const Citadel__Submission *submission)
{
	switch (submission->state) {
	case CITADEL__SUBMISSION_STATE__SUBMISSION_STATE_OPEN:
		return is_approved(submission) ? "approved" : "open";
	case CITADEL__SUBMISSION_STATE__SUBMISSION_STATE_REJECTED:
		return "rejected";
	case CITADEL__SUBMISSION_STATE__SUBMISSION_STATE_PUBLISHED:
		return "published";
	case CITADEL__SUBMISSION_STATE__SUBMISSION_STATE_EXPIRED:
		return "expired";
	default:
		return "unknown";
	}
}

static bool has_closer(const Citadel__Submission *submission)
{
	return submission->state == CITADEL__SUBMISSION_STATE__SUBMISSION_STATE_REJECTED ||
	       submission->state == CITADEL__SUBMISSION_STATE__SUBMISSION_STATE_PUBLISHED;
}

void list_tags(const Citadel__Submission *submission, struct list *tags)
{
	for (size_t i = 0; i < submission->n_tallies; i++)
		list_add(tags, submission->tallies[i]->tag);
	list_sort(tags);
}

char *tallies_text(const Citadel__Submission *submission)
{
	AUTO_LIST struct list parts = { 0 };

	for (size_t i = 0; i < submission->n_tallies; i++) {
		const Citadel__Tally *tally = submission->tallies[i];

		if (tally->needed)
			list_addf(&parts, "%s %u/%u", tally->tag, tally->approvals, tally->needed);
		else
			list_addf(&parts, "%s (no row of reviews)", tally->tag);
	}
	list_sort(&parts);
	return join(parts.items, ", ");
}

static void list_approvers(const Citadel__Submission *submission, struct list *names)
{
	for (size_t i = 0; i < submission->n_approvers; i++)
		list_add(names, user_name(submission->approvers[i]));
}

void print_summary(const Citadel__Submission *submission)
{
	AUTO_FREE char *id = id_text(submission);
	AUTO_FREE char *made = time_text(submission->time);
	AUTO_FREE char *expires = time_text(submission->expires);
	AUTO_FREE char *tallies = tallies_text(submission);
	AUTO_LIST struct list approvers = { 0 };
	AUTO_FREE char *names = NULL;

	list_approvers(submission, &approvers);
	names = join(approvers.items, ", ");
	say("Submission: %s", id);
	if (has_closer(submission))
		say("State: %s by %s", state_name(submission), user_name(submission->closer));
	else
		say("State: %s", state_name(submission));
	say("Submitted: by %s at %s", user_name(submission->submitter), made);
	say("Expires: %s", expires);
	say("Approvals: %s%s%s", tallies, *names ? ", by " : "", names);
}

static json_t *json_of_tallies(const Citadel__Submission *submission)
{
	json_t *tallies = must(json_array());

	for (size_t i = 0; i < submission->n_tallies; i++) {
		const Citadel__Tally *tally = submission->tallies[i];

		json_array_append_new(
			tallies,
			json_pack("{so sI so}", "tag", json_of_text(tally->tag), "approvals",
				  (json_int_t)tally->approvals, "needed",
				  tally->needed ? json_integer(tally->needed) : json_null()));
	}
	return tallies;
}

json_t *json_of_submission(const Citadel__Submission *submission)
{
	json_t *submitter = json_of_text(user_name(submission->submitter));
	json_t *closer =
		json_of_text(has_closer(submission) ? user_name(submission->closer) : NULL);
	AUTO_LIST struct list approvers = { 0 };

	list_approvers(submission, &approvers);
	return must(json_pack("{so ss so so so so so so}", "id",
			      json_of_hex(submission->id.data, submission->id.len), "state",
			      state_name(submission), "submitter", submitter, "time",
			      json_of_time(submission->time), "expires",
			      json_of_time(submission->expires), "tags",
			      json_of_tallies(submission), "approvers",
			      json_of_list(approvers.items), "closed_by", closer));
}
