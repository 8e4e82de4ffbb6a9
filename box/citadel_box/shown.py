# SPDX-License-Identifier: Apache-2.0
"""What a box is shown of the host, and the file tree that its init builds from that."""

import grp
import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from citadel_vm.host import Error
from citadel_vm.plan import SHARE_OPTIONS, Plan

from . import places
from .folder import Folder
from .places import GIVEN, PRIVATE, ancestors, is_within, overlap
from .settings import FIRST_GROUP, MAX_TAGS, Settings

# On most systems, links into /usr.
PROGRAM_FOLDERS = ("/usr", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
PROGRAMS = {
    "bin/citadel": places.BIN / "citadel",
    "bin/citadel-monitor": places.BIN / "citadel-monitor",
    "bin/citadel-gateway": places.BIN / "citadel-gateway",
    "libexec/porter": places.PROGRAMS / "porter",
    "libexec/citadel-ifc/citadel-isolate": places.HELPERS / "citadel-isolate",
}
# Anyone may read these, but they name the host or its owner's credentials.
WITHHELD = {"environment", "machine-id", "passwd-", "group-", "subuid", "subgid", "fstab", "apt"}
MAX_SETTINGS_FILE = 16 << 20
# No account has it.
GUARD = 61001


@dataclass(frozen=True)
class Share:
    source: str
    path: str
    # Else each look-up and read asks the host, which is slow but shows its changes at once.
    cached: bool


def program_folders(folder: Folder, settings: Settings) -> list[str]:
    """A share has no labels, so none may hold an input, the home folder or the boxes."""
    private = (*settings.marks, settings.account.home, str(folder.path))
    shown = []
    for path in filter(os.path.isdir, PROGRAM_FOLDERS):
        held = [each for each in private if overlap(each, os.path.realpath(path))]
        if held and path != "/opt":
            raise Error(f"a box must see {path}, but must not see {held[0]}")
        if not held:
            shown.append(path)
    return shown


def shares(folder: Folder, settings: Settings) -> list[Share]:
    system = [path for path in program_folders(folder, settings) if not os.path.islink(path)]
    named = [path for path in settings.read_only if not places.is_within_any(path, system)]
    return [
        Share(str(folder.path / "given"), GIVEN, cached=True),
        *(Share(path, path, cached=True) for path in system),
        *(Share(path, path, cached=False) for path in named if os.path.isdir(path)),
    ]


def _single_files(folder: Folder, settings: Settings) -> dict[str, str]:
    """9p shares only folders. Gives the path of each file's copy, by its name in `given`."""
    shared = [share.path for share in shares(folder, settings)]
    files = (path for path in settings.read_only if not places.is_within_any(path, shared))
    return {f"files/{number}": path for number, path in enumerate(files)}


def _public_settings(folder: str = "/etc") -> Iterator[tuple[str, os.stat_result]]:
    """What anyone may read there."""
    for entry in sorted(os.scandir(folder), key=lambda each: each.name):
        with suppress(OSError):
            found = entry.stat(follow_symlinks=False)
            if (folder == "/etc" and entry.name in WITHHELD) or not found.st_mode & stat.S_IROTH:
                continue
            if stat.S_ISDIR(found.st_mode) and found.st_mode & stat.S_IXOTH:
                yield entry.path, found
                yield from _public_settings(entry.path)
            elif entry.is_symlink() or (entry.is_file() and found.st_size <= MAX_SETTINGS_FILE):
                yield entry.path, found


def _own_settings(folder: Folder, settings: Settings) -> dict[str, str]:
    user = settings.account
    users = {0: ("root", 0, "/root"), 65534: ("nobody", 65534, "/")}
    users[user.uid] = (user.name, user.gid, user.home)
    groups = {0: "root", 5: "tty", 65534: "nogroup"}
    for gid in (user.gid, *os.getgroups()):
        with suppress(KeyError):
            groups[gid] = grp.getgrgid(gid).gr_name
    for place in range(MAX_TAGS):
        groups[FIRST_GROUP + 2 * place] = f"add-tag{place + 1}"
        groups[FIRST_GROUP + 2 * place + 1] = f"print-tag{place + 1}"
    return {
        "passwd": "".join(
            f"{name}:*:{uid}:{gid}::{home}:/bin/sh\n" for uid, (name, gid, home) in users.items()
        ),
        "group": "".join(f"{name}:*:{gid}:\n" for gid, name in groups.items()),
        "hostname": f"{folder.name}\n",
        "hosts": f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {folder.name}\n",
        # The gateway answers for any server.
        "resolv.conf": "nameserver 192.0.2.53\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }


def stamp_of(path: str | Path) -> list[int]:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return []
    return [found.st_ino, found.st_size, found.st_ctime_ns]


def _copy(source: str | Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, copy)
    copy.chmod(0o755 if os.stat(source).st_mode & stat.S_IXUSR else 0o644)


def fill_given(folder: Folder, settings: Settings) -> None:
    """Copies, since QEMU would show root in the box all in /etc that the user can read."""
    public = dict(_public_settings())
    own = _own_settings(folder, settings)
    files: dict[str, str | Path] = {**PROGRAMS, **_single_files(folder, settings)}
    sources = [(path, found.st_ino, found.st_ctime_ns) for path, found in public.items()]
    state = (sources, own, files, [*map(stamp_of, files.values())])
    digest = hashlib.sha256(repr(state).encode()).hexdigest()
    given, record = folder.path / "given", folder.path / "given.digest"
    if record.exists() and record.read_text() == digest:
        return

    record.unlink(missing_ok=True)
    shutil.rmtree(given, ignore_errors=True)
    (given / "etc").mkdir(parents=True)
    for name, source in files.items():
        _copy(source, given / name)
    for path, found in public.items():
        copy = given / path[1:]
        with suppress(FileNotFoundError, PermissionError):
            if stat.S_ISDIR(found.st_mode):
                copy.mkdir()
            elif stat.S_ISLNK(found.st_mode):
                copy.symlink_to(os.readlink(path))
            else:
                _copy(path, copy)
    for name, text in own.items():
        (given / "etc" / name).unlink(missing_ok=True)
        (given / "etc" / name).write_text(text)
    # After a power cut, the record must not vouch for copies that were lost.
    subprocess.run(["sync", "--file-system", given], check=False)
    record.write_text(digest)


def _plan_system(plan: Plan) -> None:
    for staging in ("/new", "/devices"):
        plan.step("folder", staging, "755", "0", "0")
    plan.step("mount", "/devices", "devtmpfs", "devtmpfs")
    plan.step("mount", "/new", "/devices/vda", "ext4", "noinit_itable,discard,errors=panic")
    for path in ("/proc", "/sys", "/dev", "/run", "/etc", "/var", "/root"):
        plan.step("folder", f"/new{path}", "755", "0", "0")
    plan.kernel_folders()
    plan.tmpfs("/run")
    plan.tmpfs("/dev/shm", 0o1777)
    plan.link("/var/run", "/run")
    for path in ("/tmp", "/var/tmp"):
        plan.folder(path, 0o1777)
    for path in (PRIVATE, "/run/spool"):
        plan.folder(path, 0o700, GUARD)
    for name in ("state", "layers", "spool", "view"):
        plan.folder(f"{PRIVATE}/{name}", 0o700)


def _plan_way(plan: Plan, settings: Settings, paths: list[str]) -> None:
    user = settings.account
    for path in paths:
        if is_within(path, user.home):
            plan.folder(path, 0o755, user.uid, user.gid)
        elif path not in ("/tmp", "/var/tmp"):
            plan.folder(path)


def _clear_mount_points(plan: Plan, settings: Settings) -> None:
    """The disk keeps those of earlier boots, and a file may since have become a folder."""
    ways = {each for path in settings.read_only for each in (*ancestors(path), path)}
    for path in sorted(ways - {"/tmp", "/var/tmp"}, reverse=True):
        plan.step("clear", f"/new{path}")


def initramfs(folder: Folder, settings: Settings) -> bytes:
    plan = Plan()
    _plan_system(plan)
    _clear_mount_points(plan, settings)
    _plan_way(plan, settings, [*ancestors(settings.account.home), settings.account.home])
    for number, share in enumerate(shares(folder, settings)):
        _plan_way(plan, settings, [*ancestors(share.path), share.path])
        options = f"{SHARE_OPTIONS},cache={'loose' if share.cached else 'mmap'}"
        plan.step("mount-read-only", f"/new{share.path}", f"share{number}", "9p", options)
        plan.step("restrict", f"/new{share.path}")
    for path in filter(os.path.islink, program_folders(folder, settings)):
        plan.link(path, os.readlink(path))
    plan.bind("/etc", f"/new{GIVEN}/etc")
    for name, path in _single_files(folder, settings).items():
        _plan_way(plan, settings, ancestors(path))
        plan.bind(path, f"/new{GIVEN}/{name}")
    # A shared file cannot have capabilities.
    plan.step("capabilities", "/isolate", (places.PROGRAMS / "capabilities").read_text())
    plan.bind(f"{GIVEN}/libexec/citadel-ifc/citadel-isolate", "/isolate")
    helper = (places.HELPERS / "citadel-isolate").read_bytes()
    return plan.initramfs((places.PROGRAMS / "agent").read_bytes(), {"/isolate": helper})
