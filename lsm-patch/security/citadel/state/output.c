// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The `output` of a command
 *
 * It is the standard output, standard error and terminal that the outermost
 * `citadel run` had. They are known by inode and by terminal, not by open file,
 * so that /dev/stdout and /dev/tty count too, and so that nothing is held open.
 */

#include <linux/file.h>
#include <linux/slab.h>
#include <linux/tty.h>

#include "state/device.h"
#include "state/inode.h"
#include "state/output.h"
#include "state/task.h"

#define SLOTS	3

/* Never changes once it is made. */
struct citadel_output {
	refcount_t users;
	u64 serials[SLOTS];
	/* Each holds a reference. */
	struct tty_struct *ttys[SLOTS];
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
int citadel_keep_output(void)
{
	struct citadel_domain *domain = citadel_current_domain();
	struct citadel_output *output;

	if (domain->label || citadel_domain_output(domain))
		return 0;
	output = kzalloc(sizeof(*output), GFP_KERNEL_ACCOUNT);
	if (!output)
		return -ENOMEM;
	refcount_set(&output->users, 1);
	output->ttys[0] = get_current_tty();
	keep_descriptor(output, 1);
	keep_descriptor(output, 2);

	if (cmpxchg(&domain->output, NULL, output))
		citadel_output_put(output);
	return 0;
}

/* A terminal's node counts, so that it can be opened. Each use is judged by the terminal. */
bool citadel_inode_is_output(struct inode *inode)
{
	const struct citadel_output *output = citadel_domain_output(citadel_acting_domain());
	u64 serial = READ_ONCE(citadel_inode(inode)->serial);

	if (!serial && !S_ISCHR(inode->i_mode))
		return false;
	for (int i = 0; output && i < SLOTS; i++) {
		if (serial && output->serials[i] == serial)
			return true;
		if (S_ISCHR(inode->i_mode) && output->ttys[i] &&
		    tty_devnum(output->ttys[i]) == inode->i_rdev)
			return true;
	}
	return false;
}

bool citadel_tty_is_output(const struct tty_struct *tty)
{
	const struct citadel_output *output = citadel_domain_output(citadel_acting_domain());

	for (int i = 0; output && i < SLOTS; i++)
		if (output->ttys[i] == tty)
			return true;
	return false;
}
