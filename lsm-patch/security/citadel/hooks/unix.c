// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for UNIX sockets
 *
 * A connection is one object, as a pipe is, and has its listener's label. A
 * datagram is written to the socket that receives it.
 */

#include <net/af_unix.h>

#include "decide/socket.h"
#include "hooks/hooks.h"
#include "state/named_file.h"

/* A path is judged by its directory. An abstract name is written to the namespace. */
int citadel_unix_bind(struct sock *sk, struct sockaddr *address, int len)
{
	const struct citadel_label *label = citadel_current_label();
	const struct citadel_label **namer = &citadel_sock(sk)->namer;
	int err = citadel_check_socket(sk, CITADEL_WRITE);
	char path[UNIX_PATH_MAX + 1];

	if (err || !citadel_unix_path(address, len, path))
		return err ?: citadel_check_network(sk, CITADEL_WRITE);
	/* If several labels try, there is no telling whose name it gets. */
	if (label && label != READ_ONCE(*namer) && cmpxchg(namer, NULL, label))
		WRITE_ONCE(*namer, CITADEL_MARK(DAMAGED));
	return 0;
}

/* Connecting may change the socket's label, which is more than writing to it. */
int citadel_unix_connect(struct sock *sk, struct sockaddr *address, int len)
{
	int err = citadel_check_socket(sk, CITADEL_RW);

	if (!err)
		citadel_unix_refresh(address, len);
	return err;
}

/* The datagram itself is judged by hook_unix_may_send(). */
int citadel_unix_prepare_datagram(struct sock *sk, struct msghdr *msg)
{
	if (msg->msg_namelen)
		citadel_unix_refresh(msg->msg_name, msg->msg_namelen);
	else
		citadel_unix_refresh_peer(sk);
	return 0;
}

/* @peer is locked, and so keeps its name. Fills in @object if it needs the monitor. */
static int check_peer(struct sock *sk, struct sock *peer, unsigned long operations,
		      struct citadel_object *object)
{
	const struct unix_sock *named = unix_sk(peer);
	char path[UNIX_PATH_MAX + 1];

	object->label = citadel_sock_label(peer);
	if (citadel_allows(object->label, operations))
		return 0;

	object->name = "a UNIX socket";
	object->dest.output = citadel_socket_output(sk);
	if (named->path.dentry) {
		object->dest.kind = CITADEL_DESTINATION_SOCKET;
		citadel_find_sockets(d_inode(named->path.dentry), &object->dest);
		/* A labelled socket's name is as secret as it is. */
		if (!object->label && citadel_unix_path(named->addr->name, named->addr->len, path))
			object->name = path;
	}
	return citadel_check(object, operations);
}

static int hook_unix_stream_connect(struct sock *sk, struct sock *listener, struct sock *new)
{
	struct citadel_object object = {};
	int err = check_peer(sk, listener, CITADEL_RW, &object);

	if (err)
		return err;
	citadel_sock(new)->label = object.label;
	memcpy(citadel_sock(sk)->named_files, object.dest.named_files,
	       sizeof(object.dest.named_files));
	WRITE_ONCE(citadel_sock(sk)->label, object.label);
	return 0;
}

static int hook_unix_may_send(struct socket *sock, struct socket *peer)
{
	int err;

	if (citadel_sock_label(peer->sk) == citadel_current_label())
		return 0;
	err = check_peer(sock->sk, peer->sk, CITADEL_WRITE, &(struct citadel_object){});
	/* Another task may have looked while the path was gone, so look again next time. */
	if (err)
		WRITE_ONCE(citadel_sock(sock->sk)->looked_up, 0);
	return err;
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(unix_stream_connect, hook_unix_stream_connect),
	LSM_HOOK_INIT(unix_may_send, hook_unix_may_send),
};

void __init citadel_add_unix_hooks(void)
{
	citadel_add_hooks(hooks);
}
