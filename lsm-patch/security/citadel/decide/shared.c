// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Networks that runs share, on this host and with its peers
 *
 * Runs with one user and label find a shared network by its name. If it has a label,
 * it also has a WireGuard device that no task can configure. The monitor gives that
 * a key, and a tunnel to each host whose monitor has agreed on the label. All of those
 * go when the term ends, so no packet needs to be judged.
 */

#include <linux/idr.h>
#include <linux/inetdevice.h>
#include <linux/nsproxy.h>
#include <linux/rtnetlink.h>
#include <linux/unaligned.h>
#include <net/netns/generic.h>
#include <net/wireguard.h>

#include "compat.h"
#include "decide/defer.h"
#include "decide/flow.h"
#include "decide/shared.h"
#include "link/lease.h"
#include "state/socket.h"
#include "state/task.h"

#define DEVICE_NAME	"peers"

static unsigned int net_id __ro_after_init;

/* Guards all below. It is taken before the RTNL. */
static DEFINE_MUTEX(shared_lock);
static LIST_HEAD(all_shared);
static DEFINE_IDA(numbers);
/* How often a labelled network has come or gone. */
static u64 changes;

static struct citadel_shared **slot_of(const struct net *net)
{
	return net_generic(net, net_id);
}

/* NULL unless @net is shared. It lasts as long as @net. Any context. */
struct citadel_shared *citadel_shared(const struct net *net)
{
	/* Pairs with citadel_shared_offer(). */
	return smp_load_acquire(slot_of(net));
}

static bool has_device(const struct citadel_shared *shared)
{
	return IS_ENABLED(CONFIG_SECURITY_CITADEL_PEERS) && shared->device;
}

static void note_change(void)
{
	WRITE_ONCE(changes, changes + 1);
	wake_up_interruptible_all(&citadel_term_wait);
}

static struct net *find(struct citadel_bytes name)
{
	const struct citadel_shared *shared;

	list_for_each_entry(shared, &all_shared, node)
		if (uid_eq(shared->user, current_euid()) &&
		    citadel_net_label(shared->net) == citadel_current_label() &&
		    shared->name_len == name.len && !memcmp(shared->name, name.data, name.len) &&
		    maybe_get_net(shared->net))
			return shared->net;
	return NULL;
}

/* Gives a reference to the current task's network of that name, or NULL. */
struct net *citadel_shared_find(struct citadel_bytes name)
{
	guard(mutex)(&shared_lock);
	return find(name);
}

static bool has_room(const struct citadel_shared *new)
{
	unsigned int of_user = 0, of_label = 0;
	const struct citadel_shared *shared;

	list_for_each_entry(shared, &all_shared, node) {
		if (shared->serial && uid_eq(shared->account, new->account)) {
			of_user++;
			of_label += citadel_net_label(shared->net) == citadel_net_label(new->net);
		}
	}
	return of_user < CITADEL_MAX_USER_NETWORKS && of_label < CITADEL_MAX_LABEL_NETWORKS;
}

static int set_address(struct net *net, unsigned int command, __be32 address)
{
	struct ifreq request = { .ifr_name = DEVICE_NAME };

	*(struct sockaddr_in *)&request.ifr_addr = (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_addr.s_addr = address,
	};
	return devinet_ioctl(net, command, &request);
}

/* If it fails, what it has made goes with the namespace. */
static int add_device(struct citadel_shared *shared, __be32 address)
{
	struct net_device *device;
	int err;

	if (!IS_ENABLED(CONFIG_SECURITY_CITADEL_PEERS))
		return 0;
	rtnl_lock();
	device = wg_managed_create(shared->net, DEVICE_NAME);
	err = PTR_ERR_OR_ZERO(device);
	if (!err) {
		device->CITADEL_NETNS_IMMUTABLE = true;
		err = dev_open(device, NULL);
	}
	rtnl_unlock();
	if (err)
		return err;

	shared->device = device;
	shared->address = address;
	return set_address(shared->net, SIOCSIFADDR, address) ?:
	       set_address(shared->net, SIOCSIFNETMASK, htonl(IN_CLASSA_NET));
}

static int make_reachable(struct citadel_shared *shared, __be32 address)
{
	int number, err;

	if (!has_room(shared))
		return -EDQUOT;
	err = add_device(shared, address);
	if (err)
		return err;
	number = ida_alloc_range(&numbers, 1, CITADEL_MAX_NETWORKS, GFP_KERNEL);
	if (number < 0)
		return number;
	shared->number = number;
	shared->patience = jiffies + citadel_wait_jiffies();
	note_change();
	shared->serial = changes;
	return 0;
}

/**
 * citadel_shared_offer() - Share the current task's network, unless another has the name
 * @name: of at most CITADEL_MAX_NETWORK_NAME bytes
 * @address: this host's address in it, if it has a label
 *
 * Context: Sleeps. The network has the task's label, and the task has CAP_NET_ADMIN.
 * Return: NULL if it is now shared, a reference to the other, or an error pointer.
 */
struct net *citadel_shared_offer(struct citadel_bytes name, __be32 address)
{
	struct citadel_shared *shared __free(kfree) = kzalloc(sizeof(*shared), GFP_KERNEL_ACCOUNT);
	struct net *net = current->nsproxy->net_ns, *other;
	int err;

	if (!shared)
		return ERR_PTR(-ENOMEM);
	shared->net = net;
	shared->user = current_euid();
	shared->account = citadel_current_account();
	shared->name_len = name.len;
	memcpy(shared->name, name.data, name.len);

	guard(mutex)(&shared_lock);
	other = find(name);
	if (other)
		return other;
	if (citadel_shared(net))
		return ERR_PTR(-EEXIST);
	err = citadel_net_label(net) ? make_reachable(shared, address) : 0;
	if (err)
		return ERR_PTR(err);
	list_add_tail(&shared->node, &all_shared);
	/* Pairs with citadel_shared(). */
	smp_store_release(slot_of(net), no_free_ptr(shared));
	return NULL;
}

/**
 * citadel_shared_reach() - Get ready for the current task to send to another host
 * @shared: its network, which has the task's label
 * @address: the host's address in that network
 *
 * With no tunnel nothing could leave in any case. This has the task wait for one that
 * may be on its way, and else records why there is none.
 *
 * Context: As citadel_check().
 * Return: as citadel_check(), or -EHOSTUNREACH.
 */
int citadel_shared_reach(struct citadel_shared *shared, const struct in6_addr *address)
{
	struct citadel_object object = {
		.dest = { .kind = CITADEL_DESTINATION_PEER, .address = *address },
		.name = "the network",
	};
	int err;

	if (!has_device(shared))
		return citadel_refuse(&(struct citadel_object){ .name = "the network" },
				      -ENETUNREACH, "the kernel was built without peers");
	if (wg_managed_has_peer(shared->device, address->s6_addr32[3]))
		return 0;
	err = citadel_check(&object, CITADEL_RW);
	if (err)
		return err;
	if (time_before(jiffies, READ_ONCE(shared->patience)))
		return citadel_defer_briefly();
	return citadel_refuse(&object, -EHOSTUNREACH, "there is no link to that peer");
}

u64 citadel_shared_changes(void)
{
	return READ_ONCE(changes);
}

/* Returns how many labelled ones there are. */
size_t citadel_shared_list(__le64 serials[CITADEL_MAX_NETWORKS])
{
	const struct citadel_shared *shared;
	size_t count = 0;

	guard(mutex)(&shared_lock);
	list_for_each_entry(shared, &all_shared, node)
		if (shared->serial)
			serials[count++] = cpu_to_le64(shared->serial);
	return count;
}

static struct citadel_shared *with_serial(u64 serial)
{
	struct citadel_shared *shared;

	list_for_each_entry(shared, &all_shared, node)
		if (serial && shared->serial == serial)
			return shared;
	return NULL;
}

/* Unless it gives NULL, the caller must put_net() its namespace. */
struct citadel_shared *citadel_shared_get(u64 serial)
{
	struct citadel_shared *shared;

	guard(mutex)(&shared_lock);
	shared = with_serial(serial);
	return shared && maybe_get_net(shared->net) ? shared : NULL;
}

static void close_if_stale(struct citadel_shared *shared)
{
	if (!has_device(shared) || !shared->term || shared->term == citadel_term())
		return;
	WRITE_ONCE(shared->patience, jiffies + citadel_wait_jiffies());
	shared->term = 0;
	rtnl_lock();
	wg_managed_close(shared->device);
	rtnl_unlock();
}

static int set_tunnel(struct citadel_shared *shared, const struct citadel_pb_tunnel *tunnel)
{
	__be32 address = get_unaligned((const __be32 *)tunnel->address.data);
	struct in6_addr host;
	int err;

	if (!tunnel->peer_key.len) {
		wg_managed_remove_peer(shared->device, address);
		return 0;
	}
	if (tunnel->private_key.len != WG_KEY_LEN || tunnel->peer_key.len != WG_KEY_LEN ||
	    tunnel->endpoint.address.len != sizeof(host) || !tunnel->port)
		return -EBADMSG;
	if (!shared->term) {
		err = wg_managed_open(shared->device, tunnel->private_key.data, tunnel->port);
		if (err)
			return err;
		shared->term = tunnel->term;
	}
	memcpy(&host, tunnel->endpoint.address.data, sizeof(host));
	return wg_managed_set_peer(shared->device, address, tunnel->peer_key.data, &host,
				   tunnel->endpoint.port);
}

/* Returns -ESTALE if the term or the network has ended. Sleeps. */
int citadel_shared_set_tunnel(const struct citadel_pb_tunnel *tunnel)
{
	struct citadel_shared *shared;
	int err;

	guard(mutex)(&shared_lock);
	shared = with_serial(tunnel->network);
	if (!shared)
		return -ESTALE;
	if (!has_device(shared) || tunnel->address.len != sizeof(__be32))
		return -EBADMSG;
	close_if_stale(shared);
	/* If it ends after this test, close_stale() waits for the lock and undoes what follows. */
	if (tunnel->term != citadel_term() || (shared->term && shared->term != tunnel->term))
		return -ESTALE;
	rtnl_lock();
	err = set_tunnel(shared, tunnel);
	rtnl_unlock();
	return err;
}

static void close_stale(struct work_struct *work)
{
	struct citadel_shared *shared;

	guard(mutex)(&shared_lock);
	list_for_each_entry(shared, &all_shared, node) {
		WRITE_ONCE(shared->patience, jiffies + citadel_wait_jiffies());
		close_if_stale(shared);
	}
}

static DECLARE_WORK(closing, close_stale);

/* Waits until no tunnel of an earlier term is left. */
void citadel_await_tunnels(void)
{
	queue_work(system_highpri_wq, &closing);
	flush_work(&closing);
}

/* Called in any context, under the lock of citadel_term_wait. */
static int term_may_have_ended(struct wait_queue_entry *entry, unsigned int mode, int flags,
			       void *key)
{
	static unsigned long last;

	if (last != citadel_term()) {
		last = citadel_term();
		queue_work(system_highpri_wq, &closing);
	}
	return 0;
}

/* Before its device is unregistered. */
static void __net_exit unlist(struct net *net)
{
	struct citadel_shared *shared = citadel_shared(net);

	if (!shared)
		return;
	guard(mutex)(&shared_lock);
	list_del(&shared->node);
	if (!shared->serial)
		return;
	/* The next network with this number will want the port. */
	if (has_device(shared)) {
		rtnl_lock();
		wg_managed_close(shared->device);
		rtnl_unlock();
	}
	ida_free(&numbers, shared->number);
	note_change();
}

static void __net_exit free_shared(struct net *net)
{
	kfree(citadel_shared(net));
}

static struct pernet_operations net_operations = {
	.pre_exit = unlist,
	.exit = free_shared,
	.id = &net_id,
	.size = sizeof(struct citadel_shared *),
};

int __init citadel_shared_register(void)
{
	static struct wait_queue_entry watcher;

	init_waitqueue_func_entry(&watcher, term_may_have_ended);
	add_wait_queue(&citadel_term_wait, &watcher);
	return register_pernet_subsys(&net_operations);
}
