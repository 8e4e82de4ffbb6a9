// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Delegated privileges
 *
 * The monitor says whether a privilege may be given, and what it is. The kernel
 * keeps it, since only the kernel sees processes end, and shows it to the monitor
 * with each of the receiver's requests. One that was passed on rests on the one
 * that it came from, and is void once anything in that chain has been taken back.
 */

#include <linux/file.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "compat.h"
#include "delegation.h"

/* The most that a Delegation takes beside its privilege. */
#define ENCODING_OVERHEAD	17

struct delegation {
	/*
	 * In the receiver's space and in the giver's, which each hold a reference. It stays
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

/* Guards all delegations, and each space's lists of them. Spaces are freed in softirqs. */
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

void citadel_encode_delegations(struct citadel_buffer *out, const struct citadel_space *space)
{
	const struct delegation *delegation;

	guard(spinlock_bh)(&delegation_lock);
	hlist_for_each_entry(delegation, &space->held, held) {
		struct citadel_pb_delegation pb = {
			delegation->serial, { delegation->privilege, delegation->len }
		};

		if (live_length(delegation) &&
		    citadel_pb_append(out, &citadel_delegation_table, &pb))
			return;
	}
}

/* @to is the task's space already, and may have been given something. */
void citadel_move_delegations(struct citadel_space *from, struct citadel_space *to)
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

/* What the space has given stays in force, and can no longer be taken back. */
void citadel_drop_delegations(struct citadel_space *space)
{
	struct delegation *delegation;
	struct hlist_node *next;

	/* Most spaces have never had one, and need not take the lock. */
	if (!space->last_given && !space->was_given)
		return;
	guard(spinlock_bh)(&delegation_lock);
	hlist_for_each_entry_safe(delegation, next, &space->given, given)
		let_go(delegation, &delegation->given);
	hlist_for_each_entry_safe(delegation, next, &space->held, held)
		let_go(delegation, &delegation->held);
}

/* Also forgets what is void. */
static bool has_room(struct citadel_space *receiver, const struct delegation *new)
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

static int find_basis(struct citadel_exchange *exchange, struct delegation *new)
{
	u64 serial = exchange->relayed.reply.basis;
	struct delegation *basis;

	if (!serial)
		return 0;
	hlist_for_each_entry(basis, &citadel_current_space()->held, held)
		if (basis->serial == serial)
			break;
	/* It has been taken back since the monitor saw it. */
	if (!basis || !live_length(basis))
		return -ERESTARTNOINTR;
	if (live_length(basis) >= CITADEL_MAX_CHAIN)
		return citadel_fail(exchange, -EDQUOT,
				    "the privilege has been passed on too often");
	new->basis = basis;
	return 0;
}

static int check_receiver(struct citadel_exchange *exchange, struct task_struct *task,
			  struct citadel_space *receiver, const struct delegation *new)
{
	if (!pid_alive(task))
		return citadel_fail(exchange, -ESRCH, "the process has ended");
	if (citadel_is_traced(task) || READ_ONCE(receiver->watched))
		return citadel_fail(exchange, -EBUSY, "the receiver is being traced or watched");
	if (!has_room(receiver, new))
		return citadel_fail(exchange, -EDQUOT, "the receiver holds too many delegations");
	return 0;
}

/* Returns 1 if it has taken @new over, 0 if nobody is to have it, or an error. */
static int install(struct citadel_exchange *exchange, struct task_struct *task,
		   const struct citadel_label *label, struct delegation *new)
{
	struct citadel_space *giver = citadel_current_space(), *receiver;
	bool for_good = exchange->request.for_good;
	int err;

	guard(rcu)();
	/* An exec that replaces the space after this moves what was added to it. */
	guard(spinlock_bh)(&delegation_lock);
	receiver = citadel_task_space(task);
	if (READ_ONCE(receiver->label) != label)
		return -ERESTARTNOINTR;
	if (!for_good && hlist_count_nodes(&giver->given) >= CITADEL_MAX_GIVEN)
		return citadel_fail(exchange, -EDQUOT,
				    "this process has too many delegations out");
	err = find_basis(exchange, new);
	if (err)
		return err;

	err = check_receiver(exchange, task, receiver, new);
	if (err && exchange->relayed.reply.may_tell)
		return err;

	if (!err && new->len) {
		new->serial = ++last_serial;
		WRITE_ONCE(receiver->was_given, true);
		hlist_add_head(&new->held, &receiver->held);
		new->users++;
	}
	if (!for_good) {
		new->number = ++giver->last_given;
		exchange->reply.delegation = new->number;
		hlist_add_head(&new->given, &giver->given);
		new->users++;
	}
	if (new->users && new->basis)
		new->basis->users++;
	return !!new->users;
}

static int delegate_to(struct citadel_exchange *exchange, struct task_struct *task)
{
	const struct citadel_bytes *privilege = &exchange->relayed.reply.privilege;
	const struct citadel_label *label = citadel_task_label(task);
	struct delegation *new;
	int ret;

	exchange->relay.object = citadel_label_id(label);
	exchange->relay.peer = task_tgid_vnr(task);
	ret = citadel_relay(&exchange->relay, &exchange->relayed);
	if (ret || !exchange->relayed.reply.granted)
		return ret;
	if (privilege->len > CITADEL_MAX_PRIVILEGE)
		return -EBADMSG;

	new = kzalloc(struct_size(new, privilege, privilege->len), GFP_KERNEL_ACCOUNT);
	if (!new)
		return -ENOMEM;
	new->account = citadel_current_account();
	new->label = citadel_current_label();
	new->peer = exchange->relay.peer;
	new->len = privilege->len;
	memcpy(new->privilege, privilege->data, new->len);
	ret = install(exchange, task, label, new);
	if (ret <= 0)
		kfree(new);
	return min(ret, 0);
}

int citadel_serve_delegate(struct citadel_exchange *exchange)
{
	struct file *file __free(fput) = fget(exchange->request.fd);
	struct pid *pid = file ? pidfd_pid(file) : ERR_PTR(-EBADF);
	struct task_struct *task;
	int err;

	if (IS_ERR(pid))
		return citadel_fail(exchange, -EBADF, "the descriptor is not a pidfd");
	task = get_pid_task(pid, PIDTYPE_PID);
	if (!task)
		return citadel_fail(exchange, -ESRCH, "the process has ended");
	if (task->flags & PF_KTHREAD)
		err = citadel_fail(exchange, -EINVAL, "a kernel thread can hold no privilege");
	else
		err = delegate_to(exchange, task);
	put_task_struct(task);
	return err;
}

static struct delegation *find_given(u64 number)
{
	struct delegation *delegation;

	lockdep_assert_held(&delegation_lock);
	hlist_for_each_entry(delegation, &citadel_current_space()->given, given)
		if (delegation->number == number)
			break;
	return delegation;
}

/* Doing it again succeeds. */
int citadel_serve_take_back(struct citadel_exchange *exchange)
{
	u8 *privilege __free(kfree) = kmalloc(CITADEL_MAX_PRIVILEGE, GFP_KERNEL_ACCOUNT);
	u64 number = exchange->request.delegation;
	struct delegation *delegation;
	int err;

	if (!privilege)
		return -ENOMEM;
	scoped_guard(spinlock_bh, &delegation_lock) {
		if (!number || number > citadel_current_space()->last_given)
			return citadel_fail(exchange, -ENOENT,
					    "this process has given no such delegation");
		delegation = find_given(number);
		if (!delegation)
			return 0;
		exchange->relay.object = citadel_label_id(delegation->label);
		exchange->relay.peer = delegation->peer;
		exchange->relay.privilege.len = delegation->len;
		exchange->relay.privilege.data =
			memcpy(privilege, delegation->privilege, delegation->len);
	}
	err = citadel_relay(&exchange->relay, &exchange->relayed);
	if (err || !exchange->relayed.reply.granted)
		return err;

	guard(spinlock_bh)(&delegation_lock);
	delegation = find_given(number);
	if (delegation) {
		delegation->taken_back = true;
		atomic_long_inc(&take_backs);
		if (!hlist_unhashed(&delegation->held))
			let_go(delegation, &delegation->held);
		let_go(delegation, &delegation->given);
	}
	return 0;
}
