// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The labels of network namespaces
 *
 * A namespace has its creator's label for good. No task can give a labelled one a
 * device besides its loopback: those inside cannot make one, and those outside
 * cannot name it.
 */

#include <net/netns/generic.h>

#include "state/socket.h"
#include "state/task.h"

static unsigned int net_id __ro_after_init;

struct citadel_net {
	const struct citadel_label *label;
};

const struct citadel_label *citadel_other_net_label(const struct net *net)
{
	const struct citadel_net *blob = net_generic(net, net_id);

	return blob->label;
}

static int __net_init label_net(struct net *net)
{
	struct citadel_net *blob = net_generic(net, net_id);

	blob->label = citadel_current_label();
	return 0;
}

static struct pernet_operations net_operations = {
	.init = label_net,
	.id = &net_id,
	.size = sizeof(struct citadel_net),
};

int __init citadel_net_register(void)
{
	return register_pernet_subsys(&net_operations);
}
