// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - What in a tree reaches outside it
 *
 * A symbolic link is judged by its text alone. To follow it would tell whoever
 * planted it which names there are in a directory that they may not read.
 */

#include <linux/fs.h>
#include <linux/slab.h>

#include "control/tree_links.h"
#include "limits.h"

/* After a name, which may itself be a link, ".." could lead anywhere. */
static bool climbs_out(const char *text, unsigned int depth)
{
	for (text += strspn(text, "/"); *text; text += strspn(text, "/")) {
		size_t len = strcspn(text, "/");

		if (!is_dot_dotdot(text, len))
			depth = 0;
		else if (len == 2 && !depth--)
			return true;
		text += len;
	}
	return false;
}

/*
 * Whether @link may lead out of a tree. It is in a directory @depth below the top,
 * whose absolute path is @top, or is not known if that is empty.
 */
bool citadel_link_leaves(struct dentry *link, unsigned int depth, struct citadel_bytes top)
{
	DEFINE_DELAYED_CALL(done);
	const char *text = vfs_get_link(link, &done);
	bool leaves = true;

	if (IS_ERR(text))
		return true;
	if (*text != '/')
		leaves = climbs_out(text, depth);
	else if (top.len && !strncmp(text, (const char *)top.data, top.len) &&
		 strnlen(text, top.len) == top.len &&
		 (top.len == 1 || !text[top.len] || text[top.len] == '/'))
		leaves = climbs_out(text + top.len, 0);
	do_delayed_call(&done);
	return leaves;
}

static int compare(const void *key, const struct rb_node *node)
{
	return memcmp(key, &rb_entry(node, struct citadel_shared, node)->key,
		      sizeof(struct citadel_shared_key));
}

static bool is_less(struct rb_node *one, const struct rb_node *other)
{
	return compare(&rb_entry(one, struct citadel_shared, node)->key, other) < 0;
}

/* Counts @path, which is under @label, as one name of a file that has several. */
void citadel_names_meet(struct citadel_names *names, const struct path *path,
			const struct citadel_label *label)
{
	const struct inode *inode = d_inode(path->dentry);
	struct citadel_shared_key key = { inode->i_ino, inode->i_sb->s_dev, inode->i_generation };
	struct citadel_shared *shared =
		rb_entry_safe(rb_find(&key, &names->files, compare), struct citadel_shared, node);

	if (shared) {
		if (!--shared->unmet)
			citadel_names_forget(names, shared);
		return;
	}
	if (names->count < CITADEL_MAX_SHARED)
		shared = kzalloc(sizeof(*shared), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!shared) {
		names->untracked++;
		return;
	}
	shared->key = key;
	shared->unmet = inode->i_nlink - 1;
	if (names->with_path < CITADEL_MAX_SHARED_PATHS) {
		names->with_path++;
		path_get(path);
		shared->path = *path;
		shared->label = label;
	}
	rb_add(&shared->node, &names->files, is_less);
	names->count++;
}

/* Returns NULL if there is none. */
struct citadel_shared *citadel_names_first(const struct citadel_names *names)
{
	return rb_entry_safe(rb_first(&names->files), struct citadel_shared, node);
}

void citadel_names_forget(struct citadel_names *names, struct citadel_shared *shared)
{
	rb_erase(&shared->node, &names->files);
	names->count--;
	names->with_path -= !!shared->path.dentry;
	path_put(&shared->path);
	kfree(shared);
}
