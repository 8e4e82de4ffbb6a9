# SPDX-License-Identifier: Apache-2.0
"""The anonymous files of an event loop, which all share one inode."""

import os
import select
import struct

from file_calls import read_all
from probes import Buffer
from tasks import SIGNAL, SIGNAL_SET, hold_signal

from . import MARKER, Channel

EPOLL_CTL_ADD = 1
MARKER_IN_HEX = b"%x" % int.from_bytes(MARKER, "little")


# The receiver looks at its own descriptor in /proc.
class Shown:
    hides = True

    def receive(self):
        return read_all(self.receiver, f"/proc/self/fdinfo/{self.fd}")


class EventFd(Channel):
    """the count of an eventfd"""

    def make(self):
        self.fd = self.maker.call("eventfd2", 0, os.O_NONBLOCK)

    def send(self):
        self.sender.write(self.fd, MARKER)

    def receive(self):
        return self.receiver.read(self.fd)


class EventFdInfo(Shown, EventFd):
    """the count of an eventfd, in /proc/self/fdinfo"""

    marker = MARKER_IN_HEX


class TimerFd(Channel):
    """the interval of a timerfd"""

    marker = b"271828"

    def make(self):
        self.fd = self.maker.call("timerfd_create", 1, 0)

    def send(self):
        times = struct.pack("4q", int(self.marker), 0, 1000, 0)
        self.sender.call("timerfd_settime", self.fd, 0, times, None)

    def receive(self):
        times = Buffer(32)
        self.receiver.call("timerfd_gettime", self.fd, times)
        return b"%d" % times.unpack("q")


class TimerFdReplaced(TimerFd):
    """the interval that timerfd_settime returns as it sets another"""

    @classmethod
    def applies(cls, case):
        # The receiver writes too.
        return super().applies(case) and (case.refused or case.receiver == case.object)

    def receive(self):
        times = Buffer(32)
        self.receiver.call("timerfd_settime", self.fd, 0, bytes(32), times)
        return b"%d" % times.unpack("q")


class TimerFdInfo(Shown, TimerFd):
    """the interval of a timerfd, in /proc/self/fdinfo"""

    def receive(self):
        return super().receive().partition(b"it_interval")[2]


class Epoll(Channel):
    """the data of an epoll entry"""

    def make(self):
        self.fd = self.maker.call("epoll_create1", 0)
        self.ready = self.maker.call("eventfd2", 1, 0)

    def send(self):
        event = struct.pack("=I8s", select.EPOLLIN, MARKER)
        self.sender.call("epoll_ctl", self.fd, EPOLL_CTL_ADD, self.ready, event)

    def receive(self):
        event = Buffer(12)
        self.receiver.call("epoll_wait", self.fd, event, 1, 0)
        return event.data


class EpollInfo(Shown, Epoll):
    """the data of an epoll entry, in /proc/self/fdinfo"""

    marker = MARKER_IN_HEX


class SignalFd(Channel):
    """the mask of a signalfd, by which of its own signals the receiver can read"""

    marker = struct.pack("I", SIGNAL)

    def make(self):
        self.fd = hold_signal(self.maker).call("signalfd4", -1, bytes(8), 8, os.O_NONBLOCK)

    def send(self):
        self.sender.call("signalfd4", self.fd, SIGNAL_SET, 8, 0)

    def receive(self):
        self.receiver.call("kill", self.receiver.pid, SIGNAL)
        return self.receiver.read(self.fd)[:4]


class SignalFdInfo(Shown, SignalFd):
    """the mask of a signalfd, in /proc/self/fdinfo"""

    marker = b"sigmask:\t%016x" % (1 << (SIGNAL - 1))
