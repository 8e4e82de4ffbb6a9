// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Delegated privileges
 *
 * The monitor says whether a privilege may be given, and what it is. The kernel
 * keeps it, since only the kernel sees processes end, and shows it to the monitor
 * with each of the receiver's requests. One that was passed on rests on the one
 * that it came from, and is void once anything in that chain has been taken back.
 */

#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "compat.h"
#include "state/delegation.h"
#include "state/task.h"

/* The most that a Delegation takes beside its privilege. */
#define ENCODING_OVERHEAD	17

struct delegation {
	/*
	 * In the receiver's domain and in the giver's, which each hold a reference. It stays
	 * in the giver's whatever the receiver does, or the giver could watch it go.
	 */
	struct hlist_node held, given;
	/* Holds a reference. */
	struct delegation *basis;
	unsigned int users;
	bool taken_back;
	/* The giver's name for it. Serials would tell it of other processes' doings. */
	u64 number, serial;
	/* The giver's, when it gave. */
	kuid_t account;
	const struct citadel_label *label;
	/* The receiver, as the giver knows it. */
	pid_t peer;
	size_t len;
	u8 privilege[] __counted_by(len);
};

/* Guards all delegations, and each domain's lists of them. Domains are freed in softirqs. */
static DEFINE_SPINLOCK(delegation_lock);
static u64 last_serial;
static atomic_long_t take_backs;

/* Takes @delegation off the list that @node, which is part of it, is on. */
static void let_go(struct delegation *delegation, struct hlist_node *node)
{
	lockdep_assert_held(&delegation_lock);
	hlist_del_init(node);
	while (delegation && !--delegation->users) {
		struct delegation *basis = delegation->basis;

		kfree(delegation);
		delegation = basis;
	}
}

/* What was granted to a holder of delegations may be reused only while this stays the same. */
unsigned long citadel_take_backs(void)
{
	return atomic_long_read(&take_backs);
}

/* Returns the length of the chain that ends in @delegation, or 0 if it is void. */
static unsigned int live_length(const struct delegation *delegation)
{
	unsigned int length = 0;

	for (; delegation; delegation = delegation->basis, length++)
		if (delegation->taken_back)
			return 0;
	return length;
}

void citadel_encode_delegations(struct citadel_buffer *out, const struct citadel_domain *domain)
{
	const struct delegation *delegation;

	guard(spinlock_bh)(&delegation_lock);
	hlist_for_each_entry(delegation, &domain->held, held) {
		struct citadel_pb_delegation pb = {
			delegation->serial, { delegation->privilege, delegation->len }
		};

		if (live_length(delegation) &&
		    citadel_pb_append(out, &citadel_delegation_table, &pb))
			return;
	}
}

/* @to is the task's domain already, and may have been given something. */
void citadel_move_delegations(struct citadel_domain *from, struct citadel_domain *to)
{
	struct delegation *delegation;
	struct hlist_node *next;

	guard(spinlock_bh)(&delegation_lock);
	hlist_for_each_entry_safe(delegation, next, &from->held, held) {
		hlist_del(&delegation->held);
		hlist_add_head(&delegation->held, &to->held);
	}
	hlist_move_list(&from->given, &to->given);
	to->last_given = from->last_given;
	to->was_given |= from->was_given;
}

/* What the domain has given stays in force, and can no longer be taken back. */
void citadel_drop_delegations(struct citadel_domain *domain)
{
	struct delegation *delegation;
	struct hlist_node *next;

	/* Most domains have never had one, and need not take the lock. */
	if (!domain->last_given && !domain->was_given)
		return;
	guard(spinlock_bh)(&delegation_lock);
	hlist_for_each_entry_safe(delegation, next, &domain->given, given)
		let_go(delegation, &delegation->given);
	hlist_for_each_entry_safe(delegation, next, &domain->held, held)
		let_go(delegation, &delegation->held);
}

/* Also forgets what is void. */
static bool has_room(struct citadel_domain *receiver, const struct delegation *new)
{
	size_t all = new->len + ENCODING_OVERHEAD, own = all;
	struct delegation *delegation;
	struct hlist_node *next;

	hlist_for_each_entry_safe(delegation, next, &receiver->held, held) {
		if (!live_length(delegation)) {
			let_go(delegation, &delegation->held);
			continue;
		}
		all += delegation->len + ENCODING_OVERHEAD;
		if (uid_eq(delegation->account, new->account))
			own += delegation->len + ENCODING_OVERHEAD;
	}
	return own <= CITADEL_MAX_USER_HELD && all <= CITADEL_MAX_HELD;
}

static int fail(struct citadel_gift *gift, int err, const char *reason)
{
	gift->reason = reason;
	return err;
}

static int find_basis(struct citadel_gift *gift, struct delegation *new)
{
	struct delegation *basis;

	if (!gift->basis)
		return 0;
	hlist_for_each_entry(basis, &citadel_current_domain()->held, held)
		if (basis->serial == gift->basis)
			break;
	/* It has been taken back since the monitor saw it. */
	if (!basis || !live_length(basis))
		return -ERESTARTNOINTR;
	if (live_length(basis) >= CITADEL_MAX_CHAIN)
		return fail(gift, -EDQUOT, "the privilege has been passed on too often");
	new->basis = basis;
	return 0;
}

static int check_receiver(struct citadel_gift *gift, struct task_struct *task,
			  struct citadel_domain *receiver, const struct delegation *new)
{
	if (!pid_alive(task))
		return fail(gift, -ESRCH, "the process has ended");
	if (citadel_is_traced(task) || READ_ONCE(receiver->watched))
		return fail(gift, -EBUSY, "the receiver is being traced or watched");
	if (!has_room(receiver, new))
		return fail(gift, -EDQUOT, "the receiver holds too many delegations");
	return 0;
}

/* Returns 1 if it has taken @new over, 0 if nobody is to have it, or an error. */
static int install(struct citadel_gift *gift, struct task_struct *task, struct delegation *new)
{
	struct citadel_domain *giver = citadel_current_domain(), *receiver;
	int err;

	guard(rcu)();
	/* An exec that replaces the domain after this moves what was added to it. */
	guard(spinlock_bh)(&delegation_lock);
	receiver = citadel_task_domain(task);
	if (READ_ONCE(receiver->label) != gift->label)
		return -ERESTARTNOINTR;
	if (!gift->for_good && hlist_count_nodes(&giver->given) >= CITADEL_MAX_GIVEN)
		return fail(gift, -EDQUOT, "this process has too many delegations out");
	err = find_basis(gift, new);
	if (err)
		return err;

	err = check_receiver(gift, task, receiver, new);
	if (err && gift->may_tell)
		return err;

	if (!err && new->len) {
		new->serial = ++last_serial;
		WRITE_ONCE(receiver->was_given, true);
		hlist_add_head(&new->held, &receiver->held);
		new->users++;
	}
	if (!gift->for_good) {
		new->number = ++giver->last_given;
		gift->number = new->number;
		hlist_add_head(&new->given, &giver->given);
		new->users++;
	}
	if (new->users && new->basis)
		new->basis->users++;
	return !!new->users;
}

/**
 * citadel_delegate() - Give a privilege of the current task's to another process
 * @gift: what the monitor granted
 * @task: a thread of the receiver
 *
 * Context: May sleep.
 * Return: 0, -ERESTARTNOINTR if the monitor must be asked again, or another error.
 */
int citadel_delegate(struct citadel_gift *gift, struct task_struct *task)
{
	struct delegation *new;
	int ret;

	if (gift->privilege.len > CITADEL_MAX_PRIVILEGE)
		return -EBADMSG;
	new = kzalloc(struct_size(new, privilege, gift->privilege.len), GFP_KERNEL_ACCOUNT);
	if (!new)
		return -ENOMEM;
	new->account = citadel_current_account();
	new->label = citadel_current_label();
	new->peer = gift->peer;
	new->len = gift->privilege.len;
	memcpy(new->privilege, gift->privilege.data, new->len);
	ret = install(gift, task, new);
	if (ret <= 0)
		kfree(new);
	return min(ret, 0);
}

static struct delegation *find_given(u64 number)
{
	struct delegation *delegation;

	lockdep_assert_held(&delegation_lock);
	hlist_for_each_entry(delegation, &citadel_current_domain()->given, given)
		if (delegation->number == number)
			break;
	return delegation;
}

/*
 * Describes in @relay what the current task gave as @number, with the privilege in
 * @room. Returns 1, 0 if that has been taken back, or -ENOENT if there never was any.
 */
int citadel_describe_given(u64 number, struct citadel_pb_relay *relay,
			   u8 room[CITADEL_MAX_PRIVILEGE])
{
	const struct delegation *delegation;

	guard(spinlock_bh)(&delegation_lock);
	if (!number || number > citadel_current_domain()->last_given)
		return -ENOENT;
	delegation = find_given(number);
	if (!delegation)
		return 0;
	relay->object = citadel_label_id(delegation->label);
	relay->peer = delegation->peer;
	relay->privilege.len = delegation->len;
	relay->privilege.data = memcpy(room, delegation->privilege, delegation->len);
	return 1;
}

/* Ends what the current task gave as @number, and all that rests on it. */
void citadel_take_back(u64 number)
{
	struct delegation *delegation;

	guard(spinlock_bh)(&delegation_lock);
	delegation = find_given(number);
	if (!delegation)
		return;
	delegation->taken_back = true;
	atomic_long_inc(&take_backs);
	if (!hlist_unhashed(&delegation->held))
		let_go(delegation, &delegation->held);
	let_go(delegation, &delegation->given);
}
