// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Asking the monitor, and waiting
 *
 * A question or a relayed request lives on the stack of the task that waits for
 * it. Each user may have only a few before the monitor at once, and the rest
 * wait behind those, so that a flood delays its own user and nobody else. A
 * question that the user has pending already is not asked again, but follows it.
 */

#include <linux/completion.h>
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/mutex.h>
#include <linux/sched/signal.h>
#include <linux/timekeeping.h>
#include <linux/wait.h>

#include "link/audit.h"
#include "link/lease.h"
#include "link/link.h"
#include "state/delegation.h"
#include "state/named_file.h"
#include "state/task.h"
#include "upcalls.h"

/* What one user has pending, to be signed or otherwise. It exists only while there is something. */
struct account {
	struct list_head node;
	kuid_t user;
	bool signing;
	unsigned int pending;
	/* Those beyond the first CITADEL_MAX_IN_FLIGHT, or CITADEL_MAX_SIGNING. */
	struct list_head backlog;
};

struct pending {
	/* In its account's backlog, in unsent, in sent, or among another's followers. */
	struct list_head node;
	struct list_head followers;
	/* In questions, if it is one and no follower. */
	struct hlist_node equal;
	/* NULL for a follower. */
	struct account *account;
	bool in_flight;
	u64 id;
	unsigned long epoch;
	struct citadel_subject subject;
	const struct group_info *groups;
	kuid_t user;
	const struct citadel_domain *domain;
	/* Either a question, or a request and room for its reply. */
	const struct citadel_question *question;
	struct citadel_pb_relay *relay;
	struct citadel_relayed *relayed;
	int err;
	struct completion settled;
};

/* Guards all below. Never held while waiting or touching user memory. */
static DEFINE_MUTEX(queue_lock);
static LIST_HEAD(accounts);
static LIST_HEAD(unsent);
static LIST_HEAD(sent);
static DEFINE_HASHTABLE(questions, CITADEL_QUESTION_HASH_BITS);
static u64 last_id, question_count;
static bool connected, checkpoint_sent;
/*
 * An enclave cannot tell whether the host has put back an older copy of its store.
 * The kernel outlives it, and so keeps a note of how far the store had got.
 */
static u8 checkpoint[CITADEL_MAX_CHECKPOINT];
static size_t checkpoint_len;

static struct account *get_account(kuid_t user, bool signing)
{
	struct account *account;

	list_for_each_entry(account, &accounts, node)
		if (uid_eq(account->user, user) && account->signing == signing)
			return account;

	account = kzalloc(sizeof(*account), GFP_KERNEL);
	if (account) {
		account->user = user;
		account->signing = signing;
		INIT_LIST_HEAD(&account->backlog);
		list_add(&account->node, &accounts);
	}
	return account;
}

static void launch(struct pending *pending)
{
	pending->in_flight = true;
	list_move_tail(&pending->node, &unsent);
	citadel_wake_link();
}

/* The waiter may return, and @pending vanish, as soon as this completes it. */
static void finish(struct pending *pending, int err)
{
	pending->err = err;
	complete(&pending->settled);
}

/* Returns whether @pending needs no asking: its answer has come, or will with another's. */
static bool follow(struct pending *pending, kuid_t user, u32 hash)
{
	struct citadel_reservation reservation;
	struct pending *first;

	if (citadel_cache_find(pending->question, &reservation)) {
		finish(pending, 0);
		return true;
	}
	hash_for_each_possible(questions, first, equal, hash) {
		if (uid_eq(first->account->user, user) &&
		    !memcmp(first->question, pending->question, sizeof(*first->question))) {
			list_add_tail(&pending->node, &first->followers);
			return true;
		}
	}
	return false;
}

static int enqueue(struct pending *pending)
{
	const struct citadel_question *question = pending->question;
	u32 hash = question ? jhash2((const u32 *)question, sizeof(*question) / 4, 0) : 0;
	bool signing = !question && pending->relay->action == CITADEL_ACTION_SIGN;

	guard(mutex)(&queue_lock);
	if (question && follow(pending, pending->user, hash))
		return 0;
	pending->account = get_account(pending->user, signing);
	if (!pending->account)
		return -ENOMEM;

	if (question)
		hash_add(questions, &pending->equal, hash);
	pending->id = ++last_id;
	list_add_tail(&pending->node, &pending->account->backlog);
	if (++pending->account->pending <= (signing ? CITADEL_MAX_SIGNING : CITADEL_MAX_IN_FLIGHT))
		launch(pending);
	return 0;
}

/* For one that is no follower. Its followers get the same outcome. */
static void settle(struct pending *pending, int err)
{
	struct account *account = pending->account;
	struct pending *follower, *next;

	lockdep_assert_held(&queue_lock);
	list_del(&pending->node);
	hash_del(&pending->equal);
	if (!--account->pending) {
		list_del(&account->node);
		kfree(account);
	} else if (pending->in_flight && !list_empty(&account->backlog)) {
		launch(list_first_entry(&account->backlog, struct pending, node));
	}
	list_for_each_entry_safe(follower, next, &pending->followers, node)
		finish(follower, err);
	finish(pending, err);
}

/* Its waiter gives up. The first follower, which has time left, takes its place. */
static void withdraw(struct pending *pending, int err)
{
	struct pending *heir = list_first_entry_or_null(&pending->followers, struct pending, node);

	pending->err = err;
	if (!pending->account) {
		list_del(&pending->node);
	} else if (!heir) {
		settle(pending, err);
	} else {
		list_del(&heir->node);
		list_splice(&pending->followers, &heir->followers);
		list_replace(&pending->node, &heir->node);
		hlist_add_behind(&heir->equal, &pending->equal);
		hash_del(&pending->equal);
		heir->account = pending->account;
		heir->in_flight = pending->in_flight;
		heir->id = pending->id;
		heir->epoch = pending->epoch;
	}
}

static int submit(struct pending *pending)
{
	might_sleep();
	pending->domain = citadel_current_domain();
	if (pending->domain->is_monitor)
		return -EDEADLK;

	/* Else it is for another process, and says whose it is. */
	if (!pending->groups) {
		pending->groups = current_real_cred()->group_info;
		pending->user = citadel_current_account();
	}
	INIT_LIST_HEAD(&pending->followers);
	init_completion(&pending->settled);
	return enqueue(pending);
}

static int await(struct pending *pending, unsigned long timeout)
{
	long left = wait_for_completion_killable_timeout(&pending->settled, timeout);

	if (left <= 0) {
		guard(mutex)(&queue_lock);
		if (!completion_done(&pending->settled))
			withdraw(pending, left ? -EINTR : -ETIMEDOUT);
	}
	return pending->err;
}

/**
 * citadel_ask() - Have the monitor decide a question about the current task
 * @question: the question
 *
 * Context: Sleeps, killably and for at most `wait_seconds`. The caller holds no lock
 * that other tasks could need.
 * Return: 0 once the answer has been put in the cache, or an error that
 * citadel_ask_failure() can put in words.
 */
int citadel_ask(const struct citadel_question *question)
{
	struct pending pending = { .question = question };

	if (!citadel_lease_is_live())
		return -ENOTCONN;
	return submit(&pending) ?: await(&pending, citadel_wait_jiffies());
}

/* As citadel_ask(), with all the questions before the monitor together. */
int citadel_ask_all(const struct citadel_question *list, unsigned int count)
{
	struct pending *all __free(kfree) = kcalloc(count, sizeof(*all), GFP_KERNEL_ACCOUNT);
	unsigned int submitted = 0;
	int err = 0;

	if (!all)
		return -ENOMEM;
	if (!citadel_lease_is_live())
		return -ENOTCONN;
	while (!err && submitted < count) {
		all[submitted].question = &list[submitted];
		err = submit(&all[submitted]);
		submitted += !err;
	}
	/* After one failure the rest are only withdrawn. */
	for (unsigned int i = 0; i < submitted; i++) {
		int outcome = await(&all[i], err ? 0 : citadel_wait_jiffies());

		err = err ?: outcome;
	}
	return err;
}

static int exchange(struct pending *pending, struct citadel_relayed *relayed, unsigned long timeout)
{
	struct citadel_relayed new = {};
	int err;

	if (!citadel_is_connected() && !citadel_lease_is_live())
		return -ENOTCONN;
	pending->relayed = &new;
	err = submit(pending) ?: await(pending, timeout);
	pending->relayed = NULL;
	if (err)
		return err;
	citadel_relayed_free(relayed);
	*relayed = new;
	return 0;
}

/**
 * citadel_relay() - Send a client's request to the monitor, and wait for the reply
 * @relay: the request, which this stamps with who the current task is
 * @relayed: gets the reply, in place of any that it had
 *
 * Context: As for citadel_ask(), but a step of an apply may take CITADEL_APPLY_WAIT_MS.
 * Return: 0, or an error that citadel_ask_failure() can put in words.
 */
int citadel_relay(struct citadel_pb_relay *relay, struct citadel_relayed *relayed)
{
	struct pending pending = { .relay = relay };
	unsigned long timeout = citadel_wait_jiffies();

	if (relay->action == CITADEL_ACTION_APPLY && relay->admin && citadel_is_connected())
		timeout = msecs_to_jiffies(CITADEL_APPLY_WAIT_MS);

	pending.subject = citadel_current_subject();
	relay->caller.stripped = citadel_current_domain()->stripped;
	return exchange(&pending, relayed, timeout);
}

/* As citadel_relay(), but stamped with who @caller was. The current task holds no delegation. */
int citadel_relay_for(const struct citadel_audit_data *caller, struct citadel_pb_relay *relay,
		      struct citadel_relayed *relayed)
{
	struct pending pending = {
		.relay = relay,
		.subject = caller->question.subject,
		.groups = caller->groups,
		.user = caller->account,
	};

	relay->caller.stripped = true;
	return exchange(&pending, relayed, citadel_wait_jiffies());
}

const char *citadel_ask_failure(int err)
{
	switch (err) {
	case -ENOTCONN:
		return "no monitor is running, and there is no lease";
	case -ETIMEDOUT:
		return "the monitor did not answer in time";
	case -EIO:
		return "the monitor cannot write to its store; its disk may be full";
	case -ECONNRESET:
		return "the monitor stopped midway";
	case -EDEADLK:
		return "the monitor cannot wait for itself";
	case -ENOSPC:
		return "the kernel's table of labels is full";
	case -ENOMEM:
		return "the kernel is out of memory";
	case -EINTR:
		return "the process was killed";
	default:
		return "the monitor's answer made no sense";
	}
}

u64 citadel_question_count(void)
{
	return READ_ONCE(question_count);
}

bool citadel_is_connected(void)
{
	return READ_ONCE(connected);
}

/* Returns false if there is a monitor already. */
bool citadel_connect(void)
{
	guard(mutex)(&queue_lock);
	if (connected)
		return false;
	WRITE_ONCE(connected, true);
	checkpoint_sent = false;
	citadel_lease_reconnect();
	return true;
}

/* What this monitor left unanswered goes to the next one. */
void citadel_disconnect(void)
{
	struct pending *pending, *next;

	guard(mutex)(&queue_lock);
	WRITE_ONCE(connected, false);
	citadel_lease_disconnect();
	citadel_named_files_abandon();
	list_splice_init(&sent, &unsent);
	/* But an apply cannot be taken up midway, and its wait is long. */
	list_for_each_entry_safe(pending, next, &unsent, node)
		if (pending->relay && pending->relay->action == CITADEL_ACTION_APPLY)
			settle(pending, -ECONNRESET);
	citadel_wake_link();
}

static long idle_time(void)
{
	guard(mutex)(&queue_lock);
	if (!connected || !list_empty(&unsent))
		return 0;
	return min(citadel_renew_due_in(), citadel_events_due_in());
}

/* Returns 0 when there may be something to send, or -ERESTARTSYS. */
int citadel_wait_for_records(void)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	long timeout;

	add_wait_queue(&citadel_link_wait, &wait);
	while ((timeout = idle_time()) && !signal_pending(current))
		wait_woken(&wait, TASK_INTERRUPTIBLE, timeout);
	remove_wait_queue(&citadel_link_wait, &wait);
	return timeout ? -ERESTARTSYS : 0;
}

static int send_pending(struct citadel_buffer *out, const struct pending *pending)
{
	static struct citadel_pb_kernel_record record;
	static u8 delegations[CITADEL_MAX_HELD];
	static struct citadel_groups room;
	struct citadel_buffer held = { delegations, sizeof(delegations) };

	lockdep_assert_held(&queue_lock);
	memset(&record, 0, sizeof(record));
	if (pending->question) {
		citadel_question_to_pb(&record.question, &room, pending->question,
				       pending->groups);
		citadel_account_to_pb(&record.question.subject, pending->account->user);
		record.question.id = pending->id;
		record.question.can_report = true;
		/* By the coarse clock, an `until` that ended the last epoch could be to come. */
		record.question.time = ktime_divns(ktime_get_real(), NSEC_PER_SEC);
	} else {
		record.relay = *pending->relay;
		record.relay.present = true;
		record.relay.id = pending->id;
		citadel_subject_to_pb(&record.relay.caller, &room, &pending->subject,
				      pending->groups);
		citadel_account_to_pb(&record.relay.caller, pending->account->user);
		record.relay.caller.stripped = pending->relay->caller.stripped;
		citadel_encode_delegations(&held, pending->domain);
		record.relay.caller.delegations = (struct citadel_bytes){ held.data, held.len };
	}
	return citadel_pb_append(out, &citadel_kernel_record_table, &record);
}

/* Fills @out with a ToMonitor, which may be empty. */
void citadel_send_records(struct citadel_buffer *out)
{
	/* Events left no room for the first in line, so it has the next frame to itself. */
	static bool crowded;
	/* Too large for the stack. */
	static struct citadel_pb_kernel_record record;
	struct pending *pending, *next;
	unsigned long epoch;

	guard(mutex)(&queue_lock);
	memset(&record, 0, sizeof(record));
	if (!checkpoint_sent) {
		checkpoint_sent = true;
		record.checkpoint.present = true;
		record.checkpoint.data = (struct citadel_bytes){ checkpoint, checkpoint_len };
		WARN_ON_ONCE(citadel_pb_append(out, &citadel_kernel_record_table, &record));
		return;
	}
	epoch = citadel_renew(&record.renew);
	if (record.renew.present)
		WARN_ON_ONCE(citadel_pb_append(out, &citadel_kernel_record_table, &record));
	/* First, so that whoever asks for the log's end finds what they did before. */
	if (!crowded)
		citadel_send_events(out);
	crowded = !list_empty(&unsent);

	list_for_each_entry_safe(pending, next, &unsent, node) {
		if (send_pending(out, pending)) {
			if (WARN_ON_ONCE(!out->len))
				settle(pending, -EMSGSIZE);
			break;
		}
		crowded = false;
		pending->epoch = epoch;
		list_move_tail(&pending->node, &sent);
		if (pending->question)
			WRITE_ONCE(question_count, question_count + 1);
	}
}

/* Returns NULL if the waiter has given up. */
static struct pending *find_sent(u64 id)
{
	struct pending *pending;

	list_for_each_entry(pending, &sent, node)
		if (pending->id == id)
			return pending;
	return NULL;
}

static int receive_answer(const struct citadel_pb_answer *pb)
{
	struct pending *pending = find_sent(pb->id);
	struct citadel_reservation reservation;

	if (!pending)
		return 0;
	if (!pending->question || pb->verdict > CITADEL_VERDICT_TAINT)
		return -EBADMSG;

	if (pending->epoch != citadel_epoch()) {
		/* It crossed the end of an epoch, so ask again. */
		launch(pending);
		return 0;
	}
	/* Pairs with the barrier between a lapse and the end of its epoch. */
	smp_rmb();
	if (!citadel_lease_is_live()) {
		settle(pending, -ENOTCONN);
		return 0;
	}

	if (pb->passing) {
		settle(pending, -EIO);
		return 0;
	}

	reservation.verdict = pb->verdict;
	reservation.report = pb->report;
	reservation.label = citadel_label_from_id(pb->label);
	reservation.epoch = pending->epoch;
	if (!IS_ERR(reservation.label))
		citadel_cache_add(pending->question, &reservation, pb->unconditional);
	settle(pending, PTR_ERR_OR_ZERO(reservation.label));
	return 0;
}

/* @record holds a reply in @bytes. It is decoded again, from a copy. */
static int receive_reply(struct citadel_pb_monitor_record *record, struct citadel_bytes bytes)
{
	struct pending *pending = find_sent(record->reply.id);
	struct citadel_relayed *relayed;

	if (!pending)
		return 0;
	if (!pending->relay || record->reply.body.len > CITADEL_MAX_BODY)
		return -EBADMSG;

	relayed = pending->relayed;
	relayed->storage = kvmemdup(bytes.data, bytes.len, GFP_KERNEL);
	if (!relayed->storage) {
		settle(pending, -ENOMEM);
		return 0;
	}
	bytes.data = relayed->storage;
	WARN_ON_ONCE(citadel_pb_decode(bytes, &citadel_monitor_record_table, record));
	relayed->reply = record->reply;
	/* With no lease, nothing bounds how old it is. No epoch has the number 0. */
	relayed->epoch = citadel_lease_is_live() ? pending->epoch : 0;
	settle(pending, 0);
	return 0;
}

static int receive_checkpoint(struct citadel_bytes data)
{
	if (!data.len || data.len > sizeof(checkpoint))
		return -EBADMSG;
	checkpoint_len = data.len;
	memcpy(checkpoint, data.data, data.len);
	return 0;
}

static int receive_record(struct citadel_bytes bytes)
{
	struct citadel_pb_monitor_record record;
	int err = citadel_pb_decode(bytes, &citadel_monitor_record_table, &record);

	if (err)
		return err;
	if (record.lease.present + record.answer.present + record.reply.present +
	    record.named_file.present + record.epoch.present + record.checkpoint.present != 1)
		return -EBADMSG;

	guard(mutex)(&queue_lock);
	if (record.answer.present)
		return receive_answer(&record.answer);
	if (record.reply.present)
		return receive_reply(&record, bytes);
	if (record.named_file.present)
		return citadel_named_files_stage(&record.named_file);
	if (record.checkpoint.present)
		return receive_checkpoint(record.checkpoint.data);
	if (record.lease.present) {
		citadel_lease_granted(&record.lease);
		citadel_wake_link();
		return 0;
	}
	err = citadel_named_files_commit();
	if (!err)
		citadel_set_epoch(record.epoch.id);
	return err;
}

/* Acts on a ToKernel. After an error the session cannot go on. */
int citadel_receive_records(struct citadel_bytes in)
{
	struct citadel_bytes bytes;
	int err;

	while ((err = citadel_pb_next(&in, &bytes)) > 0) {
		err = receive_record(bytes);
		if (err)
			break;
	}
	return err;
}
