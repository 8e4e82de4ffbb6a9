// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Relabelling a tree
 *
 * The kernel walks the tree, because whoever labels it may not be allowed to read
 * its names. They get counts, and the names of files that were left go into the
 * refusals under the directory's label. A directory is labelled before it is
 * read, so nothing unlabelled can be added behind the walk. Links that reach outside
 * the tree are counted and named in the same way.
 */

#include <linux/file.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/sched/signal.h>

#include "control/tree.h"
#include "control/tree_links.h"
#include "decide/file.h"
#include "decide/refusal.h"
#include "link/audit.h"
#include "state/delegation.h"
#include "state/inode.h"

#define MEMO_SIZE	16
/* Of each of the two kinds of link, so that one ring has room for both. */
#define NAMED_LINKS	(CITADEL_RING_SIZE / 2)

/* What the monitor said of one label. */
struct transition {
	const struct citadel_label *from, *to;
	unsigned long epoch, take_backs;
	bool granted, descend;
};

/* A directory that is being read, with a batch of its names. */
struct level {
	struct dir_context context;
	struct level *above;
	struct file *dir;
	/* The label that its names are under. */
	const struct citadel_label *label;
	unsigned int used, taken;
	char names[1024];
};

struct walker {
	struct citadel_walk *walk;
	struct level *level;
	unsigned int depth;
	struct transition memo[MEMO_SIZE];
	unsigned int next_memo;
	u64 files;
	bool refused;
	/* The label that the top had. */
	const struct citadel_label *top_label;
	/* Empty if the caller may not know it. */
	struct citadel_bytes top_path;
	struct citadel_names names;
	unsigned int named_links;
};

static int ask_transition(struct walker *walker, const struct citadel_label *from,
			  struct transition *transition)
{
	struct citadel_walk *walk = walker->walk;
	unsigned long take_backs = citadel_take_backs();
	struct citadel_relayed relayed = {};
	const struct citadel_label *to;
	int err;

	walk->relay->object = citadel_label_id(from);
	walk->relay->damaged = from == CITADEL_MARK(DAMAGED);
	err = citadel_relay(walk->relay, &relayed);
	if (err)
		return err;

	to = citadel_label_from_id(relayed.reply.label);
	if (!IS_ERR(to))
		*transition = (struct transition){
			.from = from,
			.to = to,
			.epoch = relayed.epoch,
			.take_backs = take_backs,
			.granted = relayed.reply.granted,
			.descend = relayed.reply.descend,
		};
	/* An overlay's directory will have to be compared with the one below it. */
	if (walk->recursive && relayed.reply.granted && !IS_ERR_OR_NULL(to) && from &&
	    !citadel_is_mark(from))
		citadel_learn_pair(to, from);
	if (walker->refused) {
		citadel_relayed_free(&relayed);
	} else {
		walker->refused = !relayed.reply.granted;
		citadel_relayed_free(&walk->relayed);
		walk->relayed = relayed;
	}
	return PTR_ERR_OR_ZERO(to);
}

/* A grant may have rested on a delegation. */
static bool still_stands(const struct transition *transition)
{
	return transition->epoch == citadel_epoch() &&
	       (transition->take_backs == citadel_take_backs() ||
		!READ_ONCE(citadel_current_domain()->was_given));
}

static const struct transition *find_transition(struct walker *walker,
						const struct citadel_label *from)
{
	struct transition *fresh;
	int err;

	for (int i = 0; i < MEMO_SIZE; i++)
		if (walker->memo[i].from == from && still_stands(&walker->memo[i]))
			return &walker->memo[i];

	fresh = &walker->memo[walker->next_memo++ % MEMO_SIZE];
	do
		err = ask_transition(walker, from, fresh);
	while (!err && fresh->epoch != citadel_epoch());
	return err ? ERR_PTR(err) : fresh;
}

static const struct citadel_label *label_of_names(const struct walker *walker)
{
	return walker->level ? walker->level->label : NULL;
}

/* Leaves a record for `citadel why` of @path, whose name is under @label. */
static void name_file(const struct path *path, const struct citadel_label *label,
		      const char *reason)
{
	struct citadel_object object = { .dentry = path->dentry, .mnt = path->mnt };
	struct citadel_question question = {};

	question.subject = citadel_current_subject();
	if (label) {
		/* The record would hold what both labels protect, and can be under only one. */
		if (question.subject.label && question.subject.label != label)
			return;
		question.subject.label = label;
	}
	citadel_record_refusal(&question, &object, reason);
}

static void count_failure(struct walker *walker, const struct path *path, int err,
			  const char *reason)
{
	struct citadel_walk *walk = walker->walk;

	if (err == -EBUSY)
		walk->counts.busy++;
	else
		walk->counts.failed++;
	if (walk->survey)
		return;
	if (!walker->level && !walker->refused) {
		walk->err = err;
		walk->reason = reason;
	}
	name_file(path, label_of_names(walker), reason);
}

/* Links must not push out the records of files that were left. */
static bool may_name_link(struct walker *walker)
{
	const struct citadel_walk *walk = walker->walk;

	if (walk->survey || walk->counts.busy || walk->counts.failed ||
	    walker->named_links == NAMED_LINKS)
		return false;
	walker->named_links++;
	return true;
}

static void note_links(struct walker *walker, const struct path *path)
{
	const struct inode *inode = d_inode(path->dentry);

	if (inode->i_nlink > 1 && !S_ISCHR(inode->i_mode) && !S_ISBLK(inode->i_mode))
		citadel_names_meet(&walker->names, path, label_of_names(walker));
	if (!S_ISLNK(inode->i_mode) || !walker->level ||
	    !citadel_link_leaves(path->dentry, walker->depth - 1, walker->top_path))
		return;
	walker->walk->counts.links_out++;
	if (may_name_link(walker))
		name_file(path, label_of_names(walker),
			  "it leads out of the tree, to what keeps a label of its own");
}

/* Only a walk that is @whole can say that the names which it has not met are outside. */
static void count_named_outside(struct walker *walker, bool whole)
{
	struct citadel_shared *shared;

	if (whole)
		walker->walk->counts.named_outside += walker->names.count + walker->names.untracked;
	walker->named_links = 0;
	while ((shared = citadel_names_first(&walker->names))) {
		if (whole && shared->path.dentry && may_name_link(walker))
			name_file(&shared->path, shared->label,
				  "it also has a name outside the tree, which shares its label");
		citadel_names_forget(&walker->names, shared);
		cond_resched();
	}
}

/*
 * Returns 1 if the walk may go inside, 0 if not, -ESTALE to be called again, or an
 * error that ends the walk.
 */
static int label_one(struct walker *walker, const struct path *path)
{
	struct citadel_walk *walk = walker->walk;
	struct inode *inode = d_inode(path->dentry);
	const struct citadel_label *from = citadel_read_label(inode, path->dentry);
	const struct transition *transition;
	const char *reason = "its label cannot be read";
	int err = PTR_ERR_OR_ZERO(from);

	if (from == CITADEL_MARK(CHANGING)) {
		schedule_timeout_killable(1);
		return -ESTALE;
	}
	/* A device node holds no data, and never has a label. */
	if (from == CITADEL_MARK(DEVICE) && walker->level) {
		walk->counts.unchanged++;
		return 0;
	}
	if (!err && !citadel_can_keep_label(path->dentry)) {
		err = -EOPNOTSUPP;
		reason = "it cannot keep a label";
	}
	if (err) {
		count_failure(walker, path, err, reason);
		return 0;
	}

	if (!walker->level)
		walker->top_label = from;
	transition = find_transition(walker, from);
	if (IS_ERR(transition))
		return PTR_ERR(transition);

	if (walk->survey) {
		walk->counts.unchanged += transition->granted;
		walk->counts.changed += !transition->granted;
	} else if (!transition->granted) {
		err = -EACCES;
		reason = "the policy does not allow this change of its label";
	} else if (transition->to == from || (walk->only_below && !walker->level)) {
		citadel_batch_add(walk->batch, path, from, false);
		walk->counts.unchanged++;
	} else if (!walk->by_policy && !inode_owner_or_capable(mnt_idmap(path->mnt), inode)) {
		err = -EPERM;
		reason = "only its owner can relabel it";
	} else {
		citadel_batch_add(walk->batch, path, transition->to, true);
		err = citadel_relabel(path, walker->level ? NULL : walk->own, from, transition->to,
				      &reason);
		walk->counts.changed += !err;
	}
	if (err == -ESTALE && !reason)
		return err;
	if (!err && !transition->descend && walk->recursive && S_ISDIR(inode->i_mode)) {
		err = -EACCES;
		reason = "to go inside takes 'add' or 'remove' on each of its secrecy tags";
	}
	if (err)
		count_failure(walker, path, err, reason);
	return transition->descend;
}

static bool take_name(struct dir_context *context, const char *name, int len, loff_t offset,
		      u64 ino, unsigned int type)
{
	struct level *level = container_of(context, struct level, context);

	if (is_dot_dotdot(name, len))
		return true;
	if (len >= sizeof(level->names) - level->used)
		return false;
	memcpy(level->names + level->used, name, len);
	level->names[level->used + len] = 0;
	level->used += len + 1;
	return true;
}

static int enter(struct walker *walker, const struct path *path)
{
	struct level *level __free(kfree) = kzalloc(sizeof(*level), GFP_KERNEL_ACCOUNT);
	int err = path_permission(path, MAY_READ | MAY_EXEC);

	if (err || !level)
		return err ?: -ENOMEM;
	if (walker->depth == CITADEL_MAX_WALK_DEPTH)
		return -ELOOP;
	level->dir = dentry_open(path, O_RDONLY | O_DIRECTORY | O_LARGEFILE | O_NOATIME,
				 current_cred());
	if (IS_ERR(level->dir))
		return PTR_ERR(level->dir);

	level->context.actor = take_name;
	level->label = citadel_inode_label(d_inode(path->dentry));
	if (!level->label || citadel_is_mark(level->label))
		level->label = label_of_names(walker);
	level->above = walker->level;
	walker->level = no_free_ptr(level);
	walker->depth++;
	return 0;
}

static void leave(struct walker *walker)
{
	struct level *level = walker->level;

	walker->level = level->above;
	walker->depth--;
	/* At once, or a large tree would pile up files until the call returns. */
	__fput_sync(level->dir);
	kfree(level);
}

static int visit(struct walker *walker, const struct path *path)
{
	int ret;

	walker->files++;
	atomic_long_inc(&citadel_current_domain()->walked);
	do
		ret = fatal_signal_pending(current) ? -EINTR : label_one(walker, path);
	while (ret == -ESTALE);
	if (ret < 0)
		return ret;
	if (!walker->walk->recursive)
		return 0;

	if (!d_is_dir(path->dentry)) {
		note_links(walker, path);
	} else if (ret) {
		ret = enter(walker, path);
		if (ret)
			count_failure(walker, path, ret, "it cannot be read, or is too deep");
	}
	return 0;
}

/* Returns the next name in the directory, or NULL. */
static const char *next_name(struct walker *walker)
{
	struct level *level = walker->level;
	const char *name;
	int err;

	if (level->taken == level->used) {
		level->taken = 0;
		level->used = 0;
		err = iterate_dir(level->dir, &level->context);
		if (err && err != -ENOENT)
			count_failure(walker, &level->dir->f_path, err, "it cannot be read");
		if (err || !level->used)
			return NULL;
	}
	name = level->names + level->taken;
	level->taken += strlen(name) + 1;
	return name;
}

/* It crosses mounts, and does not follow symbolic links. */
static int step(struct walker *walker)
{
	const struct path *dir = &walker->level->dir->f_path;
	struct path path __free(path_put) = {};
	const char *name = next_name(walker);
	int err;

	if (!name) {
		leave(walker);
		return 0;
	}
	err = vfs_path_lookup(dir->dentry, dir->mnt, name, 0, &path);
	if (!err)
		return visit(walker, &path);
	if (err != -ENOENT)
		count_failure(walker, dir, err, "something in it cannot be looked up");
	return 0;
}

/* The task is not yet marked internal, so a path that it may not see is withheld. */
static struct citadel_bytes path_of_top(const struct citadel_walk *walk, const struct path *top,
					char *room)
{
	const char *name = room ? d_path(top, room, PATH_MAX) : NULL;

	return !IS_ERR_OR_NULL(name) && *name == '/' ? citadel_text(name) : walk->row;
}

/**
 * citadel_walk() - Relabel or survey a file, or a whole tree
 * @walk: what to do, and where the results go
 * @top: the file, or the top of the tree
 *
 * Context: Sleeps. The caller holds no lock.
 * Return: 0, even if some files were left; or an error from citadel_relay().
 */
int citadel_walk(struct citadel_walk *walk, const struct path *top)
{
	struct walker *walker __free(kfree) = kzalloc(sizeof(*walker), GFP_KERNEL_ACCOUNT);
	char *room __free(kfree) = walk->recursive && d_is_dir(top->dentry) ?
		kmalloc(PATH_MAX, GFP_KERNEL_ACCOUNT) : NULL;
	u64 before = walk->counts.changed;
	bool whole = true;
	int err;

	if (!walker)
		return -ENOMEM;
	walker->walk = walk;
	walker->top_path = path_of_top(walk, top, room);

	guard(citadel_internal)();
	err = visit(walker, top);
	while (walker->level) {
		whole = !err && (!walk->most_files || walker->files < walk->most_files);
		if (whole)
			err = step(walker);
		else
			leave(walker);
		cond_resched();
	}
	count_named_outside(walker, whole);
	if (walk->counts.changed != before && !walk->survey)
		citadel_report_relabel(top, walker->top_label,
				       citadel_inode_label(d_inode(top->dentry)),
				       walk->counts.changed - before);
	return err;
}
