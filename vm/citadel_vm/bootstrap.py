# SPDX-License-Identifier: Apache-2.0
"""Has mmdebstrap make a new Debian, from the mirrors that this machine's apt uses."""

import platform
import subprocess
from collections.abc import Sequence

from .host import Error

# How apt reaches its mirror.
APT_SETTINGS = (
    "Acquire::http",
    "Acquire::https",
    "Acquire::Check-Date",
    "Acquire::Check-Valid-Until",
)


def _lines_of(*command: str) -> list[str]:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise Error(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout.splitlines()


def host_suite() -> str:
    """The code name of this machine's release, such as bookworm."""
    return platform.freedesktop_os_release().get("VERSION_CODENAME", "sid")


def host_sources(suite: str) -> list[str]:
    """The lines of sources.list by which this machine gets a release of Debian and its updates."""
    fields = "$(CODENAME) $(REPO_URI) $(COMPONENT)"
    targets = _lines_of(
        "apt-get", "indextargets", "--format", fields, "Identifier: Packages", "Origin: Debian"
    )
    known = sorted({tuple(line.split()) for line in targets})
    if not any(name == suite for name, *_ in known):
        raise Error(f"apt knows no mirror of Debian {suite}: add one, and run 'apt-get update'")
    wanted = (suite, f"{suite}-updates", f"{suite}-security")
    return [f"deb {mirror} {name} {part}" for name, mirror, part in known if name in wanted]


def command(suite: str, target: str, *options: str, sources: Sequence[str] = ()) -> list[str]:
    settings = _lines_of("apt-config", "dump", "--no-empty", *APT_SETTINGS)
    return [
        *("mmdebstrap", *options, *(f"--aptopt={setting}" for setting in settings)),
        *("--", suite, target, *(sources or host_sources(suite))),
    ]
