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
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/pipe_fs_i.h>
#include <linux/poll.h>
#include <linux/splice.h>
#include <linux/uio.h>

#include "change/private_copy.h"
#include "state/file.h"
#include "state/task.h"

struct buffer {
	/* The open files that read through it, which all have one label. */
	refcount_t users;
	/* The pipe, or the buffer of another label in front of it. Holds a reference. */
	struct file *source;
	/* How many buffers stand between this one and the real pipe. */
	unsigned int depth;
	/* Orders refills. It is not held while waiting. */
	struct mutex lock;
	/* The private pipe, and its two ends, neither of which blocks. */
	struct pipe_inode_info *pipe;
	struct file *ends[2];
};

static const struct file_operations buffer_operations;

static struct buffer *buffer_of(const struct file *file)
{
	return file->f_op == &buffer_operations ? file->private_data : NULL;
}

static struct file *source_of(const struct file *file)
{
	return buffer_of(file)->source;
}

static bool has_data(const struct buffer *buffer)
{
	return !pipe_empty(READ_ONCE(buffer->pipe->head), READ_ONCE(buffer->pipe->tail));
}

static void set_writers(struct buffer *buffer, unsigned int writers)
{
	pipe_lock(buffer->pipe);
	buffer->pipe->writers = writers;
	pipe_unlock(buffer->pipe);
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

/* Returns 0 when it is worth trying again. */
static int wait_for_data(struct file *file, bool nowait)
{
	struct pipe_inode_info *pipe = file_inode(file)->i_pipe;

	if (nowait || file->f_flags & O_NONBLOCK)
		return -EAGAIN;
	return wait_event_interruptible(pipe->rd_wait,
					buffer_poll(file, NULL) || !READ_ONCE(pipe->writers));
}

static ssize_t read_from(struct file *end, struct iov_iter *to, int flags)
{
	struct kiocb iocb = { .ki_filp = end, .ki_flags = IOCB_NOWAIT | flags };

	return end->f_op->read_iter(&iocb, to);
}

/* A read that takes all there is has nothing to hide, and goes past the buffer. */
static ssize_t read_some(struct file *file, struct iov_iter *to)
{
	const struct buffer *buffer = buffer_of(file);

	if (!buffer->depth && !has_data(buffer)) {
		ssize_t len = read_from(buffer->source, to, IOCB_ATOMIC);

		/* A fault in its own memory is another way for the reader to stop short. */
		if (len != -EMSGSIZE && len != -EFAULT)
			return len;
	}
	return refill(file) ?: read_from(buffer->ends[0], to, 0);
}

/* As with a pipe, a short read means that there was no more. */
static ssize_t buffer_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	ssize_t total = 0, len = 0;

	while (iov_iter_count(to)) {
		len = read_some(iocb->ki_filp, to);
		if (len > 0) {
			total += len;
			continue;
		}
		if (total || len != -EAGAIN)
			break;
		len = wait_for_data(iocb->ki_filp, iocb->ki_flags & IOCB_NOWAIT);
		if (len)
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

static void put_buffer(struct buffer *buffer)
{
	if (!refcount_dec_and_test(&buffer->users))
		return;
	set_writers(buffer, 1);
	fput(buffer->ends[0]);
	fput(buffer->ends[1]);
	fput(buffer->source);
	kfree(buffer);
}

static int buffer_release(struct inode *inode, struct file *file)
{
	put_buffer(buffer_of(file));
	return 0;
}

static const struct file_operations buffer_operations = {
	.read_iter = buffer_read_iter,
	.poll = buffer_poll,
	.unlocked_ioctl = buffer_ioctl,
	.release = buffer_release,
};

static struct buffer *new_buffer(struct file *source)
{
	struct buffer *buffer __free(kfree) = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);

	if (!buffer)
		return NULL;
	buffer->depth = buffer_of(source) ? buffer_of(source)->depth + 1 : 0;
	if (buffer->depth == CITADEL_MAX_PIPE_BUFFERS || !get_pipe_info(source, true) ||
	    create_pipe_files(buffer->ends, O_NONBLOCK))
		return NULL;
	refcount_set(&buffer->users, 1);
	buffer->source = get_file(source);
	buffer->pipe = buffer->ends[0]->private_data;
	mutex_init(&buffer->lock);
	lockdep_set_subclass(&buffer->lock, buffer->depth);
	return_ptr(buffer);
}

struct search {
	const struct inode *inode;
	struct buffer *found;
};

static int find_buffer(const void *data, struct file *file, unsigned int fd)
{
	struct search *search = (struct search *)data;

	if (!buffer_of(file) || file_inode(file) != search->inode ||
	    citadel_file(file)->label != citadel_current_label())
		return 0;
	search->found = buffer_of(file);
	refcount_inc(&search->found->users);
	return 1;
}

/*
 * Returns an open file to stand for @source, or an ERR_PTR(). If the task has a buffer
 * for that pipe they share it, so that opening /dev/stdin skips nothing.
 */
struct file *citadel_buffer_pipe(struct file *source)
{
	struct search search = { file_inode(source) };
	struct buffer *buffer;
	struct file *file;

	/* What a buffer of another label has taken must not be skipped either. */
	if (!buffer_of(source))
		iterate_fd(current->files, 0, find_buffer, &search);
	buffer = search.found ?: new_buffer(source);
	if (!buffer)
		return ERR_PTR(-ENOMEM);

	file = alloc_file_clone(source, source->f_flags & O_NONBLOCK, &buffer_operations);
	if (IS_ERR(file)) {
		put_buffer(buffer);
		return file;
	}
	file->private_data = buffer;
	stream_open(file_inode(file), file);
	file->f_mode |= FMODE_NOWAIT;
	return file;
}

bool citadel_is_buffer(const struct file *file)
{
	return buffer_of(file);
}

/* The process that alone holds @file, which has a buffer, is taking on a new label. */
void citadel_move_buffer(struct file *file, const struct citadel_label *to)
{
	if (refcount_read(&buffer_of(file)->users) == 1)
		WRITE_ONCE(citadel_file(file)->label, to);
}

/* For splice() and the like, which take from the private pipe directly. May sleep. */
int citadel_prepare_splice(struct file *file, bool nowait)
{
	int err;

	if (!buffer_of(file))
		return 0;
	while ((err = refill(file)) == -EAGAIN) {
		err = wait_for_data(file, nowait);
		if (err)
			break;
	}
	return err;
}

/* @file has a buffer. Returns the pipe to take data from, or the one with the settings. */
struct file *citadel_buffered_pipe(struct file *file, bool for_splice)
{
	return for_splice ? buffer_of(file)->ends[0] : source_of(file);
}
