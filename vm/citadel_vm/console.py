# SPDX-License-Identifier: Apache-2.0
"""Finds the kernel's reports of its own faults in what it printed on the console."""

import re
import time
from pathlib import Path

from .host import Error

# KASAN's and the atomic-sleep check's reports begin with "BUG:", and lockdep's with "WARNING:".
REPORT = re.compile(
    r"^\[ *\d+\.\d+\] (?:"
    r"-+\[ cut here \]|WARNING:|BUG[: ]|kernel BUG|Oops|general protection fault|Kernel panic"
    r"|UBSAN:|INFO: task .* blocked|INFO: trying to register non-static key"
    r"|watchdog: BUG|rcu: INFO: .* stall|kmemleak: \d+ new suspected"
    r")",
    re.MULTILINE,
)
MAX_REPORT_LINES = 300
QUIET_SECONDS = 0.3  # a report is taken to be whole once the console is silent for this long
MAX_QUIET_WAITS = 10


class KernelReport(Error):
    """The guest's kernel reported a fault."""


class Console:
    """The file to which QEMU appends the serial console, over all boots of a guest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._judged = 0  # characters
        path.touch()

    def text(self) -> str:
        return self.path.read_text(errors="replace")

    def tail(self, lines: int = 25) -> str:
        return "\n".join(self.text().splitlines()[-lines:])

    def check(self) -> None:
        """Raise the first report that has not been raised yet, with what follows it."""
        found = REPORT.search(text := self.text(), self._judged)
        if not found:
            return
        for _ in range(MAX_QUIET_WAITS):
            time.sleep(QUIET_SECONDS)
            before, text = text, self.text()
            if text == before:
                break
        self._judged = len(text)
        lines = text[found.start() :].splitlines()[:MAX_REPORT_LINES]
        raise KernelReport("the guest's kernel reported a fault:\n" + "\n".join(lines))
