# SPDX-License-Identifier: Apache-2.0
"""Makes the disk of a minimal Debian 12 with systemd, and nothing of Citadel's but the agent."""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .host import BUILD, CHECKOUT, Error, cache_folder, say
from .kernel import digest
from .qemu import run_tool

SUITE = "bookworm"
SUITES = (SUITE, f"{SUITE}-updates", f"{SUITE}-security")
SYSTEM = ("systemd-sysv", "udev", "dbus", "libpam-systemd", "libnss-systemd", "logrotate", "procps")
TOOLS = ("curl", "e2fsprogs", "nginx", "postgresql", "python3", "wrk")
# What Citadel's packages depend on, since the machine has no network to fetch it from.
LIBRARIES = (
    "libcap2-bin",
    "libjansson4",
    "libprotobuf-c1",
    "libsodium23",
    "libsqlite3-0",
    "libtss2-esys-3.0.2-0",
)
# How the host's apt reaches its mirror.
APT_SETTINGS = (
    "Acquire::http",
    "Acquire::https",
    "Acquire::Check-Date",
    "Acquire::Check-Valid-Until",
)
DISK_SIZE = "2G"
OVERLAY = CHECKOUT / "vm/debian"

# Under fakeroot, so that the files keep their owners without our being root.
PACK = """
tar --extract --numeric-owner --exclude='./dev/*' --file "$1" --directory "$2"
cp -R --no-preserve=mode "$3/." "$2"
mkdir -p "$2/etc/systemd/system/multi-user.target.wants"
cd "$2/etc/systemd/system/multi-user.target.wants"
ln -s ../agent.service agent.service
ln -s /lib/systemd/system/serial-getty@.service serial-getty@ttyS1.service
ln -s /dev/null ../serial-getty@ttyS0.service
PATH=$PATH:/usr/sbin:/sbin mkfs.ext4 -qF -d "$2" "$4" "$5"
"""


def host_sources() -> list[str]:
    """The lines of sources.list by which the host gets Debian 12."""
    targets = run_tool(
        *("apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)"),
        *("Identifier: Packages", "Origin: Debian", "Component: main"),
    )
    mirrors = dict(line.split(maxsplit=1) for line in targets.splitlines())
    if SUITE not in mirrors:
        raise Error(f"apt knows no mirror of Debian {SUITE}: add one, and run 'apt-get update'")
    return [f"deb {mirrors[suite]} {suite} main" for suite in SUITES if suite in mirrors]


def bootstrap(tarball: Path, packages: Sequence[str] = ()) -> None:
    """Debian's required packages and apt, and these."""
    settings = run_tool("apt-config", "dump", "--no-empty", *APT_SETTINGS).splitlines()
    command = [
        *("mmdebstrap", "--variant=minbase", "--format=tar"),
        *(f"--include={package}" for package in packages),
        *(f"--aptopt={setting}" for setting in settings),
        *(SUITE, "-", *host_sources()),
    ]
    with tarball.open("wb") as output:
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, check=False).returncode:
            raise Error("mmdebstrap failed")


def base_disk() -> Path:
    """The disk in the cache. It is made again if the host's libraries are upgraded past its own."""
    versions = run_tool("dpkg-query", "--show", "libc6", *LIBRARIES)
    files = sorted(path for path in OVERLAY.rglob("*") if path.is_file())
    overlay = {str(path.relative_to(OVERLAY)): path.read_bytes() for path in files}
    folder = cache_folder() / "debian"
    disk = folder / f"{digest(SYSTEM, TOOLS, LIBRARIES, versions, overlay, PACK, DISK_SIZE)}.img"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if disk.exists():
            return disk
        say(f"image: making a minimal Debian in {folder}")
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            tarball, root, partial = (Path(scratch, name) for name in ("tar", "root", "disk"))
            bootstrap(tarball, SYSTEM + TOOLS + LIBRARIES)
            root.mkdir()
            run_tool(
                "fakeroot", "sh", "-ec", PACK, "pack", tarball, root, OVERLAY, partial, DISK_SIZE
            )
            for old in folder.glob("*.img"):
                old.unlink()
            partial.rename(disk)
    return disk


def new_disk(disk: Path) -> None:
    run_tool("cp", "--sparse=always", base_disk(), disk)
    run_tool("debugfs", "-w", "-R", f'write "{BUILD / "vm/agent"}" /usr/local/sbin/agent', disk)


def copy_out(disk: Path, path: str, copy: Path) -> None:
    """Read a file from the disk of a machine that is off."""
    copy.unlink(missing_ok=True)
    # After a power cut the bitmaps may be stale, and -c does without them.
    run_tool("debugfs", "-c", "-R", f'dump {path} "{copy}"', disk)
    if not copy.exists() or not os.path.getsize(copy):
        raise Error(f"the machine's disk has no {path}")


def was_unmounted(disk: Path) -> bool:
    return "needs_recovery" not in run_tool("dumpe2fs", "-h", disk)
