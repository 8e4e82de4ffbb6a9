# SPDX-License-Identifier: Apache-2.0
"""Addresses and socket calls for probes."""

import socket
import struct

from file_calls import filled, ready, vector
from probes import Buffer, Struct

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PATIENCE_MS = 30_000


def address(host, port):
    if ":" in host:
        return struct.pack("<H", socket.AF_INET6) + struct.pack(
            "!HI16sI", port, 0, socket.inet_pton(socket.AF_INET6, host), 0
        )
    return struct.pack("<H", socket.AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton(host))


def unix_address(path):
    return struct.pack("H108s", socket.AF_UNIX, path.encode())


def new_port(site):
    """A port below the ephemeral ones. It and the next have not been used lately."""
    return 20000 + 2 * (site.unique() % 6000)


def new_socket(probe, where, kind=socket.SOCK_STREAM):
    return probe.call("socket", struct.unpack_from("H", where)[0], kind, 0)


def socket_pair(probe, kind=socket.SOCK_STREAM):
    ends = Buffer(8)
    probe.call("socketpair", socket.AF_UNIX, kind, 0, ends)
    return ends.unpack("2i")


def bind(probe, where, kind=socket.SOCK_DGRAM):
    fd = new_socket(probe, where, kind)
    probe.call("bind", fd, where, len(where))
    return fd


def listen(probe, where, kind=socket.SOCK_STREAM):
    fd = bind(probe, where, kind)
    probe.call("listen", fd, 8)
    return fd


def connect(probe, where, kind=socket.SOCK_STREAM):
    fd = new_socket(probe, where, kind)
    probe.call("connect", fd, where, len(where))
    return fd


def accept(probe, listener):
    return probe.call("accept", listener, None, None)


def send_to(probe, fd, data, where, flags=0):
    return probe.call("sendto", fd, data, len(data), flags, where, len(where))


def receive(probe, fd, flags=0):
    """What is there now, or BlockingIOError."""
    return filled(probe, "recvfrom", fd, after=[flags | socket.MSG_DONTWAIT])


def set_option(probe, fd, level, name, value=1):
    value = struct.pack("i", value) if isinstance(value, int) else value
    probe.call("setsockopt", fd, level, name, value, len(value))


def message(data, where=b"", control=None):
    """A struct msghdr, with room after it that makes it a struct mmsghdr too."""
    room = len(control.data) if control else 0
    return Struct("PIPQPQi12x", where or None, len(where), vector(data), 1, control, room, 0)


def is_ready(probe, fd, timeout_ms=PATIENCE_MS):
    """Whether there is input or an error, by the end of the wait."""
    return ready(probe, fd, timeout_ms)


def raise_loopback(probe):
    fd = probe.call("socket", socket.AF_INET, socket.SOCK_DGRAM, 0)
    probe.call("ioctl", fd, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    probe.close(fd)


def enter_new_network(probe):
    """Give a probe of root's a network namespace, which has the probe's label."""
    probe.call("unshare", CLONE_NEWNET)
    raise_loopback(probe)
    return probe
