/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Networks that runs share, on this host and with its peers
 */

#ifndef _SECURITY_CITADEL_DECIDE_SHARED_H
#define _SECURITY_CITADEL_DECIDE_SHARED_H

#include <net/ipv6.h>

#include "state/question.h"

/* Hosts have their addresses in 241.0.0.0/8, where no real host can be. */
#define CITADEL_PEER_PREFIX	241

/**
 * struct citadel_shared - A network namespace that can be found by name
 * @net: the namespace, which owns this and has its label
 * @node: among all of them, until the last reference to @net has gone
 * @user: whose it is
 * @account: whose limit it counts against
 * @serial: what the gateway and the monitor know it by, or 0 if it has no label
 * @number: likewise, but small, so that the monitor can give it a port
 * @device: its WireGuard device, or NULL. It lasts while this is listed
 * @address: this host's, on @device
 * @term: the term in which @device got its key, or 0 if it has none
 * @patience: until then, a call waits for a tunnel that is missing
 * @name_len: the size of @name
 * @name: what its runs call it
 *
 * @node, @term and @patience are under shared_lock. The rest is fixed once it is listed.
 */
struct citadel_shared {
	struct net *net;
	struct list_head node;
	kuid_t user;
	kuid_t account;
	u64 serial;
	u32 number;
	struct net_device *device;
	__be32 address;
	unsigned long term;
	unsigned long patience;
	size_t name_len;
	u8 name[CITADEL_MAX_NETWORK_NAME];
};

static inline bool citadel_is_peer_address(const struct in6_addr *address)
{
	return ipv6_addr_v4mapped(address) && address->s6_addr[12] == CITADEL_PEER_PREFIX;
}

int citadel_shared_register(void);
struct citadel_shared *citadel_shared(const struct net *net);

/* For the tasks in a network. */
struct net *citadel_shared_find(struct citadel_bytes name);
struct net *citadel_shared_offer(struct citadel_bytes name, __be32 address);
int citadel_shared_reach(struct citadel_shared *shared, const struct in6_addr *address);
void citadel_await_tunnels(void);

/* For the gateway. */
u64 citadel_shared_changes(void);
size_t citadel_shared_list(__le64 serials[CITADEL_MAX_NETWORKS]);
struct citadel_shared *citadel_shared_get(u64 serial);
int citadel_shared_set_tunnel(const struct citadel_pb_tunnel *tunnel);

#endif /* _SECURITY_CITADEL_DECIDE_SHARED_H */
