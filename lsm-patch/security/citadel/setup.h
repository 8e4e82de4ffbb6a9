/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Citadel - Set-up
 */

#ifndef _SECURITY_CITADEL_SETUP_H
#define _SECURITY_CITADEL_SETUP_H

#include <linux/lsm_hooks.h>

extern const struct lsm_id citadel_lsmid;
extern struct lsm_blob_sizes citadel_blob_sizes;

/* Each file of hooks has one of these. */
void citadel_add_task_hooks(void);
void citadel_add_exec_hooks(void);
void citadel_add_process_hooks(void);
void citadel_add_inode_hooks(void);
void citadel_add_metadata_hooks(void);
void citadel_add_file_hooks(void);
void citadel_add_pipe_hooks(void);
void citadel_add_ioctl_hooks(void);
void citadel_add_listing_hooks(void);
void citadel_add_socket_hooks(void);
void citadel_add_unix_hooks(void);
void citadel_add_inet_hooks(void);
void citadel_add_ipc_hooks(void);
void citadel_add_system_hooks(void);
void citadel_add_hardened_hooks(void);

#define citadel_add_hooks(hooks) security_add_hooks(hooks, ARRAY_SIZE(hooks), &citadel_lsmid)

#endif /* _SECURITY_CITADEL_SETUP_H */
