# SPDX-License-Identifier: Apache-2.0
"""Makes the disk of a minimal Debian with systemd, and nothing of Citadel's but the agent."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from . import bootstrap as mmdebstrap
from .host import BUILD, CHECKOUT, Error, cache_folder, say
from .kernel import digest
from .kernel_tree import put
from .qemu import run_tool
from .unpack import made_once

# The packages that are built here are for the host's release.
SUITE = os.environ.get("CITADEL_DEBIAN_SUITE") or mmdebstrap.host_suite()
SYSTEM = ("systemd-sysv", "udev", "dbus", "libpam-systemd", "libnss-systemd", "logrotate", "procps")
TOOLS = ("curl", "e2fsprogs", "nginx", "postgresql", "python3", "wrk")
TIME64 = "" if mmdebstrap.host_suite() == "bookworm" else "t64"
# What Citadel's packages depend on, since the machine has no network to fetch it from.
LIBRARIES = (
    "age",
    f"libarchive13{TIME64}",
    "libcap2-bin",
    "libjansson4",
    "libprotobuf-c1",
    "libsodium23",
    "libsqlite3-0",
    f"libtss2-esys-3.0.2-0{TIME64}",
)
POSTGRESQL_OF_SUITE = {"bookworm": 15, "trixie": 17}
DISK_SIZE = "2G"
AGENT = BUILD / "vm/agent"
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


def bootstrap(tarball: Path, packages: Sequence[str] = ()) -> None:
    """Debian's required packages and apt, and these."""
    included = (f"--include={package}" for package in packages)
    command = mmdebstrap.command(SUITE, "-", "--variant=minbase", "--format=tar", *included)
    with tarball.open("wb") as output:
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, check=False).returncode:
            raise Error("mmdebstrap failed")


def cached(name: str, inputs: object, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache, which is filled afresh when the inputs change."""
    parent = cache_folder() / "debian" / f"{SUITE}-{name}"

    def replace(partial: Path) -> None:
        say(f"image: making a disk in {parent}")
        # The hidden folders are still being filled.
        for old in filter(Path.is_dir, parent.glob("[!.]*")):
            shutil.rmtree(old)
        fill(partial)

    return made_once(parent / digest(inputs), replace)


def _overlay() -> dict[str, bytes]:
    """The files that are added to Debian's. PostgreSQL starts only in the test that wants it."""
    files = {
        path.relative_to(OVERLAY): path.read_bytes()
        for path in OVERLAY.rglob("*")
        if path.is_file()
    }
    if version := POSTGRESQL_OF_SUITE.get(SUITE):
        files[Path(f"etc/postgresql/{version}/main/start.conf")] = b"manual\n"
    return {str(path): files[path] for path in sorted(files)}


def base_disk(name: str = "minimal", packages: Sequence[str] = TOOLS) -> Path:
    """The disk in the cache. It is made again if the host's libraries are upgraded past its own."""
    versions = run_tool("dpkg-query", "--show", "libc6", *LIBRARIES)
    overlay = _overlay()
    included = (*SYSTEM, *packages, *LIBRARIES)

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            tarball, root, added = (Path(scratch, part) for part in ("tar", "root", "added"))
            disk = folder / "disk.img"
            bootstrap(tarball, included)
            root.mkdir()
            for path, content in overlay.items():
                put(added / path, content)
            run_tool("fakeroot", "sh", "-ec", PACK, "pack", tarball, root, added, disk, DISK_SIZE)

    return cached(name, (included, versions, overlay, PACK, DISK_SIZE), fill) / "disk.img"


def new_disk(disk: Path, base: Path | None = None) -> None:
    run_tool("cp", "--sparse=always", base or base_disk(), disk)
    run_tool("debugfs", "-w", "-R", f'write "{AGENT}" /usr/local/sbin/agent', disk)


def copy_out(disk: Path, path: str, copy: Path) -> None:
    """Read a file from the disk of a machine that is off."""
    copy.unlink(missing_ok=True)
    # After a power cut the bitmaps may be stale, and -c does without them.
    run_tool("debugfs", "-c", "-R", f'dump {path} "{copy}"', disk)
    if not copy.exists() or not os.path.getsize(copy):
        raise Error(f"the machine's disk has no {path}")


def was_unmounted(disk: Path) -> bool:
    return "needs_recovery" not in run_tool("dumpe2fs", "-h", disk)
