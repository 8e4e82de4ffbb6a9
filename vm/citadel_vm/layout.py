# SPDX-License-Identifier: Apache-2.0
"""Plans the guest's file tree, and packs the plan with the agent into an initramfs.

The root is the host's, read-only. Where the guest needs a folder that the host lacks or keeps
private, the parent is covered with a tmpfs and the host's entries are mounted back into it.
Overlayfs would be simpler, but would stand between the LSM and every file that a test uses.
"""

import os
import re
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from .host import BUILD, CHECKOUT
from .users import EXAMPLE_USERS

HOST_TAG = "host"
HOST_OPTIONS = "trans=virtio,version=9p2000.L,cache=loose,access=any,msize=512000"
PROGRAM_FOLDERS = (BUILD / "bin", CHECKOUT / "vm/bin")
OWNER_CONFIG = "/root/.config/citadel"
HELPER = "libexec/citadel-ifc/citadel-isolate"
MAX_ENTRIES_SHOWN = 256  # in a covered folder; the newest are chosen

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
    """Steps for agent/layout.c, which builds the tree under /new from the host's under /host."""

    def __init__(self) -> None:
        self.steps: list[tuple[str, ...]] = []
        self._own: set[Path] = set()  # folders of the guest's, in which entries can be made
        self._placed: set[Path] = set()  # the entries made in those

    def step(self, *fields: str) -> None:
        self.steps.append((*fields, "", "", "")[:5])

    def _place(self, verb: str, path: str | Path, *fields: str) -> None:
        self._placed.add(Path(path))
        self.step(verb, f"/new{path}", *fields)

    def folder(self, path: str | Path, mode: int = 0o755, owner: int = 0) -> None:
        self._place("folder", path, f"{mode:o}", str(owner))
        self._own.add(Path(path))

    def mount(self, path: str | Path, kind: str, options: str = "", source: str = "") -> None:
        if Path(path).parent in self._own and Path(path) not in self._placed:
            self.folder(path)
        self._place("mount", path, source or kind, kind, options)
        if kind in ("tmpfs", "devtmpfs", "ext4"):
            self._own.add(Path(path))

    def tmpfs(self, path: str | Path, mode: int = 0o755) -> None:
        self.mount(path, "tmpfs", f"mode={mode:o}")

    def bind(self, path: str | Path, source: str) -> None:
        self._place("bind", path, source)

    def link(self, path: str | Path, target: str | Path) -> None:
        self._place("link", path, str(target))

    def show_entries(self, folder: str | Path) -> None:
        """Put the host's entries back in a covered folder, unless the guest has its own."""
        for path in _newest_entries(Path(folder)):
            if path not in self._placed:
                with suppress(FileNotFoundError):
                    self._show(path)

    def _show(self, path: Path) -> None:
        if path.is_symlink():
            self.link(path, path.readlink())
        else:
            self.bind(path, f"/host{path}")

    def reveal(self, path: Path) -> None:
        """Let every user reach this resolved path of the host's, whatever is above it."""
        for part in (*reversed(path.parents[:-1]), path):
            if part in self._own:
                continue
            if part.parent in self._own and part not in self._placed:
                self._show(part)
            if part.is_dir() and not part.stat().st_mode & stat.S_IXOTH:
                self.tmpfs(part)
                self.show_entries(part)


def _newest_entries(folder: Path) -> list[Path]:
    times = {}
    with suppress(OSError):
        for path in folder.iterdir():
            with suppress(OSError):
                status = path.lstat()
                if stat.S_IFMT(status.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                    times[path] = status.st_mtime
    return sorted(times, key=times.__getitem__, reverse=True)[:MAX_ENTRIES_SHOWN]


def _plan_system(plan: Plan) -> None:
    for staging in ("/host", "/new", "/state"):
        plan.step("folder", staging, "755", "0")
    plan.step("mount-read-only", "/host", HOST_TAG, "9p", HOST_OPTIONS)
    plan.step("bind", "/new", "/host")
    for path, kind, options in KERNEL_MOUNTS:
        plan.mount(path, kind, options)
    for name, target in DEVICE_LINKS.items():
        plan.link(f"/dev/{name}", target)
    for path in ("/tmp", "/var/tmp", "/dev/shm"):
        plan.tmpfs(path, 0o1777)
    for path in ("/run", "/var/log", "/var/lib", "/home", "/root", "/usr/local/bin"):
        plan.tmpfs(path)
    plan.folder("/run/lock", 0o1777)
    for path in ("/var/lib/nginx", "/var/log/nginx", "/root/.config"):
        plan.folder(path)
    for name, number in EXAMPLE_USERS.items():
        plan.folder(f"/home/{name}", owner=number)
    # Here as well as on PATH, which "su --login" resets.
    for program in (path for folder in PROGRAM_FOLDERS for path in folder.glob("*")):
        plan.link(f"/usr/local/bin/{program.name}", program)


def _plan_disks(plan: Plan) -> None:
    plan.mount("/srv", "ext4", "noinit_itable", source="/new/dev/vda")
    plan.step("mount", "/state", "/new/dev/vdb", "ext4", "noinit_itable")
    for name, path in (("monitor", "/var/lib/citadel"), ("owner", OWNER_CONFIG)):
        plan.step("folder", f"/state/{name}", "700", "0")
        plan.bind(path, f"/state/{name}")


def _helper_capabilities() -> int:
    header = Path("/usr/include/linux/capability.h").read_text()
    numbers = dict(re.findall(r"^#define (CAP_\w+)\s+(\d+)$", header, re.MULTILINE))
    names = (CHECKOUT / "isolate/capabilities").read_text().partition("=")[0].upper().split(",")
    return sum(1 << int(numbers[name]) for name in names)


def _plan_helper(plan: Plan) -> None:
    """A copy stands in for each build's, since the host's files cannot have capabilities here."""
    plan.step("capabilities", _staged(HELPER), str(_helper_capabilities()))
    for build in (BUILD, BUILD / "sanitize"):
        if (build / HELPER).exists():
            plan.bind(build / HELPER, _staged(HELPER))


def plan_tree(files: Iterable[str], revealed: Iterable[Path], *, host_tmp: bool) -> Plan:
    plan = Plan()
    _plan_system(plan)
    _plan_disks(plan)
    for path in files:
        plan.bind(path, _staged(path))
    for folder in ("/var/lib", "/home", "/root", "/usr/local/bin"):
        plan.show_entries(folder)
    for folder in ("/tmp", "/var/tmp") if host_tmp else ():
        plan.show_entries(folder)
    for host_path in revealed:
        plan.reveal(host_path.resolve())
    _plan_helper(plan)
    return plan


def _staged(path: str) -> str:
    """Where in the initramfs the file lies that is mounted at this path."""
    return "/" + path.replace("/", "_")


def _cpio_entry(name: str, mode: int, content: bytes) -> bytes:
    """One file in the "newc" format."""
    encoded = name.encode() + b"\0"
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(encoded), 0)
    head = b"070701" + b"".join(b"%08x" % field for field in fields) + encoded
    return b"".join(part + bytes(-len(part) % 4) for part in (head, content))


def initramfs(files: Mapping[str, str], revealed: Collection[Path], *, host_tmp: bool) -> bytes:
    """An initramfs for a guest that has these files of its own and can reach these paths."""
    plan = plan_tree(files, revealed, host_tmp=host_tmp)
    contents = {
        "/init": (BUILD / "vm/agent").read_bytes(),
        _staged(HELPER): (BUILD / HELPER).read_bytes(),
        "/plan": b"".join(os.fsencode(field) + b"\0" for step in plan.steps for field in step),
    } | {_staged(path): text.encode() for path, text in files.items()}
    entries = (
        _cpio_entry(name, stat.S_IFREG | (0o755 if name == "/init" else 0o644), content)
        for name, content in contents.items()
    )
    return b"".join(entries) + _cpio_entry("TRAILER!!!", 0, b"")
