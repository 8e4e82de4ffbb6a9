# SPDX-License-Identifier: Apache-2.0
"""The host's end of the connection to the guest's agent. See agent/protocol.h."""

import itertools
import os
import shlex
import signal
import socket
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from .host import Error
from .users import User

HEADER = struct.Struct("<III")
NUMBER = struct.Struct("<i")
MAX_PAYLOAD = 1024 * 1024
MAX_CHUNK = 32 * 1024
MAX_GROUPS = 32
MAX_UNREAD_OUTPUT = 256 * 1024 * 1024  # of one stream of one command
DEFAULT_TIMEOUT = 60.0

Sink = Callable[[bytes], None]


class Message(IntEnum):
    SPAWN = 1
    STDIN = 2
    SIGNAL = 3
    RESIZE = 4
    HELLO = 16
    STARTED = 17
    STDOUT = 18
    STDERR = 19
    STDIN_TAKEN = 20
    EXITED = 21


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

    def pack(self) -> bytes:
        settings = (f"{name}={value}" for name, value in self.environment.items())
        strings = [encode(string) for string in (self.cwd, *self.arguments, *settings)]
        if any(b"\0" in string for string in strings):
            raise Error("a command cannot hold a NUL character")
        groups = self.user.groups[:MAX_GROUPS]
        columns, rows = self.terminal or (0, 0)
        packed = struct.pack(
            f"<III{len(groups)}I{4 * (MAX_GROUPS - len(groups))}xHHI",
            *(self.user.uid, self.user.gid, len(groups), *groups),
            *(rows, columns, len(self.arguments)),
        ) + b"".join(string + b"\0" for string in strings)
        if len(packed) > MAX_PAYLOAD:
            raise Error(f"a command cannot be longer than {MAX_PAYLOAD} bytes")
        return packed


class Process:
    """A command in the guest. As a context manager, it is killed on the way out."""

    def __init__(
        self, agent: "Agent", number: int, name: str, sinks: Mapping[Message, Sink]
    ) -> None:
        self._agent = agent
        self._number = number
        self._name = name
        self._sinks = sinks
        # The agent's reader thread changes what follows, under the agent's condition.
        self._output = {Message.STDOUT: bytearray(), Message.STDERR: bytearray()}
        self._overflowed = False
        self._input_pending = False
        self._input_open = True
        self._pid = 0
        self.status: int | None = None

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
            self._agent.send(Message.STDIN, self._number, data[start : start + MAX_CHUNK])
            self._wait_for(lambda: not self._input_pending, timeout, "read its input")
            if self._input_pending or not self._input_open:
                return False
        return True

    def close_stdin(self) -> None:
        self._agent.send(Message.STDIN, self._number, b"")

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
        self._agent.send(Message.SIGNAL, self._number, NUMBER.pack(number))

    def resize(self, size: os.terminal_size) -> None:
        self._agent.send(Message.RESIZE, self._number, struct.pack("<HH4x", *reversed(size)))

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
        if kind in self._sinks:
            # Outside the lock: a slow reader holds up the guest, but not our time-outs.
            self._sinks[kind](payload)
            return
        with self._agent.changed:
            if kind == Message.STARTED:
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

    def __init__(self, port: socket.socket, explain_stop: Callable[[], str]) -> None:
        self.changed = threading.Condition()
        self.greeted = False
        self.stopped = False
        self._port = port
        self._explain_stop = explain_stop
        self._sending = threading.Lock()
        self._numbers = itertools.count(1)
        self._running: dict[int, Process] = {}
        threading.Thread(target=self._read_messages, daemon=True).start()

    def spawn(self, command: Command, stdout: Sink | None, stderr: Sink | None) -> Process:
        """Output goes to the sinks, on the reader thread, or else is kept in the Process."""
        request = command.pack()
        streams = {Message.STDOUT: stdout, Message.STDERR: stderr}
        sinks = {kind: sink for kind, sink in streams.items() if sink}
        number = next(self._numbers)
        process = Process(self, number, shlex.join(command.arguments), sinks)
        self._running[number] = process
        self.send(Message.SPAWN, number, request)
        return process

    def send(self, kind: Message, number: int, payload: bytes) -> None:
        try:
            with self._sending:
                self._port.sendall(HEADER.pack(kind, number, len(payload)) + payload)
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
            with suppress(ConnectionError), self._port, self._port.makefile("rb") as stream:
                while len(header := stream.read(HEADER.size)) == HEADER.size:
                    kind, number, length = HEADER.unpack(header)
                    if length > MAX_CHUNK or len(payload := stream.read(length)) < length:
                        break
                    self._dispatch(Message(kind), number, payload)
        finally:
            with self.changed:
                self.stopped = True
                self.changed.notify_all()

    def _dispatch(self, kind: Message, number: int, payload: bytes) -> None:
        if kind == Message.HELLO:
            with self.changed:
                self.greeted = True
                self.changed.notify_all()
        elif process := self._running.get(number):
            process.deliver(kind, payload)
            if kind == Message.EXITED:
                del self._running[number]
