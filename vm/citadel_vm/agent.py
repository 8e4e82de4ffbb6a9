# SPDX-License-Identifier: Apache-2.0
"""The host's end of the connection to the guest's agent. See agent/protocol.h."""

import itertools
import os
import shlex
import signal
import socket
import struct
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol, Self

from .host import Error
from .users import User

HEADER = struct.Struct("<III")
NUMBER = struct.Struct("<i")
MAX_PAYLOAD = 1024 * 1024
MAX_CHUNK = 32 * 1024
MAX_GROUPS = 192
SPAWN_PACED = 8
SPAWN_JOB = 16
SPAWN_MERGED = 32
# The stream after the standard ones.
TERMINAL = 3
MAX_UNREAD_OUTPUT = 256 * 1024 * 1024  # of one stream of one command
DEFAULT_TIMEOUT = 60.0

Sink = Callable[[bytes], None]


class Message(IntEnum):
    SPAWN = 1
    STDIN = 2
    SIGNAL = 3
    RESIZE = 4
    OUTPUT_TAKEN = 5
    OUTPUT_UNREAD = 6
    KEY = 7
    ACCEPT = 8
    CLOCK = 9
    HELLO = 16
    STARTED = 17
    STDOUT = 18
    STDERR = 19
    STDIN_TAKEN = 20
    EXITED = 21
    KILLED = 22
    STOPPED = 23
    ACCEPTED = 24
    TERMINAL = 25
    # Only between a box's keeper and its clients.
    SHUT_DOWN = 32
    NOTICE = 33


STREAMS = {Message.STDOUT: 1, Message.STDERR: 2, Message.TERMINAL: TERMINAL}


class Receiver(Protocol):
    def deliver(self, kind: Message, payload: bytes) -> None:
        """Take a message about one command, on the reader thread."""


def pack_message(kind: Message, number: int, payload: bytes) -> bytes:
    return HEADER.pack(kind, number, len(payload)) + payload


def read_messages(port: socket.socket, limit: int) -> Iterator[tuple[Message, int, bytes]]:
    """Ends when the other side hangs up, or sends what is no message."""
    with suppress(ConnectionError, ValueError), port.makefile("rb") as stream:
        while len(header := stream.read(HEADER.size)) == HEADER.size:
            kind, number, length = HEADER.unpack(header)
            if length > limit or len(payload := stream.read(length)) < length:
                break
            yield Message(kind), number, payload


class TimeoutExpired(Error):
    """What was waited for did not happen in time."""


class GuestStopped(Error):
    """The guest went away while something was asked of it."""


class CommandFailed(Error):
    """A command that had to succeed did not."""


def encode(data: str | bytes) -> bytes:
    return data.encode(errors="surrogateescape") if isinstance(data, str) else data


def decode(data: bytes | bytearray) -> str:
    """Text from which encode() gives the very same bytes back."""
    return data.decode(errors="surrogateescape")


@dataclass(frozen=True)
class Result:
    command: str
    status: int  # 128 + N after signal N
    stdout: str
    stderr: str

    def check(self) -> Self:
        if self.status:
            output = (self.stdout + self.stderr).rstrip()
            raise CommandFailed(f"{self.command}: exit status {self.status}\n{output}")
        return self


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    user: User
    cwd: str
    environment: Mapping[str, str]
    terminal: os.terminal_size | None
    # The standard streams that are pipes although there is a terminal.
    piped: Collection[int] = ()
    # See enum spawn_flag in agent/protocol.h.
    paced: bool = False
    job: bool = False
    merged: bool = False

    def pack(self) -> bytes:
        settings = (f"{name}={value}" for name, value in self.environment.items())
        strings = [encode(string) for string in (self.cwd, *self.arguments, *settings)]
        if any(b"\0" in string for string in strings):
            raise Error("a command cannot hold a NUL character")
        groups = self.user.groups[:MAX_GROUPS]
        columns, rows = self.terminal or (0, 0)
        flags = sum(1 << fd for fd in self.piped) | self.paced * SPAWN_PACED | self.job * SPAWN_JOB
        flags |= self.merged * SPAWN_MERGED
        packed = struct.pack(
            f"<III{len(groups)}I{4 * (MAX_GROUPS - len(groups))}xHHII",
            *(self.user.uid, self.user.gid, len(groups), *groups),
            *(rows, columns, flags, len(self.arguments)),
        ) + b"".join(string + b"\0" for string in strings)
        if len(packed) > MAX_PAYLOAD:
            raise Error(f"a command cannot be longer than {MAX_PAYLOAD} bytes")
        return packed


class Process:
    """A command in the guest. As a context manager, it is killed on the way out."""

    def __init__(
        self,
        agent: "Agent",
        command: Command,
        sinks: Mapping[Message, Sink],
        *,
        sinks_pace: bool = False,
    ) -> None:
        """With `sinks_pace`, it is for the sinks to send OUTPUT_TAKEN."""
        self._agent = agent
        self._name = shlex.join(command.arguments)
        self._paced = command.paced and not sinks_pace
        self._sinks = sinks
        # The agent's reader thread changes what follows, under the agent's condition.
        self._output = {Message.STDOUT: bytearray(), Message.STDERR: bytearray()}
        self._overflowed = False
        self._input_pending = False
        self._input_open = True
        self._pid = 0
        self.status: int | None = None
        self.killed_by = 0
        self._number = agent.attach(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        with suppress(GuestStopped):
            self.kill()
            self.wait()

    @property
    def pid(self) -> int:
        self._wait_for(lambda: self._pid != 0, DEFAULT_TIMEOUT, "start")
        return self._pid

    def write(self, data: str | bytes, timeout: float | None = DEFAULT_TIMEOUT) -> bool:
        """Write to standard input. Returns False once nothing reads it."""
        data = encode(data)
        for start in range(0, len(data), MAX_CHUNK):
            self._input_pending = True
            self.send(Message.STDIN, data[start : start + MAX_CHUNK])
            self._wait_for(lambda: not self._input_pending, timeout, "read its input")
            if self._input_pending or not self._input_open:
                return False
        return True

    def close_stdin(self) -> None:
        self.send(Message.STDIN, b"")

    def read_until(
        self, text: str, timeout: float | None = DEFAULT_TIMEOUT, *, stderr: bool = False
    ) -> str:
        """Take output up to and including this text."""
        output, wanted = self._output[Message.STDERR if stderr else Message.STDOUT], encode(text)
        self._wait_for(lambda: wanted in output, timeout, f"print {text!r}")
        with self._agent.changed:
            if wanted not in output:
                raise CommandFailed(self._describe(f"exited ({self.status}) before {text!r}"))
            end = output.index(wanted) + len(wanted)
            taken = decode(output[:end])
            del output[:end]
        return taken

    def readline(self, timeout: float | None = DEFAULT_TIMEOUT, *, stderr: bool = False) -> str:
        """Take one line of output, and return it without its newline."""
        return self.read_until("\n", timeout, stderr=stderr)[:-1]

    def kill(self, number: int = signal.SIGKILL) -> None:
        """Signal the command's whole process group."""
        self.send(Message.SIGNAL, NUMBER.pack(number))

    def send(self, kind: Message, payload: bytes) -> None:
        self._agent.send(kind, self._number, payload)

    def resize(self, size: os.terminal_size) -> None:
        self.send(Message.RESIZE, struct.pack("<HH4x", *reversed(size)))

    def wait(self, timeout: float | None = DEFAULT_TIMEOUT) -> Result:
        """Wait for the command to exit. The result holds the output not yet taken."""
        self._wait_for(lambda: False, timeout, "finish")
        if self._overflowed:
            raise Error(f"{self._name}: more than {MAX_UNREAD_OUTPUT} bytes of unread output")
        stdout, stderr = map(decode, self._output.values())
        return Result(self._name, self.status or 0, stdout, stderr)

    def _wait_for(self, done: Callable[[], bool], timeout: float | None, action: str) -> None:
        """Wait until done() or the command's exit."""
        if not self._agent.wait_for(lambda: self.status is not None or done(), timeout):
            raise TimeoutExpired(self._describe(f"did not {action} within {timeout:g} s"))

    def _describe(self, problem: str) -> str:
        tails = (decode(output[-2000:]) for output in self._output.values())
        return f"{self._name}: {problem}\n{''.join(tails)}".rstrip()

    def deliver(self, kind: Message, payload: bytes) -> None:
        # Outside the lock: a slow reader holds up the guest, but not our time-outs.
        if kind in self._sinks:
            self._sinks[kind](payload)
        elif kind != Message.STOPPED:
            self._note(kind, payload)
        if self._paced and kind in STREAMS:
            self.send(Message.OUTPUT_TAKEN, NUMBER.pack(STREAMS[kind]))

    def _note(self, kind: Message, payload: bytes) -> None:
        with self._agent.changed:
            if kind == Message.KILLED:
                (self.killed_by,) = NUMBER.unpack(payload)
            elif kind == Message.STARTED:
                (self._pid,) = NUMBER.unpack(payload)
            elif kind == Message.EXITED:
                (self.status,) = NUMBER.unpack(payload)
            elif kind == Message.STDIN_TAKEN:
                self._input_pending = False
                self._input_open = any(payload)
            elif len(self._output[kind]) < MAX_UNREAD_OUTPUT:
                self._output[kind] += payload
            else:
                self._overflowed = True
            self._agent.changed.notify_all()


class Agent:
    """Any thread may use it. One thread of its own reads all that the guest sends."""

    def __init__(
        self, port: socket.socket, explain_stop: Callable[[], str], notices: Sink | None = None
    ) -> None:
        self.changed = threading.Condition()
        self.greeted = False
        self.stopped = False
        self._port = port
        self._explain_stop = explain_stop
        self._notices = notices
        self._sending = threading.Lock()
        self._numbers = itertools.count(1)
        self._running: dict[int, Receiver] = {}
        threading.Thread(target=self._read_messages, daemon=True).start()

    def spawn(self, command: Command, stdout: Sink | None, stderr: Sink | None) -> Process:
        """Output goes to the sinks, on the reader thread, or else is kept in the Process."""
        request = command.pack()
        streams = {Message.STDOUT: stdout, Message.STDERR: stderr}
        sinks = {kind: sink for kind, sink in streams.items() if sink}
        process = Process(self, command, sinks)
        process.send(Message.SPAWN, request)
        return process

    def attach(self, receiver: Receiver) -> int:
        """Returns the number for a new command, whose messages go to the receiver."""
        number = next(self._numbers)
        self._running[number] = receiver
        return number

    def send(self, kind: Message, number: int, payload: bytes) -> None:
        try:
            with self._sending:
                self._port.sendall(pack_message(kind, number, payload))
        except OSError:
            raise GuestStopped(self._explain_stop()) from None

    def wait_for(self, done: Callable[[], bool], timeout: float | None) -> bool:
        with self.changed:
            self.changed.wait_for(lambda: done() or self.stopped, timeout)
            if done():
                return True
        if self.stopped:
            raise GuestStopped(self._explain_stop())
        return False

    def _read_messages(self) -> None:
        try:
            # The first two are for a message that has no such meaning, or the wrong size.
            with suppress(KeyError, struct.error, GuestStopped), self._port:
                for message in read_messages(self._port, MAX_CHUNK):
                    self._dispatch(*message)
        finally:
            with self.changed:
                self.stopped = True
                self.changed.notify_all()

    def _dispatch(self, kind: Message, number: int, payload: bytes) -> None:
        if kind == Message.HELLO:
            with self.changed:
                self.greeted = True
                self.changed.notify_all()
        elif kind == Message.NOTICE and self._notices:
            self._notices(payload)
        elif process := self._running.get(number):
            process.deliver(kind, payload)
            if kind == Message.EXITED:
                del self._running[number]
