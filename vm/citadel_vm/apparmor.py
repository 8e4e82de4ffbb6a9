# SPDX-License-Identifier: Apache-2.0
"""Loads AppArmor's profiles into a guest."""

import shutil

from .commands import Commands
from .host import cache_folder

# Where "make apparmor-parser" unpacks Debian's package, on a host that has not installed it.
FOLDER = cache_folder() / "apparmor"
CANARY = "/run/refused-by-apparmor"
# Every program starts under it, so AppArmor judges all that Citadel does.
EVERYTHING = f"""
abi <kernel>,
profile guest /** flags=(attach_disconnected,mediate_deleted) {{
  capability, network, unix, signal, ptrace, mount, umount, pivot_root, change_profile, file,
  deny {CANARY} w,
}}
"""


def load_profile(guest: Commands, profile: str) -> None:
    parser = shutil.which(
        "apparmor_parser", path=f"/usr/sbin:/sbin:{FOLDER}/sbin:{FOLDER}/usr/sbin"
    )
    options = ["--config-file=/dev/null", "--skip-cache", "--replace"]
    guest.run([parser or "apparmor_parser", *options], input=profile)
