// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Labelled networks that the gateway connects to the outside
 *
 * That gives such a network no device. A process of the gateway, its worker, has the
 * network's label and holds sockets in it, to which hooks/steer.c sends whatever is
 * meant for the outside. The worker is started when that first happens, and again if
 * it dies. Meanwhile the system call waits.
 */

#include <linux/file.h>
#include <linux/slab.h>
#include <net/ipv6.h>
#include <net/netns/generic.h>

#include "decide/defer.h"
#include "decide/flow.h"
#include "decide/network.h"
#include "decide/shared.h"

static unsigned int net_id __ro_after_init;

/* Guards the networks, and all below. Never taken from an interrupt. */
static DEFINE_SPINLOCK(networks_lock);
/* Those that are not IDLE, in the order in which they were wanted. */
static LIST_HEAD(networks);
/* How often /dev/citadel-gateway is open. */
static unsigned int gateways;

static DECLARE_WAIT_QUEUE_HEAD(wanted_wait);

static struct citadel_network **slot_of(const struct net *net)
{
	return net_generic(net, net_id);
}

/* NULL unless @net has a way out. It lasts as long as @net. Any context. */
struct citadel_network *citadel_network(const struct net *net)
{
	/* Pairs with citadel_network_connect(). */
	return net == &init_net ? NULL : smp_load_acquire(slot_of(net));
}

static bool has_ended(struct pid *pid)
{
	struct task_struct *task;

	guard(rcu)();
	task = pid_task(pid, PIDTYPE_TGID);
	return !task || (READ_ONCE(task->exit_state) && thread_group_empty(task));
}

/* Drops the owners that have ended, or @all. */
static void drop_owners(struct citadel_network *network, bool all)
{
	struct citadel_owner *owner, *next;

	list_for_each_entry_safe(owner, next, &network->owners, node) {
		if (all || has_ended(owner->pid)) {
			list_del(&owner->node);
			put_pid(owner->pid);
			kfree(owner);
		}
	}
}

static int add_owner(struct citadel_network *network)
{
	struct citadel_owner *new __free(kfree) = kmalloc(sizeof(*new), GFP_KERNEL_ACCOUNT);
	const struct citadel_owner *owner;

	if (!new)
		return -ENOMEM;
	guard(spinlock)(&networks_lock);
	drop_owners(network, false);
	list_for_each_entry(owner, &network->owners, node)
		if (owner->pid == task_tgid(current))
			return 0;
	new->pid = get_pid(task_tgid(current));
	list_add_tail(&no_free_ptr(new)->node, &network->owners);
	return 0;
}

/* Gives a reference to one that has not ended, or NULL. */
struct pid *citadel_network_owner(struct citadel_network *network)
{
	struct citadel_owner *owner;

	guard(spinlock)(&networks_lock);
	drop_owners(network, false);
	owner = list_first_entry_or_null(&network->owners, struct citadel_owner, node);
	return owner ? get_pid(owner->pid) : NULL;
}

static void free_network(struct citadel_network *network)
{
	for (unsigned int i = 0; i < network->caller_count; i++) {
		citadel_audit_release(network->callers[i]);
		kfree(network->callers[i]);
	}
	drop_owners(network, true);
	kfree(network);
}

/* Gives the current task's number as a caller, or an error. Does not sleep. */
static int number_caller(struct citadel_network *network, struct citadel_origin *origin)
{
	struct citadel_question question = { .operation = CITADEL_OPERATION_WRITE };
	struct citadel_audit_data data, *known;
	unsigned int i;

	question.subject = citadel_current_subject();
	citadel_audit_gather(&data, &question, &(struct citadel_object){}, NULL);
	origin->pid = data.pid;
	memcpy(origin->command, data.command, sizeof(origin->command));

	guard(spinlock)(&networks_lock);
	for (i = 0; i < network->caller_count; i++) {
		known = network->callers[i];
		if (!memcmp(&known->question, &question, sizeof(question)) &&
		    uid_eq(known->account, data.account)) {
			data.groups = known->groups;
			*known = data;
			return i + 1;
		}
	}
	if (i == CITADEL_MAX_CALLERS)
		return -EUSERS;
	known = kmalloc(sizeof(*known), GFP_ATOMIC | __GFP_ACCOUNT);
	if (!known)
		return -ENOMEM;
	citadel_audit_keep(known, &data);
	network->callers[i] = known;
	return ++network->caller_count;
}

/* Copies what is known of a caller. Its groups last as long as the network. */
bool citadel_network_caller(struct citadel_network *network, u32 number,
			    struct citadel_audit_data *caller)
{
	guard(spinlock)(&networks_lock);
	if (!number || number > network->caller_count)
		return false;
	*caller = *network->callers[number - 1];
	return true;
}

/* Gives @net, which has the current task's label, a way out, unless it has one. */
int citadel_network_connect(struct net *net)
{
	struct citadel_network *network = citadel_network(net);
	struct citadel_origin origin;
	int ret;

	if (network)
		return citadel_shared(net) ? add_owner(network) : 0;
	network = kzalloc(sizeof(*network), GFP_KERNEL_ACCOUNT);
	if (!network)
		return -ENOMEM;
	network->net = net;
	INIT_LIST_HEAD(&network->owners);
	network->deadline = jiffies;
	ret = add_owner(network) ?: number_caller(network, &origin);
	if (ret > 0 && !cmpxchg_release(slot_of(net), NULL, network))
		return 0;
	free_network(network);
	return min(ret, 0);
}

/* Returns NULL if the worker is ready or on its way, and else why not. */
static const char *summon(struct citadel_network *network)
{
	guard(spinlock)(&networks_lock);
	if (network->service == CITADEL_SERVED)
		return NULL;
	if (network->service != CITADEL_IDLE)
		return time_before(jiffies, network->deadline) ? NULL :
		       "the gateway did not start a worker in time";
	if (!gateways)
		return "the gateway is not running";
	if (time_before(jiffies, network->deadline))
		return "the gateway could not start a worker; its own log says why";

	get_net(network->net);
	WRITE_ONCE(network->service, CITADEL_WANTED);
	network->deadline = jiffies + msecs_to_jiffies(CITADEL_GATEWAY_WAIT_MS);
	list_add_tail(&network->node, &networks);
	wake_up_interruptible(&wanted_wait);
	return NULL;
}

/**
 * citadel_network_use() - Get ready for the current task to send something out of its network
 * @network: the network, which has the task's label
 * @object: where it is going, for the record of a refusal
 * @origin: gets who the task is
 *
 * Context: As citadel_check().
 * Return: 0, -ERESTARTNOINTR while the worker starts, or another error.
 */
int citadel_network_use(struct citadel_network *network, const struct citadel_object *object,
			struct citadel_origin *origin)
{
	const char *reason = summon(network);
	int number;

	if (reason)
		return citadel_refuse(object, -ENETDOWN, reason);
	if (READ_ONCE(network->service) != CITADEL_SERVED)
		return citadel_defer_briefly();
	number = number_caller(network, origin);
	if (number == -EUSERS)
		return citadel_refuse(object, -EACCES,
				      "too many users and programs have used the run's network");
	if (number < 0)
		return number;
	origin->caller = number;
	return 0;
}

static bool are_caught_up(void)
{
	const struct citadel_network *network;

	guard(spinlock)(&networks_lock);
	list_for_each_entry(network, &networks, node)
		if (network->service == CITADEL_SERVED && network->term != citadel_term())
			return false;
	return true;
}

/*
 * Waits for the tunnels to go, and for the workers to cut what is no longer allowed. No
 * data passes through those meanwhile in any case.
 */
void citadel_await_workers(void)
{
	unsigned long deadline = jiffies + citadel_wait_jiffies();

	citadel_await_tunnels();
	while (!are_caught_up() && time_before(jiffies, deadline) && !fatal_signal_pending(current))
		schedule_timeout_killable(1);
}

static struct citadel_network *take_wanted(void)
{
	struct citadel_network *network;

	guard(spinlock)(&networks_lock);
	list_for_each_entry(network, &networks, node) {
		if (network->service == CITADEL_WANTED) {
			WRITE_ONCE(network->service, CITADEL_OFFERED);
			return network;
		}
	}
	return NULL;
}

/* Sleeps until a network wants a worker, or there is a signal. The caller must abandon it. */
struct citadel_network *citadel_network_await(void)
{
	struct citadel_network *network = NULL;

	wait_event_interruptible(wanted_wait, (network = take_wanted()));
	return network;
}

/* @file is a socket in @network, which is hashed and so is freed only after a grace period. */
int citadel_network_catch(struct citadel_network *network, struct file *file)
{
	struct sock *sk = sock_from_file(file)->sk;
	bool ipv6 = sk->sk_family == AF_INET6, udp = !sk_is_tcp(sk);

	guard(spinlock)(&networks_lock);
	if (network->files[ipv6][udp])
		return -EEXIST;
	network->files[ipv6][udp] = get_file(file);
	rcu_assign_pointer(network->catchers[ipv6][udp], sk);
	return 0;
}

void citadel_network_caught_up(struct citadel_network *network, unsigned long term)
{
	guard(spinlock)(&networks_lock);
	network->term = term;
	WRITE_ONCE(network->service, CITADEL_SERVED);
}

void citadel_network_keep_pass(struct citadel_network *network, const struct citadel_pass *pass)
{
	guard(spinlock)(&networks_lock);
	network->passes[network->pass_count++ % CITADEL_KEPT_PASSES] = *pass;
}

bool citadel_network_has_pass(struct citadel_network *network, const struct citadel_pass *pass)
{
	guard(spinlock)(&networks_lock);
	for (int i = 0; i < CITADEL_KEPT_PASSES; i++) {
		const struct citadel_pass *kept = &network->passes[i];

		if (kept->term == pass->term && kept->port == pass->port &&
		    ipv6_addr_equal(&kept->address, &pass->address))
			return true;
	}
	return false;
}

/* Its worker has gone, or never came. This may drop the last reference to it. */
void citadel_network_abandon(struct citadel_network *network)
{
	struct net *net = network->net;

	scoped_guard(spinlock, &networks_lock) {
		for (int i = 0; i < 4; i++) {
			struct file **file = &network->files[i / 2][i % 2];

			RCU_INIT_POINTER(network->catchers[i / 2][i % 2], NULL);
			if (*file)
				fput(*file);
			*file = NULL;
		}
		network->deadline = jiffies;
		if (network->service != CITADEL_SERVED)
			network->deadline += msecs_to_jiffies(CITADEL_GATEWAY_RETRY_MS);
		WRITE_ONCE(network->service, CITADEL_IDLE);
		list_del(&network->node);
	}
	put_net(net);
}

bool citadel_gateway_is_running(void)
{
	return READ_ONCE(gateways);
}

void citadel_gateway_came(void)
{
	guard(spinlock)(&networks_lock);
	WRITE_ONCE(gateways, gateways + 1);
}

void citadel_gateway_went(void)
{
	struct citadel_network *network;

	scoped_guard(spinlock, &networks_lock)
		WRITE_ONCE(gateways, gateways - 1);
	while (!citadel_gateway_is_running() && (network = take_wanted()))
		citadel_network_abandon(network);
}

static void __net_exit end_network(struct net *net)
{
	if (*slot_of(net))
		free_network(*slot_of(net));
}

static struct pernet_operations net_operations = {
	.exit = end_network,
	.id = &net_id,
	.size = sizeof(struct citadel_network *),
};

int __init citadel_networks_register(void)
{
	return register_pernet_subsys(&net_operations);
}
