# SPDX-License-Identifier: Apache-2.0
"""What the figures were measured on."""

import re
import shutil
import subprocess
from pathlib import Path

from citadel_vm import qemu
from citadel_vm.host import cpu_count

PACKAGES = (
    "linux-source-6.12",
    "gcc-1?",
    "qemu-system-x86",
    "nginx",
    "wrk",
    "fio",
    "postgresql-1?",
    "bubblewrap",
    "tinyproxy-bin",
)


def _packages() -> str:
    if not shutil.which("dpkg-query"):
        return "unknown"
    query = ["dpkg-query", "--show", "--showformat=${Package} ${source:Upstream-Version}\n"]
    listed = subprocess.run([*query, *PACKAGES], capture_output=True, text=True, check=False)
    # A pattern also finds packages that are not installed, which have no version.
    return ", ".join(line for line in listed.stdout.splitlines() if not line.endswith(" "))


def describe() -> dict[str, str | bool]:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "processor": f"{cpu_count()} cores of {model[1] if model else 'x86-64'}",
        "kvm": qemu.kvm_works(),
        "packages": _packages(),
    }
