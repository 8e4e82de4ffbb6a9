// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Carrying out a client's request
 *
 * The kernel does not look inside the body. It stamps it with who is asking and
 * about what, relays it, and does what the monitor grants. client.proto says
 * what each action means.
 */

#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/mount.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>

#include "change/process.h"
#include "control/request.h"
#include "control/resolve.h"
#include "control/tree.h"
#include "decide/file.h"
#include "decide/hardening.h"
#include "decide/network.h"
#include "decide/refusal.h"
#include "hooks/hooks.h"
#include "link/audit.h"
#include "state/inode.h"
#include "state/output.h"
#include "state/socket.h"
#include "state/task.h"
#include "upcalls.h"

static int serve_call(struct citadel_exchange *exchange)
{
	return citadel_relay(&exchange->relay, &exchange->relayed);
}

/* An admin's call may be an order that takes a secret away. */
static int serve_plain_call(struct citadel_exchange *exchange)
{
	unsigned long term = citadel_term();
	int err = serve_call(exchange);

	if (exchange->relay.admin && term != citadel_term())
		citadel_await_workers();
	return err;
}

static int serve_status(struct citadel_exchange *exchange)
{
	struct citadel_pb_kernel_status *status = &exchange->reply.status;

	status->present = true;
	status->lease_ms = citadel_lease_left_ms();
	status->walked = atomic_long_read(&citadel_current_domain()->walked);
	citadel_link_status(status);
	status->hardened = citadel_is_hardened();
	status->gateway = citadel_gateway_is_running();
	if (exchange->relay.admin) {
		status->questions = citadel_question_count();
		status->refusals = citadel_refusal_count();
		status->reservations = citadel_cache_count();
		status->labels = citadel_label_count();
	}
	return 0;
}

static int serve_describe(struct citadel_exchange *exchange)
{
	struct file *file __free(fput) = fget_raw(exchange->request.fd);
	const struct citadel_label *label;

	if (!file)
		return citadel_fail(exchange, -EBADF, "the descriptor is not open");
	label = citadel_read_label(file_inode(file), file->f_path.dentry);
	if (IS_ERR(label))
		return citadel_fail(exchange, PTR_ERR(label), "its label cannot be read");

	label = sock_from_file(file) ? citadel_sock_label(sock_from_file(file)->sk) :
				       citadel_known_label(file_inode(file), file);
	if (label == CITADEL_MARK(CHANGING)) {
		schedule_timeout_killable(1);
		return -ERESTARTNOINTR;
	}
	exchange->relay.object = citadel_label_id(label);
	exchange->relay.damaged = label == CITADEL_MARK(DAMAGED);
	return serve_call(exchange);
}

static int serve_change(struct citadel_exchange *exchange)
{
	const struct citadel_label *from = citadel_current_label(), *to = from;
	bool archive = exchange->request.keep_archive;
	int err;

	/* Nothing here can tell that it leads to an archive, so that is taken on trust. */
	if (archive && !exchange->relay.admin)
		return citadel_fail(exchange, -EPERM, "only root can make a backup");
	if (exchange->request.body.len) {
		err = serve_call(exchange);
		if (err || !exchange->relayed.reply.granted)
			return err;
		to = citadel_label_from_id(exchange->relayed.reply.label);
		if (IS_ERR(to))
			return PTR_ERR(to);
	}

	err = exchange->request.keep_output || archive ? citadel_keep_output(archive) : 0;
	if (!err)
		err = citadel_change_label(from, to, exchange->relayed.epoch, &exchange->reason);
	if (!err && (exchange->request.strip || exchange->request.freeze))
		err = citadel_strip(exchange->request.freeze, &exchange->reason);
	return err == -ESTALE ? -ERESTARTNOINTR : err;
}

static int serve_present(struct citadel_exchange *exchange)
{
	int err;

	if (citadel_is_traced(current) || READ_ONCE(citadel_current_domain()->watched))
		return citadel_fail(exchange, -EBUSY, "it is being traced or watched");
	err = serve_call(exchange);
	if (!err && exchange->relayed.reply.granted)
		WRITE_ONCE(citadel_current_domain()->token, exchange->relayed.reply.token);
	return err;
}

static int flush_labels(struct citadel_exchange *exchange, struct citadel_batch *batch)
{
	int err = citadel_batch_flush(batch);

	return err ? citadel_fail(exchange, err, "the labels could not be written to the disk") : 0;
}

static int serve_relabel(struct citadel_exchange *exchange)
{
	/* Else the descriptor could be closed meanwhile, and a mapping pass for it. */
	bool sole_user = atomic_read(&current->files->count) == 1;
	struct file *file __free(fput) = fget_raw(exchange->request.fd);
	struct citadel_batch *batch __free(kfree) = kzalloc(sizeof(*batch), GFP_KERNEL_ACCOUNT);
	struct citadel_walk walk = {
		.relay = &exchange->relay,
		.own = sole_user ? file : NULL,
		.batch = batch,
		.recursive = exchange->request.recursive,
		.only_below = exchange->request.only_below,
		.counts.present = true,
	};
	int err;

	if (!file)
		return citadel_fail(exchange, -EBADF, "the descriptor is not open");
	if (!batch)
		return -ENOMEM;
	/* Only the log is told, so the path need not be one that the caller may see. */
	scoped_guard(citadel_internal)
		citadel_name_path(exchange->name, file->f_path.mnt, file->f_path.dentry);
	exchange->relay.name = citadel_text(exchange->name);
	err = citadel_walk(&walk, &file->f_path);
	exchange->relayed = walk.relayed;
	exchange->reply.labelling = walk.counts;
	return flush_labels(exchange, batch) ?: err ?:
	       citadel_fail(exchange, walk.err, walk.reason);
}

static int label_path(struct citadel_exchange *exchange,
		      const struct citadel_pb_instruction *instruction, struct citadel_batch *batch)
{
	struct citadel_pb_labelling *counts = &exchange->reply.labelling;
	struct citadel_walk walk = {
		.relay = &exchange->relay,
		.batch = batch,
		.row = instruction->path,
		.recursive = true,
		.by_policy = true,
		.counts = *counts,
	};
	struct path path;
	int err = 0;

	if (citadel_find_again(instruction, &path)) {
		walk.counts.failed++;
	} else {
		exchange->relay.step = CITADEL_STEP_TRANSITION;
		err = citadel_walk(&walk, &path);
		citadel_relayed_free(&walk.relayed);
		path_put(&path);
	}
	exchange->relay.incomplete = walk.counts.busy != counts->busy ||
				     walk.counts.failed != counts->failed;
	*counts = walk.counts;
	/* Once it hears of the last one, the monitor forgets that there was labelling to do. */
	return err || !instruction->last ? err : flush_labels(exchange, batch);
}

/* Runs the monitor's instructions until it has no more. */
static int run_instructions(struct citadel_exchange *exchange, struct citadel_batch *batch)
{
	const struct citadel_pb_instruction *instruction = &exchange->relayed.reply.instruction;
	struct citadel_pb_relay *relay = &exchange->relay;
	struct citadel_resolution room;
	int err;

	exchange->reply.labelling.present = true;
	while (!(err = serve_call(exchange)) && instruction->kind) {
		if (!relay->admin)
			return -EBADMSG;
		relay->index = instruction->index;
		relay->resolved.present = false;
		if (instruction->refresh && citadel_is_hardened()) {
			err = citadel_fail(exchange, -EPERM, "the host is hardened");
			break;
		}
		if (instruction->kind == CITADEL_INSTRUCTION_RESOLVE) {
			citadel_resolve(instruction, &relay->resolved, &room);
			relay->step = CITADEL_STEP_RESOLVED;
			continue;
		}
		if (instruction->kind == CITADEL_INSTRUCTION_LABEL)
			err = label_path(exchange, instruction, batch);
		else
			err = -EBADMSG;
		if (err)
			break;
		relay->object = citadel_label_id(NULL);
		relay->damaged = false;
		relay->step = CITADEL_STEP_LABELLED;
	}
	if (err)
		citadel_relayed_free(&exchange->relayed);
	return err;
}

static int serve_apply(struct citadel_exchange *exchange)
{
	struct citadel_batch *batch __free(kfree) = kzalloc(sizeof(*batch), GFP_KERNEL_ACCOUNT);
	int err;

	if (!batch)
		return -ENOMEM;
	err = run_instructions(exchange, batch);
	citadel_await_workers();
	return flush_labels(exchange, batch) ?: err;
}

static int serve_why(struct citadel_exchange *exchange)
{
	u8 *data __free(kvfree) = kvmalloc(CITADEL_REFUSALS_SIZE, GFP_KERNEL_ACCOUNT);
	struct citadel_buffer out = { .data = data, .size = CITADEL_REFUSALS_SIZE };
	const struct citadel_label *hint;

	if (!data)
		return -ENOMEM;
	if (exchange->request.last_label)
		hint = citadel_last_label();
	else
		hint = citadel_encode_refusals(&out, exchange->relay.admin,
					       exchange->request.own_label);
	exchange->relay.object = citadel_label_id(hint);
	exchange->relay.refusals = (struct citadel_bytes){ out.data, out.len };
	return serve_call(exchange);
}

static void record_denial(const struct citadel_exchange *exchange)
{
	bool of_key = exchange->request.action == CITADEL_ACTION_SIGN;
	bool of_file = exchange->request.action != CITADEL_ACTION_CHANGE && !of_key;
	struct file *file __free(fput) = of_file ? fget_raw(exchange->request.fd) : NULL;

	citadel_record_denial(&(struct citadel_object){
		.label = file ? citadel_inode_label(file_inode(file)) : NULL,
		.dentry = file ? file->f_path.dentry : NULL,
		.mnt = file ? file->f_path.mnt : NULL,
		.name = of_key ? "a key" : "its own label",
	}, exchange->relayed.reply.cause);
}

/**
 * citadel_serve() - Carry out a client's request, and fill in the reply
 * @exchange: has the request
 * @handle: names the open /dev/citadel that it came through
 *
 * Context: Sleeps. The caller holds no lock.
 * Return: 0, or -ERESTARTNOINTR if the request is to be made again.
 */
int citadel_serve(struct citadel_exchange *exchange, u64 handle)
{
	static int (*const actions[])(struct citadel_exchange *) = {
		[CITADEL_ACTION_CALL] = serve_plain_call,
		[CITADEL_ACTION_STATUS] = serve_status,
		[CITADEL_ACTION_DESCRIBE] = serve_describe,
		[CITADEL_ACTION_CHANGE] = serve_change,
		[CITADEL_ACTION_RELABEL] = serve_relabel,
		[CITADEL_ACTION_APPLY] = serve_apply,
		[CITADEL_ACTION_WHY] = serve_why,
		[CITADEL_ACTION_DELEGATE] = citadel_serve_delegate,
		[CITADEL_ACTION_TAKE_BACK] = citadel_serve_take_back,
		[CITADEL_ACTION_PRESENT] = serve_present,
		[CITADEL_ACTION_RESERVE] = citadel_serve_reserve,
		[CITADEL_ACTION_PUBLISH] = citadel_serve_publish,
		[CITADEL_ACTION_DESCRIBE_PROCESS] = citadel_serve_describe_process,
		[CITADEL_ACTION_SURVEY] = citadel_serve_survey,
		[CITADEL_ACTION_CONNECT_NETWORK] = citadel_serve_connect_network,
		[CITADEL_ACTION_GATEWAY] = citadel_serve_gateway,
		[CITADEL_ACTION_EXAMINE] = citadel_serve_publish,
		[CITADEL_ACTION_SIGN] = serve_call,
		[CITADEL_ACTION_SHARE_NETWORK] = citadel_serve_share_network,
	};
	const struct citadel_pb_request *request = &exchange->request;
	int err;

	exchange->relay.handle = handle;
	exchange->relay.pid = task_tgid_vnr(current);
	exchange->relay.action = request->action;
	exchange->relay.body = request->body;
	exchange->relay.admin = !citadel_current_label() &&
				ns_capable_noaudit(&init_user_ns, CAP_MAC_ADMIN);

	if (request->version != CITADEL_REQUEST_VERSION || request->action >= ARRAY_SIZE(actions))
		err = citadel_fail(exchange, -EPROTONOSUPPORT,
				   "this kernel does not know that request");
	else if (request->body.len > CITADEL_MAX_BODY)
		err = citadel_fail(exchange, -EMSGSIZE, "the request's body is too long");
	else
		err = actions[array_index_nospec(request->action, ARRAY_SIZE(actions))](exchange);
	if (err == -ERESTARTNOINTR)
		return restart_syscall();

	if (exchange->relayed.reply.cause.len && request->action != CITADEL_ACTION_GATEWAY)
		record_denial(exchange);
	exchange->reply.error = -err;
	if (err)
		exchange->reply.reason = citadel_text(exchange->reason ?: citadel_ask_failure(err));
	exchange->reply.body = exchange->relayed.reply.body;
	return 0;
}
