# SPDX-License-Identifier: Apache-2.0
"""The command line of citadel-boot."""

import argparse
import tempfile
from pathlib import Path

from citadel_vm import bootstrap
from citadel_vm.host import say

from . import command_line, image, kernel, keys, parts, tools, volumes

ACTIONS = {
    "keys": "make the owner's Secure Boot keys, and the files that enrol them",
    "sign": "make a signed image that boots a host hardened",
    "revoke": "make an update after which a host's firmware refuses these images",
}


def _keys(arguments: argparse.Namespace) -> None:
    keys.create(arguments.keys)
    print(f"keys          {arguments.keys}")
    print(f"for the host  {arguments.keys / keys.PUBLIC_FOLDER}")


def _show(recipe: parts.Recipe, line: str) -> None:
    print(f"kernel        {recipe.release}")
    print(f"initramfs     from Debian {recipe.suite}")
    for disk in recipe.volumes.encrypted:
        print(f"unlocks       {disk.device} as {disk.name}")
    for each in (recipe.volumes.root, *recipe.volumes.others):
        print(f"finds         {each.device} ({each.name}, {each.type})")
    print(f"command line  {line}", flush=True)


def _sign(arguments: argparse.Namespace) -> None:
    disks = volumes.read(arguments.fstab, arguments.crypttab)
    line = command_line.make(arguments.monitor, disks, arguments.allow, arguments.append)
    tools.require("dpkg-deb", "mmdebstrap", "objcopy", "objdump", "openssl", "sbsign", "sbverify")
    key = keys.find(arguments.keys, "db")
    recipe = parts.Recipe(
        kernel=arguments.kernel,
        release=kernel.release_of(arguments.kernel),
        volumes=disks,
        suite=arguments.suite or bootstrap.host_suite(),
        mirrors=arguments.mirror,
        packages=arguments.package,
        overlay=arguments.overlay,
    )
    with tools.creating(arguments.output) as partial, tempfile.TemporaryDirectory() as scratch:
        _show(recipe, line)
        say("Making the initramfs in a new Debian, which takes a few minutes.")
        image.assemble(parts.make(recipe, Path(scratch)), line, key, partial, Path(scratch))
    print(f"image         {arguments.output}")


def _revoke(arguments: argparse.Namespace) -> None:
    keys.revoke(arguments.keys, arguments.images, arguments.output)
    print(f"update        {arguments.output}")


def _describe_sign(sign: argparse.ArgumentParser) -> None:
    def repeated(option: str, value: str, purpose: str) -> None:
        sign.add_argument(option, metavar=value, action="append", default=[], help=purpose)

    add = sign.add_argument
    add("kernel", metavar="PACKAGE", type=Path, help="the linux-image package that you built")
    add("--monitor", metavar="HEX", required=True, help="the key of the host's monitor")
    add("--fstab", metavar="FILE", type=Path, required=True, help="a copy of the host's fstab")
    add("--crypttab", metavar="FILE", type=Path, help="a copy of its crypttab, if it uses LUKS")
    repeated("--allow", "KIND:NAME", "one more thing that root may use, such as module:kvm")
    repeated("--append", "TEXT", "more for the kernel's command line, such as console=ttyS0")
    repeated("--package", "NAME", "another of Debian's packages to make the initramfs with")
    add("--overlay", metavar="DIR", type=Path, help="files of yours to put in that Debian's root")
    add("--suite", metavar="NAME", help="the host's release of Debian, if not this machine's")
    repeated("--mirror", "LINE", "a line of sources.list, in place of this machine's for Debian")


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The command's parser, and that of each action."""
    parser = argparse.ArgumentParser(
        prog="citadel-boot",
        description="Sign the boot of a hardened host. Run this on the owner's machine.",
        allow_abbrev=False,
    )
    choices = parser.add_subparsers(required=True, metavar="ACTION")
    actions = {
        name: choices.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in ACTIONS.items()
    }
    _describe_sign(actions["sign"])
    actions["revoke"].add_argument(
        "images", metavar="IMAGE", type=Path, nargs="+", help="an image that must no longer boot"
    )
    for name, act in (("keys", _keys), ("sign", _sign), ("revoke", _revoke)):
        actions[name].set_defaults(act=act)
        add = actions[name].add_argument
        if name != "keys":
            add("-o", "--output", metavar="FILE", type=Path, required=True, help="a new file")
        add(
            "--keys",
            metavar="DIR",
            type=Path,
            default=keys.default_folder(),
            help="the folder of the keys, by default ~/.config/citadel/boot",
        )
    return parser, actions


def main() -> int:
    arguments = parsers()[0].parse_args()
    arguments.act(arguments)
    return 0
