# SPDX-License-Identifier: Apache-2.0
"""What is kept about a file besides its content."""

import errno
import fcntl
import os
import struct

from file_calls import filled, get_xattr, read_all
from probes import AT_FDCWD, Buffer
from sites import BOB, TRUSTED

from .stored import NAME, File

ACL = "system.posix_acl_access"
NUMBER = 0x4D34726B
STATX_BASIC_STATS = 0x7FF


class ByPath(File):
    def open_sender(self):
        pass

    def open_receiver(self):
        pass


class XattrValue(File):
    """the value of an xattr"""

    def send(self):
        self.sender.call("fsetxattr", self.inlet, "user.a", self.marker, len(self.marker), 0)

    def receive(self):
        return filled(self.receiver, "fgetxattr", self.outlet, "user.a")


class XattrName(ByPath):
    """the name of an xattr"""

    errors = (errno.EACCES, errno.EOPNOTSUPP)

    def send(self):
        self.sender.call("setxattr", self.path, f"user.{NAME}", b"", 0, 0)

    def receive(self):
        return filled(self.receiver, "listxattr", self.path)


class Capabilities(ByPath):
    """a file's capabilities"""

    uids = (0,)
    errors = (errno.EACCES, errno.EPERM, errno.ENODATA)
    # Version 2 of a file's capabilities: permitted and inheritable.
    marker = struct.pack("5I", 0x02000000, 0x6B, 0x34, 0, 0)

    def send(self):
        self.sender.call("setxattr", self.path, "security.capability", self.marker, 20, 0)

    def receive(self):
        return get_xattr(self.receiver, self.path, "security.capability")


class XattrRemoved(ByPath):
    """which xattr is removed"""

    attribute, value = "user.a", b"a"
    errors = XattrName.errors

    def make(self):
        super().make()
        self.maker.call("setxattr", self.path, self.attribute, self.value, len(self.value), 0)

    def send(self):
        self.sender.call("removexattr", self.path, self.attribute)

    def receive(self):
        listed = filled(self.receiver, "listxattr", self.path)
        return b"" if self.attribute.encode() in listed else self.marker


class Acl(ByPath):
    """an access control list"""

    marker = struct.pack("I", NUMBER)
    errors = (errno.EACCES, errno.ENODATA)
    # The owner, one named user, the group, the mask and others may all read and write.
    value = struct.pack("I", 2) + b"".join(
        struct.pack("HHI", kind, 6, NUMBER if kind == 2 else 0xFFFFFFFF)
        for kind in (1, 2, 4, 0x10, 0x20)
    )

    def send(self):
        self.sender.call("setxattr", self.path, ACL, self.value, len(self.value), 0)

    def receive(self):
        return get_xattr(self.receiver, self.path, ACL)


class AclRemoved(XattrRemoved):
    """whether an access control list is removed"""

    attribute, value = ACL, Acl.value


class Mode(ByPath):
    """a file's mode, by stat"""

    hides = True
    # Where struct stat has the marker.
    offset, marker = 24, struct.pack("I", 0o100765)

    def send(self):
        self.sender.call("chmod", self.path, 0o765)

    def receive(self):
        status = Buffer(144)
        self.receiver.call("stat", self.path, status)
        return status.data[self.offset :][: len(self.marker)]


class Owner(Mode):
    """a file's owner"""

    uids = (0,)
    offset, marker = 28, struct.pack("2I", BOB, NUMBER)

    def send(self):
        self.sender.call("chown", self.path, BOB, NUMBER)


class LinkCount(Mode):
    """the number of a file's links"""

    errors = (errno.EACCES, errno.EXDEV)
    offset, marker = 16, struct.pack("Q", 2)

    def send(self):
        self.sender.call("link", self.path, f"{self.new_directory(self.case.sender)}/own")


class Times(File):
    """a file's times, by futimens and statx"""

    hides = True
    marker = struct.pack("q", NUMBER)

    def send(self):
        self.sender.call("utimensat", self.inlet, None, struct.pack("4q", NUMBER, 0, NUMBER, 0), 0)

    def open_receiver(self):
        pass

    def receive(self):
        status = Buffer(256)
        self.receiver.call("statx", AT_FDCWD, self.path, 0, STATX_BASIC_STATS, status)
        return status.data


class RecordLock(File):
    """the range of a record lock"""

    marker = struct.pack("q", NUMBER)
    setting, getting = fcntl.F_SETLK, fcntl.F_GETLK
    errors = (errno.EACCES, errno.EPERM)

    @staticmethod
    def lock(start, length):
        return Buffer(struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, start, length, 0))

    def send(self):
        self.sender.call("fcntl", self.inlet, self.setting, self.lock(NUMBER, 1))

    def receive(self):
        found = self.lock(0, 0)
        self.receiver.call("fcntl", self.outlet, self.getting, found)
        return found.data


class DescriptionLock(RecordLock):
    """the range of an open file description's lock"""

    setting, getting = fcntl.F_OFD_SETLK, fcntl.F_OFD_GETLK


class ListedLock(RecordLock):
    """the range of a record lock, in /proc/locks"""

    marker = str(NUMBER).encode()
    hides = True

    @classmethod
    def applies(cls, case):
        # /proc/locks is itself unlabelled.
        return TRUSTED not in case.receiver

    def open_receiver(self):
        pass

    def receive(self):
        return read_all(self.receiver, "/proc/locks")


class LockInFdinfo(DescriptionLock):
    """the range of a lock, in the fdinfo of a descriptor that only writes"""

    marker = str(NUMBER).encode()
    hides = True

    @classmethod
    def applies(cls, case):
        return TRUSTED not in case.receiver + case.object

    def make(self):
        super().make()
        self.inlet = self.maker.open(self.path, os.O_WRONLY)

    def open_sender(self):
        pass

    def open_receiver(self):
        pass

    def receive(self):
        return read_all(self.receiver, f"/proc/self/fdinfo/{self.inlet}")
