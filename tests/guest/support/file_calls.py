# SPDX-License-Identifier: Apache-2.0
"""System calls on files, mappings and mounts that take a probe more than one line."""

import mmap
import os
import struct
from contextlib import contextmanager
from dataclasses import dataclass

from probes import AT_FDCWD, Buffer, Struct

PAGE = 4096
READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
MS_BIND, MNT_DETACH = 0x1000, 2
XATTR = "security.citadel"


def vector(data):
    """One iovec, over a Buffer or bytes."""
    return Struct("PQ", data, len(data.data if isinstance(data, Buffer) else data))


def filled(probe, name, *arguments, size=256, after=()):
    """What a call puts in the buffer and size that follow its arguments."""
    buffer = Buffer(size)
    length = probe.call(name, *arguments, buffer, size, *after)
    return buffer.data[:length]


def pread(probe, fd):
    return filled(probe, "pread64", fd, after=[0])


def read_all(probe, path):
    fd = probe.open(path)
    return b"".join(iter(lambda: probe.read(fd, PAGE), b""))


def names(probe, path):
    """A directory's raw entries."""
    return filled(probe, "getdents64", probe.open(path, os.O_DIRECTORY), size=1024)


def open_error(probe, path, flags=os.O_RDONLY):
    return probe.error("openat", AT_FDCWD, path, flags, 0o666)


def open_as(probe, tags, path, flags=os.O_RDWR):
    """A descriptor that an unlabelled probe opens while it has these tags."""
    fd = probe.change(add=tags).open(path, flags)
    probe.change(remove=tags)
    return fd


def memfd(probe, content=b""):
    fd = probe.call("memfd_create", "own", 0)
    if content:
        probe.call("pwrite64", fd, content, len(content), 0)
    return fd


def socket_pair(probe):
    ends, af_unix, nonblocking_stream = Buffer(8), 1, 1 | os.O_NONBLOCK
    probe.call("socketpair", af_unix, nonblocking_stream, 0, ends)
    return ends.unpack("2i")


def map_page(probe, fd=-1, protection=READ_WRITE, flags=mmap.MAP_SHARED):
    anonymous = mmap.MAP_ANONYMOUS if fd < 0 else 0
    return probe.call("mmap", 0, PAGE, protection, flags | anonymous, fd, 0)


def get_xattr(probe, path, name=XATTR):
    return filled(probe, "getxattr", path, name)


def set_xattr(probe, path, value, name=XATTR):
    """The name of the error, or None."""
    return probe.error("setxattr", path, name, value, len(value), 0)


def ready(probe, fd, milliseconds=0):
    """Whether there is something to read."""
    return bool(probe.call("poll", struct.pack("ihh", fd, 1, 0), 1, milliseconds))


@contextmanager
def mounted(site, kind, options=None, *, source="none", at=None, flags=0, by=None):
    """Mount a file system, on a new directory unless told where, and give its path."""
    at = at or site.directory()
    (by or site.root).call("mount", source, at, kind, flags, options)
    # The path may be renamed, or closed to an unlabelled process, by the end.
    top = site.root.open(at, os.O_PATH)
    try:
        yield at
    finally:
        site.root.call("umount2", f"/proc/self/fd/{top}", MNT_DETACH)
        site.root.close(top)


@dataclass
class Layers:
    lower: str
    upper: str
    work: str

    @classmethod
    def make(cls, site, upper_inside="/srv"):
        return cls(site.directory(), *(site.directory(inside=upper_inside) for _ in range(2)))

    def mounted(self, site):
        options = f"lowerdir={self.lower},upperdir={self.upper},workdir={self.work}"
        return mounted(site, "overlay", options)


def can_create(probe, directory):
    flags = os.O_WRONLY | os.O_CREAT
    return probe.error("openat", AT_FDCWD, f"{directory}/{probe.pid}", flags, 0o666) is None
