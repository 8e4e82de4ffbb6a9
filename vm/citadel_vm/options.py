# SPDX-License-Identifier: Apache-2.0
"""What can be chosen about a guest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .hub import Port


@dataclass(frozen=True, kw_only=True)
class Options:
    lsm: str = "lockdown,citadel"
    # One of monitor.HOSTS, or None for the best that is available.
    monitor: str | None = None
    # Start the monitor, and provision it if it is new. Has no effect without "citadel" in lsm.
    start_monitor: bool = True
    # Make the guest's clock count instructions, one to a nanosecond. The guest gets one CPU.
    icount: bool = False
    cpus: int = 2
    memory: int = 1024  # MiB
    kernel_arguments: Sequence[str] = ()
    # The kernel has jump labels, so its emulated CPUs must take turns. Guest works this out.
    patches_itself: bool = False
    # On a distribution's kernel, start every program under a profile of AppArmor's.
    apparmor_profile: bool = True
    # The type of /srv. The others, "xfs" and "btrfs", need a distribution's kernel.
    file_system: str = "ext4"
    # A folder in which the disks outlive the guest.
    disks: Path | None = None
    # Give the guest a TPM, by swtpm. What that keeps lies with the disks.
    tpm: bool = False
    # An image for a third disk, /dev/vdc. Its writes and flushes are recorded in IMAGE.log.
    recorded_disk: Path | None = None
    # Paths of the host's that every user in the guest can reach, as they can the checkout.
    reveal: Sequence[Path] = ()
    # Static programs to put in the initramfs, at their own paths. The guest then runs nothing by
    # itself, not even the monitor, so these can be the first to open a stored file.
    early_programs: Sequence[Path] = ()
    # Let the guest have virtual machines of its own.
    nested: bool = False
    # Show the host's files in /tmp and /var/tmp. Without it, those start empty.
    host_tmp: bool = False
    # Join the guest to others by this port of a Hub. Without it, there is no network device.
    port: Port | None = None

    @property
    def has_citadel(self) -> bool:
        return "citadel" in self.lsm.split(",")
