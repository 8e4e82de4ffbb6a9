# SPDX-License-Identifier: Apache-2.0
"""fio reading and overwriting files in the page cache."""

from collections.abc import Iterator, Sequence

from citadel_vm.host import Error

from . import policy
from .model import Samples, Workload, bounds, size_name
from .places import DATA, RELEASED, USER
from .testbed import TIMEOUT, Testbed

GROUP = "fio"
KIB = 1 << 10
FILE_SIZE = 8 << 20
SIZES = (512, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, 1024 * KIB)
QUICK_SIZES = (512, 4 * KIB, 64 * KIB, 1024 * KIB)
INPUT = f"{DATA}/fio-input"
OUTPUT = f"{RELEASED}/fio-output"

_SETTINGS = f"""[global]
thread
stonewall
ioengine=psync
clocksource=clock_gettime
size={FILE_SIZE}
allow_file_create=0
invalidate=0
fadvise_hint=0
norandommap
scramble_buffers=0
disk_util=0
disable_slat=1
disable_clat=1
"""


def latencies(log: str, count: int, size: int) -> list[float]:
    """Each line of a latency log is: milliseconds, nanoseconds, direction, bytes, and more."""
    rows = [line.split(",") for line in log.splitlines()]
    if len(rows) != count or any(int(row[3]) != size for row in rows):
        raise Error(f"fio did not log {count} blocks of {size} bytes:\n{log[:500]}")
    return [int(row[1]) for row in rows]


def _count(bed: Testbed, size: int) -> int:
    """Blocks so large that many meet the timer's tick are few, but still enough for a median."""
    most = bed.effort.repeats(400, 100)
    return max(bed.effort.repeats(21, 9), min(most, most * 16 * KIB // size))


def _job(number: int, workload: Workload, count: int) -> str:
    pattern = workload.arguments[0]
    return f"""[{number}]
rw={pattern}
filename={INPUT if "read" in pattern else OUTPUT}
bs={workload.size}
io_size={count * workload.size}
write_lat_log={RELEASED}/fio-{number}
"""


def _measure(bed: Testbed, workloads: Sequence[Workload]) -> Iterator[Samples]:
    """One fio runs all the jobs, since it is slow to start."""
    guest = bed.guest
    guest.run(f"rm -f {INPUT} {RELEASED}/fio-*")
    for path in (INPUT, OUTPUT):
        guest.run(["dd", "if=/dev/zero", f"of={path}", f"bs={FILE_SIZE}", "count=1"], user=USER)
    # Every page of the output is then on the disk and dirty, whatever the kernel did meanwhile.
    guest.run(["sync"])
    guest.run(["dd", "if=/dev/zero", f"of={OUTPUT}", f"bs={FILE_SIZE}", "count=1", "conv=notrunc"])
    bed.configuration.label(guest, INPUT, policy.LOW)
    counts = [_count(bed, workload.size) for workload in workloads]
    jobs = map(_job, range(len(workloads)), workloads, counts)
    guest.write(f"{DATA}/fio.ini", "".join((_SETTINGS, *jobs)))
    fio = ["fio", "--minimal", "--eta=never", f"{DATA}/fio.ini"]
    guest.run([*bed.configuration.starter(), *fio], timeout=TIMEOUT)
    for number, (workload, count) in enumerate(zip(workloads, counts, strict=True)):
        log = guest.read(f"{RELEASED}/fio-{number}_lat.{number + 1}.log").decode()
        yield {bed.configuration.name: latencies(log, count, workload.size)}


def _bounds(size: int) -> dict[str, float]:
    return bounds(1, 0.5) if size >= 64 * KIB else bounds(3, 1.5) if size == 4 * KIB else {}


_PATTERNS = {
    "sequential read": "read",
    "random read": "randread",
    "sequential write": "write",
    "random write": "randwrite",
}
WORKLOADS = tuple(
    Workload(
        f"fio, {name}, {size_name(size)}",
        GROUP,
        "block",
        _measure,
        _bounds(size),
        "reads a less secret file" if "read" in pattern else "a `directory:` release",
        [pattern],
        size,
        in_quick=size in QUICK_SIZES,
        seconds=0.6,
    )
    for name, pattern in _PATTERNS.items()
    for size in SIZES
)
