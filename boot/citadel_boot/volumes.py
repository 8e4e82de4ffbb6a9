# SPDX-License-Identifier: Apache-2.0
"""Reads a host's fstab and crypttab.

The host's root may have written them, and what they say is acted on while raw disks can still be
opened. So only names of a fixed form, and options that are known to be harmless, are taken.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from citadel_vm.host import Error

MAX_BYTES = 1 << 16
MAX_VOLUMES = 256
NAME = r"[A-Za-z0-9_][A-Za-z0-9_.:+-]{0,127}"
TAGS = ("UUID=", "PARTUUID=", "LABEL=", "PARTLABEL=")
DEVICE = re.compile(rf"({'|'.join(TAGS)}){NAME}|/dev(/{NAME}){{1,4}}")
TYPES = ("ext2", "ext3", "ext4", "xfs", "btrfs", "vfat")
# Those that a remount cannot change. systemd applies the others, once the host is hardened.
ROOT_OPTION = re.compile(
    r"subvol=[/@\w][/@\w.-]*|subvolid=\d+|data=(ordered|journal)|(u|usr|g|grp|p|prj)quota", re.A
)
LUKS_OPTION = re.compile(
    r"discard|same-cpu-crypt|submit-from-crypt-cpus|no-(read|write)-workqueue"
    r"|(tries|key-?slot)=\d{1,3}",
    re.ASCII,
)
# The image unlocks every entry, as LUKS, in its initramfs.
IMPLIED_LUKS_OPTIONS = ("luks", "initramfs", "x-initrd.attach")


@dataclass(frozen=True)
class FileSystem:
    device: str
    path: str
    type: str
    options: list[str]
    checked: bool

    @property
    def required(self) -> bool:
        return "nofail" not in self.options

    @property
    def name(self) -> str:
        """For messages, and the name of a file."""
        return re.sub(r"[^A-Za-z0-9]+", "-", self.path).strip("-")[:64] or "root"


@dataclass(frozen=True)
class Encrypted:
    name: str
    device: str
    options: list[str]


@dataclass(frozen=True)
class Volumes:
    root: FileSystem
    others: list[FileSystem]
    encrypted: list[Encrypted]

    @property
    def types(self) -> list[str]:
        return sorted({each.type for each in (self.root, *self.others)})

    @property
    def root_options(self) -> list[str]:
        return list(filter(ROOT_OPTION.fullmatch, self.root.options))


def _rows(path: Path, least: int, most: int) -> Iterator[tuple[str, list[str]]]:
    """Each entry's place, for messages, and its fields. Those that it leaves out are empty."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Error(f"{path} has more than {MAX_BYTES} bytes")
    for number, line in enumerate(content.split(b"\n"), 1):
        fields = [field.decode(errors="replace") for field in line.split()]
        if fields and not fields[0].startswith("#"):
            if not least <= len(fields) <= most:
                raise Error(f"{path}:{number}: an entry has {least} to {most} fields")
            yield f"{path}:{number}", fields + [""] * (most - len(fields))


def _device(place: str, text: str) -> str:
    unquoted = re.sub(r'^(\w+=)"(.*)"$', r"\1\2", text)
    if not DEVICE.fullmatch(unquoted):
        raise Error(f"{place}: {text!a} is not a plain name of a disk; write UUID= and its UUID")
    return unquoted


def _file_systems(path: Path) -> Iterator[FileSystem]:
    for place, (source, target, kind, listed, _, order) in _rows(path, 3, 6):
        options = listed.split(",")
        if "noauto" in options and target != "/":
            continue
        if kind == "swap":
            raise Error(f"{place}: a hardened host cannot swap; take this out of the host's fstab")
        if target == "/usr":
            raise Error(f"{place}: a hardened host must have /usr on its root file system")
        if "loop" in options:
            raise Error(f"{place}: a hardened host has no loop devices")
        on_a_disk = source.startswith((*TAGS, "/dev/")) and not {"bind", "rbind"} & set(options)
        if not on_a_disk and target != "/":
            continue
        if kind not in TYPES:
            raise Error(f"{place}: the type is {kind!a}, and must be one of {', '.join(TYPES)}")
        yield FileSystem(_device(place, source), target, kind, options, order not in ("", "0"))


def _encrypted(path: Path) -> Iterator[Encrypted]:
    for place, (name, source, key, listed) in _rows(path, 2, 4):
        options = [each for each in listed.split(",") if each and each not in IMPLIED_LUKS_OPTIONS]
        if not re.fullmatch(NAME, name):
            raise Error(f"{place}: {name!a} is not a plain name")
        if key not in ("", "none", "-"):
            raise Error(
                f"{place}: a hardened host unlocks its disks before it can read a key file;"
                f" give {name} a passphrase by 'cryptsetup luksAddKey', and write 'none' here"
            )
        for option in options:
            if not LUKS_OPTION.fullmatch(option):
                raise Error(f"{place}: a signed image does not take the option {option!a}")
        yield Encrypted(name, _device(place, source), options)


def read(fstab: Path, crypttab: Path | None) -> Volumes:
    file_systems = list(_file_systems(fstab))
    encrypted = list(_encrypted(crypttab)) if crypttab else []
    roots = [each for each in file_systems if each.path == "/"]
    if len(roots) != 1:
        raise Error(f"{fstab} has {len(roots)} entries for /, and must have one")
    if len(file_systems) + len(encrypted) > MAX_VOLUMES:
        raise Error(f"an image has room for {MAX_VOLUMES} file systems and encrypted disks")
    if len({each.name for each in encrypted}) != len(encrypted):
        raise Error(f"{crypttab} gives two disks one name")
    return Volumes(roots[0], [each for each in file_systems if each.path != "/"], encrypted)
