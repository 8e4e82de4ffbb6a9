// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Publishing a file
 *
 * The kernel makes the copy, so that the caller need not take on the file's label
 * and so that the digest in the log is that of the bytes which left. To examine a
 * file is the same with no copy: it lets the monitor tie approvals to the digest.
 */

#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/security.h>

#include "control/request.h"
#include "decide/file.h"
#include "state/digest.h"
#include "state/inode.h"
#include "state/task.h"

struct publication {
	/* There is no target if it is only to be examined. */
	struct file *source, *target;
	struct citadel_hash_pass pass;
	/* As the monitor was told, and as the copy turned out. */
	u8 digest[SHA256_DIGEST_SIZE], copied[SHA256_DIGEST_SIZE];
	char name[PATH_MAX];
};

static int hash_and_copy(struct citadel_exchange *exchange, struct publication *publication)
{
	struct citadel_pb_resolved *resolved = &exchange->relay.resolved;
	struct citadel_hash_pass *pass = &publication->pass;
	int err = citadel_hash_file(publication->source, pass, publication->digest);

	if (err)
		return citadel_fail(exchange, err, "the file cannot be read");
	resolved->present = true;
	resolved->digest = (struct citadel_bytes){ publication->digest, SHA256_DIGEST_SIZE };
	if (exchange->request.head)
		resolved->head = (struct citadel_bytes){ pass->head, pass->head_len };
	err = citadel_relay(&exchange->relay, &exchange->relayed);
	if (err || !exchange->relayed.reply.granted || !publication->target)
		return err;

	pass->copy = publication->target;
	err = citadel_hash_file(publication->source, pass, publication->copied);
	if (err)
		return citadel_fail(exchange, err, "the copy cannot be written");
	/* Not every way of changing a file needs write access to it: its disk, for one. */
	if (memcmp(publication->digest, publication->copied, SHA256_DIGEST_SIZE))
		return citadel_fail(exchange, -EBUSY, "the file changed while it was being copied");
	return 0;
}

static int publish(struct citadel_exchange *exchange, struct publication *publication)
{
	int err = citadel_relay(&exchange->relay, &exchange->relayed);

	if (err || !exchange->relayed.reply.granted)
		return err;
	/* Others may see the copy as it is written, so the bytes must stay those approved. */
	if (!atomic_dec_unless_positive(&publication->pass.real->i_writecount))
		return citadel_fail(exchange, -EBUSY, "the file is open or mapped for writing");
	err = hash_and_copy(exchange, publication);
	atomic_inc(&publication->pass.real->i_writecount);
	return err;
}

/* File modes count as ever. While it is open, the file keeps its label, and so does its layer's. */
static struct file *open_source(const struct path *path)
{
	guard(citadel_internal)();
	int err = path_permission(path, MAY_READ);

	return err ? ERR_PTR(err) : dentry_open(path, O_RDONLY | O_LARGEFILE, current_cred());
}

static int check_target(struct citadel_exchange *exchange, struct file *target)
{
	int err;

	if (!S_ISREG(file_inode(target)->i_mode) || !(target->f_mode & FMODE_WRITE) ||
	    target->f_flags & O_DIRECT || i_size_read(file_inode(target)))
		return citadel_fail(exchange, -EINVAL,
				    "the copy must be an empty regular file, open for writing");
	/* Now, since a restart in the midst of the copy would have it logged twice. */
	err = security_file_permission(target, MAY_WRITE);
	return err ? citadel_fail(exchange, err, "this process may not write to the copy") : 0;
}

/* An overlay's layer may have been given a label behind its back, so both count. */
static const struct citadel_label *label_of(struct dentry *dentry, struct inode *real)
{
	const struct citadel_label *label = citadel_inode_label(d_inode(dentry)), *below;

	if (real == d_inode(dentry) || citadel_is_mark(label))
		return label;
	below = citadel_read_label(real, NULL);
	return IS_ERR(below) || citadel_is_mark(below) ? below : citadel_raise(label, below);
}

static int prepare(struct citadel_exchange *exchange, struct publication *publication)
{
	const struct path *path = &publication->source->f_path;
	const struct citadel_label *label = label_of(path->dentry, publication->pass.real);
	const char *name;

	if (label == CITADEL_MARK(CHANGING) ||
	    publication->pass.real != d_real_inode(path->dentry)) {
		schedule_timeout_killable(1);
		return -ERESTARTNOINTR;
	}
	if (IS_ERR(label))
		return citadel_fail(exchange, PTR_ERR(label), "its label cannot be read");
	if (citadel_is_mark(label))
		return citadel_fail(exchange, -EINVAL,
				    "the file has no label of its own to remove");
	exchange->relay.object = citadel_label_id(label);
	/* Only the log is told, so the path need not be one that the caller may see. */
	scoped_guard(citadel_internal)
		name = d_path(path, publication->name, sizeof(publication->name));
	exchange->relay.name = citadel_text(IS_ERR(name) ? "(a path too long to keep)" : name);
	return publication->target ? check_target(exchange, publication->target) : 0;
}

int citadel_serve_publish(struct citadel_exchange *exchange)
{
	struct file *named __free(fput) = fget_raw(exchange->request.fd);
	bool copies = exchange->request.action == CITADEL_ACTION_PUBLISH;
	struct file *target __free(fput) = copies ? fget(exchange->request.target_fd) : NULL;
	struct publication *publication __free(kvfree) =
		kvzalloc(sizeof(*publication), GFP_KERNEL_ACCOUNT);
	int err;

	if (!publication)
		return -ENOMEM;
	if (!named || (copies && !target))
		return citadel_fail(exchange, -EBADF, "the descriptor is not open");
	/* Nothing may be opened unchecked whose opening or reading does more than give bytes. */
	if (!d_is_reg(named->f_path.dentry) || !citadel_can_keep_label(named->f_path.dentry))
		return citadel_fail(exchange, -EINVAL,
				    "only a regular file that can keep a label can be published");

	/* If it is the same once the file is open, it is the one that was opened. */
	publication->pass.real = d_real_inode(named->f_path.dentry);
	publication->target = target;
	publication->source = open_source(&named->f_path);
	if (IS_ERR(publication->source))
		return citadel_fail(exchange, PTR_ERR(publication->source),
				    "the file cannot be opened");
	err = prepare(exchange, publication) ?: publish(exchange, publication);
	fput(publication->source);
	return err;
}
