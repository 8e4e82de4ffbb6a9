# SPDX-License-Identifier: Apache-2.0
"""Plans the test guest's file tree.

The root is the host's, read-only. Where the guest needs a folder that the host lacks or keeps
private, the parent is covered with a tmpfs and the host's entries are mounted back into it.
Overlayfs would be simpler, but would stand between the LSM and every file that a test uses.
"""

import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from .host import BUILD, CHECKOUT
from .modular import AT_BOOT, ROOT_IN_GUEST, Modular
from .options import Options
from .plan import SHARE_OPTIONS, Plan
from .users import EXAMPLE_USERS

HOST_TAG = "host"
PROGRAM_FOLDERS = (BUILD / "bin", CHECKOUT / "vm/bin")
OWNER_CONFIG = "/root/.config/citadel"
HELPER = "libexec/citadel-ifc/citadel-isolate"
MAX_ENTRIES_SHOWN = 256  # in a covered folder; the newest are chosen


class HostPlan(Plan):
    """For a tree that starts as the host's, which is mounted at /host."""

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
        plan.step("folder", staging, "755", "0", "0")
    plan.step("mount-read-only", "/host", HOST_TAG, "9p", f"{SHARE_OPTIONS},cache=loose")
    plan.step("bind", "/new", "/host")
    plan.kernel_folders()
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


def _plan_disks(plan: Plan, srv_kind: str) -> None:
    settings = "noinit_itable" if srv_kind == "ext4" else ""
    plan.mount("/srv", srv_kind, settings, source="/new/dev/vda")
    plan.step("mount", "/state", "/new/dev/vdb", "ext4", "noinit_itable")
    for name, path in (("monitor", "/var/lib/citadel"), ("owner", OWNER_CONFIG)):
        plan.step("folder", f"/state/{name}", "700", "0", "0")
        plan.bind(path, f"/state/{name}")
    plan.step("folder", "/state/submissions", "1733", "0", "0")
    plan.bind("/var/lib/citadel-submissions", "/state/submissions")


def _plan_helper(plan: Plan) -> None:
    """A copy stands in for each build's, since the host's files cannot have capabilities here."""
    plan.step("capabilities", _staged(HELPER), (CHECKOUT / "isolate/capabilities").read_text())
    for build in (BUILD, BUILD / "sanitize"):
        if (build / HELPER).exists():
            plan.bind(build / HELPER, _staged(HELPER))


def _plan_tree(
    plan: HostPlan, files: Iterable[str], revealed: Iterable[Path], options: Options
) -> None:
    _plan_system(plan)
    _plan_disks(plan, options.file_system)
    for path in files:
        plan.bind(path, _staged(path))
    for folder in ("/var/lib", "/home", "/root", "/usr/local/bin"):
        plan.show_entries(folder)
    for folder in ("/tmp", "/var/tmp") if options.host_tmp else ():
        plan.show_entries(folder)
    for host_path in revealed:
        plan.reveal(host_path.resolve())
    _plan_helper(plan)


def _staged(path: str) -> str:
    """Where in the initramfs the file lies that is mounted at this path."""
    return "/" + path.replace("/", "_")


def initramfs(
    files: Mapping[str, str], revealed: Collection[Path], options: Options, kernel: Modular | None
) -> bytes:
    """An initramfs for a guest that has these files of its own and can reach these paths."""
    plan = HostPlan()
    drivers = ["virtio_net"] if options.port else []
    modules = kernel.modules((*AT_BOOT, options.file_system, *drivers)) if kernel else {}
    for name in modules:
        plan.step("module", _staged(name))
    _plan_tree(plan, files, revealed, options)
    if kernel:
        plan.bind(ROOT_IN_GUEST, f"/host{kernel.root}")
    contents = {_staged(path): text.encode() for path, text in files.items()}
    programs = {_staged(str(program)): program for program in options.early_programs}
    for name, program in programs.items():
        plan.bind(program, name)
        contents[name] = program.read_bytes()
    contents |= {_staged(name): content for name, content in modules.items()}
    contents[_staged(HELPER)] = (BUILD / HELPER).read_bytes()
    return plan.initramfs((BUILD / "vm/agent").read_bytes(), contents, programs)
