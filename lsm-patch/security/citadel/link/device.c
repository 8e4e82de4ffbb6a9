// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - /dev/citadel-monitor
 *
 * Each open file is one attempt at a session. It becomes the link when it
 * proves that it holds the pinned key, if there is no link yet. link.proto
 * describes the frames.
 */

#define pr_fmt(fmt) "citadel: " fmt

#include <linux/fs.h>
#include <linux/hex.h>
#include <linux/miscdevice.h>
#include <linux/random.h>
#include <linux/uaccess.h>

#include "link/link.h"
#include "state/task.h"
#include "wire/noise.h"

static const char prologue[] = "citadel link 1";

enum state {
	STATE_NEW,
	STATE_HANDSHAKE_SENT,
	STATE_ACCEPTED,		/* the link, but not yet told so */
	STATE_LINKED,
	STATE_BUSY,
	STATE_REFUSED,
};

struct session {
	/* Guards the rest. A reader drops it to wait. */
	struct mutex lock;
	enum state state;
	struct citadel_noise noise;
	u8 frame[CITADEL_MAX_FRAME];
};

/* The monitor's public key never changes once it is pinned. */
static DEFINE_MUTEX(key_lock);
static u8 monitor_key[CITADEL_NOISE_KEY];
static bool key_pinned, key_from_command_line;

static int __init set_key(char *hex)
{
	/* A mistyped key must not leave the choice to whoever comes first. */
	key_pinned = true;
	key_from_command_line = true;
	if (strlen(hex) != 2 * sizeof(monitor_key) ||
	    hex2bin(monitor_key, hex, sizeof(monitor_key))) {
		memset(monitor_key, 0, sizeof(monitor_key));
		pr_err("citadel.key= needs 64 hex digits: no monitor will be accepted\n");
	}
	return 1;
}
__setup("citadel.key=", set_key);

static bool has_key(void)
{
	guard(mutex)(&key_lock);
	return key_pinned;
}

/* If another key got there first, the handshake will show it. */
static void pin_key(const u8 *key)
{
	guard(mutex)(&key_lock);
	if (!key_pinned)
		memcpy(monitor_key, key, sizeof(monitor_key));
	key_pinned = true;
}

void citadel_link_status(struct citadel_pb_kernel_status *status)
{
	if (has_key())
		status->monitor_key = (struct citadel_bytes){ monitor_key, sizeof(monitor_key) };
	status->key_from_command_line = key_from_command_line;
	status->connected = citadel_is_connected();
}

static void end_session(struct session *session)
{
	if (session->state == STATE_ACCEPTED || session->state == STATE_LINKED) {
		citadel_disconnect();
		pr_info_ratelimited("the monitor has gone\n");
	}
	session->state = STATE_REFUSED;
	memzero_explicit(&session->noise, sizeof(session->noise));
}

static size_t notice_frame(struct session *session, enum citadel_notice notice)
{
	session->frame[0] = CITADEL_FRAME_NOTICE;
	session->frame[1] = notice;
	return 2;
}

static size_t handshake_frame(struct session *session)
{
	get_random_bytes(session->noise.ephemeral, sizeof(session->noise.ephemeral));
	if (!citadel_noise_begin(&session->noise, monitor_key, prologue, strlen(prologue),
				 NULL, 0, session->frame + 1)) {
		end_session(session);
		return 0;
	}
	session->state = STATE_HANDSHAKE_SENT;
	session->frame[0] = CITADEL_FRAME_HANDSHAKE;
	return 1 + CITADEL_NOISE_HANDSHAKE;
}

static size_t sealed_frame(struct session *session)
{
	struct citadel_buffer out = {
		.data = session->frame + 1,
		.size = sizeof(session->frame) - 1 - CITADEL_NOISE_TAG,
	};

	citadel_send_records(&out);
	if (!out.len)
		return 0;
	if (!citadel_noise_seal(&session->noise, out.data, out.len)) {
		end_session(session);
		return 0;
	}
	session->frame[0] = CITADEL_FRAME_SEALED;
	return 1 + out.len + CITADEL_NOISE_TAG;
}

/* Returns the length of the next frame, or 0 if there is none yet. */
static size_t next_frame(struct session *session)
{
	switch (session->state) {
	case STATE_NEW:
		if (!has_key())
			return notice_frame(session, CITADEL_NOTICE_NO_KEY);
		return handshake_frame(session);
	case STATE_ACCEPTED:
		session->state = STATE_LINKED;
		return notice_frame(session, CITADEL_NOTICE_ACCEPTED);
	case STATE_LINKED:
		return sealed_frame(session);
	case STATE_BUSY:
		return notice_frame(session, CITADEL_NOTICE_BUSY);
	default:
		end_session(session);
		return notice_frame(session, CITADEL_NOTICE_REFUSED);
	}
}

static ssize_t read_frame(struct session *session, char __user *to)
{
	ssize_t len;

	if (mutex_lock_killable(&session->lock))
		return -EINTR;
	len = next_frame(session);
	if (copy_to_user(to, session->frame, len)) {
		end_session(session);
		len = -EFAULT;
	}
	mutex_unlock(&session->lock);
	return len;
}

static ssize_t link_read(struct file *file, char __user *to, size_t size, loff_t *pos)
{
	struct session *session = file->private_data;
	ssize_t ret;

	if (size < CITADEL_MAX_FRAME)
		return -EINVAL;
	do {
		enum state state = READ_ONCE(session->state);

		ret = 0;
		if (state == STATE_NEW)
			ret = wait_for_random_bytes();
		else if (state == STATE_LINKED)
			ret = citadel_wait_for_records();
		if (!ret)
			ret = read_frame(session, to);
	} while (!ret);
	return ret;
}

static bool finish_handshake(struct session *session, const u8 *message, size_t len)
{
	if (len != CITADEL_NOISE_HANDSHAKE ||
	    !citadel_noise_finish(&session->noise, message, len, NULL))
		return false;

	if (!citadel_connect()) {
		session->state = STATE_BUSY;
		return true;
	}
	session->state = STATE_ACCEPTED;
	WRITE_ONCE(citadel_current_domain()->is_monitor, true);
	pr_info_ratelimited("a monitor has connected\n");
	return true;
}

static bool take_frame(struct session *session, size_t len)
{
	u8 type = session->frame[0], *payload = session->frame + 1;

	len--;
	switch (session->state) {
	case STATE_NEW:
		if (type != CITADEL_FRAME_KEY || len != sizeof(monitor_key))
			return false;
		pin_key(payload);
		return true;
	case STATE_HANDSHAKE_SENT:
		return type == CITADEL_FRAME_HANDSHAKE && finish_handshake(session, payload, len);
	case STATE_LINKED:
		return type == CITADEL_FRAME_SEALED &&
		       citadel_noise_open(&session->noise, payload, len) &&
		       !citadel_receive_records((struct citadel_bytes){
				payload, len - CITADEL_NOISE_TAG });
	default:
		return session->state == STATE_BUSY;
	}
}

/* A bad frame ends the session, and the next read says so. */
static ssize_t link_write(struct file *file, const char __user *from, size_t len, loff_t *pos)
{
	struct session *session = file->private_data;
	ssize_t ret = len;

	if (!len || len > CITADEL_MAX_FRAME)
		return -EMSGSIZE;
	if (mutex_lock_killable(&session->lock))
		return -EINTR;
	if (copy_from_user(session->frame, from, len))
		ret = -EFAULT;
	else if (!take_frame(session, len))
		end_session(session);
	mutex_unlock(&session->lock);
	return ret;
}

static int link_open(struct inode *inode, struct file *file)
{
	struct session *session;

	/* The monitor cannot be traced once it is connected, so not before either. */
	if (citadel_current_label() || current->ptrace)
		return -EPERM;
	session = kvzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);
	if (!session)
		return -ENOMEM;
	mutex_init(&session->lock);
	file->private_data = session;
	return stream_open(inode, file);
}

static int link_release(struct inode *inode, struct file *file)
{
	struct session *session = file->private_data;

	end_session(session);
	kvfree_sensitive(session, sizeof(*session));
	return 0;
}

static const struct file_operations link_operations = {
	.open = link_open,
	.release = link_release,
	.read = link_read,
	.write = link_write,
};

static struct miscdevice link_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "citadel-monitor",
	.fops = &link_operations,
	.mode = 0600,
};

int __init citadel_link_register(void)
{
	return misc_register(&link_device);
}
