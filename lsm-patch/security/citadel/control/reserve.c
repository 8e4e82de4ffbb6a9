// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Reserving flows ahead of their use
 *
 * Each flow goes through the very checks that its use would, so the questions are
 * the same. Under a plan those checks change nothing and record nothing. They
 * leave their questions, which are asked together, and then they are run again.
 */

#include <linux/file.h>
#include <linux/nsproxy.h>

#include "control/request.h"
#include "decide/file.h"
#include "hooks/hooks.h"
#include "state/socket.h"

#define UNDECIDED	0xff
/* A flow takes a few questions, one after another. More rounds mean that they do not last. */
#define MAX_ROUNDS	(8 + 8 * CITADEL_MAX_FLOWS / CITADEL_MAX_IN_FLIGHT)

static int check_fd(unsigned int fd, unsigned long operations)
{
	struct file *file __free(fput) = fget_raw(fd);
	const struct citadel_label *label;
	struct inode *inode;

	if (!file)
		return -EBADF;
	if (sock_from_file(file))
		return citadel_check_socket_data(sock_from_file(file), operations);

	inode = file_inode(file);
	label = citadel_read_label(inode, file->f_path.dentry);
	if (IS_ERR(label))
		return PTR_ERR(label);
	/* These are judged by the label of a process or of a listener, as it is at each use. */
	if (label == CITADEL_MARK(PROCESS) || S_ISSOCK(inode->i_mode))
		return -EOPNOTSUPP;
	if (S_ISDIR(inode->i_mode))
		operations |= CITADEL_LOOKUP | (operations & CITADEL_WRITE ? CITADEL_CREATE : 0);
	return citadel_check_file_use(file, operations, true);
}

/* As inet.c describes the network for a socket that the task might make. */
static int check_network(const struct citadel_pb_flow *flow, unsigned long operations)
{
	const struct net *net = current->nsproxy->net_ns;
	struct citadel_object object = { .label = citadel_net_label(net) };
	bool connect = flow->kind == CITADEL_FLOW_CONNECT;

	if (!flow->port || flow->port > U16_MAX ||
	    flow->address.len != (connect ? sizeof(object.dest.address) : 0))
		return -EINVAL;
	if (!connect || net == &init_net) {
		object.dest.kind = connect ? CITADEL_DESTINATION_CONNECT :
					     CITADEL_DESTINATION_ACCEPT;
		object.dest.port = flow->port;
	}
	if (object.dest.kind == CITADEL_DESTINATION_CONNECT)
		memcpy(&object.dest.address, flow->address.data, sizeof(object.dest.address));
	/* Connecting and listening are writes. */
	return citadel_check(&object, operations | CITADEL_WRITE);
}

/* Returns a verdict, UNDECIDED, or an error. */
static int judge(struct citadel_plan *plan, struct citadel_bytes bytes)
{
	struct citadel_pb_flow flow;
	unsigned long operations;
	int err;

	if (citadel_pb_decode(bytes, &citadel_flow_table, &flow))
		return -EINVAL;
	operations = citadel_operations(flow.read, flow.write);
	if (!operations || flow.kind > CITADEL_FLOW_ACCEPT)
		return -EINVAL;

	plan->taints = false;
	citadel_task(current)->plan = plan;
	err = flow.kind == CITADEL_FLOW_FD ? check_fd(flow.fd, operations) :
					     check_network(&flow, operations);
	citadel_task(current)->plan = NULL;

	if (err == -EINPROGRESS)
		return UNDECIDED;
	if (err == -EACCES)
		return plan->taints ? CITADEL_VERDICT_TAINT : CITADEL_VERDICT_REFUSE;
	return err ?: CITADEL_VERDICT_ALLOW;
}

static const char *reason_for(int err)
{
	switch (err) {
	case -EBADF:
		return "a flow's descriptor is not open";
	case -EINVAL:
		return "a flow is malformed";
	case -EOPNOTSUPP:
		return "only files, pipes, devices and connected sockets can be reserved";
	default:
		return "a flow's label cannot be read";
	}
}

static int judge_all(struct citadel_exchange *exchange, struct citadel_plan *plan)
{
	struct citadel_bytes rest = exchange->request.flows, bytes;
	size_t count = 0;
	int ret;

	plan->count = 0;
	for (; (ret = citadel_pb_next(&rest, &bytes)) > 0; count++) {
		if (count == CITADEL_MAX_FLOWS)
			return citadel_fail(exchange, -E2BIG, "there are too many flows");
		if (exchange->verdicts[count] != UNDECIDED)
			continue;
		ret = judge(plan, bytes);
		if (ret < 0)
			return citadel_fail(exchange, ret, reason_for(ret));
		exchange->verdicts[count] = ret;
	}
	if (ret)
		return citadel_fail(exchange, -EINVAL, reason_for(-EINVAL));
	if (!plan->count)
		exchange->reply.verdicts = (struct citadel_bytes){ exchange->verdicts, count };
	return 0;
}

int citadel_serve_reserve(struct citadel_exchange *exchange)
{
	struct citadel_plan *plan __free(kfree) = kmalloc(sizeof(*plan), GFP_KERNEL_ACCOUNT);

	if (!plan)
		return -ENOMEM;
	memset(exchange->verdicts, UNDECIDED, sizeof(exchange->verdicts));
	for (int round = 0; round < MAX_ROUNDS; round++) {
		int err = judge_all(exchange, plan);

		if (err || !plan->count)
			return err;
		err = citadel_ask_all(plan->questions, plan->count);
		if (err)
			return err;
	}
	return citadel_fail(exchange, -EAGAIN, "the reservations keep ending; try again");
}
