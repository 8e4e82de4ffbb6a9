/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Judging the use of a socket, by where it leads
 */

#ifndef _SECURITY_CITADEL_DECIDE_SOCKET_H
#define _SECURITY_CITADEL_DECIDE_SOCKET_H

#include <linux/un.h>
#include <net/inet_sock.h>
#include <net/ipv6.h>

#include "decide/flow.h"
#include "state/socket.h"

void citadel_socket_destination(struct sock *sk, struct citadel_destination *dest);
u16 citadel_socket_output(const struct sock *sk);
int citadel_check_socket_use(struct sock *sk, unsigned long operations, enum citadel_manner manner);
int citadel_check_network(const struct sock *sk, unsigned long operations);

bool citadel_unix_path(const void *address, int len, char path[UNIX_PATH_MAX + 1]);
bool citadel_unix_refresh(const void *address, int len);
void citadel_unix_refresh_peer(struct sock *sk);

static inline int citadel_check_socket(struct sock *sk, unsigned long operations)
{
	return citadel_allows(citadel_sock_label(sk), operations) ? 0 :
		citadel_check_socket_use(sk, operations, CITADEL_PLAIN);
}

static inline void citadel_address_destination(int family, const void *address, __be16 port,
					       struct citadel_destination *dest)
{
	dest->kind = CITADEL_DESTINATION_CONNECT;
	dest->port = ntohs(port);
	if (family == AF_INET)
		ipv6_addr_set_v4mapped(*(const __be32 *)address, &dest->address);
	else
		dest->address = *(const struct in6_addr *)address;
}

/* An address means what the policy's author took it to only in the host's namespace. */
static inline void citadel_connect_destination(const struct sock *sk, int family,
					       const void *address, __be16 port,
					       struct citadel_destination *dest)
{
	if (sock_net(sk) == &init_net)
		citadel_address_destination(family, address, port, dest);
}

/* Where a datagram goes, in whichever network. With AF_UNSPEC, to the socket's peer. */
static inline void citadel_send_destination(const struct sock *sk, int family, const void *address,
					    __be16 port, struct citadel_destination *dest)
{
	if (family != AF_UNSPEC)
		citadel_address_destination(family, address, port, dest);
#if IS_ENABLED(CONFIG_IPV6)
	else if (sk->sk_family == AF_INET6)
		citadel_address_destination(AF_INET6, &sk->sk_v6_daddr, sk->sk_dport, dest);
#endif
	else
		citadel_address_destination(AF_INET, &sk->sk_daddr, sk->sk_dport, dest);
}

/* Only TCP can tell answering from speaking first. */
static inline void citadel_accept_destination(const struct sock *sk, u16 port,
					      struct citadel_destination *dest)
{
	if (sk->sk_type == SOCK_STREAM && port) {
		dest->kind = CITADEL_DESTINATION_ACCEPT;
		dest->port = port;
	}
}

/* Where the socket's data goes to and comes from, if that is any one place. */
static inline void citadel_peer_destination(const struct sock *sk, struct citadel_destination *dest)
{
	const struct inet_sock *inet = inet_sk(sk);

	if (READ_ONCE(citadel_sock(sk)->accepted) || READ_ONCE(sk->sk_state) == TCP_LISTEN)
		citadel_accept_destination(sk, ntohs(inet->inet_sport), dest);
	else if (!inet->inet_dport)
		return;
#if IS_ENABLED(CONFIG_IPV6)
	else if (sk->sk_family == AF_INET6)
		citadel_connect_destination(sk, AF_INET6, &sk->sk_v6_daddr, inet->inet_dport, dest);
#endif
	else
		citadel_connect_destination(sk, AF_INET, &inet->inet_daddr, inet->inet_dport, dest);
}

#endif /* _SECURITY_CITADEL_DECIDE_SOCKET_H */
