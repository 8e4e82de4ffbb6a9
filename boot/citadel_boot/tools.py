# SPDX-License-Identifier: Apache-2.0
"""Runs the programs that do the real work, and keeps their results from being seen half made."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from citadel_vm.host import Error

PACKAGE_OF = {
    "cert-to-efi-sig-list": "efitools",
    "dpkg-deb": "dpkg",
    "hash-to-efi-sig-list": "efitools",
    "mmdebstrap": "mmdebstrap",
    "objcopy": "binutils",
    "objdump": "binutils",
    "openssl": "openssl",
    "sbsign": "sbsigntool",
    "sbverify": "sbsigntool",
    "sign-efi-sig-list": "efitools",
}
LINES_OF_A_FAILURE = 20


def require(*programs: str) -> None:
    if missing := sorted({PACKAGE_OF[name] for name in programs if not shutil.which(name)}):
        raise Error(f"some programs are missing; run: sudo apt install {' '.join(missing)}")


def run(program: str, *arguments: str | Path, folder: Path | None = None) -> str:
    """Returns all that the program printed, which is shown only if it fails."""
    require(program)
    result = subprocess.run(
        [program, *arguments],
        cwd=folder,
        env=os.environ | {"LC_ALL": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        last = result.stdout.splitlines()[-LINES_OF_A_FAILURE:]
        raise Error("\n  ".join((f"{program} failed:", *last)))
    return result.stdout


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """Gives a path at which to make a file or folder, which then gets a name that must be new."""
    if os.path.lexists(path):
        raise Error(f"{path} exists already, and is never replaced: choose another name")
    if not path.parent.is_dir():
        raise Error(f"cannot write {path}: there is no folder {path.parent}")
    with tempfile.TemporaryDirectory(prefix=".citadel-boot.", dir=path.parent) as scratch:
        partial = Path(scratch, "partial").absolute()
        yield partial
        for each in (*partial.glob("**/*"), partial):
            _sync(each)
        # Neither of these takes the place of what another run has made meanwhile.
        (os.rename if partial.is_dir() else os.link)(partial, path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
