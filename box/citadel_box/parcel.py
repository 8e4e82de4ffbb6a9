# SPDX-License-Identifier: Apache-2.0
"""One file on its way into a box, as the porter is to read it."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass

from .files import CHUNK, READING, stamp_of
from .index import Record, Stamp
from .porter import Entry, Manner
from .text import Progress

# A file that was written this lately could be written again without its times changing.
UNSETTLED_NANOSECONDS = 20_000_000


@dataclass
class Parcel:
    path: str
    # None if the box is to remove it.
    stamp: Stamp | None
    # The ctime of the box's version, or 0 if it should have none.
    expected: int
    in_place: bool = False
    digest: bytes = b""
    # Why the host could not read it.
    problem: OSError | None = None

    def record(self, box_ctime: int) -> Record | None:
        return Record(self.stamp, self.digest, box_ctime) if self.stamp else None

    def _entry(self, mode: int, size: int = 0, mtime: int = 0) -> bytes:
        manner = Manner.IN_PLACE if self.in_place else Manner.REPLACE
        return Entry(self.path, mode, size, mtime, self.expected, manner).pack()

    def pack(self, progress: Progress) -> Iterator[bytes]:
        """One that cannot be read goes as a torn file, so that each parcel has an answer."""
        stamp, self.problem = self.stamp, None
        try:
            if stamp and stat.S_ISREG(stamp.mode):
                fd = os.open(self.path, READING)
            else:
                is_link = stamp and stat.S_ISLNK(stamp.mode)
                target = os.fsencode(os.readlink(self.path)) if is_link else b""
                self.digest = hashlib.sha256(target).digest()
                yield self._entry(stamp.mode if stamp else 0, len(target)) + target
                return
        except OSError as error:
            self.problem, self.in_place = error, False
            yield self._entry(stat.S_IFREG) + b"\0"
            return
        try:
            yield from self._pack_file(fd, stamp, progress)
        finally:
            os.close(fd)

    def _pack_file(self, fd: int, stamp: Stamp, progress: Progress) -> Iterator[bytes]:
        """Its path may lead to another file by now, even outside the tree. That counts as torn."""
        began = time.time_ns()
        is_same = stamp_of(os.fstat(fd)) == stamp
        digest, left = hashlib.sha256(), stamp.size if is_same else 0
        yield self._entry(stamp.mode, left, stamp.mtime)
        while left:
            try:
                chunk = os.read(fd, min(left, CHUNK)) if is_same else b""
            except OSError as error:
                self.problem, chunk = error, b""
            is_same = bool(chunk)
            chunk = chunk or bytes(min(left, CHUNK))
            left -= len(chunk)
            digest.update(chunk)
            progress.add(size=len(chunk))
            yield chunk
        self.digest = digest.digest()
        if 0 <= began - stamp.ctime < UNSETTLED_NANOSECONDS:
            self.stamp = stamp._replace(ctime=0)
        yield bytes([is_same and stamp_of(os.fstat(fd)) == stamp])
