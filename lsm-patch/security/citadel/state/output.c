// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The `output` of a command
 *
 * It is the standard output, standard error and terminal that the outermost
 * `citadel run` had. They are known by inode and by terminal, not by open file,
 * so that /dev/stdout and /dev/tty count too, and so that nothing is held open.
 * A reader of `citadel backup` has one output, which leads to the archive.
 */

#include <linux/file.h>
#include <linux/slab.h>
#include <linux/tty.h>

#include "state/device.h"
#include "state/inode.h"
#include "state/output.h"
#include "state/task.h"

#define SLOTS	3

/* But for @logged, it never changes once it is made. */
struct citadel_output {
	refcount_t users;
	bool archive;
	u64 serials[SLOTS];
	/* Each holds a reference. */
	struct tty_struct *ttys[SLOTS];
	/* The label under which the log was last told of a write there. */
	const struct citadel_label *logged[SLOTS];
};

struct citadel_output *citadel_output_get(struct citadel_output *output)
{
	if (output)
		refcount_inc(&output->users);
	return output;
}

void citadel_output_put(struct citadel_output *output)
{
	if (!output || !refcount_dec_and_test(&output->users))
		return;
	for (int i = 0; i < SLOTS; i++)
		tty_kref_put(output->ttys[i]);
	kfree(output);
}

static void keep_descriptor(struct citadel_output *output, int fd)
{
	struct file *file __free(fput) = fget(fd);
	struct inode *inode;

	if (!file || !(file->f_mode & FMODE_WRITE))
		return;
	inode = file_inode(file);
	output->ttys[fd] = tty_kref_get(citadel_file_tty(file));
	/* These inodes stand for many objects each. */
	if (!output->ttys[fd] && citadel_inode_label(inode) != CITADEL_MARK(ANONYMOUS))
		output->serials[fd] = citadel_inode_serial(inode);
}

/* Does nothing if the current task is labelled, or has an output already. */
int citadel_keep_output(bool archive)
{
	struct citadel_domain *domain = citadel_current_domain();
	struct citadel_output *output;

	if (domain->label || citadel_domain_output(domain))
		return 0;
	output = kzalloc(sizeof(*output), GFP_KERNEL_ACCOUNT);
	if (!output)
		return -ENOMEM;
	refcount_set(&output->users, 1);
	output->archive = archive;
	keep_descriptor(output, 1);
	if (!archive) {
		output->ttys[0] = get_current_tty();
		keep_descriptor(output, 2);
	}

	if (cmpxchg(&domain->output, NULL, output))
		citadel_output_put(output);
	return 0;
}

static u16 name_slot(const struct citadel_output *output, int slot, enum citadel_output_kind kind)
{
	return FIELD_PREP(CITADEL_OUTPUT_SLOT, slot) |
	       FIELD_PREP(CITADEL_OUTPUT_KIND, output->archive ? CITADEL_OUTPUT_ARCHIVE : kind);
}

static enum citadel_output_kind kind_of(const struct inode *inode)
{
	switch (inode->i_mode & S_IFMT) {
	case S_IFIFO:
		return CITADEL_OUTPUT_PIPE;
	case S_IFSOCK:
		return CITADEL_OUTPUT_SOCKET;
	case S_IFREG:
		return CITADEL_OUTPUT_FILE;
	default:
		return CITADEL_OUTPUT_DEVICE;
	}
}

/*
 * Names the output that @inode is, or returns 0. A terminal's node counts, so that it
 * can be opened. Each use is judged by the terminal.
 */
u16 citadel_inode_output(struct inode *inode)
{
	const struct citadel_output *output = citadel_domain_output(citadel_acting_domain());
	u64 serial = READ_ONCE(citadel_inode(inode)->serial);

	if (!serial && !S_ISCHR(inode->i_mode))
		return 0;
	for (int i = 0; output && i < SLOTS; i++) {
		if (serial && output->serials[i] == serial)
			return name_slot(output, i, kind_of(inode));
		if (S_ISCHR(inode->i_mode) && output->ttys[i] &&
		    tty_devnum(output->ttys[i]) == inode->i_rdev)
			return name_slot(output, i, CITADEL_OUTPUT_TERMINAL);
	}
	return 0;
}

u16 citadel_tty_output(const struct tty_struct *tty)
{
	const struct citadel_output *output = citadel_domain_output(citadel_acting_domain());

	for (int i = 0; output && i < SLOTS; i++)
		if (output->ttys[i] == tty)
			return name_slot(output, i, CITADEL_OUTPUT_TERMINAL);
	return 0;
}

/* For a @name that one of those two has given. Any task of the run may write to the result. */
const struct citadel_label **citadel_output_logged(u16 name)
{
	struct citadel_output *output = citadel_domain_output(citadel_acting_domain());

	return &output->logged[FIELD_GET(CITADEL_OUTPUT_SLOT, name)];
}
