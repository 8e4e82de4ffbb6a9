// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Reading a less secret pipe
 *
 * The pipe's other holders can see how much is left in it, so a reader could send
 * them a number with each read. This open file stands in front of the pipe, with a
 * private pipe as its buffer. When that is empty it takes all that fits, whatever
 * the reader asked for. So the others learn only when that happened.
 */

#include <asm/ioctls.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/pipe_fs_i.h>
#include <linux/poll.h>
#include <linux/splice.h>
#include <linux/uio.h>

#include "descriptor.h"
#include "file.h"

struct buffer {
	/* Orders refills. It is not held while waiting. */
	struct mutex lock;
	/* The private pipe's two ends, neither of which blocks. */
	struct file *ends[2];
	/* How many buffers stand between this one and the real pipe. */
	unsigned int depth;
};

static const struct file_operations buffer_operations;

static struct buffer *buffer_of(const struct file *file)
{
	return file->f_op == &buffer_operations ? file->private_data : NULL;
}

static struct file *source_of(const struct file *file)
{
	return citadel_file(file)->original;
}

static bool has_data(const struct buffer *buffer)
{
	return vfs_poll(buffer->ends[0], NULL) & EPOLLIN;
}

static void set_writers(struct buffer *buffer, unsigned int writers)
{
	struct pipe_inode_info *pipe = buffer->ends[1]->private_data;

	pipe_lock(pipe);
	pipe->writers = writers;
	pipe_unlock(pipe);
}

/* Returns 0 once reading the buffer gives data or the end of the input, or an error. */
static int refill(struct file *file)
{
	struct buffer *buffer = buffer_of(file);
	ssize_t len;

	guard(mutex)(&buffer->lock);
	if (has_data(buffer))
		return 0;
	scoped_guard(citadel_internal)
		len = do_splice(source_of(file), NULL, buffer->ends[1], NULL, INT_MAX,
				SPLICE_F_NONBLOCK);
	/* The end of a FIFO's input lasts only until its next writer. */
	set_writers(buffer, len != 0);
	/* Whoever shares the buffer may have found both it and the pipe empty. */
	if (len > 0)
		wake_up_interruptible_poll(&file_inode(file)->i_pipe->rd_wait,
					   EPOLLIN | EPOLLRDNORM);
	return min_t(ssize_t, len, 0);
}

static __poll_t buffer_poll(struct file *file, poll_table *wait)
{
	__poll_t events = vfs_poll(source_of(file), wait);

	return has_data(buffer_of(file)) ? events | EPOLLIN | EPOLLRDNORM : events;
}

static int wait_and_refill(struct file *file, bool nowait)
{
	struct pipe_inode_info *pipe = file_inode(file)->i_pipe;
	int err;

	while ((err = refill(file)) == -EAGAIN && !nowait && !(file->f_flags & O_NONBLOCK))
		if (wait_event_interruptible(pipe->rd_wait,
					     buffer_poll(file, NULL) || !READ_ONCE(pipe->writers)))
			return -ERESTARTSYS;
	return err;
}

/* As with a pipe, a short read means that there was no more. */
static ssize_t buffer_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	struct file *file = iocb->ki_filp, *end = buffer_of(file)->ends[0];
	ssize_t total = 0, len = 0;
	struct kiocb inner;

	init_sync_kiocb(&inner, end);
	while (iov_iter_count(to)) {
		len = wait_and_refill(file, total || iocb->ki_flags & IOCB_NOWAIT);
		if (len)
			break;
		len = end->f_op->read_iter(&inner, to);
		if (len > 0)
			total += len;
		else if (len != -EAGAIN)
			break;
	}
	return total ?: len;
}

static long buffer_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct buffer *buffer = buffer_of(file);
	struct file *next = has_data(buffer) ? buffer->ends[0] : source_of(file);

	return command == FIONREAD ? next->f_op->unlocked_ioctl(next, command, arg) : -ENOIOCTLCMD;
}

static int buffer_release(struct inode *inode, struct file *file)
{
	struct buffer *buffer = buffer_of(file);

	set_writers(buffer, 1);
	fput(buffer->ends[0]);
	fput(buffer->ends[1]);
	kfree(buffer);
	return 0;
}

static const struct file_operations buffer_operations = {
	.read_iter = buffer_read_iter,
	.poll = buffer_poll,
	.unlocked_ioctl = buffer_ioctl,
	.release = buffer_release,
};

/* Returns a new open file, or an ERR_PTR(). The caller makes @source its original. */
struct file *citadel_buffer_pipe(struct file *source)
{
	struct buffer *buffer __free(kfree) = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	struct file *file;
	int err;

	if (!buffer)
		return ERR_PTR(-ENOMEM);
	buffer->depth = buffer_of(source) ? buffer_of(source)->depth + 1 : 0;
	if (buffer->depth == CITADEL_MAX_PIPE_BUFFERS || !get_pipe_info(source, true))
		return ERR_PTR(-EINVAL);
	mutex_init(&buffer->lock);
	lockdep_set_subclass(&buffer->lock, buffer->depth);
	err = create_pipe_files(buffer->ends, O_NONBLOCK);
	if (err)
		return ERR_PTR(err);

	file = alloc_file_clone(source, source->f_flags & O_NONBLOCK, &buffer_operations);
	if (IS_ERR(file)) {
		fput(buffer->ends[0]);
		fput(buffer->ends[1]);
		return file;
	}
	file->private_data = no_free_ptr(buffer);
	stream_open(file_inode(file), file);
	file->f_mode |= FMODE_NOWAIT;
	return file;
}

/* For splice() and the like, which take from the private pipe directly. May sleep. */
int citadel_prepare_splice(struct file *file, bool nowait)
{
	return buffer_of(file) ? wait_and_refill(file, nowait) : 0;
}

static void hook_file_pipe(struct file *file, bool for_splice, struct file **real)
{
	if (buffer_of(file))
		*real = for_splice ? buffer_of(file)->ends[0] : source_of(file);
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(file_pipe, hook_file_pipe),
};

void __init citadel_add_pipe_hooks(void)
{
	citadel_add_hooks(hooks);
}
