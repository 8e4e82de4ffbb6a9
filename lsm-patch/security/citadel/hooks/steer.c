// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks that steer what leaves a labelled network to the gateway
 *
 * Every address is local in such a network. What is sent to one that is not the
 * network's own goes to the gateway, as does every query to a name server. The gateway
 * answers those with made-up addresses, which the monitor is asked about by name. Any
 * other address is judged here first, as it would be in the host's network. But in a
 * shared network, the addresses of peers lead to its tunnels.
 */

#include <linux/inetdevice.h>
#include <linux/lsm_hooks.h>
#include <net/addrconf.h>
#include <net/inet6_hashtables.h>
#include <net/inet_hashtables.h>
#include <net/tcp.h>

#include "decide/network.h"
#include "decide/shared.h"
#include "decide/socket.h"
#include "hooks/hooks.h"

#define DNS_PORT	53

static bool is_ipv4(const struct in6_addr *address)
{
	return ipv6_addr_v4mapped(address);
}

/* 240.0.0.0/8 and 100::/64, where no real host can be. */
static bool is_made_up(const struct in6_addr *address)
{
	return is_ipv4(address) ? address->s6_addr[12] == 240 :
	       address->s6_addr32[0] == htonl(0x01000000) && !address->s6_addr32[1];
}

static bool is_loopback(const struct in6_addr *address)
{
	return ipv6_addr_loopback(address) || ipv6_addr_v4mapped_loopback(address);
}

static bool is_own(struct net *net, const struct in6_addr *address)
{
	if (is_loopback(address) || ipv6_addr_any(address) ||
	    (is_ipv4(address) && !address->s6_addr32[3]))
		return true;

	guard(rcu)();
	if (is_ipv4(address))
		return inet_lookup_ifaddr_rcu(net, address->s6_addr32[3]);
	return IS_BUILTIN(CONFIG_IPV6) && ipv6_chk_addr(net, address, NULL, 0);
}

static bool is_peers(struct net *net, const struct in6_addr *address)
{
	return citadel_is_peer_address(address) && citadel_shared(net) && !is_own(net, address);
}

static bool has_listener(struct net *net, const struct citadel_destination *dest)
{
	struct inet_hashinfo *table = net->ipv4.tcp_death_row.hashinfo;
	const struct in6_addr *address = &dest->address;

	guard(rcu)();
	if (is_ipv4(address))
		return __inet_lookup_listener(net, table, NULL, 0, 0, 0, address->s6_addr32[3],
					      dest->port, LOOPBACK_IFINDEX, 0);
#if IS_ENABLED(CONFIG_IPV6)
	return inet6_lookup_listener(net, table, NULL, 0, address, 0, address, dest->port,
				     LOOPBACK_IFINDEX, 0);
#else
	return false;
#endif
}

static int leave(struct citadel_network *network, const struct citadel_destination *dest,
		 struct citadel_origin *origin)
{
	struct citadel_object object = { .name = "the network" };
	int err = 0;

	if (is_peers(network->net, &dest->address))
		return citadel_shared_reach(citadel_shared(network->net), &dest->address);
	if (dest->port != DNS_PORT && !is_made_up(&dest->address)) {
		object.dest = *dest;
		err = citadel_check(&object, CITADEL_RW);
	}
	return err ?: citadel_network_use(network, &object, origin);
}

/* A port of its own loopback that nothing listens on leads to the host's, if a row names that. */
static int fall_back(struct citadel_network *network, const struct citadel_destination *dest,
		     struct citadel_origin *origin)
{
	struct citadel_object object = {
		.dest = *dest,
		.name = "the network",
		.manner = CITADEL_QUIET,
	};
	int err;

	if (!is_loopback(&dest->address) || has_listener(network->net, dest))
		return 0;
	object.dest.kind = CITADEL_DESTINATION_LOOPBACK;
	err = dest->port == DNS_PORT ? 0 : citadel_check(&object, CITADEL_RW);
	if (err)
		return err == -EACCES ? 0 : err;
	object.manner = CITADEL_PLAIN;
	return citadel_network_use(network, &object, origin);
}

/* Returns as citadel_check() does, or -ENETDOWN if there is no gateway. */
int citadel_steer_connection(struct sock *sk, const struct citadel_destination *dest)
{
	struct citadel_origin origin = { .address = dest->address, .port = dest->port };
	struct citadel_network *network = citadel_network(sock_net(sk));
	int err = 0;

	/* Programs also call connect() to learn how an earlier call went. */
	if (!network || READ_ONCE(sk->sk_state) != TCP_CLOSE)
		return 0;
	if (!is_own(network->net, &dest->address))
		err = leave(network, dest, &origin);
	else if (!sock_flag(sk, SOCK_LOCALROUTE))
		err = fall_back(network, dest, &origin);

	lock_sock(sk);
	if (sk->sk_state == TCP_CLOSE)
		citadel_sock(sk)->origin = origin;
	release_sock(sk);
	return err;
}

int citadel_steer_datagram(struct sock *sk, const struct citadel_destination *dest)
{
	struct citadel_network *network = citadel_network(sock_net(sk));
	struct citadel_origin origin;

	if (!network || citadel_sock(sk)->gateways ||
	    (dest->port != DNS_PORT && is_own(network->net, &dest->address)))
		return 0;
	if (citadel_current_label() != citadel_net_label(network->net))
		return citadel_refuse(&(struct citadel_object){ .name = "the network" }, -EACCES,
				      "only the network's own label may use its gateway");
	return leave(network, dest, &origin);
}

/* Copies the origin of the socket that is connecting, from @saddr to @daddr, if it has one. */
static bool find_origin(const struct net *net, int family, const void *saddr, __be16 sport,
			const void *daddr, u16 hnum, struct citadel_origin *origin)
{
	struct inet_hashinfo *table = net->ipv4.tcp_death_row.hashinfo;
	struct citadel_destination dest;
	struct sock *sk = NULL;

	if (family == AF_INET)
		sk = __inet_lookup_established(net, table, *(const __be32 *)daddr, htons(hnum),
					       *(const __be32 *)saddr, ntohs(sport),
					       LOOPBACK_IFINDEX, 0);
#if IS_ENABLED(CONFIG_IPV6)
	else
		sk = __inet6_lookup_established(net, table, daddr, htons(hnum), saddr, ntohs(sport),
						LOOPBACK_IFINDEX, 0);
#endif
	origin->caller = 0;
	if (!sk)
		return false;
	if (sk_fullsock(sk))
		/* It changes only if the socket is closed meanwhile, which ends the connection. */
		*origin = data_race(citadel_sock(sk)->origin);
	sock_gen_put(sk);
	citadel_address_destination(family, daddr, htons(hnum), &dest);
	if (origin->port != dest.port || !ipv6_addr_equal(&origin->address, &dest.address))
		origin->caller = 0;
	return origin->caller;
}

static void hook_inet_lookup(const struct net *net, int family, int protocol, const void *saddr,
			     __be16 sport, const void *daddr, u16 hnum, struct sock **found)
{
	struct citadel_network *network = citadel_network(net);
	struct citadel_destination source, dest;
	struct citadel_origin origin;
	struct sock *catcher;
	bool own;

	if (!network)
		return;
	catcher = rcu_dereference(network->catchers[family == AF_INET6][protocol == IPPROTO_UDP]);
	citadel_address_destination(family, daddr, htons(hnum), &dest);
	citadel_address_destination(family, saddr, sport, &source);
	own = is_own(network->net, &dest.address);

	if (is_peers(network->net, &source.address)) {
		/* No host forwards for another, not even through its gateway. */
		if (!own || (*found && citadel_sock(*found)->gateways))
			*found = NULL;
	} else if (protocol == IPPROTO_TCP) {
		if (catcher && READ_ONCE(catcher->sk_state) != TCP_LISTEN)
			catcher = NULL;
		if (find_origin(net, family, saddr, sport, daddr, hnum, &origin))
			*found = catcher;
		else if (!own)
			*found = NULL;
	} else if (!own) {
		*found = hnum == DNS_PORT || !is_made_up(&dest.address) ? catcher : NULL;
	} else if (hnum == DNS_PORT && (!*found || citadel_sock(*found)->gateways)) {
		*found = catcher;
	}
}

static void hook_inet_csk_clone(struct sock *sk, const struct request_sock *request)
{
	const struct inet_request_sock *ends = inet_rsk(request);
	const void *saddr = &ends->ir_rmt_addr, *daddr = &ends->ir_loc_addr;
	int family = request->rsk_ops->family;

	if (!citadel_network(sock_net(sk)))
		return;
#if IS_ENABLED(CONFIG_IPV6)
	if (family == AF_INET6) {
		saddr = &ends->ir_v6_rmt_addr;
		daddr = &ends->ir_v6_loc_addr;
	}
#endif
	guard(rcu)();
	find_origin(sock_net(sk), family, saddr, ends->ir_rmt_port, daddr, ends->ir_num,
		    &citadel_sock(sk)->origin);
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(inet_lookup, hook_inet_lookup),
	LSM_HOOK_INIT(inet_csk_clone, hook_inet_csk_clone),
};

void __init citadel_add_steering_hooks(void)
{
	citadel_add_hooks(hooks);
}
