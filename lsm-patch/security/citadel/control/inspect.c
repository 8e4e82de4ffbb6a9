// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Requests that only look: at a process, and at what the policy names
 */

#include <linux/file.h>
#include <linux/namei.h>
#include <linux/pid.h>

#include "control/request.h"
#include "control/resolve.h"
#include "control/tree.h"
#include "decide/flow.h"
#include "state/digest.h"

/*
 * A labelled process could signal by its choice of the next label. So whoever may
 * not read from it is told only the first. A taint lets others pick that too, so it
 * is only for the user who took it on, as in citadel_encode_refusals().
 */
int citadel_serve_describe_process(struct citadel_exchange *exchange)
{
	struct file *file __free(fput) = fget(exchange->request.fd);
	struct pid *pid = file ? pidfd_pid(file) : ERR_PTR(-EBADF);
	const struct citadel_label *own = citadel_current_label(), *label, *first;

	if (IS_ERR(pid))
		return citadel_fail(exchange, -EBADF, "the descriptor is not a pidfd");
	scoped_guard(rcu) {
		const struct task_struct *task = pid_task(pid, PIDTYPE_PID);
		const struct citadel_domain *domain;

		if (!task)
			return citadel_fail(exchange, -ESRCH, "the process has ended");
		domain = citadel_task_domain(task);
		/* Pairs with citadel_set_label(). */
		label = smp_load_acquire(&domain->label);
		first = uid_eq(READ_ONCE(domain->first_user), current_euid()) ?
			READ_ONCE(domain->first_label) : NULL;
	}

	if (label && label != own && !exchange->relay.admin) {
		citadel_learn_pair(own, label);
		exchange->reply.first_label = !citadel_rule_allows(own, label, CITADEL_LOOKUP);
	}
	exchange->relay.object = citadel_label_id(exchange->reply.first_label ? first : label);
	return citadel_relay(&exchange->relay, &exchange->relayed);
}

static int survey_program(struct citadel_exchange *exchange, const struct path *path)
{
	const int flags = O_RDONLY | O_LARGEFILE | O_NOATIME | O_NONBLOCK;
	struct inode *inode = d_inode(path->dentry);
	u8 digest[SHA256_DIGEST_SIZE];
	int err;

	if (!S_ISREG(inode->i_mode))
		return -ESTALE;
	if (exchange->request.quick && i_size_read(inode) > CITADEL_QUICK_BYTES)
		return -EFBIG;

	guard(citadel_internal)();
	struct file *file __free(fput) = dentry_open(path, flags, current_cred());

	err = IS_ERR(file) ? PTR_ERR(file) : citadel_hash_file(file, NULL, digest);
	if (err)
		return err;
	return citadel_is_program(inode, digest) ? 0 : -ESTALE;
}

static int survey_tree(struct citadel_exchange *exchange, const struct path *top)
{
	struct citadel_walk walk = {
		.relay = &exchange->relay,
		.row = exchange->relayed.reply.instruction.path,
		.recursive = true,
		.survey = true,
		.most_files = exchange->request.quick ? CITADEL_QUICK_FILES : 0,
		.counts.present = true,
	};
	int err = citadel_walk(&walk, top);

	citadel_relayed_free(&walk.relayed);
	exchange->reply.labelling = walk.counts;
	return err;
}

int citadel_serve_survey(struct citadel_exchange *exchange)
{
	const struct citadel_pb_instruction *instruction = &exchange->relayed.reply.instruction;
	int err = citadel_relay(&exchange->relay, &exchange->relayed);
	struct path path;

	if (err || !instruction->kind)
		return err;
	if (!exchange->relay.admin)
		return -EBADMSG;

	err = citadel_find_again(instruction, &path);
	if (!err) {
		if (instruction->file_kind == CITADEL_NAMED_FILE_PATH)
			err = survey_tree(exchange, &path);
		else if (instruction->file_kind == CITADEL_NAMED_FILE_PROGRAM)
			err = survey_program(exchange, &path);
		path_put(&path);
		if (instruction->file_kind == CITADEL_NAMED_FILE_PATH)
			return err;
	}

	/* What is wrong with one file is a finding, and no failure of the request. */
	if (err == -ESTALE || err == -ENOENT || err == -ENOTDIR || err == -ELOOP || err == -EREMOTE)
		exchange->reply.replaced = true;
	else if (err)
		exchange->reply.labelling = (struct citadel_pb_labelling){ true, .failed = 1 };
	return 0;
}
