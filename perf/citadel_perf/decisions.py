# SPDX-License-Identifier: Apache-2.0
"""What a decision costs: the monitor's rate, the round trip, and its calls to the host."""

import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from statistics import median

from citadel_vm.host import BUILD, Error

from . import policy, syscalls
from .configurations import BASELINE, LABELLED
from .model import MISS, Figure, Guests, HostProbe, Probe, Reading, find
from .places import PROGRAMS, as_user
from .tally import Tally
from .testbed import TIMEOUT, Testbed

GROUP = "monitor"
DECISION_RATE = BUILD / "tests/decision-rate"
FEW_ROWS = 100
MANY_ROWS = 100_000
RATE_TURNS = 5
# A read and a write, and a share of the calls that put a block of the log on the disk.
LONE_CALLS = 2.05
# The kernel holds back its reports of label changes for a second. They are not to be counted.
EVENT_DELAY_SECONDS = 1.5


def _rates(rows: int) -> dict[str, float]:
    result = subprocess.run([DECISION_RATE, str(rows)], capture_output=True, text=True, check=False)
    if result.returncode:
        raise Error(f"{DECISION_RATE} failed: {result.stderr.strip()}")
    return dict(json.loads(result.stdout))


def _decision_rate() -> Iterator[Reading]:
    turns = [{rows: _rates(rows) for rows in (FEW_ROWS, MANY_ROWS)} for _ in range(RATE_TURNS)]
    rates = {
        rows: {key: median(turn[rows][key] for turn in turns) for key in first}
        for rows, first in turns[0].items()
    }
    for rows, rate in rates.items():
        name, least = f"decisions, {rows:,} rows", 200_000 if rows == MANY_ROWS else None
        yield Reading(name, rate["decisions_per_second"], "a second", least, "at least")
        yield Reading(f"{name}, policy module alone", rate["policy_only_per_second"], "a second")
    few, many = (rate["decisions_per_second"] for rate in rates.values())
    name = f"decisions, {MANY_ROWS:,} rows against {FEW_ROWS}"
    yield Reading(name, many / few, "times the rate", 0.5, "at least")


def _round_trip(bed: Testbed, figures: Sequence[Figure]) -> Iterator[Reading]:
    native = find(figures, syscalls.OPEN_CLOSE, BASELINE.name)
    if not native:
        raise Error(f"there is no figure for {syscalls.OPEN_CLOSE} to compare it with")
    wall_clock = bed.effort.wall_clock
    for rule, operation in (("flow rule", "read"), ("release", "write")):
        samples = syscalls.sample(bed, operation)
        cost = median(samples[MISS]) - median(samples[LABELLED.name])
        name = f"a miss, {rule}, {bed.guest.monitor.host}{', wall clock' if wall_clock else ''}"
        yield Reading(name, cost, bed.effort.unit)
        bound = None if wall_clock else 12
        yield Reading(f"{name}, against open + close", cost / native.median, "times", bound)


def _calls_per_decision(bed: Testbed, tally: Tally, callers: int) -> float:
    decisions = bed.effort.pick(2048, 512)
    arguments = (callers, decisions // callers, bed.new_numbers(decisions))
    with bed.guest.spawn([*as_user("setgid"), PROGRAMS / "callers", *arguments]) as process:
        process.read_until("ready\n", TIMEOUT)
        time.sleep(EVENT_DELAY_SECONDS)
        before = tally.read()
        process.write("\n")
        process.read_until("done\n", TIMEOUT)
        counts = tally.read() - before
    if counts.questions < decisions or not counts.host_calls:
        raise Error(f"{decisions} misses were not counted: {counts}")
    return counts.host_calls / counts.questions


def _host_calls(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    # Renewals depend on the time that passes, not on the decisions.
    policy.apply(bed.guest, policy.lease(3600))
    name, unit = f"host calls, {bed.guest.monitor.host}", "per decision"
    with Tally(bed) as tally:
        yield Reading(f"{name}, 1 caller", _calls_per_decision(bed, tally, 1), unit, LONE_CALLS)
        yield Reading(
            f"{name}, 32 callers", _calls_per_decision(bed, tally, 32), unit, 0.5, "under"
        )


HOST_PROBES = (HostProbe("decision rate", GROUP, _decision_rate, "decision-rate", seconds=30),)
PROBES = (
    Probe("round trip", GROUP, _round_trip, Guests.EACH_HOST_AND_CLOCK, [syscalls.OPEN_CLOSE], 8),
    Probe("host calls", GROUP, _host_calls, Guests.EACH_MONITOR_HOST, seconds=20),
)
