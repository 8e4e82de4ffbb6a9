// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Deciding whether data may flow
 */

#include "decide/defer.h"
#include "decide/flow.h"
#include "decide/recent.h"
#include "decide/refusal.h"
#include "link/audit.h"
#include "link/link.h"
#include "state/output.h"
#include "upcalls.h"

/* Holding no lock that others could need, and with no system call to restart. */
static bool may_wait_here(void)
{
	const struct citadel_task *task = citadel_task(current);

	return task->proposed || (current->in_execve && !task->next_domain);
}

/* Whether the task is only finding out what would happen, and has been refused nothing. */
static bool is_trial(void)
{
	return citadel_task(current)->proposed || citadel_task(current)->plan;
}

static void note_refusal(const struct citadel_question *question,
			 const struct citadel_object *object, const char *reason)
{
	if (object->manner != CITADEL_PLAIN || is_trial())
		return;
	citadel_task(current)->refused = true;
	citadel_record_refusal(question, object, reason);
}

/* One that finds no room comes up again in the next round. */
static void plan_to_ask(struct citadel_plan *plan, const struct citadel_question *question)
{
	for (unsigned int i = 0; i < plan->count; i++)
		if (!memcmp(&plan->questions[i], question, sizeof(*question)))
			return;
	if (plan->count < ARRAY_SIZE(plan->questions))
		plan->questions[plan->count++] = *question;
}

/*
 * Finds the reservation for @question. Returns 0, -ERESTARTNOINTR if it will be
 * there when the system call is restarted, or -EACCES and a @reason. Under a plan, a
 * question that has no answer gives -EINPROGRESS.
 */
static int reserve(const struct citadel_question *question, struct citadel_reservation *reservation,
		   const char **reason)
{
	while (!citadel_cache_find(question, reservation)) {
		int err = -ENOTCONN;

		if (citadel_task(current)->plan) {
			plan_to_ask(citadel_task(current)->plan, question);
			return -EINPROGRESS;
		}
		if (may_wait_here())
			err = citadel_ask(question);
		else if (citadel_lease_is_live())
			return citadel_defer(question, reason);
		if (err) {
			citadel_task(current)->unanswered = err;
			*reason = citadel_ask_failure(err);
			return -EACCES;
		}
	}
	return 0;
}

/* Returns as reserve() does, but 0 only if the task may go ahead now. */
static int take_on(const struct citadel_question *question, const struct citadel_label *label,
		   const char **reason)
{
	const struct citadel_task *task = citadel_task(current);

	if (task->plan) {
		task->plan->taints = true;
		return -EACCES;
	}
	if (current->in_execve && task->next_domain)
		return citadel_taint_exec(label, reason);
	return may_wait_here() ? -EACCES : citadel_defer(question, reason);
}

/* The monitor is troubled only when the user has no turn left. */
static int pursue_metered(const struct citadel_question *question,
			  struct citadel_reservation *reservation)
{
	const char *reason;
	int err;

	if (citadel_take_turn()) {
		*reservation = (struct citadel_reservation){};
		return 0;
	}
	err = reserve(question, reservation, &reason);
	if (err == -EACCES || (!err && reservation->verdict != CITADEL_VERDICT_ALLOW))
		return citadel_wait_for_turn();
	return err;
}

/* For a question that no reservation allows. Returns as citadel_check() does. */
static int pursue(const struct citadel_question *question, const struct citadel_object *object,
		  struct citadel_reservation *reservation)
{
	const char *reason = NULL;
	int err;

	if (object->manner == CITADEL_METERED)
		return pursue_metered(question, reservation);

	err = reserve(question, reservation, &reason);
	if (!err && reservation->verdict == CITADEL_VERDICT_TAINT &&
	    object->manner == CITADEL_PLAIN)
		err = take_on(question, reservation->label, &reason);
	else if (!err && reservation->verdict != CITADEL_VERDICT_ALLOW)
		err = -EACCES;

	if (err == -EACCES)
		note_refusal(question, object, reason);
	return err;
}

/*
 * One reservation serves every run's output of a kind, so the log is told where each
 * leads. If there is no room for that now, a later write may try again.
 */
static void note_output(const struct citadel_question *question,
			const struct citadel_object *object)
{
	const struct citadel_label **logged = citadel_output_logged(object->dest.output);
	const struct citadel_label *label = question->subject.label;

	if (READ_ONCE(*logged) == label || is_trial() ||
	    citadel_rule_allows(label, object->label, CITADEL_WRITE) || !citadel_has_event_room())
		return;
	WRITE_ONCE(*logged, label);
	citadel_report_use(CITADEL_EVENT_OUTPUT, question, object);
}

static int check_one(const struct citadel_object *object, enum citadel_operation operation)
{
	struct citadel_question question;
	struct citadel_reservation reservation;

	/* Whatever its integrity tags, it needs the host's settings. Its sockets need passes. */
	if (unlikely(citadel_current_domain()->is_worker) && !object->label &&
	    operation == CITADEL_OPERATION_READ && object->dentry)
		return 0;

	question.subject = citadel_current_subject();
	question.object = object->label;
	question.dest = object->dest;
	question.operation = operation;

	if (likely(citadel_cache_find_whole(&question, &reservation) &&
		   reservation.verdict == CITADEL_VERDICT_ALLOW)) {
		if (object->found.file && !is_trial())
			citadel_remember_file(object, &question, reservation.epoch);
		else if (object->peer && !is_trial())
			citadel_remember_peer(&question, reservation.epoch);
	} else {
		int err = pursue(&question, object, &reservation);

		if (err)
			return err;
	}

	/* What a plan reserves is checked again when it is used. A mapping is not. */
	if (unlikely(reservation.report) && object->manner == CITADEL_PLAIN &&
	    !citadel_task(current)->plan)
		citadel_report_use(CITADEL_EVENT_PERMITTED, &question, object);
	else if (object->dest.output && operation == CITADEL_OPERATION_WRITE &&
		 object->manner == CITADEL_PLAIN)
		note_output(&question, object);
	if (operation == CITADEL_OPERATION_CREATE) {
		struct citadel_task *task = citadel_task(current);

		task->creation.subject = question.subject.label;
		task->creation.directory = object->label;
		task->creation.label = reservation.label;
	}
	return 0;
}

/**
 * citadel_check() - Decide whether the current task may use an object
 * @object: the object, whose label is not a mark
 * @operations: all that the use amounts to
 *
 * The caller must have changed nothing yet, since its system call may be restarted.
 *
 * Context: It sleeps only in an exec and while a label change is weighed. Other
 * callers may hold any lock.
 * Return: 0, -EACCES, or -ERESTARTNOINTR if the monitor is to be asked first. That is
 * -EINTR in an io_uring worker and -EINPROGRESS under a plan. A metered use that cannot
 * wait gives -EBUSY.
 */
int citadel_check(const struct citadel_object *object, unsigned long operations)
{
	if (citadel_task(current)->internal)
		return 0;
	if (WARN_ON_ONCE(citadel_is_mark(object->label)))
		return -EACCES;

	while (operations) {
		/* Looking and reading come first, since they may change the label that writes. */
		enum citadel_operation next =
			operations & CITADEL_LOOKUP ? CITADEL_OPERATION_LOOKUP : __ffs(operations);
		int err;

		static_assert(CITADEL_READ < CITADEL_WRITE && CITADEL_WRITE < CITADEL_CREATE);
		operations &= ~BIT(next);
		if (citadel_rule_allows(citadel_acting_domain()->label, object->label, BIT(next)))
			continue;
		err = check_one(object, next);
		if (err)
			return err;
	}
	return 0;
}

int citadel_check_named(const struct citadel_label *label, const char *name,
			unsigned long operations)
{
	return citadel_check(&(struct citadel_object){ .label = label, .name = name }, operations);
}

/* For what those with @label can notice, of an object that has no destination. */
int citadel_meter_label(const struct citadel_label *label, const char *name)
{
	return citadel_may_signal(label) ? 0 : citadel_check(&(struct citadel_object){
		.label = label,
		.name = name,
		.manner = CITADEL_METERED,
	}, CITADEL_WRITE);
}

static struct citadel_question hold_question(const struct citadel_label *directory,
					     const struct citadel_label *file)
{
	return (struct citadel_question){
		.subject = { .label = file, .uid = INVALID_UID, .gid = INVALID_GID },
		.object = directory,
		.operation = CITADEL_OPERATION_HOLD,
	};
}

/* As citadel_check(), but -EXDEV if the file is less secret than the directory. */
int citadel_check_holds(const struct citadel_label *directory, const struct citadel_label *file)
{
	struct citadel_question question = hold_question(directory, file);
	struct citadel_reservation reservation;
	const char *reason;

	if (!directory)
		return 0;
	return reserve(&question, &reservation, &reason) ?:
	       (reservation.verdict == CITADEL_VERDICT_ALLOW ? 0 : -EXDEV);
}

/**
 * citadel_raise() - Find the label that has another's secrecy tags as well
 * @label: a label, or a mark, which stays as it is
 * @floor: the label whose secrecy tags are to be added
 *
 * Context: As citadel_check().
 * Return: the label, or an ERR_PTR() with one of citadel_check()'s errors.
 */
const struct citadel_label *citadel_raise(const struct citadel_label *label,
					  const struct citadel_label *floor)
{
	struct citadel_question question = { .object = label, .operation = CITADEL_OPERATION_JOIN };
	struct citadel_reservation reservation;
	const char *reason;
	int err;

	if (citadel_is_mark(label) || citadel_covers(label, floor))
		return label;

	/* A label that is new counts against this user's quota. */
	question.subject = citadel_current_subject();
	question.subject.label = floor;
	err = reserve(&question, &reservation, &reason);
	if (err)
		return ERR_PTR(err);
	return reservation.verdict == CITADEL_VERDICT_ALLOW ? reservation.label : ERR_PTR(-EACCES);
}

/* Records a refusal that is the kernel's own. @reason must last for ever. */
int citadel_refuse(const struct citadel_object *object, int err, const char *reason)
{
	struct citadel_question question = { .object = object->label };

	question.subject = citadel_current_subject();
	/* The monitor can say why there is no tunnel. */
	if (object->dest.kind == CITADEL_DESTINATION_PEER)
		question.dest = object->dest;
	note_refusal(&question, object, reason);
	return err;
}

/*
 * Has the flow rule between two labels cached, both ways, for the sake of hooks
 * whose callers drop the error and so cannot be restarted. May sleep.
 */
void citadel_learn_pair(const struct citadel_label *one, const struct citadel_label *other)
{
	for (int i = 0; i < 2; i++) {
		struct citadel_question question = hold_question(one, other);
		struct citadel_reservation reservation;

		if (!citadel_pair_allows(other, one) &&
		    !citadel_cache_find(&question, &reservation) && citadel_ask(&question))
			return;
		swap(one, other);
	}
}
