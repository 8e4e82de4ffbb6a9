// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - What root may use on a hardened host
 *
 * Nothing that is listed here lets root read or write a disk's blocks, or memory that
 * is not its own. All else is refused, unless the owner names it in citadel.allow=, as
 * in "module:kvm". The lists hold patterns for glob_match(), and end with NULL.
 */

#include <linux/fs.h>
#include <linux/glob.h>
#include <linux/string.h>

#include "decide/flow.h"
#include "decide/hardening.h"
#include "limits.h"

static const char *const kernel_file_systems[] = {
	"autofs", "binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "debugfs", "devpts",
	"devtmpfs", "efivarfs", "fusectl", "hugetlbfs", "mqueue", "proc", "pstore", "ramfs",
	"rootfs", "rpc_pipefs", "securityfs", "selinuxfs", "sysfs", "tmpfs", "tracefs", NULL
};

/* Those on a disk look for their superblock in one place, where no file's data can be. */
static const char *const file_systems[] = {
	"btrfs", "ext[234]", "vfat", "xfs", "9p", "cifs", "fuse", "nfs", "nfs4", "overlay", "smb3",
	"virtiofs", NULL
};

/*
 * Other options name another superblock or a second disk, skip recovery, or let a
 * crash leave one file's blocks in another.
 */
static const char *const mount_options[] = {
	"source=*", "acl", "barrier", "commit=*", "discard", "discard=*", "nodiscard", "quota",
	"noquota", "usrquota", "grpquota", "prjquota", "[ugp]quota", "context=*", "defcontext=*",
	"fscontext=*", "rootcontext=*", "seclabel",
	/* ext4 */
	"data=journal", "data=ordered", "data_err=abort", "delalloc", "errors=*", "grpid",
	"i_version", "init_itable", "init_itable=*", "noinit_itable", "journal_checksum",
	"resgid=*", "resuid=*", "stripe=*", "user_xattr",
	/* XFS */
	"allocsize=*", "attr2", "inode32", "inode64", "largeio", "logbsize=*", "logbufs=*",
	"nouuid", "sunit=*", "swalloc", "swidth=*",
	/* Btrfs */
	"autodefrag", "compress", "compress=*", "compress-force", "compress-force=*", "device=*",
	"nodatacow", "nodatasum", "space_cache", "space_cache=*", "ssd", "nossd", "subvol=*",
	"subvolid=*", "user_subvol_rm_allowed", NULL
};

/* Not IMA's or TOMOYO's, which can be set to list the hashes or names of all files used. */
static const char *const security_folders[] = { "apparmor", "lockdown", "lsm", "tpm[0-9]", NULL };

static const char *const devices[] = {
	/* In /proc/devices. A "misc" device is checked again, by its own name. */
	"/dev/console", "/dev/ptmx", "/dev/tty", "/dev/vc/0", "hvc", "input", "mem", "misc", "ptm",
	"ptp", "pts", "rtc", "tpm", "tty", "ttyS", "virtio-portsdev", "watchdog",
	/* In /proc/misc. */
	"autofs", "citadel", "citadel-gateway", "citadel-monitor", "fuse", "hw_random",
	"sgx_enclave", "sgx_provision", "tun", "userfaultfd", "vsock", NULL
};

/* The _IOC_TYPE() of commands for those devices, and for what is no device. */
static const u8 ioctl_families[] = {
	0x00, 0x15, 0x94, 'X', 'f', 'r', 'v',	/* files: see hooks/fs_ioctl.c */
	'K', 'T', 'V',				/* terminals, and tun */
	0x07, 0x89,				/* sockets */
	0x8a, 0xaa, 0xb7, 0xff,			/* epoll, userfaultfd, namespaces, pidfds */
	'!', '$', 'I',				/* seccomp, perf events, inotify */
	'=', 'E', 'R', 'W', 'p',		/* ptp, input, random, watchdog, rtc */
	0x93, 0xa4, 0xe5,			/* autofs, SGX, FUSE */
};

/*
 * Settings in sysfs and procfs, by their paths there. Others can move a RAID array over its
 * disks, make a write fail unnoticed, or sample other tasks.
 */
static const char *const settings[] = {
	"proc/irq/*", "proc/pressure/*", "proc/sys/*", "proc/[1-9]*", "sysfs/*/uevent",
	"sysfs/devices/*/net/*", "sysfs/devices/*/power/control",
	"sysfs/devices/*/queue/nr_requests", "sysfs/devices/*/queue/read_ahead_kb",
	"sysfs/devices/*/queue/scheduler", "sysfs/devices/system/cpu/cpu*/online",
	"sysfs/devices/system/cpu/cpufreq/*", "sysfs/devices/system/memory/memory*/state",
	"sysfs/kernel/mm/hugepages/*", "sysfs/kernel/mm/transparent_hugepage/*",
	"sysfs/module/nf_conntrack/parameters/hashsize", NULL
};

static const char *const modules[] = {
	/* File systems. Not nfsd, which can give a file blocks that have not been erased. */
	"9p", "9pnet", "9pnet_virtio", "auth_rpcgss", "autofs4", "binfmt_misc", "btrfs", "cifs",
	"cifs_arc4", "cifs_md4", "configfs", "dns_resolver", "efi_pstore", "efivarfs", "fat",
	"fuse", "grace", "lockd", "netfs", "nfs", "nfs_acl", "nfsv[34]", "nls_*", "overlay",
	"quota_tree", "quota_v2", "rpcsec_gss_krb5", "sunrpc", "vfat", "virtiofs", "xfs",
	/* The host's network, which carries only what is released. No other can be reached. */
	"8021q", "act_*", "af_packet_diag", "ah[46]", "arp_tables", "arpt*", "bonding",
	"br_netfilter", "bridge", "cls_*", "dummy", "ebt*", "em_*", "esp[46]", "garp", "geneve",
	"gre", "ifb", "inet_diag", "ip6_*", "ip6t_*", "ip6table_*", "ip_*", "ipip", "ipt_*",
	"iptable_*", "ipvlan", "llc", "macvlan", "mrp", "netlink_diag", "nf_*", "nfnetlink*",
	"nft_*", "raw_diag", "sch_*", "sctp", "sit", "stp", "tcp_*", "tls", "ts_bm", "ts_kmp",
	"tun", "tunnel[46]", "udp_diag", "udp_tunnel", "unix_diag", "veth", "vsock",
	"vsock_loopback", "vxlan", "wireguard", "x_tables", "xfrm*", "xt_*",
	/* Ciphers and checksums */
	"aead", "aesni_intel", "authenc", "blake2b_generic", "ccm", "chacha*", "cmac", "crc32*",
	"crct10dif_*", "cryptd", "crypto_null", "crypto_simd", "cts", "curve25519_*", "echainiv",
	"gcm", "geniv", "gf128mul", "ghash_*", "libchacha*", "libcrc32c", "libcurve25519*",
	"poly1305_*", "raid6_pq", "seqiv", "sha*_ssse3", "xor", "xts", "xxhash_generic",
	/* The devices of virtual machines */
	"button", "ena", "evdev", "failover", "gve", "hv_balloon", "hv_netvsc", "hv_sock",
	"hv_storvsc", "hv_utils", "hv_vmbus", "i6300esb", "net_failover", "ptp_kvm", "pvpanic*",
	"scsi_common", "scsi_mod", "scsi_transport_fc", "sd_mod", "softdog", "virtio_balloon",
	"virtio_blk", "virtio_net", "virtio_rng", "virtio_scsi", "vmw_vsock_virtio_*", "vmxnet3",
	"watchdog", "wdat_wdt", "xen_blkfront", "xen_netfront", NULL
};

static const char *const nothing[] = { NULL };

static const struct {
	const char *prefix;
	const char *const *patterns;
} kinds[] = {
	[CITADEL_KIND_DEVICE] = { "device", devices },
	[CITADEL_KIND_FILE_SYSTEM] = { "fs", file_systems },
	[CITADEL_KIND_IOCTL] = { "ioctl", nothing },
	[CITADEL_KIND_KEYRING] = { "keyring", nothing },
	[CITADEL_KIND_MODULE] = { "module", modules },
	[CITADEL_KIND_MOUNT_OPTION] = { "option", mount_options },
	[CITADEL_KIND_SECURITY_FOLDER] = { "securityfs", security_folders },
	[CITADEL_KIND_SETTING] = { "setting", settings },
};

static char allow_text[CITADEL_MAX_ALLOW_BYTES] __ro_after_init;
static const char *owners_choice[CITADEL_MAX_ALLOWED + 1] __ro_after_init;

static int __init set_allow(char *patterns)
{
	char *rest = strscpy(allow_text, patterns) < 0 ? NULL : allow_text;
	int count = 0;

	while (rest && count < CITADEL_MAX_ALLOWED)
		owners_choice[count++] = strsep(&rest, ",");
	if (rest || !count) {
		pr_err("citadel: citadel.allow= is too long, and is ignored\n");
		count = 0;
	}
	owners_choice[count] = NULL;
	return 1;
}
__setup("citadel.allow=", set_allow);

static bool matches(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (glob_match(*patterns, name))
			return true;
	return false;
}

/* Whether all that is on such a file system is the kernel's, or has been made since boot. */
bool citadel_stores_nothing(const struct file_system_type *type)
{
	return matches(type->name, kernel_file_systems);
}

bool citadel_is_safe_ioctl(unsigned int command)
{
	return memchr(ioctl_families, _IOC_TYPE(command), sizeof(ioctl_families));
}

/* Whether it is in a list above, or is the owner's choice. @text gets "kind:name". */
static bool is_safe(enum citadel_kind kind, const char *name, char text[CITADEL_MAX_OBJECT_NAME])
{
	return snprintf(text, CITADEL_MAX_OBJECT_NAME, "%s:%s", kinds[kind].prefix, name) <
	       CITADEL_MAX_OBJECT_NAME &&
	       (matches(name, kinds[kind].patterns) || matches(text, owners_choice));
}

static int refuse(const char *text)
{
	return citadel_refuse(&(struct citadel_object){ .name = text }, -EPERM,
			      "the host is hardened, and citadel.allow= does not name that");
}

/* Returns 0 or -EPERM. */
int citadel_check_safe(enum citadel_kind kind, const char *name)
{
	char text[CITADEL_MAX_OBJECT_NAME];

	return is_safe(kind, name, text) ? 0 : refuse(text);
}

/* The same, but until the latch is thrown anything is allowed, for as long as @file is open. */
int citadel_check_safe_or_early(enum citadel_kind kind, const char *name, struct file *file)
{
	char text[CITADEL_MAX_OBJECT_NAME];

	if (is_safe(kind, name, text) || (file ? citadel_borrow(file) : !citadel_is_latched()))
		return 0;
	return refuse(text);
}
