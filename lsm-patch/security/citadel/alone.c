// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Anonymous objects that change label with their process
 *
 * An event loop has eventfds, pipes and socket pairs from before its process
 * read anything. If nobody else can reach one, it is as much part of the process
 * as its memory, and moves to the new label. All the process's other tasks are
 * parked, and there are no visitors, so nobody can take a new reference.
 */

#include <linux/bsearch.h>
#include <linux/fdtable.h>
#include <linux/magic.h>
#include <linux/pipe_fs_i.h>
#include <linux/sort.h>
#include <net/af_unix.h>

#include "change.h"
#include "file.h"
#include "inode.h"
#include "relabel.h"
#include "socket.h"

struct files {
	struct file **list;
	unsigned int count, room;
};

static int collect(const void *data, struct file *file, unsigned int fd)
{
	struct files *files = (struct files *)data;

	if (file_inode(file)->i_sb->s_flags & SB_NOUSER && !(file->f_mode & FMODE_PATH) &&
	    files->count++ < files->room)
		files->list[files->count - 1] = file;
	return 0;
}

static int by_inode(const void *a, const void *b)
{
	const struct file *one = *(struct file *const *)a, *other = *(struct file *const *)b;

	if (file_inode(one) != file_inode(other))
		return file_inode(one) < file_inode(other) ? -1 : 1;
	return one < other ? -1 : one > other;
}

/* Keeps each file once, and only if all its references are descriptors here. */
static void keep_lone_files(struct files *files)
{
	unsigned int kept = 0, end;

	sort(files->list, files->count, sizeof(*files->list), by_inode, NULL);
	for (unsigned int i = 0; i < files->count; i = end) {
		for (end = i; end < files->count && files->list[end] == files->list[i];)
			end++;
		if (file_count(files->list[i]) == end - i)
			files->list[kept++] = files->list[i];
	}
	files->count = kept;
}

/* Other anonymous files lead to something outside the process. */
static bool is_self_contained(const struct file *file)
{
	static const char *const names[] = {
		"[eventfd]", "[eventpoll]", "[signalfd]", "[timerfd]", "inotify",
	};

	return match_string(names, ARRAY_SIZE(names), file->f_path.dentry->d_name.name) >= 0;
}

static bool is_lone_pipe(struct inode *inode, unsigned int lone_files)
{
	const struct pipe_inode_info *pipe = inode->i_pipe;

	guard(spinlock)(&inode->i_lock);
	/* With one end closed, what is in it came from someone else. */
	return pipe->files == lone_files && READ_ONCE(pipe->readers) && READ_ONCE(pipe->writers);
}

/* Someone may still open these anew, through a descriptor with O_PATH. */
static void move_inode(struct file **list, unsigned int count, const struct citadel_label *from,
		       const struct citadel_label *to)
{
	struct inode *inode = file_inode(list[0]);
	const struct citadel_label **label = &citadel_inode(inode)->label;
	bool alone;

	if (cmpxchg(label, from, CITADEL_MARK(CHANGING)) != from)
		return;
	if (S_ISFIFO(inode->i_mode))
		alone = is_lone_pipe(inode, count);
	else
		alone = !citadel_why_in_use(inode, NULL);
	WRITE_ONCE(*label, alone ? to : from);
}

/* The file that memfd_create() made is not counted among the inode's openers. */
static bool is_first_memfd(const struct file *file)
{
	return file_inode(file)->i_sb->s_magic == TMPFS_MAGIC && file->f_mode & FMODE_WRITE &&
	       !(file->f_mode & FMODE_WRITER);
}

static bool is_lone_end(const struct files *files, struct sock *sk)
{
	struct file *file;
	bool found;

	/* Under this lock a socket cannot lose its file. */
	read_lock_bh(&sk->sk_callback_lock);
	file = sk->sk_socket ? READ_ONCE(sk->sk_socket->file) : NULL;
	found = file && bsearch(&file, files->list, files->count, sizeof(file), by_inode);
	read_unlock_bh(&sk->sk_callback_lock);
	return found && !unix_sk(sk)->addr;
}

/* Only a UNIX socket with no name, and with no peer but one that is here too. */
static void move_socket(const struct files *files, struct socket *sock,
			const struct citadel_label *from, const struct citadel_label *to)
{
	struct sock *sk = sock->sk, *peer;
	bool alone;

	if (sk->sk_family != AF_UNIX || citadel_sock_label(sk) != from)
		return;
	peer = unix_peer_get(sk);
	alone = is_lone_end(files, sk) && (!peer || is_lone_end(files, peer));
	if (peer)
		sock_put(peer);
	if (alone) {
		WRITE_ONCE(citadel_sock(sk)->label, to);
		WRITE_ONCE(citadel_inode(SOCK_INODE(sock))->label, to);
	}
}

/* If memory is short the objects stay as they are, which is safe. */
void citadel_move_lone_objects(const struct citadel_label *from, const struct citadel_label *to)
{
	struct files files = {};
	unsigned int end;

	iterate_fd(current->files, 0, collect, &files);

	struct file **list __free(kvfree) = kvcalloc(files.count, sizeof(*list), GFP_KERNEL_ACCOUNT);

	if (!list)
		return;
	files = (struct files){ .list = list, .room = files.count };
	iterate_fd(current->files, 0, collect, &files);
	if (WARN_ON_ONCE(files.count != files.room))
		return;
	keep_lone_files(&files);

	for (unsigned int i = 0; i < files.count; i = end) {
		struct file *file = list[i];
		struct inode *inode = file_inode(file);

		end = i + 1;
		if (citadel_inode_label(inode) == CITADEL_MARK(ANONYMOUS)) {
			if (citadel_file(file)->label == from && is_self_contained(file))
				WRITE_ONCE(citadel_file(file)->label, to);
		} else if (sock_from_file(file)) {
			move_socket(&files, sock_from_file(file), from, to);
		} else if (S_ISFIFO(inode->i_mode) || is_first_memfd(file)) {
			while (end < files.count && file_inode(list[end]) == inode)
				end++;
			move_inode(&list[i], end - i, from, to);
		}
	}
}
