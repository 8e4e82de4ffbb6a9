# SPDX-License-Identifier: Apache-2.0
"""Our own standard streams and terminal, as a command in a guest uses them."""

import os
import select
import termios
import threading
import tty
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .agent import MAX_CHUNK, Process
from .host import Error

DEFAULT_TERMINAL = os.terminal_size((80, 24))


def terminal_size(fd: int = 0) -> os.terminal_size:
    with suppress(OSError):
        if all(size := os.get_terminal_size(fd)):
            return size
    return DEFAULT_TERMINAL


class RawMode:
    """Leaves echo, line editing and Ctrl-C to the guest's terminal."""

    def __init__(self) -> None:
        self._saved: list[Any] | None = None

    @property
    def entered(self) -> bool:
        return self._saved is not None

    def enter(self) -> None:
        """Call it again if another program may have changed the modes since."""
        # The terminal may have hung up.
        with suppress(termios.error):
            self._saved = self._saved or termios.tcgetattr(0)
            tty.setraw(0, termios.TCSADRAIN)

    def leave(self) -> None:
        saved, self._saved = self._saved, None
        if saved:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, saved)


def in_background(action: Callable[[], object]) -> None:
    def attempt() -> None:
        # The main thread reports a guest that has stopped.
        with suppress(Error):
            action()

    threading.Thread(target=attempt, daemon=True).start()


def read_input() -> bytes:
    select.select([0], [], [])
    return os.read(0, MAX_CHUNK)


def copy_input(process: Process, read: Callable[[], bytes] = read_input) -> None:
    with suppress(OSError):
        while (chunk := read()) and process.write(chunk, timeout=None):
            pass
    process.close_stdin()


def write_all(fd: int, data: bytes) -> None:
    while data:
        select.select([], [fd], [])
        data = data[os.write(fd, data) :]
