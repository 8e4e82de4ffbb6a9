# SPDX-License-Identifier: Apache-2.0
"""Stands in for a command in the box: its streams, its signals, its stops and its end."""

import os
import resource
import select
import signal
import stat
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from citadel_vm.agent import (
    NUMBER,
    STREAMS,
    TERMINAL,
    Agent,
    Command,
    GuestStopped,
    Message,
    Process,
    Sink,
)
from citadel_vm.host import Error
from citadel_vm.streams import RawMode, copy_input, in_background, read_input, terminal_size
from citadel_vm.users import User

from .output import Output

# A terminal sends these to all of its foreground job.
KEYS = {signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP}
OTHERS = {signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}
ENDING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
NOT_FATAL = {
    *(signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGCONT),
    *(signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH),
}
# An event is a byte: one of these, or the number of a signal.
STOPPED, ENDED, WRITTEN, HUNG_UP = range(252, 256)
POLL_SECONDS = 0.2
# For the last output of a command that we have had killed.
GRACE_SECONDS = 1.0
CTRL_C = b"\x03"


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return True


def _read_when_in_foreground() -> bytes:
    """The command may never read, so our reading must not stop a job in the background."""
    while True:
        # A read can fail in the background just before `fg`.
        was_in_foreground = _in_foreground()
        try:
            return read_input()
        except OSError:
            if was_in_foreground and _in_foreground():
                raise
        time.sleep(POLL_SECONDS)


def _find_terminal() -> int | None:
    """Its keys reach a job even if no stream leads there."""
    with suppress(OSError):
        return next(filter(os.isatty, (1, 2)), None) or os.open("/dev/tty", os.O_WRONLY)
    return None


class Events:
    """In a pipe, since a signal that lands on another thread ends no wait for a lock."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._writing, warn_on_full_buffer=False)
        for number in (*KEYS, *OTHERS, signal.SIGWINCH, signal.SIGCONT):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)

    def put(self, event: int) -> None:
        select.select([], [self._writing], [])
        os.write(self._writing, bytes([event]))

    def get(self, timeout: float | None) -> int | None:
        if select.select([self._reading], [], [], timeout)[0]:
            return os.read(self._reading, 1)[0]
        return None


class Job:
    def __init__(
        self, agent: Agent, arguments: Sequence[str], user: User, variables: Mapping[str, str]
    ) -> None:
        self._mode = RawMode()
        self._terminal = _find_terminal()
        # In a pipeline, the terminal's modes are not ours to change.
        self._is_typed_at = (
            os.isatty(0) and self._terminal in (1, 2) and not stat.S_ISFIFO(os.fstat(1).st_mode)
        )
        self._outputs = {1: Output(1), 2: Output(2), TERMINAL: Output(self._terminal or 2)}
        # The stream in which comes all that the command's terminal shows.
        self._screen = self._terminal if self._terminal in (1, 2) else TERMINAL
        self._piped = [fd for fd in (1, 2) if not os.isatty(fd)] + [0] * (not self._is_typed_at)
        self._signals: set[int] = set()
        self._has_typed_ctrl_c = False
        # We have passed on a SIGTSTP; and a SIGCONT has come before the command has stopped.
        self._stop_asked = self._stop_withdrawn = False

        size = terminal_size(self._terminal) if self._terminal else None
        merged = os.path.sameopenfile(1, 2)
        command = Command(
            arguments, user, "/", variables, size, self._piped, paced=True, job=True, merged=merged
        )
        request = command.pack()
        self._events = Events()
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        sinks: dict[Message, Sink] = {kind: self._outputs[n].write for kind, n in STREAMS.items()}
        # An editor restores the screen before it stops.
        stopped = partial(self._events.put, STOPPED)
        sinks[Message.STOPPED] = lambda _: self._outputs[self._screen].then(stopped)
        self._process = Process(agent, command, sinks, sinks_pace=True)
        self._process.send(Message.SPAWN, request)

    def _send(self, kind: Message, number: int) -> None:
        """If the box has stopped, _await_end() finds that out."""
        with suppress(GuestStopped):
            self._process.send(kind, NUMBER.pack(number))

    def _read(self) -> bytes:
        chunk = _read_when_in_foreground()
        self._has_typed_ctrl_c |= self._mode.entered and CTRL_C in chunk
        return chunk

    def _await_end(self) -> None:
        try:
            self._process.wait(None)
        finally:
            self._events.put(ENDED)
            for output in self._outputs.values():
                output.then(partial(self._events.put, WRITTEN))

    def _await_hang_up(self, terminal: int) -> None:
        watch = select.poll()
        watch.register(terminal, select.POLLHUP)
        watch.poll()
        self._events.put(HUNG_UP)

    def _hang_up(self) -> None:
        """The command's terminal hangs up once the agent has closed all its ends of that."""
        self._is_typed_at = False
        for stream in {0, *self._outputs}.difference(self._piped):
            self._send(Message.OUTPUT_UNREAD, stream)

    def _resize(self) -> None:
        if self._terminal:
            with suppress(GuestStopped):
                self._process.resize(terminal_size(self._terminal))

    def _take_terminal(self) -> None:
        if self._is_typed_at and not self._mode.entered and _in_foreground():
            self._mode.enter()
            # No signal tells a job in the background of a new size.
            self._resize()

    def _stop_too(self) -> None:
        """In raw mode the terminal has stopped nothing, not even a script that started us."""
        whole_job = self._mode.entered
        self._mode.leave()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(0 if whole_job else os.getpid(), signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._take_terminal()
        self._resize()

    def _handle(self, event: int) -> None:
        if event == STOPPED:
            if not self._stop_withdrawn:
                self._stop_too()
            self._stop_asked = self._stop_withdrawn = False
            self._send(Message.SIGNAL, signal.SIGCONT)
        elif event == HUNG_UP:
            self._hang_up()
        elif event == signal.SIGWINCH:
            self._resize()
        elif event == signal.SIGCONT:
            self._stop_withdrawn = self._stop_asked
            # After a SIGSTOP, the shell has set its own modes.
            if self._mode.entered:
                self._mode.enter()
        else:
            if event == signal.SIGTSTP:
                self._stop_asked, self._stop_withdrawn = True, False
            self._signals.add(event)
            self._send(Message.KEY if event in KEYS else Message.SIGNAL, event)

    def _follow_command(self) -> None:
        while True:
            # A shell sends no signal when it brings a running job to the foreground.
            self._take_terminal()
            waits = self._is_typed_at and not self._mode.entered
            if (event := self._events.get(POLL_SECONDS if waits else None)) == ENDED:
                return
            if event:
                self._handle(event)

    def _finish_output(self) -> int:
        """To the user the command is still writing. Returns the signal that ends that, or 0."""
        patience = GRACE_SECONDS if self._process.killed_by in self._signals else None
        unfinished = len(self._outputs)
        while unfinished and (event := self._events.get(patience)):
            if event in ENDING:
                return event
            if event == signal.SIGTSTP:
                self._stop_too()
            unfinished -= event == WRITTEN
        return 0

    def follow(self) -> int:
        """Returns the command's exit status, or dies of the signal that killed it."""
        try:
            self._take_terminal()
            for stream, output in self._outputs.items():
                taken = partial(self._send, Message.OUTPUT_TAKEN, stream)
                output.start(taken, partial(self._send, Message.OUTPUT_UNREAD, stream))
            in_background(self._await_end)
            in_background(partial(copy_input, self._process, self._read))
            if self._terminal:
                in_background(partial(self._await_hang_up, self._terminal))
            self._follow_command()
            interruption = self._finish_output()
        finally:
            self._mode.leave()
        _die_of(interruption)
        status = self._process.wait(None).status
        for stream in filter(None, self._piped):
            failure = self._outputs[stream].failure
            if failure and not isinstance(failure, ConnectionError):
                raise Error(f"cannot write the command's output: {failure.strerror}")
        # In raw mode the terminal has not interrupted a script that started us.
        whole_job = self._has_typed_ctrl_c and self._process.killed_by == signal.SIGINT
        _die_of(self._process.killed_by, whole_job=whole_job)
        return status & 0xFF


def _die_of(number: int, *, whole_job: bool = False) -> None:
    if number in signal.valid_signals() and number not in NOT_FATAL:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        os.kill(0 if whole_job else os.getpid(), number)
