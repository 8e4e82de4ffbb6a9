# SPDX-License-Identifier: Apache-2.0
"""The patched kernel source tree in the cache.

Kbuild goes by modification times, so a file is written only when its content changes. Every
step can be interrupted and run again. The caller holds the cache's lock.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .host import CHECKOUT, Error, say

LSM_FOLDER = "security/citadel"


@dataclass(frozen=True)
class Sources:
    """What the tree is made of, read once so that an edit during a build is not half seen."""

    tarball: Path
    tarball_id: str
    patches: Mapping[str, bytes]
    lsm: Mapping[str, bytes]

    @classmethod
    def read(cls) -> "Sources":
        tarball = _setting("CITADEL_KERNEL_TARBALL", Path("/usr/src/linux-source-6.12.tar.xz"))
        patches = _setting("CITADEL_PATCHES", CHECKOUT / "lsm-patch/patches")
        lsm = _setting("CITADEL_LSM_SOURCE", CHECKOUT / "lsm-patch" / LSM_FOLDER)
        status = tarball.stat()
        return cls(
            tarball=tarball,
            tarball_id=f"{status.st_size} bytes, modified {int(status.st_mtime)}",
            patches={
                name: (patches / name).read_bytes()
                for name in _files_in(patches)
                if name.endswith(".patch")
            },
            lsm={name: (lsm / name).read_bytes() for name in _files_in(lsm)},
        )


def _setting(variable: str, default: Path) -> Path:
    path = Path(os.environ.get(variable) or default).absolute()
    if not path.exists():
        raise Error(f"{path} does not exist: run 'make kernel', or set {variable}")
    return path


def _files_in(folder: Path) -> list[str]:
    """The files below a folder, without the hidden ones that editors leave."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return sorted(str(path.relative_to(folder)) for path in paths if path.name[0] != ".")


def content_of(path: Path) -> bytes:
    """A missing file counts as an empty one, as it does for patch(1)."""
    return path.read_bytes() if path.exists() else b""


def put(path: Path, content: bytes) -> None:
    """Give a file this content atomically, and leave it alone if it has it already."""
    if path.exists() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    if path.exists():
        shutil.copymode(path, partial)
    partial.replace(path)


def mirror(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make a folder hold these files, and beside them only the objects compiled from them."""
    objects = {name.removesuffix(".c") + ".o" for name in files}
    for name in set(_files_in(folder)) - set(files) - objects:
        (folder / name).unlink()
    for name, content in files.items():
        put(folder / name, content)


class Tree:
    """One tarball's files, and all that is derived from them, in a folder of their own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.source = folder / "source"
        # Every file that a patch has ever touched, as the tarball has it.
        self._originals = folder / "originals"

    def update(self, sources: Sources) -> None:
        self._unpack(sources)
        self._patch(sources.patches)
        mirror(self.source / LSM_FOLDER, sources.lsm)

    def _unpack(self, sources: Sources) -> None:
        stamp = self.folder / "unpacked"
        if content_of(stamp) == sources.tarball_id.encode():
            return
        say(f"kernel: unpacking {sources.tarball} into {self.source}")
        stamp.unlink(missing_ok=True)
        if self.folder.exists():
            # Objects go too: they are newer than the files of any tarball.
            shutil.rmtree(self.folder)
        self.source.mkdir(parents=True)
        command = ["tar", "--extract", "--strip-components=1", "--no-same-owner", "--file"]
        environment = os.environ | {"XZ_OPT": "--threads=0"}
        tar = subprocess.run(
            [*command, sources.tarball], cwd=self.source, env=environment, check=False
        )
        if tar.returncode:
            raise Error(f"cannot unpack {sources.tarball}")
        put(stamp, sources.tarball_id.encode())

    def _patch(self, patches: Mapping[str, bytes]) -> None:
        """Apply the series to copies of the originals, then bring over what differs."""
        for patch in patches.values():
            for match in re.finditer(rb"^(?:--- a|\+\+\+ b)/(\S+)", patch, re.MULTILINE):
                name = match[1].decode()
                if not (self._originals / name).exists():
                    put(self._originals / name, content_of(self.source / name))

        names = _files_in(self._originals)
        with tempfile.TemporaryDirectory(prefix="citadel-patch-") as stage:
            for name in names:
                if original := content_of(self._originals / name):
                    put(Path(stage, name), original)
            _apply(patches, stage)
            for name in names:
                if patched := content_of(Path(stage, name)):
                    put(self.source / name, patched)
                else:
                    (self.source / name).unlink(missing_ok=True)


def _apply(patches: Mapping[str, bytes], folder: str) -> None:
    """With fuzz, and a warning of it, so that Debian's next stable release is likely to build."""
    with tempfile.TemporaryDirectory(prefix="citadel-series-") as series:
        mirror(Path(series), patches)
        command = [str(CHECKOUT / "lsm-patch/apply-series"), "--fuzz=2", series, folder]
        result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise Error(result.stderr.rstrip())
    if result.stderr:
        say(f"kernel: {result.stderr.rstrip()}")
