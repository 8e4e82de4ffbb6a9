# SPDX-License-Identifier: Apache-2.0
"""What `citadel box` costs. Much of its work is on the host, so this goes by the host's clock."""

import mmap
import os
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median

from citadel_vm import kernel
from citadel_vm.guest import Guest
from citadel_vm.host import BUILD, Error
from citadel_vm.options import Options

from .model import HostProbe, Reading

GROUP = "boxes"
TURNS = 7
CPUS, MEMORY = 2, 2048
FOLDERS, FILES_IN_EACH, LARGEST_FILE = 500, 100, 8192
STARTS_IN_BOUND = 1.5
JOINS_IN_BOUND = 5
_POLICY = """
INSERT INTO tags (name) VALUES ('project');
INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'project', 'add');
INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'project', 'output');
"""
# A letter for each file, which is "n" if it is newer than the marker.
_AGES = r"find tree -type f \( -cnewer marker -printf n -o -printf o \)"

_reading = partial(Reading, group=GROUP)


def _seconds(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


class Box:
    """With an empty tree, in a folder of its own."""

    def __init__(self, folder: Path) -> None:
        self.tree = folder / "project"
        self.tree.mkdir()
        self._environment = {**os.environ, "XDG_STATE_HOME": str(folder / "state")}
        self._environment.pop("CITADEL_BOX_KERNEL", None)
        self._marker = f"{folder}/state/".encode()

    def call(self, action: str, *arguments: str) -> str:
        result = subprocess.run(
            [BUILD / "bin/citadel", "box", action, "bench", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=self.tree,
            env=self._environment,
            check=False,
        )
        if result.returncode:
            raise Error(f"citadel box {action} failed: {result.stderr.strip()}")
        return result.stdout

    def run(self, *command: str) -> str:
        return self.call("run", "--", *command)

    def resident_mib(self) -> float:
        """Of the keeper and QEMU, which both name the box's folder."""
        sizes = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._marker in (process / "cmdline").read_bytes():
                    status = (process / "status").read_text()
                    sizes += re.findall(r"^VmRSS:\s+(\d+) kB$", status, re.MULTILINE)
        if len(sizes) != 2:
            raise Error(f"a box has {len(sizes)} processes, and should have two")
        return sum(map(int, sizes)) / 1024


@contextmanager
def _new_box() -> Iterator[Box]:
    with tempfile.TemporaryDirectory(prefix="citadel-bench-") as folder:
        box = Box(Path(folder).resolve())
        try:
            box.call("run", "--in=.:project", f"--cpus={CPUS}", f"--memory={MEMORY}M", "--", "true")
            yield box
        finally:
            with suppress(Error):
                box.call("stop")


def _warm_memory() -> None:
    """A host that is itself a guest may have given its free pages back, and is slow to get them."""
    with mmap.mmap(-1, MEMORY << 20, mmap.MAP_PRIVATE) as memory:
        with suppress(OSError):  # the host's kernel may be built without huge pages
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)


def _parts_of_a_start(guest: Guest) -> tuple[float, float, float]:
    """The test guest, on the box's kernel, has no gateway and nothing to copy."""
    boot = _seconds(guest.boot)
    monitor = _seconds(lambda: guest.spawn(["citadel-monitor"]).read_until("ready", stderr=True))
    command = ["citadel", "run", "--secrecy=project", "--isolate", "--", "true"]
    run = _seconds(lambda: guest.run(command, user="alice", cwd="/"))
    guest.power_off()
    return boot, monitor, run


def _starts() -> Iterator[Reading]:
    options = Options(
        monitor="native",
        start_monitor=False,
        cpus=CPUS,
        memory=MEMORY,
        kernel_arguments=["loglevel=5"],
    )
    turns = []
    with Guest(kernel.last_image("box"), options) as guest, _new_box() as box:
        guest.monitor.start()
        guest.monitor.provision()
        guest.run(["citadel", "apply", "-"], input=_POLICY)
        guest.shut_down()
        for _ in range(TURNS):
            box.call("stop")
            _warm_memory()
            parts = _parts_of_a_start(guest)
            _warm_memory()
            start = _seconds(partial(box.run, "true"))
            # The gateway may still be starting.
            time.sleep(2)
            turns.append((*parts, start, _seconds(partial(box.run, "true")), box.resident_mib()))
    boot, monitor, run, start, join, memory = map(median, zip(*turns, strict=True))
    bound = boot + STARTS_IN_BOUND * (monitor + run)
    yield _reading("a bare boot of the box's kernel", boot, "s")
    yield _reading("the monitor's start after that", monitor, "s")
    yield _reading("an isolated run after that", run, "s")
    yield _reading("`box run -- true`, on a stopped box", start, "s", bound)
    yield _reading("`box run -- true`, joining a box", join, "s", bound / JOINS_IN_BOUND)
    yield _reading("an idle box's memory on the host", memory, "MiB")


def _fill(tree: Path) -> None:
    chance = random.Random(0)
    for number in range(FOLDERS):
        folder = tree / f"folder-{number}"
        folder.mkdir(parents=True)
        for name in range(FILES_IN_EACH):
            (folder / f"file-{name}").write_bytes(chance.randbytes(chance.randrange(LARGEST_FILE)))


def _copies() -> Iterator[Reading]:
    count = FOLDERS * FILES_IN_EACH
    with _new_box() as box:
        _fill(box.tree / "tree")
        os.sync()
        copy_in = _seconds(partial(box.run, "touch", "marker"))
        unchanged = median(_seconds(partial(box.run, "true")) for _ in range(3))
        ages = box.run("sh", "-c", _AGES)
        if len(ages) != count:
            raise Error(f"the box has {len(ages)} of {count} files")
        # The box's own clock leaves out the start of the run.
        script = "date +%s.%N && cp -a tree copy && sync && date +%s.%N"
        before, after = map(float, box.run("sh", "-c", script).split())
    yield _reading(f"`cp -a` of {count:,} files in the box, and `sync`", after - before, "s")
    yield _reading("a run that copies those in", copy_in, "s", after - before)
    yield _reading("a run with none of them changed", unchanged, "s")
    yield _reading("what that run copies", ages.count("n"), "files", 0)


HOST_PROBES = (
    HostProbe("start of a box", GROUP, _starts, "box", seconds=120),
    HostProbe("copying into a box", GROUP, _copies, "box", seconds=120),
)
