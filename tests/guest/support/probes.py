# SPDX-License-Identifier: Apache-2.0
"""Drives probes: tasks in the guest that make raw system calls. See probe/probe.h."""

import errno
import os
import re
import signal
import struct
from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path

from link_messages import pb

from citadel_vm.agent import DEFAULT_TIMEOUT, TimeoutExpired

HUB = "/run/probe/hub"
ARENA_SIZE = 16384
CLONE, COPY = -1, -2
AT_FDCWD = -100
CLONE_VM, CLONE_FS, CLONE_FILES, CLONE_SIGHAND = 0x100, 0x200, 0x400, 0x800
CLONE_VFORK, CLONE_THREAD = 0x4000, 0x10000
THREAD = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD
PR_SET_DUMPABLE = 4


def _numbers(bits):
    header = Path(f"/usr/include/x86_64-linux-gnu/asm/unistd_{bits}.h").read_text()
    return {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)", header)}


NUMBERS = _numbers(64)
# As in probe.call(I386["stat64"], ...). A Struct's "P" and "Q" fields then have 32 bits.
I386 = {name: number + 2**32 for name, number in _numbers(32).items()}


class Gone(Exception):
    """The probe exited, was killed or executed another program."""


class Refused(Exception):
    """Citadel refused a request. `errno` is the kernel's error, or 0 if the monitor refused."""

    def __init__(self, number, reason):
        super().__init__(reason)
        self.errno = number


class Buffer:
    """Memory for a call, given as its size or its content. `data` is what the call left in it."""

    def __init__(self, initial):
        self.data = bytes(initial)

    def unpack(self, layout):
        return struct.unpack_from(layout, self.data)

    def content(self, _arena):
        return self.data


class Struct(Buffer):
    """A C struct in the `struct` module's notation. A "P" field takes what a call does."""

    def __init__(self, layout, *fields):
        super().__init__(struct.calcsize(layout))
        self.layout, self.fields = layout, fields

    def content(self, arena):
        codes = [
            code
            for count, code in re.findall(r"(\d*)([^\d\sx@=<>!])", self.layout)
            for _ in range(1 if code == "s" else int(count or 1))
        ]
        pairs = zip(codes, self.fields, strict=True)
        layout = re.sub("[PQ]", "I", self.layout) if arena.narrow else self.layout
        return struct.pack(layout, *(arena.place(v) if code == "P" else v for code, v in pairs))


class Arena:
    """Lays out a call's arguments in the probe's memory."""

    def __init__(self, address, narrow):
        self.address, self.narrow, self.data, self.buffers = address, narrow, bytearray(), []

    def place(self, value):
        if value is None or isinstance(value, int):
            return (value or 0) % 2 ** (32 if self.narrow else 64)
        if isinstance(value, Buffer):
            content = value.content(self)
        else:
            content = value if isinstance(value, bytes) else os.fsencode(value) + b"\0"
        self.data += bytes(-len(self.data) % 16)
        if isinstance(value, Buffer):
            self.buffers.append((value, len(self.data)))
        self.data += content
        assert len(self.data) <= ARENA_SIZE
        return self.address + len(self.data) - len(content)


class Probe:
    """One task. Arguments are integers, None, bytes, text (given a NUL) or Buffers."""

    def __init__(self, hub, number, hello):
        self.hub, self.number = hub, number
        # The id is as the probe's own pid namespace has it.
        self.pid, self.arena_address, self.hub_fd = struct.unpack("3q", hello)
        self._arena = self._name = None
        # The system calls that names stand for.
        self.numbers = NUMBERS

    def start(self, name, *arguments):
        """Begin a call that may block. finish() ends it."""
        number = self.numbers[name] if isinstance(name, str) else name
        self._arena, self._name = Arena(self.arena_address, narrow=number >= 2**32), name
        values = [*map(self._arena.place, arguments), *[0] * (6 - len(arguments))]
        back = max((at + len(buffer.data) for buffer, at in self._arena.buffers), default=0)
        header = struct.pack("q7Q", number, *values, back)
        self.hub.send(self.number, header + self._arena.data)

    def finish(self, timeout=DEFAULT_TIMEOUT):
        """The call's result, or OSError."""
        message = self.hub.receive(self.number, timeout)
        for buffer, at in self._arena.buffers:
            buffer.data = message[8 + at : 8 + at + len(buffer.data)]
        (value,) = struct.unpack_from("q", message)
        if -4096 < value < 0:
            raise OSError(-value, f"{self._name}: {os.strerror(-value)}")
        return value

    def call(self, name, *arguments):
        self.start(name, *arguments)
        return self.finish()

    def error(self, name, *arguments):
        """The name of the call's error, or None if it succeeds."""
        try:
            self.call(name, *arguments)
        except OSError as error:
            return errno.errorcode.get(error.errno, error.errno)
        return None

    def open(self, path, flags=os.O_RDONLY, mode=0o666):
        return self.call("openat", AT_FDCWD, path, flags, mode)

    def close(self, fd):
        self.call("close", fd)

    def read(self, fd, size=256):
        buffer = Buffer(size)
        length = self.call("read", fd, buffer, size)
        return buffer.data[:length]

    def write(self, fd, data):
        return self.call("write", fd, data, len(data))

    def read_file(self, path, size=256):
        fd = self.open(path)
        try:
            return self.read(fd, size)
        finally:
            self.close(fd)

    def write_file(self, path, data, flags=os.O_CREAT | os.O_TRUNC):
        fd = self.open(path, os.O_WRONLY | flags)
        try:
            self.write(fd, data)
        finally:
            self.close(fd)

    def pipe(self, flags=os.O_NONBLOCK):
        ends = Buffer(8)
        self.call("pipe2", ends, flags)
        return ends.unpack("2i")

    def peek(self, address, size):
        buffer = Buffer(size)
        self.call(COPY, buffer, address, size)
        return buffer.data

    def poke(self, address, data):
        self.call(COPY, address, data, len(data))

    def clone(self, flags=0):
        """A child, or with THREAD a thread. With CLONE_VFORK, finish() follows the child's end."""
        self.start(CLONE, flags)
        if not flags & CLONE_VFORK:
            self.finish()
        return self.hub.newcomer()

    def execute(self, path, *arguments):
        """Execute a probe, or a command that starts one, and return that probe."""
        words = Struct(f"{len(arguments) + 2}P", path, *arguments, None)
        with suppress(Gone):
            self.call("execve", path, words, Struct("P", None))
        return self.hub.newcomer()

    def exit(self, status=0):
        with suppress(Gone):
            self.call("exit_group", status)

    def become(self, uid, gid=None, groups=()):
        gid = uid if gid is None else gid
        self.call("setgroups", len(groups), struct.pack(f"{len(groups)}I", *groups))
        self.call("setresgid", gid, gid, gid)
        self.call("setresuid", uid, uid, uid)
        self.call("prctl", PR_SET_DUMPABLE, 1)
        return self

    def request(self, action, call=None, **fields):
        """Make a request on /dev/citadel. Returns its Reply and Result, or raises Refused."""
        body = call.SerializeToString() if call else b""
        device = self.open("/dev/citadel", os.O_RDWR)
        try:
            request = pb.Request(version=1, action=action, body=body, **fields)
            self.write(device, request.SerializeToString())
            reply = pb.Reply.FromString(self.read(device, 2048))
        finally:
            self.close(device)
        result = pb.Result.FromString(reply.body)
        if reply.error or result.code:
            raise Refused(reply.error, reply.reason.decode() or result.message)
        return reply, result

    def change(self, add=(), remove=(), **fields):
        """Change this probe's label."""
        call = pb.Call(change=pb.ChangeCall(add=add, remove=remove))
        self.request(pb.ACTION_CHANGE, call, **fields)
        return self

    def _on_path(self, path, action, call, **fields):
        fd = path if isinstance(path, int) else self.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            return self.request(action, call, fd=fd, **fields)
        finally:
            if fd is not path:
                self.close(fd)

    def relabel(self, path, add=(), remove=(), **fields):
        """Change the label of a path or descriptor, and return the counts."""
        call = pb.Call(change=pb.ChangeCall(add=add, remove=remove))
        return self._on_path(path, pb.ACTION_RELABEL, call, **fields)[0].labelling

    def label(self, path=None):
        """The tags of this probe, or of a path or descriptor."""
        call = pb.Call(describe=pb.DescribeCall())
        if path is None:
            _, result = self.request(pb.ACTION_CALL, call)
        else:
            _, result = self._on_path(path, pb.ACTION_DESCRIBE, call)
        return {*result.label.secrecy, *result.label.integrity}


class Hub:
    """The hub in one guest. `root` is an unlabelled probe that is to stay as it is."""

    def __init__(self, guest):
        self._process = guest.spawn(["probe", "hub"], cwd="/")
        self._messages = defaultdict(deque)
        self._newcomers = deque()
        self._made = []
        self.root = self.newcomer()
        self._made.clear()
        self.root.call("umask", 0)

    def send(self, number, message):
        self._process.write(f"{number} {message.hex()}\n")

    def _take_line(self, timeout):
        number, _, text = self._process.readline(timeout).partition(" ")
        number, message = int(number), bytes.fromhex(text)
        if number not in self._messages and message:
            self._newcomers.append(Probe(self, number, message))
            self._messages[number] = deque()
        else:
            self._messages[number].append(message)

    def receive(self, number, timeout):
        messages = self._messages[number]
        while not messages:
            self._take_line(timeout)
        if not messages[0]:
            raise Gone(f"probe {number} has gone")
        return messages.popleft()

    def newcomer(self, timeout=DEFAULT_TIMEOUT):
        """The next probe to appear, however it was started."""
        while not self._newcomers:
            self._take_line(timeout)
        self._made.append(self._newcomers.popleft())
        return self._made[-1]

    def process(self, *tags, uid=0):
        """A new process with these tags."""
        probe = self.root.clone()
        if uid:
            probe.become(uid)
        return probe.change(add=tags) if tags else probe

    def clear(self):
        """End every probe but `root`."""
        made, self._made = self._made, []
        for probe in made:
            self._process.write(f"{probe.number} 00\n")
        for probe in made:
            try:
                while True:
                    self.receive(probe.number, 1)
            except Gone:
                pass
            except TimeoutExpired:
                self.root.error("kill", probe.pid, signal.SIGKILL)
        with suppress(OSError):
            while self.root.call("wait4", -1, None, os.WNOHANG, None):
                pass
