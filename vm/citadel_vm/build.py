# SPDX-License-Identifier: Apache-2.0
"""Brings what a guest needs up to date."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from . import distribution, kernel, monitor
from .host import BUILD, CHECKOUT, Error, cpu_count

# A make that called us must not choose the build, nor lend job slots that we have closed.
NOT_INHERITED = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "SANITIZE", "BUILD")
VARIANTS = (*kernel.VARIANTS, *distribution.VARIANTS)


def add_options(add: Callable[..., object]) -> None:
    """Declare, to argparse or pytest, the options of everything that boots guests."""
    add("--monitor", choices=monitor.HOSTS, help="what hosts the monitor (the best available)")
    add("--kernel", choices=VARIANTS, default="default", help="the kernel's variant")
    add("--no-build", action="store_true", help="use the kernel and programs as last built")


def make(*arguments: str) -> None:
    """Run the checkout's Makefile quietly, one caller at a time."""
    environment = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    BUILD.mkdir(exist_ok=True)
    with (BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        result = subprocess.run(
            ["make", "--silent", f"-j{cpu_count()}", *arguments],
            cwd=CHECKOUT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr.fileno(),
            check=False,
        )
    if result.returncode:
        raise Error(f"'make {' '.join(arguments)}' failed")


def kernel_image(variant: str, *, build: bool = True) -> Path:
    maker = distribution if variant in distribution.VARIANTS else kernel
    image: Path = maker.build(variant) if build else maker.last_image(variant)
    return image


def guest_image(variant: str = "default", *, build: bool = True) -> Path:
    """Build the programs and the kernel, or take them as last built. Returns the kernel."""
    if build:
        make("guest", f"KERNEL={variant}")
    return kernel_image(variant, build=build)
