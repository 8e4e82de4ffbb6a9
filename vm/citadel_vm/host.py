# SPDX-License-Identifier: Apache-2.0
"""Where things are on the host, and what it can do."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"


class Error(Exception):
    """A failure whose message is all that the user needs."""


def say(message: str) -> None:
    """Report progress on standard error, which leaves standard output to the guest."""
    print(message, file=sys.stderr, flush=True)


def cache_folder() -> Path:
    """The folder for what is slow to make and that every checkout can share."""
    if chosen := os.environ.get("CITADEL_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "citadel"


def cpu_count() -> int:
    return len(os.sched_getaffinity(0))


def positive(text: str) -> int:
    """The type of a command-line option."""
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def hold_closed_streams() -> None:
    """A file of ours must not take the place of a standard stream that was closed."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
        # Python has left it None.
        setattr(sys, ("stdin", "stdout", "stderr")[fd], os.fdopen(fd, "w" if fd else "r"))
    os.close(fd)


def run_main(main: Callable[[], int], failure: int = 1) -> NoReturn:
    """Run a program so that errors are one message, and signals let it clean up."""
    hold_closed_streams()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        sys.exit(main())
    except (Error, OSError) as error:
        say(f"{sys.argv[0]}: {error}")
        sys.exit(failure)
