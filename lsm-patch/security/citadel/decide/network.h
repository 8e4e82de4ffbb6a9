/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Labelled networks that the gateway connects to the outside
 */

#ifndef _SECURITY_CITADEL_DECIDE_NETWORK_H
#define _SECURITY_CITADEL_DECIDE_NETWORK_H

#include "link/audit.h"
#include "state/socket.h"

enum citadel_service {
	CITADEL_IDLE,		/* it has no worker */
	CITADEL_WANTED,		/* it has been used, and the gateway has yet to hear */
	CITADEL_OFFERED,	/* the gateway has its descriptor */
	CITADEL_SERVED,		/* its worker is ready */
};

/* A process that keeps a network connected. It holds a reference to @pid. */
struct citadel_owner {
	struct list_head node;
	struct pid *pid;
};

/**
 * struct citadel_network - A labelled network namespace that has a way out
 * @net: the namespace, which owns this. Unless @service is IDLE, this holds a reference to it
 * @owners: the way out ends with the last of these. Only a shared network has several
 * @service: how far it is from having a worker
 * @node: among the networks that are not IDLE
 * @deadline: when to stop waiting for a worker; if IDLE, when one may be tried again
 * @term: the last term for which its worker has cut what is not allowed
 * @proxy: the upstream proxy, as its worker named it before it had the label
 * @catchers: by whether they are IPv6, and UDP: the sockets that receive what leaves it.
 *	They are read under RCU
 * @files: the open files of those, each with a reference
 * @passes: the latest that the monitor has granted its worker
 * @pass_count: how many there have been
 * @caller_count: how many subjects have used it
 * @callers: each of them, with the process that last acted as it. Each holds its groups
 *
 * All that changes is under networks_lock, but for @proxy, which only the worker uses.
 */
struct citadel_network {
	struct net *net;
	struct list_head owners;
	enum citadel_service service;
	struct list_head node;
	unsigned long deadline;
	unsigned long term;
	struct citadel_destination proxy;
	struct sock __rcu *catchers[2][2];
	struct file *files[2][2];
	struct citadel_pass passes[CITADEL_KEPT_PASSES];
	unsigned int pass_count;
	unsigned int caller_count;
	struct citadel_audit_data *callers[CITADEL_MAX_CALLERS];
};

int citadel_networks_register(void);
struct citadel_network *citadel_network(const struct net *net);
int citadel_network_connect(struct net *net);

/* For the tasks in a network. */
int citadel_network_use(struct citadel_network *network, const struct citadel_object *object,
			struct citadel_origin *origin);
void citadel_await_workers(void);

/* For the gateway. */
bool citadel_gateway_is_running(void);
void citadel_gateway_came(void);
void citadel_gateway_went(void);
struct citadel_network *citadel_network_await(void);
struct pid *citadel_network_owner(struct citadel_network *network);
int citadel_network_catch(struct citadel_network *network, struct file *file);
void citadel_network_caught_up(struct citadel_network *network, unsigned long term);
void citadel_network_keep_pass(struct citadel_network *network, const struct citadel_pass *pass);
bool citadel_network_has_pass(struct citadel_network *network, const struct citadel_pass *pass);
void citadel_network_abandon(struct citadel_network *network);
bool citadel_network_caller(struct citadel_network *network, u32 number,
			    struct citadel_audit_data *caller);

#endif /* _SECURITY_CITADEL_DECIDE_NETWORK_H */
