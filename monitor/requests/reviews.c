// SPDX-License-Identifier: Apache-2.0
/*
 * The monitor never holds a submission's files. It keeps the label and the digest that the kernel
 * found for their frozen copy, and approvals count only for a file that has both.
 */
#include "monitor/requests/reviews.h"

#include <endian.h>
#include <string.h>

#include "common/policy/quotas.h"

#define STEP(name) CITADEL__REVIEW_STEP__REVIEW_STEP_##name

/* For one call. A page may pass its size by one submission, and still fits in a Result. */
#define MAX_EXAMINED 64
#define PAGE_SIZE 16384

static bool same_bytes(ProtobufCBinaryData one, ProtobufCBinaryData other)
{
	return one.len == other.len && (!one.len || memcmp(one.data, other.data, one.len) == 0);
}

/* Whoever has read the data, or was started to work on it, has no say. */
static bool check_outside_run(struct exchange *exchange)
{
	const Citadel__Subject *caller = exchange->relay->caller;

	return (!caller->label.len && !caller->stripped && !caller->frozen) ||
	       FAIL(&exchange->problem, REFUSED,
		    "only an unlabelled process outside citadel run may submit, approve, reject or publish a submission");
}

static bool is_submitter(const struct exchange *exchange, const struct submission *submission)
{
	return account_of(exchange->relay->caller) == submission->submitter;
}

static bool has_approved(const struct exchange *exchange, const struct submission *submission)
{
	for (size_t i = 0; i < submission->approvers.count; i++)
		if (submission->approvers.subjects[i]->uid == account_of(exchange->relay->caller))
			return true;
	return false;
}

/* The id is also the name of the frozen copy, which others could not guess. */
static bool may_see(struct monitor *monitor, const struct exchange *exchange,
		    const struct submission *submission)
{
	return exchange->relay->admin || is_submitter(exchange, submission) ||
	       policy_is_reviewer(monitor->policy, exchange->relay->caller, submission->label);
}

static void drop_former_reviewers(struct monitor *monitor, struct submission *submission)
{
	struct approvers *approvers = &submission->approvers;
	size_t kept = 0;

	for (size_t i = 0; i < approvers->count; i++) {
		if (!policy_is_reviewer(monitor->policy, approvers->subjects[i], submission->label))
			continue;
		submission->approved_at[kept] = submission->approved_at[i];
		approvers->subjects[kept++] = approvers->subjects[i];
	}
	approvers->count = kept;
}

static bool find(struct monitor *monitor, struct exchange *exchange, ProtobufCBinaryData id,
		 struct submission *submission)
{
	if (id.len != SUBMISSION_ID_SIZE)
		return FAIL(&exchange->problem, INVALID, "a submission's id is %d bytes",
			    SUBMISSION_ID_SIZE);
	return (submissions_find(&monitor->sql, id, exchange->now, &exchange->arena, submission) &&
		may_see(monitor, exchange, submission)) ||
	       FAIL(&exchange->problem, NOT_FOUND,
		    "there is no submission %s that user %u made or may review",
		    arena_hex(&exchange->arena, id), account_of(exchange->relay->caller));
}

static bool check_open(struct exchange *exchange, const struct submission *submission)
{
	if (submission->state == SUBMISSION_STATE(EXPIRED))
		return FAIL(&exchange->problem, REFUSED, "the submission has expired");
	return submission->state == SUBMISSION_STATE(OPEN) ||
	       FAIL(&exchange->problem, REFUSED, "user %u has %s the submission",
		    submission->closer,
		    submission->state == SUBMISSION_STATE(REJECTED) ? "rejected" : "published");
}

/* The digest is as secret as the files, so the refusal does not give it. */
static bool check_unchanged(struct exchange *exchange, const struct submission *submission)
{
	const Citadel__Relay *relay = exchange->relay;

	return (same_bytes(relay->object, submission->label) &&
		(!relay->resolved || same_bytes(relay->resolved->digest, submission->digest))) ||
	       FAIL(&exchange->problem, REFUSED,
		    "the frozen copy has changed since it was submitted, so no approval counts for it");
}

static Citadel__Submission *describe(struct monitor *monitor, struct exchange *exchange,
				     struct submission *submission)
{
	struct arena *arena = &exchange->arena;
	Citadel__Submission *shown = arena_message(arena, &citadel__submission__descriptor);
	uint32_t *approvers = arena_alloc(arena, POLICY_MAX_APPROVALS * sizeof(*approvers));

	drop_former_reviewers(monitor, submission);
	if (!arena_succeeded(arena, &exchange->problem) ||
	    !policy_tally(monitor->policy, submission->label, &submission->approvers, shown, arena,
			  &exchange->problem))
		return NULL;
	shown->id = submission->id;
	shown->state = submission->state;
	shown->submitter = submission->submitter;
	shown->closer = submission->closer;
	shown->time = submission->time;
	shown->expires = submission->expires;
	shown->approvers = approvers;
	for (size_t i = 0; i < submission->approvers.count; i++)
		approvers[shown->n_approvers++] = submission->approvers.subjects[i]->uid;
	if (policy_may_flow(monitor->policy, submission->label, exchange->relay->caller->label))
		shown->sha256 = submission->digest;
	return shown;
}

static Citadel__Submissions *start_page(struct exchange *exchange)
{
	struct arena *arena = &exchange->arena;
	Citadel__Submissions *page = arena_message(arena, &citadel__submissions__descriptor);
	Citadel__Submission **items = arena_alloc(arena, MAX_EXAMINED * sizeof(void *));

	if (!arena_succeeded(arena, &exchange->problem))
		return NULL;
	page->submissions = items;
	exchange->result.result_case = CITADEL__RESULT__RESULT_SUBMISSIONS;
	exchange->result.submissions = page;
	return page;
}

static bool add_to_page(struct monitor *monitor, struct exchange *exchange,
			struct submission *submission, Citadel__Submissions *page)
{
	Citadel__Submission *shown = describe(monitor, exchange, submission);

	page->submissions[page->n_submissions++] = shown;
	return shown;
}

/* As the store has it now. */
static bool show(struct monitor *monitor, struct exchange *exchange, ProtobufCBinaryData id)
{
	Citadel__Submissions *page = start_page(exchange);
	struct submission submission;

	return page && find(monitor, exchange, id, &submission) &&
	       add_to_page(monitor, exchange, &submission, page);
}

bool handle_submissions(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__SubmissionsCall *call = exchange->call->submissions;
	struct submission next = { .position = call->from };
	Citadel__Submissions *page;

	if (call->submission.len)
		return show(monitor, exchange, call->submission);
	page = start_page(exchange);
	if (!page)
		return false;
	for (int i = 0; i < MAX_EXAMINED && citadel__submissions__get_packed_size(page) < PAGE_SIZE;
	     i++) {
		if (!submissions_next(&monitor->sql, next.position, exchange->now, &exchange->arena,
				      &next))
			return true;
		if (may_see(monitor, exchange, &next) &&
		    !add_to_page(monitor, exchange, &next, page))
			return false;
	}
	page->next = next.position;
	return true;
}

bool read_frozen_header(struct exchange *exchange, struct frozen_header *header)
{
	const Citadel__Resolved *resolved = exchange->relay->resolved;

	*header = (struct frozen_header){ 0 };
	if (resolved->head.len >= sizeof(*header))
		memcpy(header, resolved->head.data, sizeof(*header));
	return (resolved->digest.len == crypto_hash_sha256_BYTES &&
		memcmp(header->magic, FROZEN_MAGIC, sizeof(header->magic)) == 0 &&
		le32toh(header->format) == FROZEN_FORMAT) ||
	       FAIL(&exchange->problem, INVALID, "the file is not a frozen copy of format %d",
		    FROZEN_FORMAT);
}

static bool log_step(struct exchange *exchange, const char *done, ProtobufCBinaryData id)
{
	return log_on_success(exchange, LOG_KIND(REVIEW),
			      arena_printf(&exchange->arena, "%s submission %s", done,
					   arena_hex(&exchange->arena, id)));
}

static bool submit(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;
	uint8_t id[SUBMISSION_ID_SIZE];
	struct frozen_header header;
	struct submission submission = {
		.id = { sizeof(id), id },
		.label = relay->object,
		.digest = relay->resolved->digest,
		.submitter = account_of(relay->caller),
		.time = exchange->now,
		.expires = exchange->now +
			   (uint64_t)policy_settings(monitor->policy)->submission_days * 86400,
	};

	randombytes_buf(id, sizeof(id));
	return read_frozen_header(exchange, &header) &&
	       submissions_add(&monitor->sql, &submission, &exchange->problem) &&
	       show(monitor, exchange, submission.id) && log_step(exchange, "made", submission.id);
}

bool handle_submit(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__Relay *relay = exchange->relay;

	exchange->reply.granted =
		check_outside_run(exchange) && check_undamaged(exchange) &&
		policy_submit(monitor->policy, relay->caller, relay->object,
			      submissions_count(&monitor->sql, account_of(relay->caller)),
			      exchange->now, &exchange->problem) &&
		(!relay->resolved || submit(monitor, exchange));
	return exchange->reply.granted;
}

static bool check_reviewer(struct monitor *monitor, struct exchange *exchange,
			   const struct submission *submission)
{
	const Citadel__Subject *caller = exchange->relay->caller;

	return policy_is_reviewer(monitor->policy, caller, submission->label) ||
	       FAIL(&exchange->problem, REFUSED,
		    "no row of reviews names user %u for any of the submission's tags",
		    account_of(caller));
}

static bool approve(struct monitor *monitor, struct exchange *exchange,
		    const struct submission *submission)
{
	if (is_submitter(exchange, submission))
		return FAIL(&exchange->problem, REFUSED,
			    "user %u made this submission, and so cannot approve it",
			    submission->submitter);
	if (!check_reviewer(monitor, exchange, submission) || !check_open(exchange, submission) ||
	    !check_unchanged(exchange, submission))
		return false;
	if (submission->approvers.count == POLICY_MAX_APPROVALS &&
	    !has_approved(exchange, submission))
		return FAIL(&exchange->problem, LIMIT, "a submission can have at most %d approvals",
			    POLICY_MAX_APPROVALS);
	exchange->reply.granted = true;
	if (!exchange->relay->resolved)
		return true;
	submissions_approve(&monitor->sql, submission->id, exchange->relay->caller, exchange->now,
			    &exchange->arena);
	return show(monitor, exchange, submission->id) &&
	       log_step(exchange, "approved", submission->id);
}

static bool check_approved(struct monitor *monitor, struct exchange *exchange,
			   struct submission *submission)
{
	const Citadel__Submission *shown = describe(monitor, exchange, submission);

	if (!shown || (!submission->unfinished && !check_open(exchange, submission)))
		return false;
	for (size_t i = 0; i < shown->n_tallies; i++) {
		const Citadel__Tally *tally = shown->tallies[i];

		if (!tally->needed)
			return FAIL(&exchange->problem, REFUSED,
				    "no row of reviews says who may approve '%s'", tally->tag);
		if (tally->approvals < tally->needed)
			return FAIL(&exchange->problem, REFUSED,
				    "the submission has %u of the %u approvals that '%s' needs",
				    tally->approvals, tally->needed, tally->tag);
	}
	return is_submitter(exchange, submission) || has_approved(exchange, submission) ||
	       FAIL(&exchange->problem, REFUSED,
		    "only the submitter, or a user who approved it, may publish a submission");
}

bool find_approved(struct monitor *monitor, struct exchange *exchange, ProtobufCBinaryData id,
		   struct submission *submission)
{
	return check_outside_run(exchange) && find(monitor, exchange, id, submission) &&
	       check_approved(monitor, exchange, submission) &&
	       check_unchanged(exchange, submission);
}

static bool conclude(struct monitor *monitor, struct exchange *exchange,
		     const struct submission *submission, Citadel__SubmissionState state)
{
	submissions_close(&monitor->sql, submission->id, state,
			  account_of(exchange->relay->caller));
	return show(monitor, exchange, submission->id);
}

static bool forget(struct monitor *monitor, struct exchange *exchange,
		   const struct submission *submission)
{
	if (submission->state == SUBMISSION_STATE(OPEN) ||
	    (!is_submitter(exchange, submission) && !exchange->relay->admin))
		return FAIL(
			&exchange->problem, REFUSED,
			"only its submitter or root may have a submission forgotten, and not while it is open");
	submissions_forget(&monitor->sql, submission->id);
	return true;
}

bool handle_verdict(struct monitor *monitor, struct exchange *exchange)
{
	const Citadel__VerdictCall *call = exchange->call->verdict;
	bool examines = exchange->relay->action == CITADEL__ACTION__ACTION_EXAMINE;
	struct submission submission;

	if (examines != (call->step == STEP(APPROVE)))
		return FAIL(&exchange->problem, INVALID, MISROUTED);
	if (!check_outside_run(exchange) || !find(monitor, exchange, call->submission, &submission))
		return false;
	switch (call->step) {
	case STEP(APPROVE):
		return approve(monitor, exchange, &submission);
	case STEP(REJECT):
		return (is_submitter(exchange, &submission) ||
			check_reviewer(monitor, exchange, &submission)) &&
		       check_open(exchange, &submission) &&
		       conclude(monitor, exchange, &submission, SUBMISSION_STATE(REJECTED)) &&
		       log_step(exchange, "rejected", submission.id);
	case STEP(FINISH):
		return check_approved(monitor, exchange, &submission) &&
		       (submission.unfinished || FAIL(&exchange->problem, REFUSED,
						      "the submission has not been published")) &&
		       conclude(monitor, exchange, &submission, SUBMISSION_STATE(PUBLISHED));
	case STEP(FORGET):
		return forget(monitor, exchange, &submission);
	default:
		return FAIL(&exchange->problem, INVALID, MISROUTED);
	}
}
