// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - /dev/citadel
 *
 * A write carries a request, and the next read by the same task its reply. The
 * open file holds nothing but a number, so processes that share it cannot talk
 * through it, whatever their labels.
 */

#include <linux/fs.h>
#include <linux/major.h>
#include <linux/miscdevice.h>
#include <linux/uaccess.h>

#include "control/request.h"
#include "state/device.h"
#include "state/task.h"

static void drop_reply(struct citadel_buffer *reply)
{
	kvfree(reply->data);
	*reply = (struct citadel_buffer){};
}

static int keep_reply(struct citadel_buffer *reply, const struct citadel_pb_reply *pb)
{
	reply->size = pb->body.len + pb->outcome.networks.len +
		      CITADEL_MAX_REQUEST - CITADEL_MAX_BODY;
	reply->data = kvmalloc(reply->size, GFP_KERNEL_ACCOUNT);
	return reply->data ? citadel_pb_encode(reply, &citadel_reply_table, pb) : -ENOMEM;
}

static ssize_t client_write(struct file *file, const char __user *from, size_t len, loff_t *pos)
{
	struct citadel_buffer *reply = &citadel_task(current)->reply;
	int err;

	/* The kernel's workers have no thread of their own to read the reply. */
	if (current->flags & (PF_KTHREAD | PF_USER_WORKER))
		return -EINVAL;
	drop_reply(reply);
	if (len > CITADEL_MAX_REQUEST)
		return -EMSGSIZE;

	struct citadel_exchange *exchange __free(kvfree) =
		kvzalloc(sizeof(*exchange) + len, GFP_KERNEL_ACCOUNT);

	if (!exchange)
		return -ENOMEM;
	if (copy_from_user(exchange + 1, from, len))
		return -EFAULT;

	err = citadel_pb_decode((struct citadel_bytes){ (u8 *)(exchange + 1), len },
				&citadel_request_table, &exchange->request) ?:
	      citadel_serve(exchange, (uintptr_t)file->private_data) ?:
	      keep_reply(reply, &exchange->reply);
	citadel_relayed_free(&exchange->relayed);
	return err ?: len;
}

/* A Reply in which every field has its default is empty, and reads as 0 bytes. */
static ssize_t client_read(struct file *file, char __user *to, size_t size, loff_t *pos)
{
	struct citadel_buffer *reply = &citadel_task(current)->reply;
	ssize_t len = reply->len;

	if (!reply->data)
		return -ENOMSG;
	if (size < len)
		return -EMSGSIZE;
	if (copy_to_user(to, reply->data, len))
		return -EFAULT;
	drop_reply(reply);
	return len;
}

static int client_open(struct inode *inode, struct file *file)
{
	static atomic_long_t last_handle;

	file->private_data = (void *)atomic_long_inc_return(&last_handle);
	return stream_open(inode, file);
}

static const struct file_operations client_operations = {
	.open = client_open,
	.read = client_read,
	.write = client_write,
};

static struct miscdevice client_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "citadel",
	.fops = &client_operations,
	.mode = 0666,
};

int __init citadel_client_register(void)
{
	int err = misc_register(&client_device);

	if (!err)
		citadel_client_devnum = MKDEV(MISC_MAJOR, client_device.minor);
	return err;
}
