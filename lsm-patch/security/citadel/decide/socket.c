// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Judging the use of a socket, by where it leads
 */

#include <net/af_unix.h>

#include "decide/socket.h"
#include "state/named_file.h"
#include "state/output.h"

/* Copies the path in an address to @path. Returns false if there is none. */
bool citadel_unix_path(const void *address, int len, char path[UNIX_PATH_MAX + 1])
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
bool citadel_unix_refresh(const void *address, int len)
{
	char path[UNIX_PATH_MAX + 1];

	return !citadel_unix_path(address, len, path) || citadel_refresh_sockets(kbasename(path));
}

/*
 * Finds the rows that name the peer, for a connection made before it needed a
 * release or before there was one. That takes locks, so it is done only once for
 * each set of named files.
 */
void citadel_unix_refresh_peer(struct sock *sk)
{
	struct citadel_sock *blob = citadel_sock(sk);
	unsigned long version = citadel_named_files_version();
	const struct unix_address *address;
	struct citadel_destination dest = {};
	struct sock *peer;

	/* Pairs with the release below. */
	if (smp_load_acquire(&blob->looked_up) == version)
		return;
	peer = unix_peer_get(sk);
	if (!peer)
		return;
	/* Pairs with __unix_set_addr_hash() and unix_stream_connect(). */
	address = smp_load_acquire(&unix_sk(peer)->addr);
	if (address && !citadel_unix_refresh(address->name, address->len))
		version = 0;

	unix_state_lock(peer);
	if (unix_sk(peer)->path.dentry && sk->sk_type != SOCK_DGRAM)
		citadel_find_sockets(d_inode(unix_sk(peer)->path.dentry), &dest);
	unix_state_unlock(peer);
	sock_put(peer);

	for (int i = CITADEL_MAX_MATCHES - 1; i >= 0; i--)
		WRITE_ONCE(blob->named_files[i], dest.named_files[i]);
	/* Whoever skips the search sees what it found. */
	smp_store_release(&blob->looked_up, version);
}

/* Where a connected socket leads. May sleep. */
static void unix_destination(struct sock *sk, struct citadel_destination *dest)
{
	if (sk->sk_type == SOCK_DGRAM)
		return;
	if (!READ_ONCE(citadel_sock(sk)->named_files[0]))
		citadel_unix_refresh_peer(sk);
	for (int i = 0; i < CITADEL_MAX_MATCHES; i++)
		dest->named_files[i] = READ_ONCE(citadel_sock(sk)->named_files[i]);
	if (dest->named_files[0])
		dest->kind = CITADEL_DESTINATION_SOCKET;
}

u16 citadel_socket_output(const struct sock *sk)
{
	struct socket *sock = READ_ONCE(sk->sk_socket);

	return sock ? citadel_inode_output(SOCK_INODE(sock)) : 0;
}

/* A release to where the socket leads covers it too. May sleep. */
void citadel_socket_destination(struct sock *sk, struct citadel_destination *dest)
{
	if (citadel_socket_kind(sk) == CITADEL_SOCKET_UNIX)
		unix_destination(sk, dest);
	else if (citadel_socket_kind(sk) == CITADEL_SOCKET_INET)
		citadel_peer_destination(sk, dest);
	dest->output = citadel_socket_output(sk);
}

/* Judges the socket as an object. May sleep. */
int citadel_check_socket_use(struct sock *sk, unsigned long operations, enum citadel_manner manner)
{
	struct citadel_object object = {
		.label = citadel_sock_label(sk),
		.name = "a socket",
		.manner = manner,
	};

	citadel_socket_destination(sk, &object.dest);
	return citadel_check(&object, operations);
}

/* For what goes to the socket's network at large, and to no particular destination. */
int citadel_check_network(const struct sock *sk, unsigned long operations)
{
	return citadel_check_label(citadel_net_label(sock_net(sk)), "the network", operations);
}
