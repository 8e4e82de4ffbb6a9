/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - The labels of sockets and of network namespaces
 */

#ifndef _SECURITY_CITADEL_STATE_SOCKET_H
#define _SECURITY_CITADEL_STATE_SOCKET_H

#include <net/sock.h>

#include "limits.h"
#include "state/blobs.h"
#include "state/label.h"

/**
 * struct citadel_origin - Who made a TCP connection that the gateway is to carry
 * @caller: the number of the subject in its network, or 0 if this is no such connection
 * @address: where that was let connect to
 * @port: and its port
 * @pid: the process, for the record of a refusal
 * @command: its name
 *
 * Connecting sets it under the socket's lock, and the end that the gateway accepts gets
 * a copy. A socket can be connected again, so it counts only for that address and port.
 */
struct citadel_origin {
	u32 caller;
	struct in6_addr address;
	u16 port;
	pid_t pid;
	char command[TASK_COMM_LEN];
};

/**
 * struct citadel_pass - The monitor's leave for a socket of the gateway's to use the host's network
 * @term: it holds while this is citadel_term(), and is 0 if there has never been one
 * @address: the peer's; IPv4 is mapped into IPv6
 * @port: the peer's
 *
 * The peer is set once, under the socket's lock, and then @term is stored with release.
 */
struct citadel_pass {
	unsigned long term;
	struct in6_addr address;
	u16 port;
};

/**
 * struct citadel_sock - Citadel's part of a socket
 * @label: its creator's. Both ends of a UNIX connection have the listener's
 * @namer: the label of whoever gave a UNIX socket its name, which connecting does not change
 * @named_files: the ids of the named sockets that a UNIX stream socket was connected to
 * @looked_up: the version of the named files among which its peer was last looked
 *	for, or 0. It is stored with release, after @named_files
 * @sender: the label of others who have sent through it, or DAMAGED if there were several
 * @origin: for a connection out of a labelled network
 * @pass: for the gateway's connection onward
 * @asked: how much a more secret process last asked to receive from it
 * @was_open: a UDP socket that could receive from anyone before it was connected
 * @accepted: a TCP socket that came from a listener, and has not been connected since
 * @gateways: the gateway made it, in a labelled network
 *
 * Most socket hooks run without the socket's lock, so each member is read and
 * written whole.
 */
struct citadel_sock {
	const struct citadel_label *label;
	const struct citadel_label *namer;
	__le64 named_files[CITADEL_MAX_MATCHES];
	unsigned long looked_up;
	const struct citadel_label *sender;
	struct citadel_origin origin;
	struct citadel_pass pass;
	int asked;
	bool was_open;
	bool accepted;
	bool gateways;
};

static inline struct citadel_sock *citadel_sock(const struct sock *sk)
{
	return sk->sk_security + citadel_blob_sizes.lbs_sock;
}

static inline const struct citadel_label *citadel_sock_label(const struct sock *sk)
{
	return READ_ONCE(citadel_sock(sk)->label);
}

const struct citadel_label *citadel_other_net_label(const struct net *net);
int citadel_net_register(void);

static inline const struct citadel_label *citadel_net_label(const struct net *net)
{
	return likely(net == &init_net) ? NULL : citadel_other_net_label(net);
}

/* Only UNIX, TCP, UDP and routing sockets are understood. */
enum citadel_socket_kind {
	CITADEL_SOCKET_UNIX,
	CITADEL_SOCKET_INET,
	CITADEL_SOCKET_ROUTE,
	CITADEL_SOCKET_OTHER,
};

static inline enum citadel_socket_kind citadel_socket_kind_for(int family, int type, int protocol)
{
	if (family == AF_UNIX)
		return CITADEL_SOCKET_UNIX;
	if (family != AF_INET && family != AF_INET6)
		return family == AF_NETLINK && protocol == NETLINK_ROUTE ?
			CITADEL_SOCKET_ROUTE : CITADEL_SOCKET_OTHER;
	if (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
		return CITADEL_SOCKET_INET;
	return type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP) ?
		CITADEL_SOCKET_INET : CITADEL_SOCKET_OTHER;
}

static inline enum citadel_socket_kind citadel_socket_kind(const struct sock *sk)
{
	return citadel_socket_kind_for(sk->sk_family, sk->sk_type, sk->sk_protocol);
}

#endif /* _SECURITY_CITADEL_STATE_SOCKET_H */
