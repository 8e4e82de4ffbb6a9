# SPDX-License-Identifier: Apache-2.0
"""Debian packages that are only for guests, and so are unpacked in the cache, not installed."""

import fcntl
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from .host import Error, cache_folder, say
from .kernel import digest
from .qemu import run_tool


def made_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """A folder that is whole once it has its name. `fill` is given an empty one."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = folder.with_name(f".{folder.name}.partial")
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


def extract(packages: Iterable[Path], folder: Path) -> None:
    """As on Debian, /lib is /usr/lib."""
    (folder / "usr/lib").mkdir(parents=True, exist_ok=True)
    if not (folder / "lib").is_symlink():
        (folder / "lib").symlink_to("usr/lib")
    script = 'dpkg-deb --fsys-tarfile "$0" | tar --extract --keep-directory-symlink -C "$1"'
    for package in packages:
        run_tool("bash", "-o", "pipefail", "-c", script, package, folder)


def versions(names: Iterable[str]) -> list[str]:
    """The name and checksum of each file that apt would fetch."""
    lines = run_tool("apt-get", "download", "--print-uris", *names).splitlines()
    return [line.split(maxsplit=1)[1] for line in lines]


def download(names: Iterable[str], folder: Path) -> None:
    """Unpack these packages, without those that they depend on."""
    command = ["apt-get", "-qq", "download", *names]
    say(f"unpacking {' '.join(command[3:])}")
    if subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=False).returncode:
        raise Error(f"'{' '.join(command)}' failed")
    packages = sorted(folder.glob("*.deb"))
    extract(packages, folder)
    for package in packages:
        package.unlink()


def unpacked(*names: str) -> Path:
    """The root of a tree that has these packages' files."""
    folder = cache_folder() / "unpacked" / digest(versions(names))
    return made_once(folder, lambda partial: download(names, partial))
