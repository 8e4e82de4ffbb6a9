# SPDX-License-Identifier: Apache-2.0
"""Builds Debian packages of Citadel's kernel in the cache, by the kernel's own bindeb-pkg.

As with the guest's images, finished packages are named by a digest of all that went into them.
"""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from . import kernel, kernel_config, signing_key
from .host import CHECKOUT, Error, cache_folder, say
from .kernel import Kbuild
from .kernel_tree import Sources, content_of

GUEST_VARIANT = "default"
# A machine's configuration takes hours, during which the guest's tree must stay free.
OWN_TREE = "kernel-package"
BUILDS_KEPT = 3
SETTINGS = {
    # Unlike a change of CONFIG_LOCALVERSION, this leaves the user's own suffix in place.
    "LOCALVERSION": "-citadel",
    "KBUILD_BUILD_HOST": "citadel",
    "KDEB_SOURCENAME": "linux-citadel",
    "KDEB_CHANGELOG_DIST": "unstable",
    "DEB_BUILD_OPTIONS": "terse",
    "DEB_BUILD_PROFILES": "pkg.linux-citadel.nokerneldbg",
}


def _maintainer() -> dict[str, str]:
    control = (CHECKOUT / "debian/control").read_text()
    ((name, address),) = re.findall(r"^Maintainer: (.*) <(.*)>$", control, re.MULTILINE)
    return {"DEBFULLNAME": name, "DEBEMAIL": address}


def _version(source: Path) -> str:
    """The revision is the time, so that to apt a later build is an upgrade."""
    makefile = (source / "Makefile").read_text()
    numbers = re.findall(r"^(?:VERSION|PATCHLEVEL|SUBLEVEL) = (\d+)$", makefile, re.MULTILINE)
    return f"{'.'.join(numbers)}-{time.strftime('%Y%m%d.%H%M%S', time.gmtime())}"


def _options_in(objects: Path) -> dict[str, str]:
    return kernel_config.parse_options(content_of(objects / ".config").decode())


def _linked_at(objects: Path) -> float:
    vmlinux = objects / "vmlinux"
    return vmlinux.stat().st_mtime if vmlinux.exists() else 0


def copy_objects(original: Path, copy: Path) -> None:
    """Replace an object folder by a copy of another, in which Kbuild finds nothing to redo."""
    partial = copy.with_name(f"{copy.name}.partial")
    for folder in (partial, copy):
        shutil.rmtree(folder, ignore_errors=True)
    if subprocess.run(["cp", "--archive", original, partial], check=False).returncode:
        raise Error(f"cannot copy {original}")
    # The tools' records hold absolute paths, and a new objtool would make every object stale.
    for record in (partial / "tools").rglob(".*.cmd"):
        record.write_bytes(record.read_bytes().replace(os.fsencode(original), os.fsencode(copy)))
    partial.rename(copy)


def _from_guest(guest: Kbuild) -> Kbuild:
    """The guest's configuration is packaged in a folder that starts from the guest's objects."""
    objects = guest.objects.with_name("package-guest")
    guest.make("vmlinux")
    if _linked_at(objects) < _linked_at(guest.objects):
        say(f"kernel: starting from the objects in {guest.objects}")
        copy_objects(guest.objects, objects)
    return replace(guest, objects=objects)


def configure(kbuild: Kbuild, options: Mapping[str, str]) -> None:
    changes = kernel_config.changes_for(options)
    for name, value in changes.items():
        say(f"kernel: setting {name}={value}")
    kbuild.objects.mkdir(exist_ok=True)
    lines = (f"{name}={value}\n" for name, value in {**options, **changes}.items())
    (kbuild.objects / ".config").write_text("".join(lines))
    kbuild.make("olddefconfig")
    kernel.check_options(kernel_config.CITADEL_OPTIONS, _options_in(kbuild.objects))


def _warn_of_unclassified(kbuild: Kbuild) -> None:
    command = [CHECKOUT / "lsm-patch/check-config", kbuild.source, kbuild.objects / ".config"]
    named = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    if count := len(named.splitlines()):
        say(
            f"kernel: warning: nobody has classified {count} of this configuration's file systems, "
            f"socket families and ioctl families. This lists them: {shlex.join(map(str, command))}"
        )


def _package(kbuild: Kbuild, folder: Path) -> None:
    say(f"kernel: building packages in {kbuild.objects}")
    version = _version(kbuild.source)
    settings = SETTINGS | _maintainer() | {"KDEB_PKGVERSION": version}
    named = _options_in(kbuild.objects).get("CONFIG_MODULE_SIG_KEY", "").strip('"')
    with signing_key.throw_away(kbuild.objects, named):
        kbuild.make("bindeb-pkg", settings=settings)
    partial = folder.with_name("partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    for made in kbuild.objects.parent.glob("linux-*_*"):
        # linux-libc-dev is left out: it would take the place of the distribution's.
        if made.match(f"linux-image-*_{version}_*.deb") or made.match(
            f"linux-headers-*_{version}_*.deb"
        ):
            made.rename(partial / made.name)
        else:
            made.unlink()
    partial.rename(folder)


def _forget_old(parent: Path) -> None:
    builds = sorted(parent.iterdir(), key=lambda folder: folder.stat().st_mtime, reverse=True)
    for old in builds[BUILDS_KEPT:]:
        shutil.rmtree(old)


def build(options: Mapping[str, str] | None) -> list[Path]:
    """Return the packages of a kernel with these options, or with the guest's if they are None."""
    sources = Sources.read()
    guest_options = kernel.wanted_options(GUEST_VARIANT)
    inputs = (sources.tarball_id, sources.patches, sources.lsm, options or guest_options, SETTINGS)
    folder = cache_folder() / "kernel-debs" / kernel.digest(*inputs)
    if not folder.exists():
        with kernel.locked_tree(sources, OWN_TREE if options else "kernel") as (tree, lock):
            # Whoever had the lock before may have built the same.
            if not folder.exists():
                kbuild = Kbuild(tree.source, tree.folder / "package", lock)
                if options is None:
                    guest = replace(kbuild, objects=tree.folder / GUEST_VARIANT)
                    guest.configure(guest_options, sources)
                    options = _options_in(guest.objects)
                    kbuild = _from_guest(guest)
                configure(kbuild, options)
                _warn_of_unclassified(kbuild)
                _package(kbuild, folder)
                _forget_old(folder.parent)
    os.utime(folder)
    return sorted(folder.iterdir())
