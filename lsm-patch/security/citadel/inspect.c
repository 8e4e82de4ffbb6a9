// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Requests that only look: at a process, and at what the policy names
 */

#include <linux/file.h>
#include <linux/namei.h>
#include <linux/pid.h>

#include "anchor.h"
#include "digest.h"
#include "flow.h"
#include "inspect.h"
#include "relabel.h"
#include "resolve.h"

/*
 * A labelled process could signal by its choice of the next label. So whoever may
 * not read from it is told only the choice that was made before it knew anything.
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
		const struct citadel_space *space;

		if (!task)
			return citadel_fail(exchange, -ESRCH, "the process has ended");
		space = citadel_task_space(task);
		/* Pairs with citadel_set_label(). */
		label = smp_load_acquire(&space->label);
		first = READ_ONCE(space->first_label);
	}

	if (label && label != own && !exchange->relay.admin) {
		citadel_learn_pair(own, label);
		exchange->reply.first_label = !citadel_rule_allows(own, label, CITADEL_LOOKUP);
	}
	exchange->relay.object = citadel_label_id(exchange->reply.first_label ? first : label);
	return citadel_relay(&exchange->relay, &exchange->relayed);
}

/* Returns 1 if the file still has the content that it had at `apply`, 0 if not, or an error. */
static int is_program(const struct path *path)
{
	guard(citadel_internal)();
	struct file *file __free(fput) = dentry_open(path, O_RDONLY | O_LARGEFILE, current_cred());
	u8 digest[SHA256_DIGEST_SIZE];

	if (IS_ERR(file))
		return PTR_ERR(file);
	return citadel_hash_file(file, NULL, digest) ?:
	       citadel_is_program(file_inode(file), digest);
}

static int survey_tree(struct citadel_exchange *exchange, const struct path *top)
{
	struct citadel_walk walk = {
		.relay = &exchange->relay,
		.recursive = true,
		.survey = true,
		.most_files = exchange->request.most_files,
		.counts.present = true,
	};
	int err = citadel_walk(&walk, top);

	citadel_relayed_free(&walk.relayed);
	exchange->reply.labelling = walk.counts;
	return err;
}

int citadel_serve_survey(struct citadel_exchange *exchange)
{
	const struct citadel_pb_errand *errand = &exchange->relayed.reply.errand;
	int err = citadel_relay(&exchange->relay, &exchange->relayed);
	struct path path;

	if (err || !errand->kind)
		return err;
	if (!exchange->relay.admin)
		return -EBADMSG;
	err = citadel_find_again(errand, &path);
	if (err) {
		exchange->reply.replaced = true;
		return err == -ENOMEM || err == -EINTR ? err : 0;
	}

	if (errand->anchor == CITADEL_ANCHOR_PATH) {
		err = survey_tree(exchange, &path);
	} else if (errand->anchor == CITADEL_ANCHOR_PROGRAM) {
		/* One that cannot be read cannot count as the program either. */
		exchange->reply.replaced = !d_is_reg(path.dentry) || is_program(&path) != 1;
	}
	path_put(&path);
	return err;
}
