// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for sockets
 *
 * UNIX, TCP, UDP and routing sockets are understood. Any other kind counts as a
 * flow with the unlabelled world at large, whatever namespace it is in.
 */

#include <linux/tcp.h>
#include <net/af_unix.h>

#include "decide/socket.h"
#include "hooks/hooks.h"

static int check_other(unsigned long operations)
{
	return citadel_check_label(NULL, "a socket other than UNIX, TCP or UDP", operations);
}

/* A socket in a labelled namespace has a label too, so this needs no third test. */
static inline bool is_exempt(const struct socket *sock)
{
	const struct sock *sk = sock->sk;

	return !sk || likely(!citadel_current_label() && !citadel_sock_label(sk)) ||
	       sk->sk_kern_sock;
}

static int hook_socket_create(int family, int type, int protocol, int kern)
{
	struct citadel_object net = { .name = "a socket" };

	if (kern)
		return 0;
	/* The error of a kernel without audit, which is the only one that PAM goes on after. */
	if (family == AF_NETLINK && protocol == NETLINK_AUDIT && citadel_secret_label())
		return -EPROTONOSUPPORT;
	if (citadel_current_label())
		return citadel_socket_kind_for(family, type, protocol) == CITADEL_SOCKET_OTHER ?
			check_other(CITADEL_RW) : 0;
	net.label = current->nsproxy ? citadel_net_label(current->nsproxy->net_ns) : NULL;
	return net.label ? citadel_refuse(&net, -EACCES, "the network namespace is labelled") : 0;
}

static int hook_socket_post_create(struct socket *sock, int family, int type, int protocol,
				   int kern)
{
	if (sock->sk && !kern)
		citadel_sock(sock->sk)->label = citadel_current_label();
	return 0;
}

static void hook_sk_clone_security(const struct sock *sk, struct sock *clone)
{
	*citadel_sock(clone) = (struct citadel_sock){
		.label = citadel_sock_label(sk),
		.accepted = true,
	};
}

static int hook_socket_bind(struct socket *sock, struct sockaddr *address, int len)
{
	struct sock *sk = sock->sk;

	if (is_exempt(sock))
		return 0;
	switch (citadel_socket_kind(sk)) {
	case CITADEL_SOCKET_UNIX:
		return citadel_unix_bind(sk, address, len);
	case CITADEL_SOCKET_INET:
		return citadel_inet_bind(sk, address, len);
	case CITADEL_SOCKET_ROUTE:
		return citadel_route_bind(sk, address, len);
	default:
		return check_other(CITADEL_WRITE);
	}
}

static int hook_socket_connect(struct socket *sock, struct sockaddr *address, int len)
{
	struct sock *sk = sock->sk;

	/* Whoever does it, and whether or not it works. */
	if (sk) {
		WRITE_ONCE(citadel_sock(sk)->accepted, false);
		WRITE_ONCE(citadel_sock(sk)->looked_up, 0);
		if (sk->sk_type == SOCK_DGRAM && citadel_socket_kind(sk) == CITADEL_SOCKET_INET &&
		    READ_ONCE(sk->sk_num))
			WRITE_ONCE(citadel_sock(sk)->was_open, true);
	}
	if (is_exempt(sock))
		return 0;
	switch (citadel_socket_kind(sk)) {
	case CITADEL_SOCKET_UNIX:
		return citadel_unix_connect(sk, address, len);
	case CITADEL_SOCKET_INET:
		return citadel_inet_connect(sk, address, len);
	case CITADEL_SOCKET_ROUTE:
		return citadel_route_check_peer(sk, address, len);
	default:
		return check_other(CITADEL_WRITE);
	}
}

static int hook_socket_listen(struct socket *sock, int backlog)
{
	if (is_exempt(sock))
		return 0;
	if (citadel_socket_kind(sock->sk) == CITADEL_SOCKET_INET)
		return citadel_inet_listen(sock->sk);
	return citadel_check_socket(sock->sk, CITADEL_WRITE) ?:
	       (citadel_socket_kind(sock->sk) == CITADEL_SOCKET_OTHER ?
		check_other(CITADEL_WRITE) : 0);
}

/*
 * The kernel reads these pages after the call has returned, if the socket has
 * SOCK_ZEROCOPY. Any holder may set that once this has looked.
 */
static int check_zerocopy(struct sock *sk, struct msghdr *msg)
{
	if (!citadel_current_label()) {
		WRITE_ONCE(citadel_current_domain()->lent, true);
		return 0;
	}
	msg->msg_flags &= ~MSG_ZEROCOPY;
	return sk && sock_flag(sk, SOCK_ZEROCOPY) ? -ENOBUFS : 0;
}

static int hook_socket_sendmsg(struct socket *sock, struct msghdr *msg, int size)
{
	struct sock *sk = sock->sk;

	if (unlikely(msg->msg_flags & MSG_ZEROCOPY) && check_zerocopy(sk, msg))
		return -ENOBUFS;
	if (is_exempt(sock))
		return 0;
	switch (citadel_socket_kind(sk)) {
	case CITADEL_SOCKET_UNIX:
		if (sk->sk_type == SOCK_DGRAM)
			return citadel_unix_prepare_datagram(sk, msg);
		/* Pairs with the barrier in unix_stream_connect(), after the label is set. */
		if (!smp_load_acquire(&unix_sk(sk)->peer))
			return -ENOTCONN;
		return citadel_check_socket(sk, CITADEL_WRITE);
	case CITADEL_SOCKET_INET:
		return citadel_inet_send(sk, msg);
	case CITADEL_SOCKET_ROUTE:
		return citadel_route_check_peer(sk, msg->msg_name, msg->msg_namelen);
	default:
		return check_other(CITADEL_WRITE);
	}
}

static int hook_read_socket(struct socket *sock)
{
	return is_exempt(sock) ? 0 : citadel_check_socket(sock->sk, CITADEL_READ);
}

static inline int check_source(struct sock *sk)
{
	if (likely(citadel_socket_kind(sk) == CITADEL_SOCKET_INET))
		return citadel_inet_receive(sk);
	return citadel_socket_kind(sk) == CITADEL_SOCKET_ROUTE ?
		citadel_check_network(sk, CITADEL_READ) : check_other(CITADEL_READ);
}

static int check_receive(struct sock *sk)
{
	return citadel_check_socket_use(sk, CITADEL_READ, CITADEL_PLAIN) ?:
	       (citadel_socket_kind(sk) == CITADEL_SOCKET_UNIX ? 0 : check_source(sk));
}

static inline int may_receive(struct socket *sock)
{
	struct sock *sk = sock->sk;

	if (is_exempt(sock))
		return 0;
	if (!citadel_allows(citadel_sock_label(sk), CITADEL_READ))
		return check_receive(sk);
	return citadel_socket_kind(sk) == CITADEL_SOCKET_UNIX ? 0 : check_source(sk);
}

/* What receiving and sending would come to, on a socket that has its peer. */
int citadel_check_socket_data(struct socket *sock, unsigned long operations)
{
	struct sock *sk = sock->sk;
	int err;

	if (!sk || citadel_socket_kind(sk) == CITADEL_SOCKET_OTHER || sk->sk_family == AF_NETLINK ||
	    (citadel_socket_kind(sk) == CITADEL_SOCKET_UNIX && sk->sk_type == SOCK_DGRAM))
		return -EOPNOTSUPP;
	err = operations & CITADEL_READ ? may_receive(sock) : 0;
	if (err || !(operations & CITADEL_WRITE) || is_exempt(sock))
		return err;
	if (citadel_socket_kind(sk) == CITADEL_SOCKET_UNIX)
		return citadel_check_socket(sk, CITADEL_WRITE);
	return citadel_inet_check_peer(sk, CITADEL_WRITE);
}

/* The error queue, and TCP's repair mode, give back what was sent. */
static int check_echo(struct sock *sk, int flags)
{
	const struct citadel_label *sender = READ_ONCE(citadel_sock(sk)->sender);

	if (!sender || citadel_allows(sender, CITADEL_LOOKUP) ||
	    !(flags & MSG_ERRQUEUE || (sk_is_tcp(sk) && tcp_sk(sk)->repair)))
		return 0;
	return citadel_refuse(&(struct citadel_object){ .name = "a socket" }, -EACCES,
			      "it could give back what a labelled process sent through it");
}

/*
 * The socket's other holders see how much is left in it. A reader that always asks
 * for as much tells them only when it read, but picking another size takes a turn.
 */
static noinline int check_size(struct socket *sock, int size)
{
	struct sock *sk = sock->sk;
	int err = may_receive(sock);

	if (err || READ_ONCE(citadel_sock(sk)->asked) == size ||
	    citadel_may_signal(citadel_sock_label(sk)))
		return err;
	err = citadel_check_socket_use(sk, CITADEL_WRITE, CITADEL_METERED);
	if (!err)
		WRITE_ONCE(citadel_sock(sk)->asked, size);
	return err;
}

static noinline int check_not_unix(struct sock *sk)
{
	return check_source(sk);
}

static inline int may_take(struct socket *sock, int size)
{
	const struct citadel_label *label;
	struct sock *sk = sock->sk;

	if (is_exempt(sock))
		return 0;
	label = citadel_sock_label(sk);
	if (label != citadel_current_label() &&
	    (READ_ONCE(citadel_sock(sk)->asked) != size || !citadel_allows(label, CITADEL_READ)))
		return check_size(sock, size);
	return sk->sk_family == AF_UNIX ? 0 : check_not_unix(sk);
}

static noinline int check_peek(struct socket *sock, int size, int flags)
{
	return (sock->sk ? check_echo(sock->sk, flags) : 0) ?: may_take(sock, size);
}

static int hook_socket_recvmsg(struct socket *sock, struct msghdr *msg, int size, int flags)
{
	if (unlikely(flags & (MSG_ERRQUEUE | MSG_PEEK)))
		return check_peek(sock, size, flags);
	return may_take(sock, size);
}

static int hook_socket_splice(struct socket *sock, size_t len)
{
	return may_take(sock, min_t(size_t, len, INT_MAX));
}

static int hook_socket_shutdown(struct socket *sock, int how)
{
	return is_exempt(sock) ? 0 : citadel_check_socket(sock->sk, CITADEL_WRITE);
}

static int hook_socket_accept(struct socket *sock, struct socket *new)
{
	return may_receive(sock);
}

/* Among the options are some that receive data, and some that list the network's state. */
static int hook_socket_getsockopt(struct socket *sock, int level, int name)
{
	if (level == SOL_SOCKET)
		return hook_read_socket(sock);
	/* One of SCTP's even connects. */
	if (!is_exempt(sock) && citadel_socket_kind(sock->sk) == CITADEL_SOCKET_OTHER)
		return may_receive(sock) ?: check_other(CITADEL_WRITE);
	return may_receive(sock);
}

/* Whether an option stays with the socket and with what it sends to its peer. */
static bool option_is_local(const struct sock *sk, int level, int name)
{
	if (level != SOL_SOCKET && citadel_socket_kind(sk) == CITADEL_SOCKET_ROUTE)
		return citadel_route_option_is_local(level, name);
	if (level != SOL_SOCKET)
		return citadel_socket_kind(sk) == CITADEL_SOCKET_INET &&
		       citadel_inet_option_is_local(level, name);

	switch (name) {
	case SO_BROADCAST:
	case SO_KEEPALIVE:
	case SO_LINGER:
	case SO_OOBINLINE:
	case SO_PASSCRED:
	case SO_PASSPIDFD:
	case SO_PEEK_OFF:
	case SO_RCVBUF:
	case SO_RCVBUFFORCE:
	case SO_RCVLOWAT:
	case SO_RCVTIMEO_NEW:
	case SO_RCVTIMEO_OLD:
	case SO_REUSEADDR:
	case SO_REUSEPORT:
	case SO_SNDBUF:
	case SO_SNDBUFFORCE:
	case SO_SNDLOWAT:
	case SO_SNDTIMEO_NEW:
	case SO_SNDTIMEO_OLD:
	case SO_TIMESTAMP_NEW:
	case SO_TIMESTAMP_OLD:
	case SO_TIMESTAMPNS_NEW:
	case SO_TIMESTAMPNS_OLD:
		return true;
	/* In the host's network it could hand a packet to another machine than the router. */
	case SO_DONTROUTE:
		return citadel_net_label(sock_net(sk));
	default:
		return false;
	}
}

static int hook_socket_setsockopt(struct socket *sock, int level, int name)
{
	struct sock *sk = sock->sk;

	if (is_exempt(sock))
		return 0;
	if (level == SOL_SOCKET && name == SO_ZEROCOPY && citadel_current_label())
		return -EOPNOTSUPP;
	if (citadel_socket_kind(sk) == CITADEL_SOCKET_OTHER)
		return check_other(CITADEL_WRITE);
	return citadel_check_socket(sk, CITADEL_WRITE) ?:
	       (option_is_local(sk, level, name) ? 0 :
		citadel_check_label(NULL, "a socket option that is not understood", CITADEL_WRITE));
}

static int hook_net_access(struct net *net)
{
	const struct citadel_label *label = citadel_net_label(net);

	return !label || label == citadel_current_label() ? 0 : -EACCES;
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(socket_create, hook_socket_create),
	LSM_HOOK_INIT(socket_post_create, hook_socket_post_create),
	LSM_HOOK_INIT(sk_clone_security, hook_sk_clone_security),
	LSM_HOOK_INIT(socket_bind, hook_socket_bind),
	LSM_HOOK_INIT(socket_connect, hook_socket_connect),
	LSM_HOOK_INIT(socket_listen, hook_socket_listen),
	LSM_HOOK_INIT(socket_accept, hook_socket_accept),
	LSM_HOOK_INIT(socket_sendmsg, hook_socket_sendmsg),
	LSM_HOOK_INIT(socket_recvmsg, hook_socket_recvmsg),
	LSM_HOOK_INIT(socket_splice, hook_socket_splice),
	LSM_HOOK_INIT(socket_shutdown, hook_socket_shutdown),
	LSM_HOOK_INIT(socket_getsockname, hook_read_socket),
	LSM_HOOK_INIT(socket_getpeername, hook_read_socket),
	LSM_HOOK_INIT(socket_getsockopt, hook_socket_getsockopt),
	LSM_HOOK_INIT(socket_setsockopt, hook_socket_setsockopt),
	LSM_HOOK_INIT(net_access, hook_net_access),
};

void __init citadel_add_socket_hooks(void)
{
	citadel_add_hooks(hooks);
}
