# SPDX-License-Identifier: Apache-2.0
"""Makes a server's disks as Debian's installer leaves them, with the agent and without Citadel.

The host lays down the root file system. The machine then boots from that and does the rest itself.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import debian, server
from .host import CHECKOUT
from .qemu import run_tool
from .server import PARTITION_STARTS, PASSPHRASE, Server

PACKAGES = (
    *("grub-efi-amd64", "grub-efi-amd64-signed", "shim-signed", "efibootmgr", "efitools"),
    *("initramfs-tools", "zstd", "cryptsetup-initramfs", "lvm2", "apparmor"),
    *("dosfstools", "e2fsprogs", "xfsprogs", "curl", "nginx", "libtss2-rc0"),
)
# Debian's own Linux 6.12, and what else differs between releases.
PACKAGES_OF_SUITE = {"bookworm": ("linux-image-6.12-cloud-amd64",)}
PACKAGES_OF_LATER_SUITES = ("linux-image-cloud-amd64", "systemd-cryptsetup")
INSTALLER = CHECKOUT / "vm/install-server"
DATA_SIZE = "512M"


def _encrypt(root: Path) -> None:
    """QEMU writes LUKS without the host's device mapper. Its key is cheap to derive."""
    plain = root.rename(root.with_name("plain"))
    run_tool(
        *("qemu-img", "convert", "--object", f"secret,id=key,data={PASSPHRASE}"),
        *("-f", "raw", "-O", "luks", "-o", "key-secret=key,iter-time=1", plain, root),
    )


def _partition(disk: Path, root: Path) -> None:
    esp, boot, start = PARTITION_STARTS
    size = -(-root.stat().st_size >> 20)
    run_tool("truncate", f"--size={start + size + 1}M", disk)
    table = f"label: gpt\n{esp}M,{boot - esp}M,U\n{boot}M,{start - boot}M,L\n{start}M,{size}M,L\n"
    subprocess.run(["/usr/sbin/sfdisk", "--quiet", disk], input=table, text=True, check=True)
    run_tool("dd", f"if={root}", f"of={disk}", "bs=1M", f"seek={start}", "conv=notrunc,sparse")


def _install(base: Path, encrypted: bool, folder: Path) -> None:
    root, kernel, initramfs = (folder / name for name in ("root", "vmlinuz", "initrd"))
    debian.new_disk(root, base)
    (release,) = re.findall(r"/vmlinuz-([^/]+)/", run_tool("debugfs", "-R", "ls -p /boot", root))
    debian.copy_out(root, f"/boot/vmlinuz-{release}", kernel)
    debian.copy_out(root, f"/boot/initrd.img-{release}", initramfs)
    finding_root = "root=/dev/vda3"
    if encrypted:
        _encrypt(root)
        finding_root = "root=/dev/mapper/system cryptopts=target=system,source=/dev/vda3,luks"
    machine = Server(folder)
    _partition(machine.disk, root)
    run_tool("truncate", f"--size={DATA_SIZE}", folder / "data.img")
    shutil.copyfile(server.EMPTY_VARIABLES, folder / "variables.fd")
    arguments = " ".join(server.KERNEL_ARGUMENTS)
    try:
        machine.start(
            *("-kernel", str(kernel), "-initrd", str(initramfs)),
            *("-append", f"{finding_root} rw fstab=no {arguments}"),
        )
        script = ["sh", "-c", INSTALLER.read_text(), INSTALLER.name, arguments]
        machine.run([*script, PASSPHRASE] if encrypted else script, timeout=180)
        machine.shut_down()
    finally:
        machine.power_off()


def installed(*, encrypted: bool) -> Path:
    """The folder in the cache that has the server's state."""
    packages = (*PACKAGES, *PACKAGES_OF_SUITE.get(debian.SUITE, PACKAGES_OF_LATER_SUITES))
    base = debian.base_disk("server-root", packages)
    # By its sources, since each checkout's build of it differs.
    agent = [path.read_text() for path in sorted(CHECKOUT.glob("vm/agent/*.[ch]"))]
    settings = (PARTITION_STARTS, DATA_SIZE, PASSPHRASE, server.KERNEL_ARGUMENTS)

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _install(base, encrypted, Path(scratch))
            for name in server.STATE:
                Path(scratch, name).rename(folder / name)

    name = "encrypted-server" if encrypted else "server"
    return debian.cached(name, (base.parent.name, agent, INSTALLER.read_text(), settings), fill)
