# SPDX-License-Identifier: Apache-2.0
"""Stands in for a command in the box: its streams, its signals, its stops and its end."""

import os
import resource
import signal
import stat
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from citadel_vm.agent import NUMBER, Agent, Command, Message
from citadel_vm.host import Error
from citadel_vm.streams import (
    RawMode,
    copy_input,
    in_background,
    read_input,
    terminal_size,
    write_all,
)
from citadel_vm.users import User

# A terminal sends these to all of its foreground job.
KEYS = {signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP}
OTHERS = {signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}
NOT_FATAL = {
    *(signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGCONT),
    *(signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH),
}
# Events beside signals.
STOPPED, ENDED = -1, -2
POLL_SECONDS = 0.2


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return True


def _read_when_in_foreground() -> bytes:
    """The command may never read, so our reading must not stop a job in the background."""
    while True:
        try:
            return read_input()
        except OSError:
            if _in_foreground():
                raise
        time.sleep(POLL_SECONDS)


class Job:
    def __init__(
        self, agent: Agent, arguments: Sequence[str], user: User, variables: Mapping[str, str]
    ) -> None:
        self._events: SimpleQueue[int] = SimpleQueue()
        self._mode = RawMode()
        self._screen = next((fd for fd in (1, 2) if os.isatty(fd)), None)
        # In a pipeline, the terminal's modes are not ours to change.
        self._is_typed_at = (
            os.isatty(0) and self._screen is not None and not stat.S_ISFIFO(os.fstat(1).st_mode)
        )
        piped = [fd for fd in (1, 2) if not os.isatty(fd)] + [0] * (not self._is_typed_at)
        size = terminal_size(self._screen) if self._screen else None
        for number in (*KEYS, *OTHERS, signal.SIGWINCH):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda received, _: self._events.put(received))
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        self._failure: OSError | None = None
        self._unread: set[int] = set()
        self._take_terminal()
        command = Command(arguments, user, "/", variables, size, piped, paced=True, job=True)
        self._process = agent.spawn(command, partial(self._write, 1), partial(self._write, 2))
        self._process.on_stop = partial(self._events.put, STOPPED)

    def _write(self, fd: int, data: bytes) -> None:
        try:
            if fd not in self._unread:
                write_all(fd, data)
        except OSError as error:
            self._unread.add(fd)
            self._events.put(signal.SIGPIPE)
            if not isinstance(error, BrokenPipeError):
                self._failure = error

    def _take_terminal(self) -> None:
        if self._is_typed_at and not self._mode.entered and _in_foreground():
            self._mode.enter()

    def _await_end(self) -> None:
        try:
            self._process.wait(None)
        finally:
            self._events.put(ENDED)

    def _stop_too(self) -> None:
        """In raw mode the terminal has stopped nothing, not even a script that started us."""
        whole_job = self._mode.entered
        self._mode.leave()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(0 if whole_job else os.getpid(), signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._take_terminal()
        self._handle(signal.SIGWINCH)
        self._process.kill(signal.SIGCONT)

    def _handle(self, event: int) -> None:
        if event == STOPPED:
            self._stop_too()
        elif event == signal.SIGWINCH:
            self._process.resize(terminal_size(self._screen or 0))
        elif event == signal.SIGPIPE:
            for fd in self._unread.copy():
                self._process.send(Message.OUTPUT_UNREAD, NUMBER.pack(fd))
        else:
            self._process.send(Message.KEY if event in KEYS else Message.SIGNAL, NUMBER.pack(event))

    def follow(self) -> int:
        """Returns the command's exit status, or dies of the signal that killed it."""
        in_background(self._await_end)
        in_background(partial(copy_input, self._process, _read_when_in_foreground))
        try:
            while True:
                # A shell sends no signal when it brings a running job to the foreground.
                self._take_terminal()
                waits = self._is_typed_at and not self._mode.entered
                with suppress(Empty):
                    if (
                        event := self._events.get(timeout=POLL_SECONDS if waits else None)
                    ) == ENDED:
                        break
                    self._handle(event)
        finally:
            self._mode.leave()
        status = self._process.wait(None).status
        if self._failure:
            raise Error(f"cannot write the command's output: {self._failure.strerror}")
        _die_of(self._process.killed_by)
        return status & 0xFF


def _die_of(number: int) -> None:
    if number in signal.valid_signals() and number not in NOT_FATAL:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
