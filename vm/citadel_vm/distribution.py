# SPDX-License-Identifier: Apache-2.0
"""Debian's own configuration, built into packages as "make kernel-deb" builds a machine's."""

from pathlib import Path

from . import kernel, kernel_config, kernel_package
from .host import CHECKOUT

CONFIG = Path("/usr/src/linux-config-6.12/config.amd64_none_cloud-amd64.xz")


def options() -> dict[str, str]:
    ours = kernel.parse_config((CHECKOUT / "vm/distribution.config").read_text())
    debians = kernel_config.read_options(CONFIG)
    # Ours go last, since among the members of a choice the last one wins.
    return {name: value for name, value in debians.items() if name not in ours} | ours


def packages() -> list[Path]:
    return kernel_package.build(options())
