# SPDX-License-Identifier: Apache-2.0
"""Makes an image's parts in a new Debian, which is thrown away afterwards.

So the initramfs has nothing of the host's, and nothing of this machine's, such as its disks' keys.
"""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from citadel_vm import bootstrap
from citadel_vm.host import Error

from .tools import run
from .volumes import Volumes

SOURCES = Path(__file__).resolve().parents[1] / "initramfs"
PACKAGES = ("initramfs-tools", "zstd", "xz-utils", "lvm2", "e2fsprogs", "systemd-boot-efi")
PACKAGES_FOR_TYPE = {"vfat": ("dosfstools",), "btrfs": ("btrfs-progs",)}
# The other types check themselves when they are mounted.
CHECKED_TYPES = ("ext2", "ext3", "ext4", "vfat")
# With these the host can take a new image, even if its /lib/modules no longer fits this kernel.
MODULES = ("efivarfs", "vfat", "nls_cp437", "nls_ascii", "nls_utf8")
# These would keep a device open, and the kernel could not then harden the host.
UNUSABLE_PACKAGES = ("plymouth",)


@dataclass(frozen=True)
class Recipe:
    kernel: Path
    release: str
    volumes: Volumes
    suite: str
    mirrors: Sequence[str]
    packages: Sequence[str]
    overlay: Path | None

    def __post_init__(self) -> None:
        for name in (self.suite, *self.packages):
            if not re.fullmatch(r"[a-z0-9][a-z0-9.+-]+", name):
                raise Error(f"{name!a} is not the name of a package or a release of Debian")
            if name in UNUSABLE_PACKAGES:
                raise Error(f"a hardened host cannot boot with {name} in its initramfs")
        if self.overlay and not self.overlay.is_dir():
            raise Error(f"--overlay: {self.overlay} is not a folder")


@dataclass(frozen=True)
class Parts:
    stub: Path
    os_release: Path
    initramfs: Path
    kernel: Path


def _settings(volumes: Volumes) -> dict[str, list[str]]:
    """The lines of each file, by its path under /etc."""
    checked = [each for each in volumes.types if each in CHECKED_TYPES]
    return {
        "initramfs-tools/conf.d/zz-citadel": [
            *("BOOT=citadel", "MODULES=most", "RESUME=none"),
            f"FSTYPE={','.join(checked or ['ext4'])}",
        ],
        "initramfs-tools/citadel/modules": [*volumes.types, *MODULES],
        "initramfs-tools/citadel/volumes": [
            f"{each.device} {each.name} {each.type} {str(each.required).lower()}"
            f" {str(each.checked and each.type in checked).lower()}"
            for each in volumes.others
        ],
        "crypttab": [
            f"{each.name} {each.device} none {','.join(('luks', 'initramfs', *each.options))}"
            for each in volumes.encrypted
        ],
    }


def _lay_out(recipe: Recipe, files: Path) -> None:
    if recipe.overlay:
        shutil.copytree(recipe.overlay, files)
    etc = files / "etc"
    copies = {
        "initramfs-tools/scripts/citadel": "mount-root.sh",
        "initramfs-tools/hooks/citadel": "hook",
        **{f"initramfs-tools/citadel/{each.name}": each.name for each in SOURCES.glob("*.rules")},
    }
    texts = {
        path: "".join(f"{line}\n" for line in lines)
        for path, lines in _settings(recipe.volumes).items()
    }
    texts |= {path: (SOURCES / name).read_text() for path, name in copies.items()}
    for path, text in texts.items():
        (etc / path).parent.mkdir(parents=True, exist_ok=True)
        (etc / path).write_text(text)
    (etc / "initramfs-tools/hooks/citadel").chmod(0o755)


def make(recipe: Recipe, folder: Path) -> Parts:
    parts = Parts(*(folder / name for name in ("stub", "os-release", "initramfs", "kernel")))
    _lay_out(recipe, folder / "files")
    packages = [*PACKAGES, *recipe.packages]
    packages += [name for each in recipe.volumes.types for name in PACKAGES_FOR_TYPE.get(each, ())]
    packages += ["cryptsetup-initramfs"] if recipe.volumes.encrypted else []

    def copy(verb: str, source: str | Path, target: str | Path) -> str:
        return shlex.join((verb, str(source), str(target)))

    steps = (
        copy("sync-in", folder / "files", "/citadel"),
        # This keeps the links /bin and /lib, and the modes of the folders that are there.
        'chroot "$1" sh -c "tar -cC /citadel . | tar -xC / --no-same-owner --no-overwrite-dir'
        ' --keep-directory-symlink"',
        copy("upload", recipe.kernel.absolute(), "/kernel.deb"),
        'chroot "$1" dpkg --install /kernel.deb',
        copy("download", "/usr/lib/systemd/boot/efi/linuxx64.efi.stub", parts.stub),
        copy("download", "/usr/lib/os-release", parts.os_release),
        copy("download", f"/boot/initrd.img-{recipe.release}", parts.initramfs),
        copy("download", f"/boot/vmlinuz-{recipe.release}", parts.kernel),
    )
    options = (
        *("--variant=essential", "--format=null", "--architectures=amd64"),
        *(f"--include={name}" for name in packages),
        """--setup-hook=mkdir "$1/citadel" """,
        *(f"--customize-hook={step}" for step in steps),
    )
    run(*bootstrap.command(recipe.suite, "/dev/null", *options, sources=recipe.mirrors))
    return parts
