# SPDX-License-Identifier: Apache-2.0
"""Counts what the monitor does. The work is done by guest/logged.c and guest/tally.c."""

import shlex
from dataclasses import dataclass

from citadel_vm import monitor

from .places import PROGRAMS
from .testbed import Testbed


@dataclass(frozen=True)
class Counts:
    instructions: int  # of the monitor, and of the command if there was one
    questions: int
    host_calls: int

    def __sub__(self, earlier: "Counts") -> "Counts":
        return Counts(
            self.instructions - earlier.instructions,
            self.questions - earlier.questions,
            self.host_calls - earlier.host_calls,
        )


class Tally:
    """In its "with" block, the monitor runs with its system calls counted."""

    def __init__(self, bed: Testbed) -> None:
        self._bed = bed
        self._pid = 0

    def __enter__(self) -> "Tally":
        launcher = self._bed.guest.monitor.launcher()
        self.read()  # to limit the audit log before there is anything in it
        self._restart(f"exec {shlex.join([str(PROGRAMS / 'logged'), 'sh', '-c', launcher])}\n")
        return self

    def __exit__(self, *_exception: object) -> None:
        self._restart(self._bed.guest.monitor.launcher())

    def _restart(self, launcher: str) -> None:
        guest = self._bed.guest
        guest.monitor.stop()
        guest.write(monitor.LAUNCHER, launcher)
        guest.monitor.start()
        self._pid = guest.monitor.pid()

    def read(self, *command: str) -> Counts:
        """The totals so far, after running the command if there is one."""
        self._pid = self._pid or self._bed.guest.monitor.pid()
        totals = self._bed.json_of([PROGRAMS / "tally", self._pid, *command])
        return Counts(totals["nanoseconds"], totals["questions"], totals["calls"])

    def cost_of(self, *command: str) -> Counts:
        before = self.read()
        return self.read(*command) - before
