# SPDX-License-Identifier: Apache-2.0
"""The content and size of files."""

import errno
import os
import struct
import termios

from file_calls import memfd, pread, vector
from probes import AT_FDCWD, Buffer

from .stored import File

FS_IOC_GETFLAGS, FS_IOC_SETFLAGS = 0x80086601, 0x40086602
FS_NODUMP_FL, FS_EXTENT_FL = 0x40, 0x80000
SIZE = 4321


class ReadWrite(File):
    """write and read on a file"""

    def receive(self):
        return self.receiver.read(self.outlet)


class Positioned(File):
    """pwrite and pread"""

    def send(self):
        self.sender.call("pwrite64", self.inlet, self.marker, len(self.marker), 0)


class Vectored(File):
    """writev and readv"""

    calls = ("writev", "readv")

    def send(self):
        self.sender.call(self.calls[0], self.inlet, vector(self.marker), 1)

    def receive(self):
        buffer = Buffer(64)
        self.receiver.call(self.calls[1], self.outlet, vector(buffer), 1)
        return buffer.data


class PositionedVectored(Vectored):
    """pwritev and preadv"""

    calls = ("pwritev", "preadv")


class FlaggedVectored(Vectored):
    """pwritev2 and preadv2"""

    calls = ("pwritev2", "preadv2")


class Sendfile(File):
    """sendfile to and from a file"""

    def send(self):
        self.sender.call("sendfile", self.inlet, memfd(self.sender, self.marker), None, 64)

    def receive(self):
        own = memfd(self.receiver)
        self.receiver.call("sendfile", own, self.outlet, None, 64)
        return pread(self.receiver, own)


class CopyFileRange(File):
    """copy_file_range"""

    def send(self):
        own = self.sender.open(self.new_file(self.case.sender, self.marker))
        self.sender.call("copy_file_range", own, None, self.inlet, None, 64, 0)

    def receive(self):
        own = self.receiver.open(self.new_file(self.case.receiver), os.O_RDWR)
        self.receiver.call("copy_file_range", self.outlet, None, own, None, 64, 0)
        return pread(self.receiver, own)


class Inherited(File):
    # The maker opens the file, so that only its use is left to be refused.

    def make(self):
        super().make()
        self.inlet = self.outlet = self.maker.open(self.path, os.O_RDWR)

    def open_sender(self):
        pass

    def open_receiver(self):
        pass


class Unnamed(Inherited):
    """a file made with O_TMPFILE"""

    def make(self):
        directory = self.new_directory(self.case.object)
        self.inlet = self.outlet = self.maker.open(directory, os.O_TMPFILE | os.O_RDWR)


class Reopened(File):
    """a file opened through /proc/PID/fd/N"""

    def make(self):
        super().make()
        self.path = f"/proc/self/fd/{self.maker.open(self.path, os.O_PATH)}"


class ByHandle(File):
    """a file opened with open_by_handle_at"""

    uids = (0,)

    def make(self):
        super().make()
        handle = Buffer(struct.pack("I132x", 128))
        self.maker.call("name_to_handle_at", AT_FDCWD, self.path, handle, Buffer(4), 0)
        self.maker.call("chdir", self.inside)
        self.handle = handle.data

    def open_sender(self):
        self.inlet = self.sender.call("open_by_handle_at", AT_FDCWD, self.handle, os.O_WRONLY)

    def open_receiver(self):
        self.outlet = self.receiver.call("open_by_handle_at", AT_FDCWD, self.handle, os.O_RDONLY)


class Size(File):
    """a file's size, by ftruncate and fstat"""

    marker = struct.pack("q", SIZE)
    hides = True

    def send(self):
        self.sender.call("ftruncate", self.inlet, SIZE)

    def receive(self):
        status = Buffer(144)
        self.receiver.call("fstat", self.outlet, status)
        return status.data[48:56]


class Truncate(Size):
    """a file's size, by truncate"""

    def open_sender(self):
        pass

    def send(self):
        self.sender.call("truncate", self.path, SIZE)


class OpenTruncating(Truncate):
    """a file's size, by O_TRUNC on a descriptor that only reads"""

    content, marker = b"full", bytes(8)

    def send(self):
        self.sender.open(self.path, os.O_RDONLY | os.O_TRUNC)

    def receive(self):
        """A blank size is 0 too, but comes with no permissions."""
        status = Buffer(144)
        self.receiver.call("fstat", self.outlet, status)
        return status.data[48:56] if status.data[24] else b""


class Fallocate(Size):
    """a file's size, by fallocate"""

    def send(self):
        self.sender.call("fallocate", self.inlet, 0, 0, SIZE)


class Seek(Size):
    """a file's size, by lseek to its end"""

    errors = (errno.EACCES, errno.ESPIPE)
    hides = False

    def receive(self):
        return struct.pack("q", self.receiver.call("lseek", self.outlet, 0, os.SEEK_END))


class Unread(Size):
    """a file's size, by the FIONREAD ioctl"""

    hides = False

    def receive(self):
        count = Buffer(8)
        self.receiver.call("ioctl", self.outlet, termios.FIONREAD, count)
        return count.data


class Flags(File):
    """a file's flags, by the ioctls behind chattr and lsattr"""

    def make(self):
        super().make()
        kept = FS_EXTENT_FL if self.site.guest.options.file_system == "ext4" else 0
        self.marker = struct.pack("i", FS_NODUMP_FL | kept)

    def send(self):
        self.sender.call("ioctl", self.inlet, FS_IOC_SETFLAGS, self.marker)

    def receive(self):
        flags = Buffer(4)
        self.receiver.call("ioctl", self.outlet, FS_IOC_GETFLAGS, flags)
        return flags.data
