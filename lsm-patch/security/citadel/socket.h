/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Hooks for sockets
 */

#ifndef _SECURITY_CITADEL_SOCKET_H
#define _SECURITY_CITADEL_SOCKET_H

#include <net/sock.h>

#include "flow.h"

struct citadel_sock {
	/* Its creator's. Both ends of a UNIX connection have the listener's. */
	const struct citadel_label *label;
	/* That of whoever gave a UNIX socket its name, which connecting does not change. */
	const struct citadel_label *namer;
	/* The named sockets that a UNIX stream socket was connected to. */
	__le64 anchors[CITADEL_MAX_PLACE_ANCHORS];
	/* The version of the anchors among which its peer was last looked for, or 0. */
	unsigned long looked_up;
	/* The label of others who have sent through it, or DAMAGED if there were several. */
	const struct citadel_label *sender;
	/* How much a more secret process last asked to receive from it. */
	int asked;
	/* A UDP socket that could receive from anyone before it was connected. */
	bool was_open;
	/* A TCP socket that came from a listener, and has not been connected since. */
	bool accepted;
};

static inline struct citadel_sock *citadel_sock(const struct sock *sk)
{
	return sk->sk_security + citadel_blob_sizes.lbs_sock;
}

static inline const struct citadel_label *citadel_sock_label(const struct sock *sk)
{
	return READ_ONCE(citadel_sock(sk)->label);
}

/* net.c */
const struct citadel_label *citadel_other_net_label(const struct net *net);
int citadel_check_network(const struct sock *sk, unsigned long operations);
int citadel_net_register(void);

static inline const struct citadel_label *citadel_net_label(const struct net *net)
{
	return likely(net == &init_net) ? NULL : citadel_other_net_label(net);
}

/* socket.c */
void citadel_socket_place(struct sock *sk, struct citadel_place *place);
int citadel_check_placed_socket(struct sock *sk, unsigned long operations);
int citadel_check_socket_data(struct socket *sock, unsigned long operations);
bool citadel_socket_is_output(const struct sock *sk);

/* Judges the socket as an object. */
static __always_inline int citadel_check_socket(struct sock *sk, unsigned long operations)
{
	return citadel_allows(citadel_sock_label(sk), operations) ? 0 :
		citadel_check_placed_socket(sk, operations);
}

/* unix.c */
void citadel_unix_place(struct sock *sk, struct citadel_place *place);
int citadel_unix_bind(struct sock *sk, struct sockaddr *address, int len);
int citadel_unix_connect(struct sock *sk, struct sockaddr *address, int len);
int citadel_unix_prepare_datagram(struct sock *sk, struct msghdr *msg);

/* inet.c */
void citadel_inet_place(const struct sock *sk, struct citadel_place *place);
int citadel_inet_bind(struct sock *sk, struct sockaddr *address, int len);
int citadel_inet_connect(struct sock *sk, struct sockaddr *address, int len);
int citadel_inet_listen(struct sock *sk);
int citadel_inet_send(struct sock *sk, struct msghdr *msg);
int citadel_inet_check_peer(struct sock *sk, unsigned long operations);
int citadel_inet_receive(struct sock *sk);
bool citadel_inet_option_is_local(int level, int name);

#endif /* _SECURITY_CITADEL_SOCKET_H */
