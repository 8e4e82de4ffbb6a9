# SPDX-License-Identifier: Apache-2.0
"""The host's end of the porter, which works inside the box. See porter/protocol.h."""

import hashlib
import os
import stat
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from io import BufferedReader
from typing import NamedTuple

from citadel_vm.agent import MAX_CHUNK, Command, Process
from citadel_vm.host import Error
from citadel_vm.streams import write_all
from citadel_vm.users import User

from .files import CHUNK
from .link import Link, failure_of
from .places import GIVEN, PRIVATE
from .settings import PUBLISHERS, Label, Settings

PORTER = f"{GIVEN}/libexec/porter"
ENTRY = struct.Struct("<IIQqqq")
MAX_PATH = 4095
MAX_PUBLICATIONS = 500
MAX_COMPLAINT = 4096
# Of the paths and links' targets in one call's answers, which the host may keep in memory.
MAX_TEXT = 1 << 30
GET_NO_CONTENT = 1


class Manner(IntEnum):
    REPLACE = 0
    IN_PLACE = 1
    ENSURE = 2


class Entry(NamedTuple):
    path: str
    mode: int = 0
    size: int = 0
    mtime: int = 0
    ctime: int = 0
    status: int = 0

    def pack(self) -> bytes:
        path = os.fsencode(self.path)
        return ENTRY.pack(self.mode, len(path), *self[2:]) + path

    @property
    def is_hidden(self) -> bool:
        return not self.ctime and not self.status


class Malformed(Exception):
    """No further answer can be read. Porter.call() turns it into an Error."""


class Answers:
    """What the porter writes, which a job that has broken the box's kernel can choose."""

    def __init__(self, stream: BufferedReader, most_content: int) -> None:
        self._stream, self._content_left, self._text_left = stream, most_content, MAX_TEXT

    def _read(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise EOFError
        return data

    def _read_text(self, size: int) -> bytes:
        self._text_left -= size
        if self._text_left < 0:
            raise Malformed(f"the box has over {MAX_TEXT >> 20} MiB of names there; name less")
        return self._read(size)

    def at_end(self) -> bool:
        return not self._stream.peek(1)

    def entry(self) -> Entry:
        mode, length, size, mtime, ctime, status = ENTRY.unpack(self._read(ENTRY.size))
        if length > MAX_PATH or mode >> 16 or not 0 <= status < 4096 or size >> 63:
            raise Malformed("the box's answer is malformed")
        return Entry(os.fsdecode(self._read_text(length)), mode, size, mtime, ctime, status)

    def text(self, entry: Entry) -> bytes:
        """The content, if it is a link's target or a reason."""
        if entry.size > MAX_PATH + 1:
            raise Malformed("the box's answer is malformed")
        return self._read_text(entry.size)

    def chunks(self, entry: Entry) -> Iterator[bytes]:
        if not stat.S_ISREG(entry.mode):
            return iter([self.text(entry)])
        self._content_left -= entry.size
        if self._content_left < 0:
            raise Malformed("files have grown larger than the box's disk; try again")
        starts = range(0, entry.size, CHUNK)
        return (self._read(min(CHUNK, entry.size - start)) for start in starts)

    def content(self, entry: Entry, take: Callable[[bytes], object]) -> bytes:
        """Returns its SHA-256."""
        digest = hashlib.sha256()
        for chunk in self.chunks(entry):
            digest.update(chunk)
            take(chunk)
        return digest.digest()


def _send(process: Process, requests: Iterable[bytes]) -> None:
    pending = bytearray()
    for request in requests:
        pending += request
        if len(pending) >= MAX_CHUNK:
            whole = len(pending) - len(pending) % MAX_CHUNK
            if not process.write(bytes(pending[:whole]), None):
                return
            del pending[:whole]
    process.write(bytes(pending), None)


class Porter:
    """Works under one label. Unless it is `direct`, it sees the trees as a run with it does."""

    def __init__(self, link: Link, settings: Settings, label: Label, *, direct: bool = False):
        self._link, self._settings, self.label = link, settings, label
        self.name = hashlib.sha256("\0".join(sorted(label)).encode()).hexdigest()[:32]
        trees = () if direct else settings.trees()
        self.layered = [tree for tree in trees if settings.label_of(tree) < label]

    def direct(self) -> "Porter":
        return Porter(self._link, self._settings, self.label, direct=True)

    def arguments(self, task: str, *, fresh: bool = False) -> list[str]:
        user = self._settings.account
        layer = ("-l", f"{PRIVATE}/layers/{self.name}", *["-f"] * fresh) if self.layered else ()
        return [
            *(PORTER, "-u", str(user.uid), "-g", str(user.gid), *layer),
            *(word for tag in self.label for word in ("-s", tag)),
            *(word for tree in self.layered for word in ("-t", tree)),
            *("--", task),
        ]

    def user(self, *groups: int) -> User:
        """Root, with what it takes to have the label and to print."""
        settings = self._settings
        own = (gid for tag in self.label for gid in (settings.adders(tag), settings.printers(tag)))
        return User("root", 0, 0, (*own, *groups), "/")

    @contextmanager
    def call(
        self,
        task: str,
        requests: Iterable[bytes] = (),
        paths: Sequence[str] = (),
        *,
        fresh: bool = False,
    ) -> Iterator[Answers]:
        """The requests are made on another thread, while the caller reads all the answers."""
        reading, writing = os.pipe()
        complaint = bytearray()
        failures: list[BaseException] = []

        def take(data: bytes) -> None:
            with suppress(BrokenPipeError):
                write_all(writing, data)

        def note(data: bytes) -> None:
            complaint.extend(data[: MAX_COMPLAINT - len(complaint)])

        def see_through() -> None:
            try:
                try:
                    _send(process, requests)
                except Exception as error:
                    failures.append(error)
                process.close_stdin()
                if process.wait(None).status:
                    failures.append(failure_of(complaint))
            except Error as error:
                failures.append(error)
            finally:
                os.close(writing)

        user = self.user(*[PUBLISHERS] * (task == "publish"))
        arguments = [*self.arguments(task, fresh=fresh), *paths]
        command = Command(arguments, user, "/", {}, None, paced=True)
        process = self._link.agent.spawn(command, take, note)
        sender = threading.Thread(target=see_through, daemon=True)
        sender.start()
        with open(reading, "rb") as stream:
            try:
                yield Answers(stream, self._settings.disk)
            except Malformed as error:
                raise Error(str(error)) from None
            except EOFError:
                sender.join()
                failures.append(Error("the box's answer is cut short"))
        sender.join()
        if failures:
            raise failures[0]

    def look(self, paths: Sequence[str], *, fresh: bool = False) -> dict[str, Entry]:
        """What is at each path, without its content."""
        requests = (Entry(path, status=GET_NO_CONTENT).pack() for path in paths)
        with self.call("get", requests, fresh=fresh) as answers:
            return {path: answers.entry() for path in paths}

    def ensure(self, modes: dict[str, int]) -> None:
        """Make empty files and folders where there are none."""
        requests = (Entry(path, mode, status=Manner.ENSURE).pack() for path, mode in modes.items())
        with self.call("put", requests) as answers:
            for path in modes:
                if error := answers.entry().status:
                    raise Error(f"cannot make {path} in the box: {os.strerror(error)}")

    def ensure_folders(self, paths: Iterable[str]) -> None:
        self.ensure(dict.fromkeys(paths, stat.S_IFDIR | 0o755))
