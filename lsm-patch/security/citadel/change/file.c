// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Changing the label of one file
 *
 * Nobody may still have a way to the file's content that was checked under the
 * old label: a system call under way, a mapping, or its pages in a pipe.
 */

#include <linux/file.h>
#include <linux/mount.h>
#include <linux/pagemap.h>
#include <linux/pagevec.h>
#include <linux/swap.h>
#include <linux/xattr.h>

#include "change/file.h"
#include "decide/flow.h"
#include "state/inode.h"

static const char open_or_mapped[] = "it is open or mapped";

static bool is_open(struct inode *inode, struct file *own)
{
	int readers = atomic_read(&inode->i_readcount), writers = atomic_read(&inode->i_writecount);

	/* One reference is the descriptor's, and the other this request's. */
	if (own && file_count(own) == 2) {
		readers -= (own->f_mode & (FMODE_READ | FMODE_WRITE)) == FMODE_READ;
		writers -= !!(own->f_mode & FMODE_WRITER);
	}
	return readers || writers || (S_ISFIFO(inode->i_mode) && READ_ONCE(inode->i_pipe));
}

static bool has_lent_pages(struct address_space *mapping)
{
	struct folio_batch batch;
	pgoff_t index = 0;
	bool lent = false;

	folio_batch_init(&batch);
	while (!lent && filemap_get_folios(mapping, &index, ULONG_MAX, &batch)) {
		for (unsigned int i = 0; i < folio_batch_count(&batch); i++) {
			struct folio *folio = batch.folios[i];

			/* The page cache's references, the file system's, and this batch's. */
			lent |= folio_ref_count(folio) >
				folio_nr_pages(folio) + folio_test_private(folio) + 1;
		}
		/* folio_batch_release() would also drain this CPU's batches each time. */
		folios_put(&batch);
		cond_resched();
	}
	return lent;
}

/* Returns NULL, or how the content can still be reached. The inode is marked CHANGING. */
const char *citadel_why_in_use(struct inode *inode, struct file *own)
{
	struct address_space *mapping = inode->i_mapping;

	if (S_ISDIR(inode->i_mode))
		return NULL;
	if (is_open(inode, own))
		return open_or_mapped;
	if (IS_NOQUOTA(inode))
		return "it holds the file system's quotas";
	if (!S_ISREG(inode->i_mode) || !has_lent_pages(mapping))
		return NULL;

	/* Most often it is only the kernel's own batching, or I/O, that holds them. */
	lru_add_drain();
	if (!has_lent_pages(mapping))
		return NULL;
	lru_add_drain_all();
	/* A page that has left the cache no longer sees what is written to the file. */
	if (inode->i_sb->s_bdev && !filemap_write_and_wait(mapping))
		invalidate_inode_pages2(mapping);
	return has_lent_pages(mapping) ? "its pages are still in a pipe or a socket" : NULL;
}

static int store(const struct path *path, const struct citadel_label *label)
{
	struct mnt_idmap *idmap = mnt_idmap(path->mnt);
	struct citadel_xattr xattr;

	if (!label)
		return __vfs_removexattr(idmap, path->dentry, XATTR_NAME_CITADEL);
	xattr = citadel_label_to_xattr(label);
	return __vfs_setxattr_noperm(idmap, path->dentry, XATTR_NAME_CITADEL, &xattr,
				     sizeof(xattr), 0);
}

static bool has_unwritten_pages(struct inode *inode)
{
	return S_ISREG(inode->i_mode) &&
	       (mapping_tagged(inode->i_mapping, PAGECACHE_TAG_DIRTY) ||
		mapping_tagged(inode->i_mapping, PAGECACHE_TAG_WRITEBACK));
}

/*
 * The disk may still hold what was overwritten, which must not get the new label
 * unless it may flow there. The label's own commit empties the disk's cache first.
 */
static int write_content(struct inode *inode, const struct citadel_label *from,
			 const struct citadel_label *to)
{
	if (!has_unwritten_pages(inode) ||
	    (!citadel_is_mark(from) && citadel_rule_allows(to, from, CITADEL_READ)))
		return 0;
	return filemap_write_and_wait(inode->i_mapping);
}

static int relabel_locked(const struct path *path, struct file *own,
			  const struct citadel_label *from, const struct citadel_label *to,
			  const char **reason)
{
	struct inode *inode = d_inode(path->dentry), *real = d_real_inode(path->dentry);
	const struct citadel_label **label = &citadel_inode(inode)->label;
	int err = -EBUSY;

	/* Those who have it open would be held up by the mark, to no purpose. */
	if (!S_ISDIR(inode->i_mode) && is_open(inode, own)) {
		*reason = open_or_mapped;
		return -EBUSY;
	}
	/* Whoever opens it after this waits; whoever did before is counted. */
	if (cmpxchg(label, from, CITADEL_MARK(CHANGING)) != from) {
		*reason = NULL;
		return -ESTALE;
	}

	*reason = citadel_why_in_use(inode, own);
	/* In an overlay it is the layer's file that is mapped. */
	if (!*reason && real != inode)
		*reason = citadel_why_in_use(real, NULL);
	if (!*reason) {
		err = write_content(real, from, to) ?: store(path, to);
		if (err)
			*reason = "its file system did not store the label";
	}
	/* This one is open already. An error here is met again when the batch is flushed. */
	if (!err && own && own->f_mode & FMODE_WRITE)
		citadel_commit_inode(inode);
	WRITE_ONCE(*label, err ? from : to);
	return err;
}

/**
 * citadel_relabel() - Change the label of one file
 * @path: the file
 * @own: the caller's own open file on it, which does not count as a user; or NULL
 * @from: the label that the monitor was asked about
 * @to: the label that it granted
 * @reason: set if it fails, to NULL if the label is no longer @from
 *
 * Context: Sleeps, and takes the inode's lock. The task is marked internal, and has
 * added @path to a batch.
 * Return: 0 or an error.
 */
int citadel_relabel(const struct path *path, struct file *own, const struct citadel_label *from,
		    const struct citadel_label *to, const char **reason)
{
	struct inode *inode = d_inode(path->dentry);
	int err;

	/* It would be copied up unchecked, and the layers may be less secret than the overlay. */
	if (inode->i_sb->s_stack_depth && citadel_floor(inode->i_sb)) {
		*reason = "it is in an overlay that a labelled process mounted";
		return -EPERM;
	}
	if (!citadel_is_mark(from) && has_unwritten_pages(d_real_inode(path->dentry)))
		citadel_learn_pair(to, from);
	err = mnt_want_write(path->mnt);
	if (err) {
		*reason = "its file system is read-only";
		return err;
	}
	inode_lock(inode);
	err = relabel_locked(path, own && !(own->f_mode & FMODE_PATH) ? own : NULL, from, to,
			     reason);
	inode_unlock(inode);
	mnt_drop_write(path->mnt);
	return err;
}
