# SPDX-License-Identifier: Apache-2.0
"""Debian's nginx serving wrk: a small file many times, and a large one."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from citadel_vm.guest import Guest
from citadel_vm.host import Error

from . import policy
from .model import Samples, Workload, bounds
from .places import DATA, HTTP_PORT, NGINX, SOURCES, USER
from .testbed import Testbed

GROUP = "nginx"
SMALL = "nginx, 100-byte responses"
SITE = f"http://127.0.0.1:{HTTP_PORT}"
PAGE = "x" * 100
INSTRUCTIONS_PER_SECOND = 1e9  # of the guest's clock, as are all seconds here
LEASE_SECONDS = 1
MIB = 1 << 20
LARGE = Path(DATA, "large/file")
LARGE_MIB = 304  # a little more than the guest can move within the lease
QUICK_MIB = 96
TRANSFERS = 3
WARM_UP_MIB = 8
WRK = ("wrk", "--threads=1", "--connections=1", "--duration=60", f"--script={SOURCES}/wrk.lua")
# Or else small differences would change how often each end of a transfer preempts the other.
BATCH = ("chrt", "--batch", "0")
TCP_BUFFER = 256 << 10
RUN_TIMEOUT = 600


def _failed(wrk_output: str) -> bool:
    return bool(re.search("Non-2xx|Socket errors", wrk_output))


def instructions_per_request(wrk_output: str) -> float:
    """Refusals are cheap, so a run in which any request failed must not count."""
    rate = re.search(r"^Requests/sec: +([\d.]+)$", wrk_output, re.MULTILINE)
    if not rate or not float(rate[1]) or _failed(wrk_output):
        raise Error(f"not every request succeeded:\n{wrk_output}")
    return INSTRUCTIONS_PER_SECOND / float(rate[1])


def instructions_per_counted_request(wrk_output: str) -> float:
    """Takes what wrk prints under wrk.lua's "count"."""
    counted = re.search(r"^counted: (\d+)$", wrk_output, re.MULTILINE)
    if not counted or _failed(wrk_output):
        raise Error(f"not every request succeeded:\n{wrk_output}")
    return float(counted[1])


def transfer_seconds(wrk_output: str, size: int) -> float:
    """Takes what wrk prints under wrk.lua."""
    totals = re.search(r"^totals: (\d+) (\d+) (\d+)$", wrk_output, re.MULTILINE)
    responses, received, microseconds = map(int, totals.groups()) if totals else (0, 0, 0)
    if responses != 1 or received < size or not microseconds or _failed(wrk_output):
        raise Error(f"it was not one whole transfer:\n{wrk_output}")
    return microseconds / 1e6


def _serves_page(guest: Guest) -> bool:
    curl = ["curl", "--silent", "--max-time", "5", f"{SITE}/page"]
    return guest.run(curl, check=False).stdout == PAGE


def _load(guest: Guest, milliseconds: int) -> float:
    wrk = [*WRK, f"{SITE}/page", str(milliseconds)]
    return instructions_per_request(guest.run(wrk, timeout=RUN_TIMEOUT).stdout)


def _download(bed: Testbed, mib: int) -> float:
    guest = bed.guest
    guest.run(f"rm -f {LARGE} && truncate --size={mib}M {LARGE}", user=USER)
    bed.configuration.label(guest, str(LARGE), policy.LOW)
    wrk = [*BATCH, *WRK, "--timeout=30", f"{SITE}/large/file", "once"]
    return transfer_seconds(guest.run(wrk, timeout=RUN_TIMEOUT).stdout, mib * MIB)


def new_folder(bed: Testbed, site: str) -> str:
    """For an nginx to work in, configured by the file of that name in nginx/."""
    folder = f"{DATA}/server-{bed.new_numbers(1)}"
    script = f'mkdir {folder} && cp "$0"/* {folder} && ln -s {site}.conf {folder}/site.conf'
    bed.guest.run(["sh", "-c", script, SOURCES / "nginx"], user=USER)
    return folder


def command(folder: str) -> list[str]:
    return [NGINX, "-p", folder, "-e", "error.log", "-c", "main.conf"]


@contextmanager
def _serving(bed: Testbed, *more_rows: str, starter: Sequence[str] = ()) -> Iterator[None]:
    guest, configuration = bed.guest, bed.configuration
    folder = new_folder(bed, "files")
    guest.run(["rm", "-f", f"{DATA}/page"])
    guest.write(f"{DATA}/page", PAGE, user=USER)
    configuration.label(guest, f"{DATA}/page", policy.LOW)
    configuration.label(guest, folder, policy.LOW, policy.HIGH)
    if guest.options.has_citadel:
        policy.apply(guest, policy.SERVING if configuration.labelled else "", *more_rows)
    with guest.spawn([*starter, *configuration.starter(), *command(folder)]):
        guest.wait_for_port(HTTP_PORT)
        if not _serves_page(guest):
            raise Error("nginx does not serve the page")
        try:
            yield
        finally:
            if guest.options.has_citadel:
                policy.apply(guest)
        if configuration.labelled and _serves_page(guest):
            raise Error("nginx was not confined: it still serves without its release")


def _small_responses(bed: Testbed, _workloads: Sequence[Workload]) -> Iterator[Samples]:
    milliseconds = 2000 if bed.effort.wall_clock else bed.effort.pick(150, 60)
    with _serving(bed):
        _load(bed.guest, milliseconds // 2)
        samples = [_load(bed.guest, milliseconds) for _ in range(bed.effort.runs)]
    yield {bed.configuration.name: samples}


def _check_lease(bed: Testbed) -> None:
    left = bed.json_of(["citadel", "status", "--json"])["kernel"]["lease_ms"]
    if left > LEASE_SECONDS * 1000:
        raise Error(f"the lease is longer than was asked for: {left} ms are left")


@contextmanager
def fixed_tcp_buffers(guest: Guest) -> Iterator[None]:
    """Buffers that the kernel tunes make one transfer cost up to 1% more than the next."""
    paths = ("/proc/sys/net/ipv4/tcp_rmem", "/proc/sys/net/ipv4/tcp_wmem")
    before = {path: guest.run(["cat", path]).stdout for path in paths}
    for path in paths:
        guest.write(path, f"{TCP_BUFFER} " * 3)
    try:
        yield
    finally:
        for path, sizes in before.items():
            guest.write(path, sizes)


def _large_transfer(bed: Testbed, _workloads: Sequence[Workload]) -> Iterator[Samples]:
    guest, effort = bed.guest, bed.effort
    # A hole in tmpfs is as much work to read as a cached page, and takes no memory.
    guest.run(f"mkdir {LARGE.parent} && mount -t tmpfs -o mode=1777 tmpfs {LARGE.parent}")
    with fixed_tcp_buffers(guest), _serving(bed, policy.lease(LEASE_SECONDS), starter=BATCH):
        seconds = _download(bed, WARM_UP_MIB)
        mib = effort.pick(LARGE_MIB, QUICK_MIB)
        if effort.wall_clock:
            mib = math.ceil(3 * LEASE_SECONDS * WARM_UP_MIB / seconds)
        times = [_download(bed, mib) for _ in range(effort.pick(TRANSFERS, 1))]
        if guest.options.has_citadel:
            _check_lease(bed)
    if min(times) <= LEASE_SECONDS and (effort.wall_clock or not effort.quick):
        raise Error(f"a transfer took {min(times)} s, and so did not outlast the lease")
    yield {bed.configuration.name: [each * INSTRUCTIONS_PER_SECOND / mib for each in times]}


_FLOW = "reads a less secret file, and answers under an `accept:` release"
WORKLOADS = (
    Workload(SMALL, GROUP, "request", _small_responses, bounds(2.5, 1.5), _FLOW, seconds=25),
    Workload(
        "nginx, large transfer", GROUP, "MiB", _large_transfer, bounds(1, 0.5), _FLOW, seconds=65
    ),
)
