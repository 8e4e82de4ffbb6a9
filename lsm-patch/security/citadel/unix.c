// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for UNIX sockets
 *
 * A connection is one object, as a pipe is, and has its listener's label. A
 * datagram is written to the socket that receives it.
 */

#include <net/af_unix.h>

#include "anchor.h"
#include "socket.h"

/* Copies the path in an address to @path. Returns false if there is none. */
static bool path_of(const void *address, int len, char path[UNIX_PATH_MAX + 1])
{
	const struct sockaddr_un *un = address;

	len -= offsetof(struct sockaddr_un, sun_path);
	if (len <= 0 || len > UNIX_PATH_MAX || un->sun_family != AF_UNIX)
		return false;
	memcpy(path, un->sun_path, len);
	path[len] = 0;
	return path[0];
}

/* The hooks that see the peer hold spinlocks, so paths are looked up ahead of them. */
static bool refresh(const void *address, int len)
{
	char path[UNIX_PATH_MAX + 1];

	return !path_of(address, len, path) || citadel_refresh_sockets(kbasename(path));
}

/*
 * Finds the rows that name the peer, for a connection made before it needed a
 * release or before there was one. That takes locks, so it is done only once for
 * each set of anchors.
 */
static void refresh_peer(struct sock *sk)
{
	struct citadel_sock *blob = citadel_sock(sk);
	unsigned long version = citadel_anchors_version();
	const struct unix_address *address;
	struct citadel_place place = {};
	struct sock *peer;

	/* Pairs with the release below. */
	if (smp_load_acquire(&blob->looked_up) == version)
		return;
	peer = unix_peer_get(sk);
	if (!peer)
		return;
	/* Pairs with __unix_set_addr_hash() and unix_stream_connect(). */
	address = smp_load_acquire(&unix_sk(peer)->addr);
	if (address && !refresh(address->name, address->len))
		version = 0;

	unix_state_lock(peer);
	if (unix_sk(peer)->path.dentry && sk->sk_type != SOCK_DGRAM)
		citadel_find_sockets(d_inode(unix_sk(peer)->path.dentry), &place);
	unix_state_unlock(peer);
	sock_put(peer);

	for (int i = CITADEL_MAX_PLACE_ANCHORS - 1; i >= 0; i--)
		WRITE_ONCE(blob->anchors[i], place.anchors[i]);
	/* Whoever skips the search sees what it found. */
	smp_store_release(&blob->looked_up, version);
}

/* Where a connected socket leads. May sleep. */
void citadel_unix_place(struct sock *sk, struct citadel_place *place)
{
	if (sk->sk_type == SOCK_DGRAM)
		return;
	if (!READ_ONCE(citadel_sock(sk)->anchors[0]))
		refresh_peer(sk);
	for (int i = 0; i < CITADEL_MAX_PLACE_ANCHORS; i++)
		place->anchors[i] = READ_ONCE(citadel_sock(sk)->anchors[i]);
	if (place->anchors[0])
		place->kind = CITADEL_PLACE_SOCKET;
}

/* A path is judged by its directory. An abstract name is written to the namespace. */
int citadel_unix_bind(struct sock *sk, struct sockaddr *address, int len)
{
	const struct citadel_label *label = citadel_current_label();
	const struct citadel_label **namer = &citadel_sock(sk)->namer;
	int err = citadel_check_socket(sk, CITADEL_WRITE);
	char path[UNIX_PATH_MAX + 1];

	if (err || !path_of(address, len, path))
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
		refresh(address, len);
	return err;
}

/* The datagram itself is judged by hook_unix_may_send(). */
int citadel_unix_prepare_datagram(struct sock *sk, struct msghdr *msg)
{
	if (msg->msg_namelen)
		refresh(msg->msg_name, msg->msg_namelen);
	else
		refresh_peer(sk);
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
	object->place.output = citadel_socket_is_output(sk);
	if (named->path.dentry) {
		object->place.kind = CITADEL_PLACE_SOCKET;
		citadel_find_sockets(d_inode(named->path.dentry), &object->place);
		/* A labelled socket's name is as secret as it is. */
		if (!object->label && path_of(named->addr->name, named->addr->len, path))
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
	memcpy(citadel_sock(sk)->anchors, object.place.anchors, sizeof(object.place.anchors));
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
