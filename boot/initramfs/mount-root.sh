# shellcheck shell=sh
# SPDX-License-Identifier: Apache-2.0
#
# How a signed initramfs mounts the root. The init of initramfs-tools reads this as /scripts/citadel.
#
# Under citadel.hardened=latch, raw disks can be opened until a file on a disk first is. So all that
# needs a raw disk is done here, and nothing that the host's root can write is read before that.
# Without LUKS there is no busybox, and only klibc's few programs are at hand.

# The host's fstab is not read. It could be a link to what systemd-stub took from the EFI partition.
read_fstab_entry() {
	return 1
}

prepare_other_file_systems() {
	# Standard input stays the console's, for passphrases.
	while read -r citadel_device citadel_name citadel_type citadel_required citadel_checked <&3; do
		if local_device_setup "$citadel_device" "$citadel_name" "$citadel_required" &&
			"$citadel_checked"; then
			checkfs "${DEV:?}" "$citadel_name" "$citadel_type"
		fi
	done 3</conf/citadel/volumes
}

harden() {
	# udev cannot look at a disk again, so it must finish now, and later keep what it has learnt.
	wait_for_udev 120
	udevadm control --stop-exec-queue
	mkdir -p /run/udev/rules.d
	cat /conf/citadel/*.rules >/run/udev/rules.d/58-citadel-hardened.rules

	true <"${rootmnt:?}" || panic "citadel: the kernel could not harden the host"
	if (true <"${ROOT:?}") 2>/dev/null; then
		panic "citadel: $ROOT can still be opened, so this kernel has not hardened the host"
	fi
}

# Left alone, these three would be those for a root on NFS.
mount_top() {
	local_top
}

# local_mount_root does this, once the root's disk is there.
mount_premount() {
	:
}

mount_bottom() {
	local_bottom
}

mountroot() {
	# fsck.mode=skip is meant for systemd.
	export fastboot=n
	prepare_other_file_systems
	local_mount_root
	harden
}
