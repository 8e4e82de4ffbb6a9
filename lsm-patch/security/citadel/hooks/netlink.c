// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Hooks for routing sockets
 *
 * Asking the kernel about a network is a read of that network. Changing its
 * addresses or routes is a write to it. All other requests can reach further, as
 * a new device can, and count as flows to and from the unlabelled world at large.
 */

#include <linux/rtnetlink.h>
#include <net/netlink.h>

#include "decide/socket.h"
#include "hooks/hooks.h"

/* Others in the network can test for a port, so there the kernel is left to pick it. */
int citadel_route_bind(struct sock *sk, struct sockaddr *address, int len)
{
	if (len >= (int)sizeof(struct sockaddr_nl) &&
	    !citadel_may_signal(citadel_net_label(sock_net(sk))))
		((struct sockaddr_nl *)address)->nl_pid = 0;
	return citadel_check_socket(sk, CITADEL_WRITE);
}

/* The reply goes to the socket. What goes to the kernel is judged by hook_netlink_send(). */
int citadel_route_check_peer(struct sock *sk, const void *address, int len)
{
	const struct sockaddr_nl *peer = address;
	int err = citadel_check_socket(sk, CITADEL_WRITE);

	if (err || len < (int)sizeof(*peer) || (!peer->nl_pid && !peer->nl_groups))
		return err;
	return citadel_check_network(sk, CITADEL_WRITE);
}

bool citadel_route_option_is_local(int level, int name)
{
	return level == SOL_NETLINK &&
	       (name == NETLINK_ADD_MEMBERSHIP || name == NETLINK_DROP_MEMBERSHIP ||
		name == NETLINK_PKTINFO || name == NETLINK_NO_ENOBUFS || name == NETLINK_CAP_ACK ||
		name == NETLINK_EXT_ACK || name == NETLINK_GET_STRICT_CHK);
}

/* With its header alone it can do no more than set the flags of a device. */
static bool only_tunes_link(const struct nlmsghdr *message)
{
	const struct nlattr *attribute;
	int left;

	nlmsg_for_each_attr(attribute, message, sizeof(struct ifinfomsg), left)
		if (nla_type(attribute) != IFLA_MTU)
			return false;
	return true;
}

static int check_request(const struct sock *sk, const struct nlmsghdr *message)
{
	switch (message->nlmsg_type) {
	case RTM_GETADDR:
	case RTM_GETLINK:
	case RTM_GETNEIGH:
	case RTM_GETRULE:
		return 0;
	case RTM_GETROUTE:
		/* Looking up one route can send a probe, or wake a multicast router. */
		return message->nlmsg_flags & NLM_F_DUMP ? 0 :
			citadel_check_network(sk, CITADEL_WRITE);
	case RTM_NEWLINK:
	case RTM_SETLINK:
		if (!only_tunes_link(message))
			break;
		fallthrough;
	case RTM_NEWADDR:
	case RTM_DELADDR:
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
	case RTM_NEWRULE:
	case RTM_DELRULE:
		return citadel_check_network(sk, CITADEL_WRITE);
	}
	return citadel_check_label(NULL, "a routing request that is not understood", CITADEL_RW) ?:
		citadel_check_network(sk, CITADEL_WRITE);
}

/* It steps through the messages as netlink_rcv_skb() will. */
static int hook_netlink_send(struct sock *sk, struct sk_buff *skb)
{
	struct nlmsghdr *message;
	int left;

	if (sk->sk_protocol != NETLINK_ROUTE ||
	    (!citadel_current_label() && !citadel_net_label(sock_net(sk))))
		return 0;

	nlmsg_for_each_msg(message, nlmsg_hdr(skb), skb->len, left) {
		int err = check_request(sk, message);

		if (err)
			return err;
	}
	return 0;
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(netlink_send, hook_netlink_send),
};

void __init citadel_add_netlink_hooks(void)
{
	citadel_add_hooks(hooks);
}
