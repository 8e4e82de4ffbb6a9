# SPDX-License-Identifier: Apache-2.0
"""The steps by which a guest's init builds its file tree, and the initramfs that holds both."""

import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

# For mounting a folder of the host's by 9p.
SHARE_OPTIONS = "trans=virtio,version=9p2000.L,access=any,msize=512000"
KERNEL_MOUNTS = (
    ("/proc", "proc", ""),
    ("/sys", "sysfs", ""),
    ("/sys/kernel/security", "securityfs", ""),
    ("/sys/fs/cgroup", "cgroup2", ""),
    ("/dev", "devtmpfs", ""),
    ("/dev/pts", "devpts", "gid=5,mode=620,ptmxmode=666"),
    ("/dev/mqueue", "mqueue", ""),
)
DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
}


class Plan:
    """Steps for agent/layout.c, which builds the tree under /new."""

    def __init__(self) -> None:
        self.steps: list[tuple[str, ...]] = []
        self._own: set[Path] = set()  # folders of the guest's, in which entries can be made
        self._placed: set[Path] = set()  # the entries made in those

    def step(self, *fields: str) -> None:
        self.steps.append((*fields, "", "", "")[:5])

    def _place(self, verb: str, path: str | Path, *fields: str) -> None:
        self._placed.add(Path(path))
        self.step(verb, f"/new{path}", *fields)

    def folder(
        self, path: str | Path, mode: int = 0o755, owner: int = 0, group: int | None = None
    ) -> None:
        self._place("folder", path, f"{mode:o}", str(owner), str(owner if group is None else group))
        self._own.add(Path(path))

    def mount(self, path: str | Path, kind: str, options: str = "", source: str = "") -> None:
        if Path(path).parent in self._own and Path(path) not in self._placed:
            self.folder(path)
        self._place("mount", path, source or kind, kind, options)
        if kind in ("tmpfs", "devtmpfs", "ext4", "xfs", "btrfs"):
            self._own.add(Path(path))

    def tmpfs(self, path: str | Path, mode: int = 0o755) -> None:
        self.mount(path, "tmpfs", f"mode={mode:o}")

    def bind(self, path: str | Path, source: str) -> None:
        self._place("bind", path, source)

    def link(self, path: str | Path, target: str | Path) -> None:
        self._place("link", path, str(target))

    def kernel_folders(self) -> None:
        for path, kind, options in KERNEL_MOUNTS:
            self.mount(path, kind, options)
        for name, target in DEVICE_LINKS.items():
            self.link(f"/dev/{name}", target)

    def initramfs(
        self, agent: bytes, files: Mapping[str, bytes], executable: Iterable[str] = ()
    ) -> bytes:
        """The files are at its top, where steps can find them."""
        programs = {"/init", *executable}
        steps = b"".join(os.fsencode(field) + b"\0" for step in self.steps for field in step)
        entries = (
            _cpio_entry(name, stat.S_IFREG | (0o755 if name in programs else 0o644), content)
            for name, content in {"/init": agent, "/plan": steps, **files}.items()
        )
        return b"".join(entries) + _cpio_entry("TRAILER!!!", 0, b"")


def _cpio_entry(name: str, mode: int, content: bytes) -> bytes:
    """One file in the "newc" format."""
    encoded = name.encode() + b"\0"
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(encoded), 0)
    head = b"070701" + b"".join(b"%08x" % field for field in fields) + encoded
    return b"".join(part + bytes(-len(part) % 4) for part in (head, content))
