# SPDX-License-Identifier: Apache-2.0
"""Throughput between two threads or processes. The work is done by guest/ipc.c."""

from collections.abc import Iterator, Sequence

from .model import Samples, Workload, bounds, size_name
from .places import PROGRAMS, as_user
from .testbed import Testbed

GROUP = "IPC"
KIB = 1 << 10
MIB = 1 << 20
SIZES = (256, 4 * KIB, 64 * KIB, 256 * KIB, MIB)
QUICK_SIZES = (4 * KIB, 64 * KIB)
MAX_ROUNDS = 1000  # as in guest/ipc.c

# Each end then runs until it blocks, so every round has the same context switches.
_IN_TURN = ("chrt", "--fifo", "1")


def _measure(bed: Testbed, workloads: Sequence[Workload]) -> Iterator[Samples]:
    configuration = bed.configuration
    # The program takes on labels by itself, since its two ends differ.
    starter = as_user() if configuration.labelled else configuration.starter()
    program = [*_IN_TURN, *starter, str(PROGRAMS / "ipc")]
    mode = "labelled" if configuration.labelled else "plain"
    rounds = min(MAX_ROUNDS, bed.effort.repeats(2 * bed.effort.runs + 1))
    for workload in workloads:
        size = min(MIB, 128 * workload.size)
        output = bed.json_of([*program, mode, *workload.arguments, rounds, workload.size, size])
        scale = MIB / size / bed.ticks_per_unit(output)
        yield {configuration.name: [ticks * scale for ticks in output["rounds"]]}


def _flow(channel: str, ends: str) -> str:
    if channel == "tcp":
        return "a `connect:` release, then reads the network"
    if ends == "threads":
        return "an `anywhere` release to an unlabelled channel, then reads it"
    return "a less secret writer, through a channel between the two"


WORKLOADS = tuple(
    Workload(
        f"{name} between {ends}, {size_name(size)}",
        GROUP,
        "MiB",
        _measure,
        bounds(1, 0.5) if size >= 64 * KIB else {},
        _flow(channel, ends),
        [channel, ends],
        size,
        in_quick=size in QUICK_SIZES,
        seconds=0.8,
    )
    for name, channel in (("pipe", "pipe"), ("socket pair", "unix"), ("TCP", "tcp"))
    for ends in ("threads", "processes")
    for size in SIZES
)
