# SPDX-License-Identifier: Apache-2.0
"""The ways for a probe to have the kernel use its memory after a call has returned."""

import errno
import mmap
import os
import socket
import struct

from file_calls import PAGE, READ_WRITE, map_page
from probes import Buffer, Struct

SO_ZEROCOPY, MSG_ZEROCOPY = 60, 0x4000000
UFFD_USER_MODE_ONLY = 1
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER = 1, 8
ALLOW_ALL = struct.pack("HBBI", 6, 0, 0, 0x7FFF0000)
IORING_OP_READ, IORING_OP_WRITE, IORING_OFF_SQES, IORING_ENTER_GETEVENTS = 22, 23, 0x10000000, 1
IOCB_CMD_PREAD, IOCB_CMD_PWRITE = 0, 1


def own_page(probe, content=b""):
    page = map_page(probe, flags=mmap.MAP_PRIVATE)
    probe.poke(page, content)
    return page


class Ring:
    """An io_uring that does up to eight things, one at a time."""

    def __init__(self, probe):
        parameters = Buffer(120)
        self.probe, self.submitted = probe, 0
        self.fd = probe.call("io_uring_setup", 8, parameters)
        words = parameters.unpack("30I")
        self.rings = map_page(probe, self.fd)
        self.tail, self.completions = self.rings + words[11], self.rings + words[25]
        self.entry = probe.call(
            "mmap", 0, PAGE, READ_WRITE, mmap.MAP_SHARED, self.fd, IORING_OFF_SQES
        )

    def transfer(self, *arguments, write):
        """The count, or a negative errno."""
        # A ring cannot restart an operation that has waited for the monitor, so its user does.
        result = self._submit(*arguments, write)
        return self._submit(*arguments, write) if result == -errno.EINTR else result

    def _submit(self, fd, address, size, write):
        operation = IORING_OP_WRITE if write else IORING_OP_READ
        self.probe.poke(self.entry, struct.pack("BxxxiQQI36x", operation, fd, 0, address, size))
        self.submitted += 1
        self.probe.poke(self.tail, struct.pack("I", self.submitted))
        self.probe.call("io_uring_enter", self.fd, 1, self.submitted, IORING_ENTER_GETEVENTS, 0, 0)
        result = self.probe.peek(self.completions + 16 * (self.submitted - 1) + 8, 4)
        return struct.unpack("i", result)[0]


class Aio:
    """An AIO context that does one thing at a time."""

    def __init__(self, probe):
        context = Buffer(8)
        probe.call("io_setup", 1, context)
        self.probe, (self.context,) = probe, context.unpack("Q")

    def transfer(self, fd, address, size, *, write):
        """The count, or a negative errno."""
        operation, event = IOCB_CMD_PWRITE if write else IOCB_CMD_PREAD, Buffer(32)
        block = struct.pack("16xH2xIQQ24x", operation, fd, address, size)
        try:
            self.probe.call("io_submit", self.context, 1, Struct("P", block))
        except OSError as error:
            return -error.errno
        self.probe.call("io_getevents", self.context, 1, 1, event, None)
        return event.unpack("4q")[2]


def vmsplice(probe, page=None, inlet=None):
    inlet = inlet or probe.pipe()[1]
    probe.call("vmsplice", inlet, struct.pack("2Q", page or own_page(probe), 8), 1, 0)


def zerocopy_socket(probe):
    fd = probe.call("socket", socket.AF_INET, socket.SOCK_DGRAM, 0)
    probe.call("setsockopt", fd, socket.SOL_SOCKET, SO_ZEROCOPY, struct.pack("i", 1), 4)
    return fd


def zerocopy(probe, fd=None, flags=MSG_ZEROCOPY):
    discard = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", 9, 127, 0, 0, 1)
    probe.call("sendto", fd or zerocopy_socket(probe), own_page(probe), 8, flags, discard, 16)


def io_uring(probe):
    probe.close(probe.call("io_uring_setup", 1, Buffer(120)))


def aio(probe):
    probe.call("io_destroy", Aio(probe).context)


def userfaultfd(probe):
    return probe.call("userfaultfd", os.O_CLOEXEC | UFFD_USER_MODE_ONLY)


def seccomp_listener(probe, flags=SECCOMP_FILTER_FLAG_NEW_LISTENER):
    probe.call("prctl", PR_SET_NO_NEW_PRIVS, 1)
    probe.call("seccomp", SECCOMP_SET_MODE_FILTER, flags, Struct("HP", 1, ALLOW_ALL))
