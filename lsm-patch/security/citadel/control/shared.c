// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Requests about shared networks
 *
 * citadel-isolate shares a network, or joins one. The gateway has the monitors of two
 * hosts link theirs, by carrying messages that it cannot read. The keys that come of
 * that go from the monitor straight into WireGuard.
 */

#include <linux/file.h>
#include <linux/nsproxy.h>
#include <linux/proc_fs.h>
#include <linux/security.h>
#include <linux/unaligned.h>

#include "control/request.h"
#include "decide/network.h"
#include "decide/shared.h"
#include "link/lease.h"
#include "state/task.h"

static struct net *share_own(struct citadel_exchange *exchange)
{
	const struct citadel_bytes *address = &exchange->relayed.reply.own_address;
	__be32 own = 0;
	int err;

	if (citadel_current_label()) {
		err = citadel_relay(&exchange->relay, &exchange->relayed);
		if (err)
			return ERR_PTR(err);
		if (address->len != sizeof(own) || address->data[0] != CITADEL_PEER_PREFIX)
			return ERR_PTR(-EPROTONOSUPPORT);
		own = get_unaligned((const __be32 *)address->data);
	}
	return citadel_shared_offer(exchange->request.network, own);
}

int citadel_serve_share_network(struct citadel_exchange *exchange)
{
	struct citadel_bytes name = exchange->request.network;
	struct net *own = current->nsproxy->net_ns, *other;
	int fd;

	/* So that nobody who joins it finds it in the power of a user's namespace. */
	if (own->user_ns != &init_user_ns || !capable(CAP_NET_ADMIN) ||
	    security_capable(current_cred(), &init_user_ns, CAP_SYS_ADMIN, CAP_OPT_INNS))
		return citadel_fail(exchange, -EPERM, "only citadel-isolate may ask that");
	if (own == &init_net || citadel_net_label(own) != citadel_current_label() ||
	    (citadel_current_label() && !citadel_network(own)))
		return citadel_fail(exchange, -EINVAL,
				    "its network is not one that was made under its label");
	if (!name.len || name.len > CITADEL_MAX_NETWORK_NAME)
		return citadel_fail(exchange, -EINVAL, "the network's name is empty or too long");

	other = citadel_shared_find(name) ?: share_own(exchange);
	if (IS_ERR_OR_NULL(other))
		return citadel_fail(exchange, PTR_ERR_OR_ZERO(other),
				    "the network cannot be shared");
	/* It has the caller's label, though its inode has none. */
	scoped_guard(citadel_internal)
		fd = open_related_ns(&other->ns, get_net_ns);
	put_net(other);
	if (fd < 0)
		return citadel_fail(exchange, fd, "the network cannot be opened");
	exchange->reply.outcome = (struct citadel_pb_outcome){ .present = true, .fd = fd };
	return 0;
}

int citadel_await_shared(struct citadel_exchange *exchange)
{
	const struct citadel_pb_errand *errand = &exchange->request.errand;
	struct citadel_pb_outcome *outcome = &exchange->reply.outcome;
	__le64 *serials;

	if (wait_event_interruptible(citadel_term_wait,
				     citadel_term() != errand->term ||
				     citadel_shared_changes() != errand->changes))
		return -ERESTARTNOINTR;

	/* Nothing is relayed, so the reply can borrow from this in its place. */
	serials = kvmalloc_array(CITADEL_MAX_NETWORKS, sizeof(*serials), GFP_KERNEL_ACCOUNT);
	if (!serials)
		return -ENOMEM;
	exchange->relayed.storage = serials;
	outcome->term = citadel_term();
	outcome->changes = citadel_shared_changes();
	outcome->networks.data = (const u8 *)serials;
	outcome->networks.len = citadel_shared_list(serials) * sizeof(*serials);
	return 0;
}

static int relay_for_network(struct citadel_exchange *exchange, u64 serial)
{
	struct citadel_shared *shared = citadel_shared_get(serial);
	struct citadel_audit_data owner;
	int err;

	if (!shared)
		return citadel_fail(exchange, -ESTALE, "the network has ended");
	exchange->relay.shared = (struct citadel_pb_shared_network){
		.present = true,
		.serial = serial,
		.number = shared->number,
		.name = { shared->name, shared->name_len },
		.address = { (const u8 *)&shared->address,
			     shared->device ? sizeof(shared->address) : 0 },
		.term = citadel_term(),
	};
	citadel_network_caller(citadel_network(shared->net), 1, &owner);
	err = citadel_relay_for(&owner, &exchange->relay, &exchange->relayed);
	put_net(shared->net);
	return err;
}

int citadel_link_shared(struct citadel_exchange *exchange)
{
	const struct citadel_pb_tunnel *tunnel = &exchange->relayed.reply.tunnel;
	u64 serial = exchange->request.errand.network;
	int err;

	if (citadel_current_label())
		return citadel_fail(exchange, -EPERM, "a labelled process cannot link networks");
	exchange->relay.for_link = true;
	err = serial ? relay_for_network(exchange, serial) :
		       citadel_relay(&exchange->relay, &exchange->relayed);
	if (err || !tunnel->present)
		return err;

	err = citadel_shared_set_tunnel(tunnel);
	if (tunnel->private_key.len)
		memzero_explicit((u8 *)tunnel->private_key.data, tunnel->private_key.len);
	if (!err)
		return 0;
	/* Its message would tell the peer that there is a tunnel. */
	citadel_relayed_free(&exchange->relayed);
	return citadel_fail(exchange, err,
			    err == -EADDRINUSE ? "another program has the tunnel's UDP port" :
			    err == -ESTALE ? "the term or the network has ended" :
					     "the tunnel cannot be set up");
}
