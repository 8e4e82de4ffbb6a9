# SPDX-License-Identifier: Apache-2.0
"""What a guest needs in order to boot a distribution's kernel, whose drivers are modules."""

import lzma
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from .kernel import parse_config
from .options import Options

# Where bin/modprobe looks for lib/modules.
ROOT_IN_GUEST = "/run/kernel"
# The guest's disks and its root; then what a labelled process could not have loaded on demand,
# and the devices whose nodes systemd would have made.
AT_BOOT = ("virtio_blk", "9pnet_virtio", "9p", "overlay", "loop", "tun", "autofs4")
ARGUMENTS = (
    "cryptomgr.notests",
    "sysctl.kernel.modprobe=/usr/local/bin/modprobe",
    # Debian shuts these two channels itself, which would leave Citadel's checks of them untried.
    "sysctl.dev.tty.legacy_tiocsti=1",
    "sysctl.kernel.dmesg_restrict=0",
)
# Of these and AppArmor, the kernel starts only the first in its list.
EXCLUSIVE = {"selinux", "smack"}


@dataclass(frozen=True)
class Modular:
    """An unpacked kernel package."""

    root: Path
    release: str

    @classmethod
    def around(cls, image: Path) -> Self | None:
        if not image.name.startswith("vmlinuz-"):
            return None
        return cls(image.parents[1], image.name.removeprefix("vmlinuz-"))

    def fit(self, options: Options) -> Options:
        """Stack the other security modules as the distribution does."""
        config = parse_config((self.root / f"boot/config-{self.release}").read_text())
        stack = config["CONFIG_LSM"].strip('"').split(",")
        if not EXCLUSIVE & {*options.lsm.split(",")}:
            names = (name for name in stack if name != "citadel" or options.has_citadel)
            options = replace(options, lsm=",".join(names))
        return replace(
            options,
            kernel_arguments=(*ARGUMENTS, *options.kernel_arguments),
            patches_itself=config.get("CONFIG_JUMP_LABEL") == "y",
        )

    def modules(self, names: Iterable[str]) -> dict[str, bytes]:
        """Those that are not built in, with all that they need, in the order of loading."""
        folder = self.root / "lib/modules" / self.release
        needs = {}
        for line in (folder / "modules.dep").read_text().splitlines():
            paths = [folder / path for path in line.replace(":", " ").split()]
            needs[paths[0].name.partition(".")[0].replace("-", "_")] = paths[::-1]
        ordered = dict.fromkeys(path for name in names for path in needs.get(name, ()))
        return {path.name.removesuffix(".xz"): _content(path) for path in ordered}


def _content(module: Path) -> bytes:
    return lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes()
