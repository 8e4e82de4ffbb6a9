// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for TCP and UDP
 *
 * What is sent is written to the socket's network namespace, at a destination that is
 * either the peer's address or, for an accepted connection, the local port.
 */

#include <linux/tcp.h>
#include <linux/udp.h>
#include <net/inet_connection_sock.h>
#include <net/ipv6.h>

#include "decide/recent.h"
#include "decide/socket.h"
#include "hooks/hooks.h"

static struct citadel_object network_of(const struct sock *sk)
{
	return (struct citadel_object){
		.label = citadel_net_label(sock_net(sk)),
		.name = "the network",
	};
}

/* A `connect:` row counts only in the host's network, so say which one this is. */
static struct citadel_object peer_of(const struct sock *sk)
{
	struct citadel_object object = network_of(sk);

	if (sock_net(sk) != &init_net && !object.label)
		object.name = "a network other than the host's";
	return object;
}

/* A source route takes packets somewhere else first. */
static inline bool is_source_routed(const struct sock *sk)
{
	const struct ip_options_rcu *options;
	const struct ipv6_txoptions *headers;

	guard(rcu)();
	options = rcu_dereference(inet_sk(sk)->inet_opt);
	if (options && options->opt.srr)
		return true;
	if (!IS_ENABLED(CONFIG_IPV6) || sk->sk_family != AF_INET6)
		return false;
	headers = rcu_dereference(inet6_sk(sk)->opt);
	return headers && headers->srcrt;
}

/* Whether the socket has ever had a pass, and so answers to that alone. */
static inline bool has_pass(const struct sock *sk)
{
	/* Pairs with give_pass(). */
	return unlikely(smp_load_acquire(&citadel_sock(sk)->pass.term));
}

/* After its term it waits, as for a slow peer, until the gateway has asked again. */
static int check_pass(const struct sock *sk, int family, const void *address, __be16 port)
{
	const struct citadel_pass *pass = &citadel_sock(sk)->pass;
	struct citadel_object object = peer_of(sk);

	citadel_send_destination(sk, family, address, port, &object.dest);
	if (!citadel_current_domain()->is_worker ||
	    citadel_current_label() != citadel_sock_label(sk) || object.dest.port != pass->port ||
	    !ipv6_addr_equal(&object.dest.address, &pass->address))
		return citadel_refuse(&object, -EACCES, "the socket's pass is for another use");
	return READ_ONCE(pass->term) == citadel_term() ? 0 : -EAGAIN;
}

static int check_peer(struct sock *sk, unsigned long operations)
{
	struct citadel_object object = peer_of(sk);

	if (!is_source_routed(sk))
		citadel_peer_destination(sk, &object.dest);
	object.dest.output = citadel_socket_output(sk);
	object.peer = true;
	return citadel_check(&object, operations);
}

int citadel_inet_check_peer(struct sock *sk, unsigned long operations)
{
	return citadel_allows(citadel_net_label(sock_net(sk)), operations) ? 0 :
		check_peer(sk, operations);
}

/* Returns the IP address in @address and sets @port, or returns NULL. */
static const void *parse(const struct sockaddr *address, int len, __be16 *port)
{
	const struct sockaddr_in6 *in6 = (const void *)address;
	const struct sockaddr_in *in = (const void *)address;

	if (len >= (int)sizeof(*in) && address->sa_family == AF_INET) {
		*port = in->sin_port;
		return &in->sin_addr;
	}
	if (len >= SIN6_LEN_RFC2133 && address->sa_family == AF_INET6) {
		*port = in6->sin6_port;
		return &in6->sin6_addr;
	}
	return NULL;
}

int citadel_inet_connect(struct sock *sk, struct sockaddr *address, int len)
{
	struct citadel_object object = peer_of(sk);
	const void *ip;
	__be16 port;

	if (len >= (int)sizeof(address->sa_family) && address->sa_family == AF_UNSPEC)
		return citadel_check_socket(sk, CITADEL_WRITE);
	ip = parse(address, len, &port);
	if (ip && has_pass(sk))
		return check_pass(sk, address->sa_family, ip, port);
	if (ip && object.label && object.label == citadel_current_label()) {
		citadel_address_destination(address->sa_family, ip, port, &object.dest);
		return sk_is_tcp(sk) ? citadel_steer_connection(sk, &object.dest) : 0;
	}
	/* A resolver tries this to sort addresses, which is not worth a record. */
	if (citadel_current_domain()->is_worker && sk->sk_type == SOCK_DGRAM)
		return -ENETUNREACH;
	if (ip && !is_source_routed(sk))
		citadel_connect_destination(sk, address->sa_family, ip, port, &object.dest);
	return citadel_check(&object, CITADEL_WRITE);
}

/* Anyone can see what is bound, so only leaving both choices to the kernel is free. */
int citadel_inet_bind(struct sock *sk, struct sockaddr *address, int len)
{
	struct citadel_object object = network_of(sk);
	const void *ip;
	__be16 port;

	ip = parse(address, len, &port);
	if (ip && !port &&
	    !memchr_inv(ip, 0, address->sa_family == AF_INET ? sizeof(struct in_addr) :
							       sizeof(struct in6_addr)))
		return 0;
	if (ip)
		citadel_accept_destination(sk, ntohs(port), &object.dest);
	return citadel_check(&object, CITADEL_WRITE);
}

int citadel_inet_listen(struct sock *sk)
{
	struct citadel_object object = network_of(sk);

	citadel_accept_destination(sk, ntohs(inet_sk(sk)->inet_sport), &object.dest);
	return citadel_check(&object, CITADEL_WRITE);
}

/* What is sent can come back to any holder of the socket, through its error queue. */
static inline void note_sender(struct sock *sk)
{
	const struct citadel_label *label = citadel_current_label();
	struct citadel_sock *blob = citadel_sock(sk);

	if (label && label != citadel_sock_label(sk) && label != READ_ONCE(blob->sender) &&
	    cmpxchg(&blob->sender, NULL, label))
		WRITE_ONCE(blob->sender, CITADEL_MARK(DAMAGED));
}

/* Most data is judged by hook_socket_inet_send(). This is for what gets round that. */
int citadel_inet_send(struct sock *sk, struct msghdr *msg)
{
	if (sk->sk_type != SOCK_STREAM)
		return 0;
	if (unlikely(msg->msg_flags & MSG_FASTOPEN && msg->msg_name)) {
		note_sender(sk);
		return citadel_inet_connect(sk, msg->msg_name, msg->msg_namelen);
	}
	/* Kernel TLS, for one, may send later and from another task. */
	if (unlikely(inet_csk(sk)->icsk_ulp_ops))
		return citadel_inet_check_peer(sk, CITADEL_WRITE);
	return 0;
}

int citadel_inet_receive(struct sock *sk)
{
	if (has_pass(sk))
		return check_pass(sk, AF_UNSPEC, NULL, 0);
	if (READ_ONCE(citadel_sock(sk)->was_open))
		return citadel_check_network(sk, CITADEL_READ);
	if (likely(sock_net(sk) == &init_net && citadel_allows(NULL, CITADEL_READ)))
		return 0;
	return citadel_inet_check_peer(sk, CITADEL_READ);
}

static int check_address(struct sock *sk, int family, const void *address, __be16 port)
{
	struct citadel_object object = peer_of(sk);

	citadel_connect_destination(sk, family, address, port, &object.dest);
	return citadel_check(&object, CITADEL_WRITE);
}

static inline bool recently_sent(const struct sock *sk)
{
	struct citadel_destination dest = {};

	if (sock_net(sk) != &init_net || is_source_routed(sk))
		return false;
	citadel_peer_destination(sk, &dest);
	return citadel_recently_sent(&dest);
}

static int steer(struct sock *sk, int family, const void *address, __be16 port)
{
	struct citadel_destination dest = {};

	if (sk->sk_type != SOCK_DGRAM || !citadel_net_label(sock_net(sk)))
		return 0;
	citadel_send_destination(sk, family, address, port, &dest);
	return citadel_steer_datagram(sk, &dest);
}

static noinline int check_send(struct sock *sk, int family, const void *address, __be16 port)
{
	int err;

	/* Offloaded TLS resumes in a softirq what citadel_inet_send() judged in its own task. */
	if (sk->sk_kern_sock || unlikely(!in_task()))
		return 0;
	err = steer(sk, family, address, port);
	if (err || citadel_current_label() == citadel_net_label(sock_net(sk)))
		return err;
	if (has_pass(sk))
		return check_pass(sk, family, address, port);
	note_sender(sk);
	if (family != AF_UNSPEC)
		return check_address(sk, family, address, port);
	return recently_sent(sk) ? 0 : check_peer(sk, CITADEL_WRITE);
}

static int hook_socket_inet_send(struct sock *sk, int family, const void *address, __be16 port)
{
	if (likely(!citadel_current_label() && sock_net(sk) == &init_net))
		return 0;
	return check_send(sk, family, address, port);
}

bool citadel_inet_option_is_local(int level, int name)
{
	static const struct {
		u8 level, name;
	} local[] = {
		{ SOL_TCP, TCP_NODELAY }, { SOL_TCP, TCP_CORK }, { SOL_TCP, TCP_MAXSEG },
		{ SOL_TCP, TCP_KEEPIDLE }, { SOL_TCP, TCP_KEEPINTVL }, { SOL_TCP, TCP_KEEPCNT },
		{ SOL_TCP, TCP_SYNCNT }, { SOL_TCP, TCP_LINGER2 }, { SOL_TCP, TCP_DEFER_ACCEPT },
		{ SOL_TCP, TCP_QUICKACK }, { SOL_TCP, TCP_USER_TIMEOUT }, { SOL_TCP, TCP_INQ },
		{ SOL_TCP, TCP_FASTOPEN }, { SOL_TCP, TCP_FASTOPEN_CONNECT },
		{ SOL_TCP, TCP_NOTSENT_LOWAT },
		{ SOL_UDP, UDP_CORK }, { SOL_UDP, UDP_SEGMENT }, { SOL_UDP, UDP_GRO },
		{ SOL_IP, IP_TOS }, { SOL_IP, IP_TTL }, { SOL_IP, IP_MTU_DISCOVER },
		{ SOL_IP, IP_PKTINFO }, { SOL_IP, IP_RECVERR }, { SOL_IP, IP_RECVTOS },
		{ SOL_IP, IP_RECVTTL }, { SOL_IP, IP_BIND_ADDRESS_NO_PORT },
		{ SOL_IP, IP_RECVORIGDSTADDR }, { SOL_IPV6, IPV6_RECVORIGDSTADDR },
		{ SOL_IPV6, IPV6_V6ONLY }, { SOL_IPV6, IPV6_TCLASS },
		{ SOL_IPV6, IPV6_UNICAST_HOPS }, { SOL_IPV6, IPV6_MTU_DISCOVER },
		{ SOL_IPV6, IPV6_RECVPKTINFO }, { SOL_IPV6, IPV6_RECVERR },
		{ SOL_IPV6, IPV6_RECVTCLASS }, { SOL_IPV6, IPV6_RECVHOPLIMIT },
	};

	for (int i = 0; i < ARRAY_SIZE(local); i++)
		if (local[i].level == level && local[i].name == name)
			return true;
	return false;
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(socket_inet_send, hook_socket_inet_send),
};

void __init citadel_add_inet_hooks(void)
{
	citadel_add_hooks(hooks);
}
