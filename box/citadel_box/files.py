# SPDX-License-Identifier: Apache-2.0
"""The host's own files. No link is followed, since a box may have published one."""

import ctypes
import errno
import hashlib
import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .index import Record, Stamp

CHUNK = 1 << 20
FOLDER = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
LIMIT = (1 << 63) - 1
LIBC = ctypes.CDLL(None)
AT_FDCWD, AT_SYMLINK_NOFOLLOW, STATX_BTIME = -100, 0x100, 0x800
# Of struct statx: its mask, and the time of birth.
STATX = struct.Struct("=I76xqI164x")


def stamp_of(found: os.stat_result) -> Stamp:
    """A folder's size and times tell only of its entries."""
    if stat.S_ISDIR(found.st_mode):
        return Stamp(found.st_mode, 0, 0, 0, found.st_ino & LIMIT)
    mtime = max(-LIMIT, min(found.st_mtime_ns, LIMIT))
    return Stamp(found.st_mode, found.st_size, mtime, found.st_ctime_ns, found.st_ino & LIMIT)


def birth_of(path: str) -> int:
    """In nanoseconds, or 0 if the file system does not say."""
    answer = ctypes.create_string_buffer(STATX.size)
    LIBC.statx(AT_FDCWD, os.fsencode(path), AT_SYMLINK_NOFOLLOW, STATX_BTIME, answer)
    mask, seconds, nanoseconds = STATX.unpack(answer)
    return int(seconds * 10**9 + nanoseconds) if mask & STATX_BTIME else 0


def is_ordinary(mode: int) -> bool:
    return stat.S_IFMT(mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


@dataclass(frozen=True)
class Version:
    """What counts as a change of a file. Of its permissions, only whether it is a program."""

    kind: int
    is_program: bool
    digest: bytes
    mode: int = field(default=0, compare=False)
    size: int = field(default=0, compare=False)

    @classmethod
    def of(cls, mode: int, size: int, digest: bytes) -> "Version":
        is_program = stat.S_ISREG(mode) and bool(mode & stat.S_IXUSR)
        has_content = stat.S_ISREG(mode) or stat.S_ISLNK(mode)
        return cls(stat.S_IFMT(mode), is_program, digest if has_content else b"", mode, size)

    @classmethod
    def recorded(cls, record: Record | None) -> "Version | None":
        return cls.of(record.stamp.mode, record.stamp.size, record.digest) if record else None


@contextmanager
def folder_of(path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """Gives a descriptor for the folder that holds the path, and the name in it."""
    *names, last = path.split("/")[1:]
    fd = os.open("/", FOLDER)
    try:
        for name in names:
            if create and not os.access(name, os.F_OK, dir_fd=fd, follow_symlinks=False):
                os.mkdir(name, dir_fd=fd)
            outer, fd = fd, os.open(name, FOLDER, dir_fd=fd)
            os.close(outer)
        yield fd, last
    finally:
        os.close(fd)


def look(path: str) -> Stamp | None:
    try:
        with folder_of(path) as (folder, name):
            return stamp_of(os.stat(name, dir_fd=folder, follow_symlinks=False))
    except (FileNotFoundError, NotADirectoryError):
        return None


def content_of(path: str, stamp: Stamp, limit: int = LIMIT) -> Iterator[bytes]:
    with folder_of(path) as (folder, name):
        if stat.S_ISLNK(stamp.mode):
            yield os.fsencode(os.readlink(name, dir_fd=folder))
        elif stat.S_ISREG(stamp.mode):
            with open(os.open(name, READING, dir_fd=folder), "rb") as file:
                while chunk := file.read(min(CHUNK, limit)):
                    limit -= len(chunk)
                    yield chunk


def digest_of(path: str, stamp: Stamp, limit: int = LIMIT) -> bytes:
    digest = hashlib.sha256()
    for chunk in content_of(path, stamp, limit):
        digest.update(chunk)
    return digest.digest()


def version_of(path: str, stamp: Stamp | None, record: Record | None) -> Version | None:
    if record and record.stamp == stamp:
        return Version.recorded(record)
    return Version.of(stamp.mode, stamp.size, digest_of(path, stamp)) if stamp else None


def sync_folders(paths: Iterable[str]) -> None:
    """Puts the names in them on the disk. Some may have been removed."""
    for path in paths:
        try:
            fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            os.sync()
            return
        try:
            os.fsync(fd)
        except OSError as error:
            # Not every file system can.
            if error.errno != errno.EINVAL:
                raise
        finally:
            os.close(fd)


def walk(tops: list[str]) -> tuple[dict[str, Stamp], dict[str, str]]:
    """Gives all that is there, folders before their entries; and why some could not be seen."""
    found, unseen = {top: stamp_of(os.lstat(top)) for top in tops}, {}
    folders = [top for top in tops if stat.S_ISDIR(found[top].mode)]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            unseen[folder], entries = error.strerror or "", []
        for entry in entries:
            try:
                found[entry.path] = stamp = stamp_of(entry.stat(follow_symlinks=False))
            except FileNotFoundError:
                continue
            except OSError as error:
                unseen[entry.path] = error.strerror or ""
                continue
            if stat.S_ISDIR(stamp.mode):
                folders.append(entry.path)
    return found, unseen
