# SPDX-License-Identifier: Apache-2.0
"""The kernel's command line on a hardened host."""

import re
from collections.abc import Sequence

from citadel_vm.host import Error

from .volumes import Volumes

# The kernel would cut a longer one short.
MAX_LENGTH = 2047
# It would ignore a longer citadel.allow=.
MAX_ALLOWED = 64
MAX_ALLOW_LENGTH = 1023
KINDS = ("device", "fs", "ioctl", "keyring", "module", "option", "securityfs", "setting")
ALLOWED = re.compile(rf"({'|'.join(KINDS)}):[][\w.:=+@/*?!-]+", re.ASCII)
HARDENING = (
    "citadel.hardened=latch",
    "lockdown=confidentiality",
    # With this the initramfs reboots, where it would otherwise give a shell.
    "panic=10",
    "noresume",
)
# systemd would try these, and fail to open the disks. The initramfs does them instead.
LEFT_TO_THE_INITRAMFS = (
    "fsck.mode=skip",
    "luks=no",
    "systemd.gpt_auto=no",
    "systemd.mask=lvm2-monitor.service",
)
RESERVED = {
    *("citadel.key", "citadel.hardened", "citadel.allow", "lockdown", "lsm", "security"),
    *("panic", "break", "boot", "rdinit", "resume", "cryptopts", "__"),
    *("root", "rootflags", "rootfstype", "fsck.mode", "forcefsck", "fastboot", "luks"),
    # The kernel would take partitions from a table at a disk's end, where a file's data can be.
    "gpt",
}
# Neither the kernel nor the initramfs's shell finds a quote or a pattern in these.
ARGUMENT = re.compile(r"[\w.,:;=+@%/!^~-]+", re.ASCII)


def _allow(allowed: Sequence[str]) -> list[str]:
    names = [name for each in allowed for name in each.split(",")]
    for name in names:
        if not ALLOWED.fullmatch(name):
            raise Error(f"--allow: {name!a} is not KIND:NAME, with a kind among {', '.join(KINDS)}")
    value = ",".join(names)
    if len(names) > MAX_ALLOWED or len(value) > MAX_ALLOW_LENGTH:
        raise Error(f"--allow takes {MAX_ALLOWED} names, of {MAX_ALLOW_LENGTH} characters in all")
    return [f"citadel.allow={value}"] if names else []


def _check_appended(argument: str) -> None:
    if not ARGUMENT.fullmatch(argument):
        raise Error(f"--append: {argument!a} has a character that a signed command line may not")
    name = argument.partition("=")[0]
    if name.replace("-", "_") in RESERVED:
        advice = "use --allow" if name == "citadel.allow" else "the hardened boot depends on it"
        raise Error(f"--append may not set '{name}': {advice}")


def make(monitor: str, volumes: Volumes, allowed: Sequence[str], appended: Sequence[str]) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", monitor):
        raise Error(f"--monitor: {monitor!a} is not the 64 hex digits that 'citadel init' prints")
    more = [argument for each in appended for argument in each.split()]
    for argument in more:
        _check_appended(argument)
    arguments = [f"citadel.key={monitor.lower()}", *HARDENING, *_allow(allowed)]
    arguments += [f"root={volumes.root.device}", f"rootfstype={volumes.root.type}", "ro"]
    if volumes.root_options:
        arguments.append(f"rootflags={','.join(volumes.root_options)}")
    line = " ".join((*arguments, *LEFT_TO_THE_INITRAMFS, *more))
    if len(line) > MAX_LENGTH:
        raise Error(f"the command line has {len(line)} characters; the kernel takes {MAX_LENGTH}")
    return line
