# SPDX-License-Identifier: Apache-2.0
"""Configures and builds the guest's kernel in the cache.

A finished image is named by a digest of all that went into it and never changes. So finding an
up-to-date one takes no lock, and a guest can boot one while another is being built.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .host import CHECKOUT, Error, cache_folder, cpu_count, say
from .kernel_tree import Sources, Tree, content_of, put

VARIANTS = {
    "default": ("kernel.config",),
    "debug": ("kernel.config", "debug.config"),
    "box": ("kernel.config", "box.config"),
}
IMAGES_KEPT = 8  # of each variant
PROGRESS_SECONDS = 15
FILES_IN_FULL_BUILD = 1500  # of the guest's kernel, roughly; only for showing progress


def parse_config(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(CONFIG_\w+)=(.*)$", text, re.MULTILINE))


def wanted_options(variant: str) -> dict[str, str]:
    texts = ((CHECKOUT / "vm" / name).read_text() for name in VARIANTS[variant])
    return parse_config("\n".join(texts))


def overridden(base: Mapping[str, str], ours: Mapping[str, str]) -> dict[str, str]:
    """Ours go last, since among the members of a choice the last one wins."""
    return {name: value for name, value in base.items() if name not in ours} | dict(ours)


def check_options(wanted: dict[str, str], actual: dict[str, str]) -> None:
    """Kconfig silently drops an option that is unknown or whose dependencies are not met."""
    missed = [f"{name}={value}" for name, value in wanted.items() if actual.get(name, "n") != value]
    if missed:
        raise Error(f"these kernel options did not take effect: {', '.join(missed)}")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Kbuild:
    """The kernel's own build system, working in one object folder."""

    source: Path
    objects: Path
    lock: int  # inherited by make, so that the cache stays locked if make outlives us

    def make(self, *arguments: str, settings: Mapping[str, str] | None = None) -> None:
        """Run make with progress shown. Errors and warnings go straight to standard error."""
        # Nothing else is inherited, least of all the flags of a make that called us.
        environment = {
            "PATH": os.environ["PATH"],
            "KBUILD_BUILD_USER": "citadel",
            "KBUILD_BUILD_HOST": "guest",
            **(settings or {}),
        }
        with subprocess.Popen(
            ["make", f"-j{cpu_count()}", f"O={self.objects}", *arguments],
            cwd=self.source,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            pass_fds=[self.lock],
            text=True,
        ) as make:
            _show_progress(make.stdout or ())
        if make.returncode:
            raise Error(f"the kernel's make failed in {self.objects}")

    def configure(self, wanted: dict[str, str], sources: Sources) -> None:
        stamp = self.objects / "configured"
        kconfigs = {name: text for name, text in sources.lsm.items() if "Kconfig" in name}
        inputs = digest(wanted, sources.patches, kconfigs, _compiler()).encode()
        if content_of(stamp) == inputs:
            return
        say("kernel: configuring")
        stamp.unlink(missing_ok=True)
        config = self.objects / ".config"
        self.make("tinyconfig")
        tiny = config.read_text()
        unset = dict.fromkeys(re.findall(r"^# (CONFIG_\w+) is not set$", tiny, re.MULTILINE), "n")
        options = overridden(unset | parse_config(tiny), wanted)
        config.write_text("".join(f"{name}={value}\n" for name, value in options.items()))
        self.make("olddefconfig")
        check_options(wanted, parse_config(config.read_text()))
        put(stamp, inputs)


def _show_progress(lines: Iterable[str]) -> None:
    start = shown = time.monotonic()
    compiled = (line.split()[-1] for line in lines if line.startswith("  CC "))
    for count, name in enumerate(compiled, 1):
        if (now := time.monotonic()) - shown >= PROGRESS_SECONDS:
            shown = now
            minutes, seconds = divmod(int(now - start), 60)
            say(
                f"kernel: {minutes}:{seconds:02} compiled {count} files"
                f" (the guest's kernel has about {FILES_IN_FULL_BUILD}), now {name}"
            )


def _compiler() -> str:
    return subprocess.run(["gcc", "--version"], capture_output=True, text=True, check=True).stdout


@contextmanager
def locked_tree(sources: Sources, name: str = "kernel") -> Iterator[tuple[Tree, int]]:
    """Lock a tree in the cache, and bring it up to date. Gives it and the lock's descriptor."""
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"kernel: waiting for another build in {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        tree = Tree(folder / name)
        tree.update(sources)
        yield tree, lock.fileno()


@contextmanager
def prepared(variant: str, sources: Sources) -> Iterator[Kbuild]:
    """Lock the cache, and bring the tree and the variant's configuration up to date."""
    wanted = wanted_options(variant)
    with locked_tree(sources) as (tree, lock):
        kbuild = Kbuild(tree.source, tree.folder / variant, lock)
        kbuild.configure(wanted, sources)
        yield kbuild


def images(variant: str) -> list[Path]:
    """A variant's images, the one used last first."""
    found = (cache_folder() / "images").glob(f"{variant}-*")
    return sorted(found, key=lambda image: image.stat().st_mtime, reverse=True)


def last_image(variant: str) -> Path:
    """The image that was built or found up to date most recently."""
    if found := images(variant):
        return found[0]
    raise Error(f"no {variant} kernel has been built: run 'make kernel KERNEL={variant}'")


def build(variant: str) -> Path:
    """Return an image of the checkout's kernel, building it if the cache has none."""
    sources = Sources.read()
    inputs = digest(sources.tarball_id, sources.patches, sources.lsm, wanted_options(variant))
    image = cache_folder() / "images" / f"{variant}-{inputs}"
    if not image.exists():
        with prepared(variant, sources) as kbuild:
            say(f"kernel: building the {variant} variant in {kbuild.objects}")
            # QEMU can boot vmlinux by its PVH entry, which saves compressing and decompressing.
            has_entry = wanted_options(variant)["CONFIG_PVH"] == "y"
            built = Path("vmlinux" if has_entry else "arch/x86/boot/bzImage")
            kbuild.make(built.name)
            put(image, (kbuild.objects / built).read_bytes())
            for old in images(variant)[IMAGES_KEPT:]:
                old.unlink()
    os.utime(image)
    return image
