// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Deciding whether data may flow
 */

#include "ask.h"
#include "defer.h"
#include "event.h"
#include "exec.h"
#include "flow.h"
#include "meter.h"
#include "recent.h"
#include "refusal.h"
#include "reserve.h"

/* Holding no lock that others could need, and with no system call to restart. */
static bool may_wait_here(void)
{
	const struct citadel_task *task = citadel_task(current);

	return task->proposed || (current->in_execve && !task->next_space);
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

/*
 * Finds the answer to @question. Returns 0, -ERESTARTNOINTR if it will be there
 * when the system call is restarted, or -EACCES and a @reason. Under a plan, a
 * question that has no answer gives -EINPROGRESS.
 */
static int answer_for(const struct citadel_question *question, struct citadel_answer *answer,
		      const char **reason)
{
	while (!citadel_cache_find(question, answer)) {
		int err = -ENOTCONN;

		if (citadel_task(current)->plan) {
			citadel_plan_to_ask(citadel_task(current)->plan, question);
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

/* Returns as answer_for() does, but 0 only if the task may go ahead now. */
static int take_on(const struct citadel_question *question, const struct citadel_label *label,
		   const char **reason)
{
	const struct citadel_task *task = citadel_task(current);

	if (task->plan) {
		task->plan->taints = true;
		return -EACCES;
	}
	if (current->in_execve && task->next_space)
		return citadel_taint_exec(label, reason);
	return may_wait_here() ? -EACCES : citadel_defer(question, reason);
}

/* The monitor is troubled only when the user has no turn left. */
static int pursue_metered(const struct citadel_question *question, struct citadel_answer *answer)
{
	const char *reason;
	int err;

	if (citadel_take_turn()) {
		*answer = (struct citadel_answer){};
		return 0;
	}
	err = answer_for(question, answer, &reason);
	if (err == -EACCES || (!err && answer->verdict != CITADEL_VERDICT_ALLOW))
		return citadel_wait_for_turn();
	return err;
}

/* For a question that no reservation allows. Returns as citadel_check() does. */
static noinline int pursue(const struct citadel_question *question,
			   const struct citadel_object *object, struct citadel_answer *answer)
{
	const char *reason = NULL;
	int err;

	if (object->manner == CITADEL_METERED)
		return pursue_metered(question, answer);

	err = answer_for(question, answer, &reason);
	if (!err && answer->verdict == CITADEL_VERDICT_TAINT && object->manner == CITADEL_PLAIN)
		err = take_on(question, answer->label, &reason);
	else if (!err && answer->verdict != CITADEL_VERDICT_ALLOW)
		err = -EACCES;

	if (err == -EACCES)
		note_refusal(question, object, reason);
	return err;
}

static int check_one(const struct citadel_object *object, enum citadel_operation operation)
{
	struct citadel_question question;
	struct citadel_answer answer;

	citadel_current_subject(&question.subject);
	question.object = object->label;
	question.place = object->place;
	question.operation = operation;

	if (likely(citadel_find_ruling(&question, &answer) &&
		   answer.verdict == CITADEL_VERDICT_ALLOW)) {
		if (object->found.file && !is_trial())
			citadel_remember_file(object, &question, answer.era);
		else if (object->peer && !is_trial())
			citadel_remember_peer(&question, answer.era);
	} else {
		int err = pursue(&question, object, &answer);

		if (err)
			return err;
	}

	/* What a plan reserves is checked again when it is used. A mapping is not. */
	if (unlikely(answer.report) && object->manner == CITADEL_PLAIN &&
	    !citadel_task(current)->plan)
		citadel_report_permitted(&question, object);
	if (operation == CITADEL_OP_CREATE) {
		struct citadel_task *task = citadel_task(current);

		task->creation.subject = question.subject.label;
		task->creation.directory = object->label;
		task->creation.label = answer.label;
	}
	return 0;
}

/**
 * citadel_check() - Decide whether the current task may use an object
 * @object: the object, whose label is not a mark
 * @operations: all that the use amounts to
 *
 * It sleeps only in an exec and while a label change is weighed, so other
 * callers may hold any lock. They must have changed nothing yet.
 *
 * Return: 0, -EACCES, or -ERESTARTNOINTR if the monitor is to be asked first.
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
			operations & CITADEL_LOOKUP ? CITADEL_OP_LOOKUP : __ffs(operations);
		int err;

		static_assert(CITADEL_READ < CITADEL_WRITE && CITADEL_WRITE < CITADEL_CREATE);
		operations &= ~BIT(next);
		if (citadel_rule_allows(citadel_acting_space()->label, object->label, BIT(next)))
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

/* For what those with @label can notice, of an object that has no place. */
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
		.operation = CITADEL_OP_HOLD,
	};
}

/* As citadel_check(), but -EXDEV if the file is less secret than the directory. */
int citadel_check_holds(const struct citadel_label *directory, const struct citadel_label *file)
{
	struct citadel_question question = hold_question(directory, file);
	struct citadel_answer answer;
	const char *reason;

	if (!directory)
		return 0;
	return answer_for(&question, &answer, &reason) ?:
	       (answer.verdict == CITADEL_VERDICT_ALLOW ? 0 : -EXDEV);
}

/* Records a refusal that is the kernel's own. @reason must last for ever. */
int citadel_refuse(const struct citadel_object *object, int err, const char *reason)
{
	struct citadel_question question = { .object = object->label };

	citadel_current_subject(&question.subject);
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
		struct citadel_answer answer;

		if (!citadel_pair_allows(other, one) && !citadel_cache_find(&question, &answer) &&
		    citadel_ask(&question))
			return;
		swap(one, other);
	}
}
