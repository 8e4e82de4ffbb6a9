# SPDX-License-Identifier: Apache-2.0
"""A guest that is ready for workloads, and how much work to give it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from citadel_vm.guest import Guest

from .configurations import Configuration
from .places import CANARY, DATA, LINES, PROGRAMS, RELEASED, USER

TIMEOUT = 3600

# Nothing is written back, so no workload waits for the disk, which would count the host's time.
# Addresses are not random, since they decide how many page tables a fork copies.
_QUIET = """
mount -o remount,noatime,commit=86400 /srv
echo 0 >/proc/sys/vm/dirty_writeback_centisecs
echo 80 >/proc/sys/vm/dirty_ratio
echo 70 >/proc/sys/vm/dirty_background_ratio
echo -1 >/proc/sys/kernel/sched_rt_runtime_us
echo 0 >/proc/sys/kernel/randomize_va_space
"""
_FILES = f"""
install -d -o {USER} {DATA} {RELEASED} {LINES}
install -o {USER} "$0" {DATA}
echo alive >{CANARY}
"""


@dataclass(frozen=True)
class Effort:
    quick: bool
    runs: int
    # Whether the guest's clock tells the time, or else counts instructions.
    wall_clock: bool = False
    profiling: bool = False

    def pick(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def repeats(self, full: int, quick: int = 0) -> int:
        """As pick(), for work that is cheap to repeat where more samples are needed."""
        return self.pick(full, quick or full) * (20 if self.wall_clock or self.profiling else 1)

    @property
    def unit(self) -> str:
        return "nanoseconds" if self.wall_clock else "instructions"


class Testbed:
    """Raises unless the configuration is shown to be enforcing."""

    __test__ = False  # whatever pytest makes of the name

    def __init__(self, guest: Guest, configuration: Configuration, effort: Effort) -> None:
        self.guest = guest
        self.configuration = configuration
        self.effort = effort
        self._numbers_used = 0
        guest.run(["sh", "-ec", _FILES + _QUIET, PROGRAMS / "nothing"])
        configuration.load_policy(guest)
        configuration.prove(guest)

    def new_numbers(self, count: int) -> int:
        """The first of so many numbers, for labels or groups, that this boot has not used."""
        self._numbers_used += count
        return self._numbers_used - count

    def json_of(self, command: Sequence[str | Path | int]) -> Any:
        return json.loads(self.guest.run(command, timeout=TIMEOUT).stdout)

    def ticks_per_unit(self, output: dict[str, Any]) -> float:
        """For a program that reads the time-stamp counter."""
        return float(output["ticks_per_nanosecond"]) if self.effort.wall_clock else 1
