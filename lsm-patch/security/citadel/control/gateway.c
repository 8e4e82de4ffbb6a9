// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - The gateway's requests
 *
 * The gateway is whoever holds /dev/citadel-gateway open. It is given a descriptor for
 * each network that needs a worker, and passes that to a new process, which takes on the
 * network's label. The worker is then as confined as the job, except for the sockets to
 * which the monitor gives a pass. client.proto describes each errand.
 */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/nospec.h>
#include <linux/nsproxy.h>
#include <linux/pid.h>
#include <linux/sched/coredump.h>
#include <net/inet_sock.h>
#include <net/ipv6.h>
#include <net/tcp_states.h>

#include "change/process.h"
#include "control/request.h"
#include "decide/network.h"
#include "decide/refusal.h"
#include "link/lease.h"
#include "state/task.h"
#include "upcalls.h"

static int gateway_open(struct inode *inode, struct file *file)
{
	if (citadel_current_label())
		return -EPERM;
	citadel_gateway_came();
	return 0;
}

static int gateway_release(struct inode *inode, struct file *file)
{
	citadel_gateway_went();
	return 0;
}

static const struct file_operations gateway_operations = {
	.open = gateway_open,
	.release = gateway_release,
};

static int network_release(struct inode *inode, struct file *file)
{
	citadel_network_abandon(file->private_data);
	return 0;
}

static const struct file_operations network_operations = {
	.release = network_release,
};

static int await_network(struct citadel_exchange *exchange)
{
	struct citadel_pb_outcome *outcome = &exchange->reply.outcome;
	struct citadel_network *network = citadel_network_await();
	struct citadel_audit_data owner;
	int fd;

	if (!network)
		return -ERESTARTNOINTR;
	citadel_network_caller(network, 1, &owner);
	outcome->account = from_kuid(&init_user_ns, owner.account);
	outcome->label = citadel_label_id(owner.question.subject.label);
	fd = anon_inode_getfd("[citadel-network]", &network_operations, network, O_CLOEXEC);
	if (fd < 0) {
		citadel_network_abandon(network);
		return fd;
	}
	outcome->fd = fd;
	return 0;
}

static bool read_peer(const struct citadel_pb_errand *errand, struct citadel_destination *dest)
{
	if (errand->address.len != sizeof(dest->address) || !errand->port || errand->port > U16_MAX)
		return false;
	*dest = (struct citadel_destination){
		.kind = CITADEL_DESTINATION_CONNECT,
		.port = errand->port,
	};
	memcpy(&dest->address, errand->address.data, sizeof(dest->address));
	return true;
}

static int give_owner(struct citadel_exchange *exchange, struct citadel_network *network)
{
	struct pid *owner = citadel_network_owner(network);
	struct file *pidfd;
	int fd = owner ? pidfd_prepare(owner, 0, &pidfd) : -ESRCH;

	put_pid(owner);
	/* It has ended just now, and there may be another. */
	if (owner && (fd == -ESRCH || fd == -EINVAL))
		return -ERESTARTNOINTR;
	if (fd < 0)
		return citadel_fail(exchange, fd, "the run has ended");
	fd_install(fd, pidfd);
	exchange->reply.outcome.fd = fd;
	return 0;
}

static int adopt(struct citadel_exchange *exchange, struct citadel_network *network)
{
	int ret;

	if (citadel_current_label())
		return citadel_fail(exchange, -EPERM, "the process has a label already");
	if (!read_peer(&exchange->request.errand, &network->proxy))
		network->proxy = (struct citadel_destination){};

	/* First, so that no tracer can come between the label's checks and this. */
	WRITE_ONCE(citadel_current_domain()->is_worker, true);
	set_dumpable(current->mm, SUID_DUMP_DISABLE);
	ret = citadel_strip(true, &exchange->reason) ?:
	      citadel_change_label(NULL, citadel_net_label(network->net), citadel_epoch(),
				   &exchange->reason);
	if (ret)
		return ret == -ESTALE ? -ERESTARTNOINTR : ret;
	ret = give_owner(exchange, network);
	/* It has the label now, and could not ask again. */
	return ret == -ERESTARTNOINTR ? citadel_fail(exchange, -ESRCH, "the run has ended") : ret;
}

static int make_socket(struct citadel_exchange *exchange, struct citadel_network *network)
{
	const struct citadel_pb_errand *errand = &exchange->request.errand;
	struct socket *sock;
	struct file *file;
	int err, fd;

	err = __sock_create(network->net, errand->ipv6 ? AF_INET6 : AF_INET,
			    errand->udp ? SOCK_DGRAM : SOCK_STREAM, 0, &sock, 0);
	if (err)
		return citadel_fail(exchange, err, "a socket cannot be made");
	citadel_sock(sock->sk)->gateways = true;
	inet_set_bit(FREEBIND, sock->sk);
	file = sock_alloc_file(sock, O_NONBLOCK, NULL);
	if (IS_ERR(file))
		return citadel_fail(exchange, PTR_ERR(file), "a socket cannot be made");

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0) {
		fput(file);
		return citadel_fail(exchange, fd, "there are too many open files");
	}
	fd_install(fd, file);
	exchange->reply.outcome.fd = fd;
	return 0;
}

/* The TCP or UDP socket that @file is, if it is in @net and has the current task's label. */
static struct sock *socket_in(const struct net *net, struct file *file)
{
	struct socket *sock = file ? sock_from_file(file) : NULL;
	struct sock *sk = sock ? sock->sk : NULL;

	if (!sk || sock_net(sk) != net || citadel_socket_kind(sk) != CITADEL_SOCKET_INET)
		return NULL;
	return citadel_sock_label(sk) == citadel_current_label() ? sk : NULL;
}

static int bad_errand(struct citadel_exchange *exchange)
{
	return citadel_fail(exchange, -EINVAL, "the errand names a wrong socket, caller or peer");
}

static int catch(struct citadel_exchange *exchange, struct citadel_network *network)
{
	struct file *file __free(fput) = fget(exchange->request.errand.socket);
	struct sock *sk = socket_in(network->net, file);

	if (!sk || !citadel_sock(sk)->gateways || !sock_flag(sk, SOCK_RCU_FREE) ||
	    citadel_network_catch(network, file))
		return bad_errand(exchange);
	return 0;
}

static struct citadel_origin origin_of(struct citadel_network *network, unsigned int fd)
{
	struct file *file __free(fput) = fget(fd);
	struct sock *sk = socket_in(network->net, file);

	/* That of an accepted socket was written before anyone could have it. */
	return sk ? data_race(citadel_sock(sk)->origin) : (struct citadel_origin){};
}

static int identify(struct citadel_exchange *exchange, struct citadel_network *network)
{
	exchange->reply.outcome.caller = origin_of(network, exchange->request.errand.socket).caller;
	return exchange->reply.outcome.caller ? 0 : bad_errand(exchange);
}

static void copy_text(char *to, size_t size, struct citadel_bytes text)
{
	memset(to, 0, size);
	if (text.len)
		memcpy(to, text.data, min(text.len, size - 1));
}

/* Turns @caller into the record of what the monitor has refused it. */
static void record_refusal(const struct citadel_exchange *exchange, struct citadel_network *network,
			   struct citadel_audit_data *caller)
{
	const struct citadel_pb_relay_reply *reply = &exchange->relayed.reply;
	const struct citadel_pb_destination *refused = &reply->refused.destination;
	struct citadel_origin origin = origin_of(network, exchange->request.errand.socket);
	struct citadel_destination *dest = &caller->question.dest;

	if (origin.caller && origin.pid != caller->pid) {
		caller->pid = origin.pid;
		memcpy(caller->command, origin.command, sizeof(caller->command) - 1);
		caller->detail[0] = '\0';
	}
	caller->time = ktime_get_real_seconds();
	caller->question.operation = reply->refused.operation;
	dest->kind = refused->site.len ? CITADEL_DESTINATION_SITE : CITADEL_DESTINATION_CONNECT;
	dest->port = refused->port;
	if (refused->address.len == sizeof(dest->address))
		memcpy(&dest->address, refused->address.data, sizeof(dest->address));
	copy_text(caller->object, sizeof(caller->object), refused->site);
	if (reply->cause.len) {
		caller->reason = citadel_monitors_reason;
		copy_text(caller->detail, sizeof(caller->detail), reply->cause);
	}
	citadel_keep_refusal(caller);
}

static int ask(struct citadel_exchange *exchange, struct citadel_network *network)
{
	struct citadel_audit_data caller;
	int err;

	if (!citadel_network_caller(network, exchange->request.errand.caller, &caller))
		return bad_errand(exchange);
	/* Before the answer, so that one which crosses the end of a term counts for nothing. */
	exchange->reply.outcome.term = citadel_term();
	err = citadel_relay_for(&caller, &exchange->relay, &exchange->relayed);
	if (!err && exchange->relayed.reply.refused.present)
		record_refusal(exchange, network, &caller);
	return err;
}

static bool give_pass(struct sock *sk, const struct citadel_pass *given)
{
	struct citadel_pass *pass = &citadel_sock(sk)->pass;
	bool fits;

	lock_sock(sk);
	if (!pass->term && sk->sk_state == TCP_CLOSE && !sk->sk_num) {
		pass->address = given->address;
		pass->port = given->port;
	}
	fits = pass->port == given->port && ipv6_addr_equal(&pass->address, &given->address);
	if (fits) {
		/* Pairs with has_pass(). */
		smp_store_release(&pass->term, max(given->term, pass->term));
		/* Wakes whoever found it not ready. */
		sk->sk_state_change(sk);
	}
	release_sock(sk);
	return fits;
}

static int ask_for_pass(struct citadel_exchange *exchange, struct citadel_network *network)
{
	const struct citadel_pb_errand *errand = &exchange->request.errand;
	struct file *file __free(fput) = fget(errand->target);
	struct sock *sk = socket_in(&init_net, file);
	struct citadel_destination peer;
	struct citadel_pass pass;
	int err;

	if (!sk || !read_peer(errand, &peer))
		return bad_errand(exchange);
	pass = (struct citadel_pass){ .address = peer.address, .port = peer.port };

	/* This gives nothing new, since the worker could send the same from its first socket. */
	if (!exchange->request.body.len) {
		pass.term = errand->term;
		if (pass.term != citadel_term() || !citadel_network_has_pass(network, &pass))
			return citadel_fail(exchange, -ESTALE, "the monitor must be asked");
		return give_pass(sk, &pass) ? 0 : bad_errand(exchange);
	}

	if (memcmp(&peer, &network->proxy, sizeof(peer)))
		exchange->relay.pass = (struct citadel_pb_destination){
			.present = true,
			.address = errand->address,
			.port = errand->port,
		};
	exchange->relay.for_pass = true;
	err = ask(exchange, network);
	if (err || !exchange->relayed.reply.granted)
		return err;
	pass.term = exchange->reply.outcome.term;
	citadel_network_keep_pass(network, &pass);
	return give_pass(sk, &pass) ? 0 : bad_errand(exchange);
}

static int watch(struct citadel_exchange *exchange, struct citadel_network *network)
{
	unsigned long term = exchange->request.errand.term;

	citadel_network_caught_up(network, term);
	if (wait_event_interruptible(citadel_term_wait, citadel_term() != term))
		return -ERESTARTNOINTR;
	exchange->reply.outcome.term = citadel_term();
	return 0;
}

int citadel_serve_gateway(struct citadel_exchange *exchange)
{
	static int (*const errands[])(struct citadel_exchange *, struct citadel_network *) = {
		[CITADEL_ERRAND_SOCKET] = make_socket,
		[CITADEL_ERRAND_CATCH] = catch,
		[CITADEL_ERRAND_IDENTIFY] = identify,
		[CITADEL_ERRAND_ASK] = ask,
		[CITADEL_ERRAND_PASS] = ask_for_pass,
		[CITADEL_ERRAND_WATCH] = watch,
		[CITADEL_ERRAND_OWNER] = give_owner,
	};
	struct file *file __free(fput) = fget(exchange->request.fd);
	u32 kind = exchange->request.errand.kind;
	bool is_brokers = kind == CITADEL_ERRAND_AWAIT || kind == CITADEL_ERRAND_AWAIT_SHARED ||
			  kind == CITADEL_ERRAND_LINK;
	struct citadel_network *network;

	exchange->reply.outcome.present = true;
	if (!file || file->f_op != (is_brokers ? &gateway_operations : &network_operations))
		return citadel_fail(exchange, -EPERM, "only the gateway may ask that");
	if (kind == CITADEL_ERRAND_AWAIT)
		return await_network(exchange);
	if (kind == CITADEL_ERRAND_AWAIT_SHARED)
		return citadel_await_shared(exchange);
	if (kind == CITADEL_ERRAND_LINK)
		return citadel_link_shared(exchange);
	network = file->private_data;
	if (kind == CITADEL_ERRAND_ADOPT)
		return adopt(exchange, network);

	if (!citadel_current_domain()->is_worker ||
	    citadel_current_label() != citadel_net_label(network->net))
		return citadel_fail(exchange, -EPERM, "only the network's worker may ask that");
	if (kind < CITADEL_ERRAND_SOCKET || kind >= ARRAY_SIZE(errands))
		return citadel_fail(exchange, -EPROTONOSUPPORT,
				    "this kernel does not know that request");
	return errands[array_index_nospec(kind, ARRAY_SIZE(errands))](exchange, network);
}

int citadel_serve_connect_network(struct citadel_exchange *exchange)
{
	struct net *net = current->nsproxy->net_ns;
	int err;

	if (!citadel_current_label() || citadel_net_label(net) != citadel_current_label())
		return citadel_fail(exchange, -EINVAL,
				    "its network is not one that was made under its label");
	err = citadel_network_connect(net);
	if (err || !exchange->request.body.len)
		return err;
	return citadel_relay(&exchange->relay, &exchange->relayed);
}

static struct miscdevice gateway_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "citadel-gateway",
	.fops = &gateway_operations,
	.mode = 0600,
};

int __init citadel_gateway_register(void)
{
	return misc_register(&gateway_device);
}
