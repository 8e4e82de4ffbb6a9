// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Requests to delegate a privilege, and to take one back
 */

#include <linux/file.h>
#include <linux/pid.h>
#include <linux/sched/task.h>

#include "control/request.h"
#include "state/delegation.h"
#include "state/task.h"

static int delegate_to(struct citadel_exchange *exchange, struct task_struct *task)
{
	const struct citadel_pb_relay_reply *reply = &exchange->relayed.reply;
	struct citadel_gift gift = {
		.label = citadel_task_label(task),
		.peer = task_tgid_vnr(task),
		.for_good = exchange->request.for_good,
	};
	int err;

	exchange->relay.object = citadel_label_id(gift.label);
	exchange->relay.peer = gift.peer;
	err = citadel_relay(&exchange->relay, &exchange->relayed);
	if (err || !reply->granted)
		return err;

	gift.privilege = reply->privilege;
	gift.basis = reply->basis;
	gift.may_tell = reply->may_tell;
	err = citadel_delegate(&gift, task);
	exchange->reply.delegation = gift.number;
	return err ? citadel_fail(exchange, err, gift.reason) : 0;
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

/* Doing it again succeeds. */
int citadel_serve_take_back(struct citadel_exchange *exchange)
{
	u8 *room __free(kfree) = kmalloc(CITADEL_MAX_PRIVILEGE, GFP_KERNEL_ACCOUNT);
	int ret;

	if (!room)
		return -ENOMEM;
	ret = citadel_describe_given(exchange->request.delegation, &exchange->relay, room);
	if (ret < 0)
		return citadel_fail(exchange, ret, "this process has given no such delegation");
	if (!ret)
		return 0;
	ret = citadel_relay(&exchange->relay, &exchange->relayed);
	if (!ret && exchange->relayed.reply.granted)
		citadel_take_back(exchange->request.delegation);
	return ret;
}
