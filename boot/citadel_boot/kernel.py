# SPDX-License-Identifier: Apache-2.0
"""Checks that the kernel in a package can keep a host hardened."""

import re
import subprocess
import tarfile
from pathlib import Path

from citadel_vm.host import Error

CONFIG = re.compile(r"\./boot/config-(\w[\w.+~-]*)", re.ASCII)
NEEDED = (
    "CONFIG_SECURITY_CITADEL",
    "CONFIG_SECURITY_LOCKDOWN_LSM",
    "CONFIG_EFI_STUB",
    "CONFIG_BLK_DEV_INITRD",
)
NEEDED_MODULES = ("citadel", "lockdown")


def _configuration(package: Path) -> tuple[str, str]:
    with subprocess.Popen(
        ["dpkg-deb", "--fsys-tarfile", package.absolute()],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as unpacking:
        try:
            with tarfile.open(fileobj=unpacking.stdout, mode="r|") as files:
                for member in files:
                    if (named := CONFIG.fullmatch(member.name)) and member.isfile():
                        content = files.extractfile(member)
                        return named[1], content.read().decode(errors="replace") if content else ""
        except tarfile.TarError:
            pass
    raise Error(f"{package} is not a linux-image package, as 'make kernel-deb' builds")


def release_of(package: Path) -> str:
    """Such as 6.12.122-citadel."""
    package.stat()
    release, text = _configuration(package)
    options = dict(re.findall(r"^(CONFIG_\w+)=(.*)$", text, re.MULTILINE))
    modules = options.get("CONFIG_LSM", "").strip('"').split(",")
    missing = [f"{name}=y" for name in NEEDED if options.get(name) != "y"]
    missing += [f"{name} in CONFIG_LSM" for name in NEEDED_MODULES if name not in modules]
    if missing:
        raise Error(f"the kernel {release} cannot harden a host: it lacks {', '.join(missing)}")
    return release
