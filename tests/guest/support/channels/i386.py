# SPDX-License-Identifier: Apache-2.0
"""The system calls that have code of their own for 32-bit programs."""

import mmap
import os
import socket
import struct

from file_calls import PAGE, READ_WRITE
from probes import AT_FDCWD, I386, NUMBERS, Buffer, Struct
from sites import BOB

from . import MARKER, content, events, ipc, memory, metadata, names, network, processes, terminals
from .metadata import NUMBER
from .stored import Directory

FS_IOC32_GETFLAGS, FS_IOC32_SETFLAGS = 0x80046601, 0x40046602
F_GETLK64, F_SETLK64 = 12, 13
SYS_SENDTO, SYS_RECVFROM = 11, 12
MSGSND, MSGRCV, NEW_ARGUMENTS = 11, 12, 1 << 16


class Renumbered(dict):
    """Sends these calls to the 32-bit table, and notes which have not been made."""

    def __init__(self, calls):
        super().__init__(NUMBERS | {name: I386[other] for name, other in calls.items()})
        self.unused = set(calls)

    def __getitem__(self, name):
        self.unused.discard(name)
        return super().__getitem__(name)


def again(channel, *same, **renamed):
    """The same channel, by 32-bit calls that take the same arguments."""
    calls = {name: name for name in same} | renamed

    class Again(channel):
        __doc__ = f"{channel.__doc__}, by the 32-bit {', '.join(calls.values())}"
        table = None

        def _attempt(self, probe, tags, open_handle):
            probe.numbers = self.table = self.table or Renumbered(calls)
            return super()._attempt(probe, tags, open_handle)

        def run(self):
            super().run()
            assert self.case.refused or not self.table.unused

    Again.__name__ = "_".join((channel.__name__, *calls.values()))


again(content.ReadWrite, "openat", "read", "write")
again(content.Positioned, "pread64", "pwrite64")
again(content.PositionedVectored, "preadv", "pwritev")
again(content.Sendfile, "sendfile")
again(content.ByHandle, "open_by_handle_at")
again(content.Truncate, truncate="truncate64")
again(content.Seek, "ftruncate", "lseek")
again(content.Unread, "ioctl")
again(memory.SharedMapping, mmap="mmap2")
again(memory.SystemVMemory, "shmat")
again(network.UdpBatch, "sendmmsg", "recvmmsg")
again(events.SignalFd, "signalfd4")
again(ipc.Semaphore, "semctl")
again(ipc.PosixQueue, "mq_open", "mq_timedsend", "mq_timedreceive")
again(ipc.UpdatedKey, "keyctl")
again(processes.SetAffinity, "sched_setaffinity", "sched_getaffinity")
again(processes.ReadAffinity, "sched_setaffinity", "sched_getaffinity")
again(terminals.FakedInput, "ioctl")
again(names.Mkdir, getdents64="getdents")


class Llseek(content.Seek):
    """a file's size, by _llseek"""

    def receive(self):
        offset = Buffer(8)
        self.receiver.call(I386["_llseek"], self.outlet, 0, 0, offset, os.SEEK_END)
        return offset.data


class Stat64(content.Size):
    """a file's size, by the 32-bit fallocate and fstat64"""

    def send(self):
        self.sender.call(I386["fallocate"], self.inlet, 0, 0, 0, content.SIZE, 0)

    def receive(self):
        status = Buffer(96)
        self.receiver.call(I386["fstat64"], self.outlet, status)
        return status.data[44:52]


class ShortOwner(metadata.Owner):
    """a file's owner, by the chown and stat of 16-bit ids"""

    marker = struct.pack("2H", BOB, 31415)

    def send(self):
        self.sender.call(I386["chown"], self.path, BOB, 31415)

    def receive(self):
        status = Buffer(64)
        self.receiver.call(I386["stat"], self.path, status)
        return status.data[12:16]


class ShortTimes(metadata.Times):
    """a file's times, by the 32-bit utimensat and fstatat64"""

    marker = struct.pack("i", NUMBER)

    def send(self):
        self.sender.call(I386["utimensat"], self.inlet, None, struct.pack("2i", NUMBER, 0) * 2, 0)

    def receive(self):
        status = Buffer(96)
        self.receiver.call(I386["fstatat64"], AT_FDCWD, self.path, status, 0)
        return status.data


class ShortFlags(content.Flags):
    """a file's flags, by the ioctls that have numbers of their own for 32 bits"""

    def send(self):
        self.sender.call(I386["ioctl"], self.inlet, FS_IOC32_SETFLAGS, self.marker)

    def receive(self):
        flags = Buffer(4)
        self.receiver.call(I386["ioctl"], self.outlet, FS_IOC32_GETFLAGS, flags)
        return flags.data


class Lock64(metadata.RecordLock):
    """the range of a record lock, by fcntl64"""

    def send(self):
        lock = struct.pack("=hhqqi", 1, os.SEEK_SET, NUMBER, 1, 0)
        self.sender.call(I386["fcntl64"], self.inlet, F_SETLK64, lock)

    def receive(self):
        found = Buffer(struct.pack("=hhqqi", 1, os.SEEK_SET, 0, 0, 0))
        self.receiver.call(I386["fcntl64"], self.outlet, F_GETLK64, found)
        return found.data


class OldReaddir(Directory):
    """a name, by the readdir that gives one at a time"""

    def receive(self):
        return b"".join(self.entry() for _ in (".", "..", "the name"))

    def entry(self):
        entry = Buffer(280)
        self.receiver.call(I386["readdir"], self.outlet, entry, 1)
        return entry.data


class OldMmap(memory.SharedMapping):
    """a shared mapping, by the mmap that takes its arguments in memory"""

    @staticmethod
    def mapping(probe, protection, fd):
        return probe.call(I386["mmap"], Struct("6I", 0, PAGE, protection, mmap.MAP_SHARED, fd, 0))

    def open_sender(self):
        self.sent_at = self.mapping(self.sender, READ_WRITE, self.inlet)

    def open_receiver(self):
        self.received_at = self.mapping(self.receiver, mmap.PROT_READ, self.outlet)


class Socketcall(network.UdpSendTo):
    """a datagram, by socketcall"""

    def send(self):
        arguments = (self.near, MARKER, len(MARKER), 0, self.where, len(self.where))
        self.sender.call(I386["socketcall"], SYS_SENDTO, Struct("6P", *arguments))

    def take(self, fd):
        data = Buffer(64)
        arguments = Struct("6P", fd, data, 64, socket.MSG_DONTWAIT, None, None)
        self.receiver.call(I386["socketcall"], SYS_RECVFROM, arguments)
        return data.data


class IpcCall(ipc.MessageQueue):
    """a System V message queue, by ipc"""

    def send(self):
        message = struct.pack("i8s", 1, MARKER)
        self.sender.call(I386["ipc"], MSGSND, self.queue, 8, ipc.IPC_NOWAIT, message)

    def receive(self):
        message = Buffer(12)
        call = MSGRCV | NEW_ARGUMENTS
        self.receiver.call(I386["ipc"], call, self.queue, 8, ipc.IPC_NOWAIT, message, 0)
        return message.data


class ShortTimer(events.TimerFd):
    """the interval of a timerfd, in 32-bit seconds"""

    def send(self):
        times = struct.pack("4i", int(self.marker), 0, 1000, 0)
        self.sender.call(I386["timerfd_settime"], self.fd, 0, times, None)

    def receive(self):
        times = Buffer(16)
        self.receiver.call(I386["timerfd_gettime"], self.fd, times)
        return b"%d" % times.unpack("i")


class ShortSignal(processes.QueuedSignal):
    """the value that a 32-bit sigqueue sends"""

    marker = MARKER[:4]

    def send(self):
        info = struct.pack("3i8x4s104x", processes.SIGNAL, 0, processes.SI_QUEUE, self.marker)
        self.sender.call(I386["rt_sigqueueinfo"], self.receiver.pid, processes.SIGNAL, info)
