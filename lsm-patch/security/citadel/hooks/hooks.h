/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - What the files of hooks offer
 *
 * Each file keeps its hooks to itself, and lists them in a table at its end.
 *
 * A few hooks run in nearly every system call, and mostly end at a comparison of
 * labels. Their slow paths are noinline, so that the comparison needs no stack frame.
 * Without that, "make bench" exceeds its bounds.
 */

#ifndef _SECURITY_CITADEL_HOOKS_HOOKS_H
#define _SECURITY_CITADEL_HOOKS_HOOKS_H

#include <linux/lsm_hooks.h>

#include "state/question.h"

struct dentry;
struct msghdr;
struct sock;
struct sockaddr;
struct socket;

extern const struct lsm_id citadel_lsmid;

#define citadel_add_hooks(hooks) security_add_hooks(hooks, ARRAY_SIZE(hooks), &citadel_lsmid)

void citadel_add_task_hooks(void);
void citadel_add_exec_hooks(void);
void citadel_add_process_hooks(void);
void citadel_add_inode_hooks(void);
void citadel_add_metadata_hooks(void);
void citadel_add_file_hooks(void);
void citadel_add_lock_hooks(void);
void citadel_add_ioctl_hooks(void);
void citadel_add_fs_ioctl_hooks(void);
void citadel_add_listing_hooks(void);
void citadel_add_socket_hooks(void);
void citadel_add_unix_hooks(void);
void citadel_add_inet_hooks(void);
void citadel_add_steering_hooks(void);
void citadel_add_netlink_hooks(void);
void citadel_add_ipc_hooks(void);
void citadel_add_namespace_hooks(void);
void citadel_add_system_hooks(void);
void citadel_add_hardened_hooks(void);

int citadel_seems_blank(struct dentry *dentry);
int citadel_check_fs_ioctl(struct file *file, unsigned int command);
int citadel_check_socket_data(struct socket *sock, unsigned long operations);
int citadel_check_system(const char *name, unsigned long operations, enum citadel_manner manner);

/* socket.c hands these on to unix.c, inet.c and netlink.c. */
int citadel_unix_bind(struct sock *sk, struct sockaddr *address, int len);
int citadel_unix_connect(struct sock *sk, struct sockaddr *address, int len);
int citadel_unix_prepare_datagram(struct sock *sk, struct msghdr *msg);
int citadel_inet_bind(struct sock *sk, struct sockaddr *address, int len);
int citadel_inet_connect(struct sock *sk, struct sockaddr *address, int len);
int citadel_inet_listen(struct sock *sk);
int citadel_inet_send(struct sock *sk, struct msghdr *msg);
int citadel_inet_check_peer(struct sock *sk, unsigned long operations);
int citadel_inet_receive(struct sock *sk);
bool citadel_inet_option_is_local(int level, int name);
int citadel_route_bind(struct sock *sk, struct sockaddr *address, int len);
int citadel_route_check_peer(struct sock *sk, const void *address, int len);
bool citadel_route_option_is_local(int level, int name);

/* inet.c hands these on to steer.c, for a labelled network that is the current task's label's. */
int citadel_steer_connection(struct sock *sk, const struct citadel_destination *dest);
int citadel_steer_datagram(struct sock *sk, const struct citadel_destination *dest);

#endif /* _SECURITY_CITADEL_HOOKS_HOOKS_H */
