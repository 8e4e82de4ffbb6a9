# SPDX-License-Identifier: Apache-2.0
"""Says what has been done, and estimates what is left."""

import threading
import time

from citadel_vm.host import say


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


class Progress:
    """Work is weighed in any one unit. Any thread may report."""

    def __init__(self, total: float) -> None:
        self._total = total
        self._done = 0.0
        self._start = time.monotonic()
        self._lock = threading.Lock()

    def report(self, message: str, work: float = 0) -> None:
        with self._lock:
            self._done += work
            share = min(1, self._done / self._total)
            elapsed = time.monotonic() - self._start
            left = f", about {_clock(elapsed / share - elapsed)} left" if share else ""
            say(f"bench: [{share:4.0%} in {_clock(elapsed)}{left}] {message}")
