// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Anonymous objects that change label with their process
 *
 * An event loop has eventfds, pipes and socket pairs from before its process
 * read anything. If nobody else can reach one, it is as much part of the process
 * as its memory, and moves to the new label. So do the offset and the flags of any
 * file that it alone has open. All the process's other tasks are parked, and there
 * are no visitors, so nobody can take a new reference.
 */

#include <linux/bsearch.h>
#include <linux/fdtable.h>
#include <linux/uaccess.h>
#include <linux/eventpoll.h>
#include <linux/magic.h>
#include <linux/pipe_fs_i.h>
#include <linux/sort.h>
#include <net/af_unix.h>

#include "change/file.h"
#include "change/private_copy.h"
#include "change/process.h"
#include "decide/flow.h"
#include "state/device.h"
#include "state/file.h"
#include "state/inode.h"
#include "state/socket.h"

/* One descriptor's file. The pointers are compared without being followed. */
struct entry {
	struct inode *inode;
	struct file *file;
	bool watched;
};

struct files {
	struct entry *list;
	unsigned int count, room;
	/* The inode that all epoll files share. */
	struct inode *anonymous;
};

static bool is_named(const struct file *file, const char *name)
{
	return citadel_inode_label(file_inode(file)) == CITADEL_MARK(ANONYMOUS) &&
	       !strcmp(file->f_path.dentry->d_name.name, name);
}

static int collect(const void *data, struct file *file, unsigned int fd)
{
	struct files *files = (struct files *)data;
	struct inode *inode = file_inode(file);

	if (file->f_mode & FMODE_PATH)
		return 0;
	if (files->count < files->room)
		files->list[files->count] = (struct entry){ inode, file };
	files->count++;
	if (is_named(file, "[eventpoll]"))
		files->anonymous = inode;
	return 0;
}

static int compare(const void *a, const void *b)
{
	const struct entry *one = a, *other = b;

	if (one->inode != other->inode)
		return one->inode < other->inode ? -1 : 1;
	return one->file < other->file ? -1 : one->file > other->file;
}

static bool is_lone(const struct files *files, struct inode *inode, const struct file *file)
{
	const struct entry key = { inode, (struct file *)file };

	return bsearch(&key, files->list, files->count, sizeof(key), compare);
}

/* Keeps each file once, and only if all its references are descriptors here. */
static void keep_unshared(struct files *files)
{
	struct entry *list = files->list;
	unsigned int kept = 0, end;

	sort(list, files->count, sizeof(*list), compare, NULL);
	for (unsigned int i = 0; i < files->count; i = end) {
		for (end = i; end < files->count && list[end].file == list[i].file;)
			end++;
		if (file_count(list[i].file) == end - i)
			list[kept++] = list[i];
	}
	files->count = kept;
}

static bool is_lone_epoll(const struct file *epoll, void *data)
{
	const struct files *files = data;

	return is_lone(files, files->anonymous, epoll);
}

/* Epoll watches a file without a reference to it. Returns whether any file was dropped. */
static bool drop_watched(struct files *files)
{
	unsigned int kept = 0, count = files->count;

	for (unsigned int i = 0; i < count; i++)
		files->list[i].watched =
			!eventpoll_all_watchers(files->list[i].file, files, is_lone_epoll);
	for (unsigned int i = 0; i < count; i++)
		if (!files->list[i].watched)
			files->list[kept++] = files->list[i];
	files->count = kept;
	return kept < count;
}

/* Other anonymous files lead to something outside the process. */
static bool is_self_contained(const struct file *file)
{
	return is_named(file, "[eventfd]") || is_named(file, "[eventpoll]") ||
	       is_named(file, "[signalfd]") || is_named(file, "[timerfd]") ||
	       is_named(file, "[landlock-ruleset]");
}

/* Its watches were judged as reads by @from, and go on bringing in names. */
static bool is_movable_inotify(const struct file *file, const struct citadel_label *from,
			       const struct citadel_label *to)
{
	return is_named(file, "inotify") && citadel_rule_allows(to, from, CITADEL_READ);
}

static bool is_lone_pipe(struct inode *inode, unsigned int lone_files)
{
	const struct pipe_inode_info *pipe = inode->i_pipe;

	guard(spinlock)(&inode->i_lock);
	/* With one end closed, what is in it came from someone else. */
	return pipe->files == lone_files && READ_ONCE(pipe->readers) && READ_ONCE(pipe->writers);
}

/* Someone may still open these anew, through a descriptor with O_PATH. */
static void move_inode(struct inode *inode, unsigned int count, const struct citadel_label *from,
		       const struct citadel_label *to)
{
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
	struct socket *sock;
	bool found;

	/* Under this lock it cannot lose its struct socket. */
	read_lock_bh(&sk->sk_callback_lock);
	sock = sk->sk_socket;
	found = sock && is_lone(files, SOCK_INODE(sock), READ_ONCE(sock->file));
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

/* For some files this label stands for more: the object, or what is left in a pipe. */
static void move_open_file(struct file *file, const struct citadel_label *to)
{
	const struct inode *inode = file_inode(file);
	const struct citadel_label *label = citadel_inode_label(inode);

	if (citadel_is_buffer(file))
		citadel_move_buffer(file, to);
	if (citadel_is_buffer(file) || label == CITADEL_MARK(ANONYMOUS) ||
	    citadel_is_terminal(inode) ||
	    (S_ISFIFO(inode->i_mode) && file->f_mode & FMODE_READ && label != to))
		return;
	citadel_file(file)->carried = true;
	WRITE_ONCE(citadel_file(file)->label, to);
}

/* If memory is short the objects stay as they are, which is safe. */
void citadel_move_lone_objects(const struct citadel_label *from, const struct citadel_label *to)
{
	struct files files = {};
	unsigned int end;

	iterate_fd(current->files, 0, collect, &files);

	struct entry *list __free(kvfree) =
		kvcalloc(files.count, sizeof(*list), GFP_KERNEL_ACCOUNT);

	if (!list)
		return;
	files = (struct files){ .list = list, .room = files.count };
	iterate_fd(current->files, 0, collect, &files);
	if (WARN_ON_ONCE(files.count != files.room))
		return;
	keep_unshared(&files);
	/* Once more for each level of nested epoll files, of which there are few. */
	while (drop_watched(&files))
		cond_resched();

	/* Where a file's signals go was this process's own choice. */
	for (unsigned int i = 0; i < files.count; i++)
		cmpxchg(&citadel_file(list[i].file)->signaller, from, to);

	for (unsigned int i = 0; i < files.count; i = end) {
		struct file *file = list[i].file;

		end = i + 1;
		if (!(list[i].inode->i_sb->s_flags & SB_NOUSER))
			continue;
		if (is_self_contained(file) || is_movable_inotify(file, from, to)) {
			cmpxchg(&citadel_file(file)->label, from, to);
		} else if (sock_from_file(file)) {
			move_socket(&files, sock_from_file(file), from, to);
		} else if (S_ISFIFO(list[i].inode->i_mode) || is_first_memfd(file)) {
			unsigned int lone = 0;

			/* Behind a buffer is an open file that others may hold. */
			for (end = i; end < files.count && list[end].inode == list[i].inode; end++)
				lone += !citadel_is_buffer(list[end].file);
			move_inode(list[i].inode, lone, from, to);
		}
	}
	for (unsigned int i = 0; i < files.count; i++)
		move_open_file(list[i].file, to);
}
