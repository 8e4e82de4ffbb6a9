// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Set-up
 */

#define pr_fmt(fmt) "citadel: " fmt

#include <uapi/linux/lsm.h>

#include "control/request.h"
#include "decide/network.h"
#include "decide/shared.h"
#include "hooks/hooks.h"
#include "state/file.h"
#include "state/inode.h"
#include "state/ipc.h"
#include "state/socket.h"
#include "state/task.h"

const struct lsm_id citadel_lsmid = {
	.name = "citadel",
	.id = LSM_ID_CITADEL,
};

struct lsm_blob_sizes citadel_blob_sizes __ro_after_init = {
	.lbs_cred = sizeof(struct citadel_cred),
	.lbs_file = sizeof(struct citadel_file),
	.lbs_inode = sizeof(struct citadel_inode),
	.lbs_ipc = sizeof(struct citadel_ipc),
	.lbs_sock = sizeof(struct citadel_sock),
	.lbs_superblock = sizeof(struct citadel_superblock),
	.lbs_task = sizeof(struct citadel_task),
	.lbs_xattr_count = 1,
};

static bool enabled __initdata;

static int __init citadel_init(void)
{
	citadel_add_task_hooks();
	citadel_add_exec_hooks();
	citadel_add_process_hooks();
	citadel_add_inode_hooks();
	citadel_add_metadata_hooks();
	citadel_add_file_hooks();
	citadel_add_lock_hooks();
	citadel_add_ioctl_hooks();
	citadel_add_fs_ioctl_hooks();
	citadel_add_listing_hooks();
	citadel_add_socket_hooks();
	citadel_add_unix_hooks();
	citadel_add_inet_hooks();
	citadel_add_steering_hooks();
	citadel_add_netlink_hooks();
	citadel_add_ipc_hooks();
	citadel_add_namespace_hooks();
	citadel_add_system_hooks();
	citadel_add_hardened_hooks();
	enabled = true;
	pr_info("enforcing\n");
	return 0;
}

DEFINE_LSM(citadel) = {
	.name = "citadel",
	.init = citadel_init,
	.blobs = &citadel_blob_sizes,
};

/* Without the devices no process can get a label, and labelled files stay shut. */
static int __init citadel_register(void)
{
	int err;

	if (!enabled)
		return 0;
	err = citadel_net_register() ?: citadel_networks_register() ?: citadel_shared_register() ?:
	      citadel_link_register() ?: citadel_gateway_register() ?: citadel_client_register();
	if (err)
		pr_err("cannot register the devices: error %d\n", err);
	return err;
}
fs_initcall(citadel_register);
