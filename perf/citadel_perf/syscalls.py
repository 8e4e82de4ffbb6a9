# SPDX-License-Identifier: Apache-2.0
"""Single system calls, as a hit and as a miss. The work is done by guest/syscalls.c."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from citadel_vm.host import Error

from .model import MISS, Samples, Workload, bounds
from .places import PROGRAMS, as_user
from .testbed import Testbed

GROUP = "system calls"
OPEN_CLOSE = "open + close"


def check_questions(output: Mapping[str, Any], most: int = 1) -> None:
    """The kernel's own count must bear out that hits are hits and misses are misses."""
    if output.get("hit_questions"):
        raise Error(f"the kernel asked {output['hit_questions']} questions during the hits")
    if wrong := [count for count in output.get("miss_questions", ()) if not 0 < count <= most]:
        raise Error(f"{len(wrong)} of the misses asked {sorted(set(wrong))} questions")


def costs(output: Mapping[str, Any], kind: str, ticks_per_unit: float) -> list[float]:
    return [round((ticks - output["clock_cost"]) / ticks_per_unit) for ticks in output[kind]]


def sample(bed: Testbed, operation: str, *, with_misses: bool = True) -> Samples:
    configuration, effort = bed.configuration, bed.effort
    slow = operation in ("fork", "exec")
    hits = effort.repeats(200, 50) if slow else effort.repeats(1000, 200)
    misses = effort.pick(101, 11) if with_misses and configuration.labelled else 0
    if bed.guest.options.has_citadel:
        # The program takes on labels by itself, so that it can make less secret objects first.
        starter = as_user("mac_admin", "setgid")
        mode = "labelled" if configuration.labelled else "counted"
    else:
        starter, mode = configuration.starter(), "plain"
    first = bed.new_numbers(misses)
    output = bed.json_of([*starter, PROGRAMS / "syscalls", mode, hits, misses, first, operation])
    # Making a name both writes to the folder and creates in it.
    check_questions(output, most=2 if operation == "mkfifo" else 1)
    kinds = {configuration.name: "hits", MISS: "misses"}
    scale = bed.ticks_per_unit(output)
    return {name: costs(output, kind, scale) for name, kind in kinds.items() if kind in output}


def _measure(bed: Testbed, workloads: Sequence[Workload]) -> Iterator[Samples]:
    for workload in workloads:
        # In a profile, the changes of label between misses would drown all else.
        yield sample(bed, workload.arguments[0], with_misses=not bed.effort.profiling)


_BOUNDS = bounds(labelled=8, unlabelled=3)
_FILE = "reads a less secret file"
_UPWARDS = "a less secret writer, through a channel between the two"
_NEW = "none: what it makes has its own label"
_UNCHECKED = "none: no data moves"
_OPERATIONS: Sequence[tuple[str, str, str, Mapping[str, float]]] = (
    ("open", "open", _FILE, {}),
    ("close", "close", _UNCHECKED, {}),
    (OPEN_CLOSE, "open-close", _FILE, bounds(labelled=10, unlabelled=7)),
    ("stat", "stat", _FILE, _BOUNDS),
    ("read", "read", _FILE, _BOUNDS),
    ("write", "write", "a `directory:` release", _BOUNDS),
    ("pipe write + read", "pipe-io", _UPWARDS, _BOUNDS),
    ("UNIX write + read", "unix-io", _UPWARDS, _BOUNDS),
    ("TCP write + read", "tcp-io", "a `connect:` release, then reads the network", _BOUNDS),
    ("socket", "socket", _NEW, {}),
    ("bind", "bind", "an `accept:` release", {}),
    ("listen", "listen", "an `accept:` release", {}),
    ("connect", "connect", "a `connect:` release", {}),
    ("shmget", "shmget", _NEW, {}),
    ("shmat", "shmat", "none: the segment has its own label", {}),
    ("shmctl", "shmctl", "reads a less secret segment", {}),
    ("shmdt", "shmdt", _UNCHECKED, {}),
    ("pipe", "pipe", _NEW, {}),
    ("mkfifo", "mkfifo", "a `directory:` release", {}),
    ("fork", "fork", _NEW, _BOUNDS),
    ("exec", "exec", _FILE, {}),
)
WORKLOADS = tuple(
    Workload(name, GROUP, "call", _measure, limits, flow, [operation])
    for name, operation, flow, limits in _OPERATIONS
)
