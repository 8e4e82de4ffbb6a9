# SPDX-License-Identifier: Apache-2.0
"""The two kernels that have Debian's cloud configuration, each unpacked from its package.

"distribution" is Citadel's, built as "make kernel-deb" builds a machine's. "debian" is Debian's
own build of the same source, which shows what that does and costs without the patches.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from . import kernel, kernel_config, kernel_package, unpack
from .host import CHECKOUT, Error, cache_folder, cpu_count
from .kernel_tree import Sources
from .qemu import run_tool

VARIANTS = ("distribution", "debian")
CONFIG = Path("/usr/src/linux-config-6.12/config.amd64_none_cloud-amd64.xz")
# Debian 12 has both, and the first is its 6.12. Debian 13 has only the second.
DEBIANS_PACKAGES = ("linux-image-6.12-cloud-amd64", "linux-image-cloud-amd64")
TREES_KEPT = 2  # of each variant

# Debian's kernel lacks 9p, by which a guest gets its root.
NINE_P_FOLDERS = ("net/9p", "fs/9p")
NINE_P_OPTIONS = ("CONFIG_NET_9P=m", "CONFIG_NET_9P_VIRTIO=m", "CONFIG_9P_FS=m")


def options() -> dict[str, str]:
    if not CONFIG.exists():
        raise Error(f"{CONFIG} does not exist: run 'make kernel KERNEL=distribution'")
    ours = kernel.parse_config((CHECKOUT / "vm/distribution.config").read_text())
    return kernel.overridden(kernel_config.read_options(CONFIG), ours)


def packages() -> list[Path]:
    return kernel_package.build(options())


def debians_release() -> str:
    depends = run_tool("apt-cache", "depends", *DEBIANS_PACKAGES)
    if found := re.search(r"Depends: linux-image-(6\.12\.\S+)", depends):
        return found[1]
    raise Error(f"apt knows no Linux 6.12 as {' or '.join(DEBIANS_PACKAGES)}")


def _add_9p(root: Path, release: str) -> None:
    common = release.removesuffix("-cloud-amd64")
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        names = (f"headers-{release}", f"headers-{common}-common", f"kbuild-{common}")
        unpack.download((f"linux-{name}" for name in names), Path(scratch))
        source = Path(scratch, "source")
        source.mkdir()
        run_tool(
            *("tar", "--extract", "--file", Sources.read().tarball, "--directory", source),
            *("--strip-components=1", "--wildcards", *(f"*/{name}" for name in NINE_P_FOLDERS)),
        )
        (source / "Kbuild").write_text(f"obj-m += {'/ '.join(NINE_P_FOLDERS)}/\n")
        headers = Path(scratch, "usr/src")
        run_tool(
            *("make", f"-j{cpu_count()}", "-C", headers / f"linux-headers-{common}-common"),
            *(f"O={headers}/linux-headers-{release}", f"M={source}", *NINE_P_OPTIONS, "modules"),
        )
        for module in source.rglob("*.ko"):
            shutil.copy(module, root / "lib/modules" / release / "kernel")


def _image_in(root: Path) -> Path:
    (image,) = root.glob("boot/vmlinuz-*")
    return image


def _list_modules(root: Path) -> None:
    run_tool("depmod", "--basedir", root, _image_in(root).name.removeprefix("vmlinuz-"))


def _ours() -> Path:
    (package,) = (path for path in packages() if path.name.startswith("linux-image-"))

    def fill(root: Path) -> None:
        unpack.extract([package], root)
        _list_modules(root)

    return unpack.made_once(cache_folder() / f"images/distribution-{package.parent.name}", fill)


def _debians() -> Path:
    release = debians_release()

    def fill(root: Path) -> None:
        unpack.download([f"linux-image-{release}"], root)
        _add_9p(root, release)
        _list_modules(root)

    return unpack.made_once(cache_folder() / f"images/debian-{release}", fill)


def last_image(variant: str) -> Path:
    return _image_in(kernel.last_image(variant))


def build(variant: str) -> Path:
    """Return the kernel, in the boot/ of a tree that also has its modules."""
    root = _ours() if variant == "distribution" else _debians()
    os.utime(root)
    for old in kernel.images(variant)[TREES_KEPT:]:
        shutil.rmtree(old)
    return _image_in(root)
