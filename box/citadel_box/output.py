# SPDX-License-Identifier: Apache-2.0
"""Writes out one stream of a command's output, so that a stalled reader holds up nothing else."""

from collections.abc import Callable
from queue import Queue

from citadel_vm.streams import in_background, write_all

# Pacing keeps an honest guest far below this.
MAX_QUEUED_CHUNKS = 512


class Output:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        # Once there is one, the rest is dropped.
        self.failure: OSError | None = None
        self._queue: Queue[bytes | Callable[[], object]] = Queue(MAX_QUEUED_CHUNKS)

    def write(self, chunk: bytes) -> None:
        self._queue.put(chunk)

    def then(self, action: Callable[[], object]) -> None:
        """Do this once all that came before is written."""
        self._queue.put(action)

    def start(self, on_written: Callable[[], object], on_failure: Callable[[], object]) -> None:
        def work() -> None:
            while True:
                if callable(item := self._queue.get()):
                    item()
                elif not self.failure:
                    try:
                        write_all(self.fd, item)
                        on_written()
                    except OSError as error:
                        self.failure = error
                        on_failure()

        in_background(work)
