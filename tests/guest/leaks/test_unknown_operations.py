# SPDX-License-Identifier: Apache-2.0
"""What Citadel does not understand is closed to a process with a secret, even if it is root's."""

import os
import socket
import struct
import termios
from socket import AF_INET, AF_INET6, SOCK_DGRAM, SOCK_RAW, SOCK_STREAM, SOL_IP, SOL_SOCKET

import pytest
from channels.terminals import open_terminal, take_control
from probes import Buffer
from sites import SECRET, TRUSTED, release
from sockets import set_option
from tasks import count_time, error_of

AF_XDP = 44
SO_MARK, IP_FREEBIND, IPV6_FLOWINFO_SEND, TCP_REPAIR = 36, 15, 33, 19
SIOCSIFTXQLEN, FS_IOC_GETFSLABEL, RNDADDTOENTCNT = 0x8943, 0x81009431, 0x40045201


def new_socket(*kind):
    return lambda probe, _: probe.call("socket", *kind)


def device(path, flags=os.O_RDONLY):
    return lambda probe, _: probe.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)


def option(*setting, kind=(AF_INET, SOCK_STREAM)):
    return lambda probe, _: set_option(probe, probe.call("socket", *kind, 0), *setting)


def socket_ioctl(probe, _):
    fd = probe.call("socket", AF_INET, SOCK_DGRAM, 0)
    probe.call("ioctl", fd, SIOCSIFTXQLEN, struct.pack("16si20x", b"lo", 1000))


def file_ioctl(probe, own_file):
    probe.call("ioctl", probe.open(own_file, os.O_RDWR), FS_IOC_GETFSLABEL, Buffer(256))


def terminal_ioctl(probe, _):
    probe.call("ioctl", open_terminal(probe)[1], termios.TIOCSETD, bytes(4))


def device_ioctl(probe, _):
    probe.call("ioctl", probe.open("/dev/urandom"), RNDADDTOENTCNT, bytes(4))


def set_clock(probe, _):
    now = Buffer(16)
    probe.call("clock_gettime", 0, now)
    probe.call("clock_settime", 0, now.data)


def name_keyring(probe, _):
    keyctl_join_session_keyring = 1
    probe.call("keyctl", keyctl_join_session_keyring, "chosen")


OPERATIONS = {
    "raw IPv4 socket": new_socket(AF_INET, SOCK_RAW, socket.IPPROTO_UDP),
    "raw IPv6 socket": new_socket(AF_INET6, SOCK_RAW, socket.IPPROTO_UDP),
    "UDP-Lite socket": new_socket(AF_INET, SOCK_DGRAM, socket.IPPROTO_UDPLITE),
    "packet socket": new_socket(socket.AF_PACKET, SOCK_RAW, 0),
    "uevent socket": new_socket(socket.AF_NETLINK, SOCK_RAW, 15),
    "audit socket": new_socket(socket.AF_NETLINK, SOCK_RAW, 9),
    "SO_MARK": option(SOL_SOCKET, SO_MARK),
    "SO_BINDTODEVICE": option(SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo\0"),
    "IP_OPTIONS": option(SOL_IP, socket.IP_OPTIONS, bytes([1, 1, 1, 1])),
    "IP_FREEBIND": option(SOL_IP, IP_FREEBIND),
    "IP_ADD_MEMBERSHIP": option(
        SOL_IP,
        socket.IP_ADD_MEMBERSHIP,
        socket.inet_aton("239.1.2.3") + socket.inet_aton("127.0.0.1"),
        kind=(AF_INET, SOCK_DGRAM),
    ),
    "IPV6_FLOWINFO_SEND": option(
        socket.IPPROTO_IPV6, IPV6_FLOWINFO_SEND, kind=(AF_INET6, SOCK_DGRAM)
    ),
    "TCP_REPAIR": option(socket.SOL_TCP, TCP_REPAIR),
    "/dev/kmsg": device("/dev/kmsg"),
    "/dev/fuse": device("/dev/fuse"),
    "/dev/loop-control": device("/dev/loop-control"),
    "/dev/rtc0": device("/dev/rtc0"),
    "/dev/vda": device("/dev/vda"),
    "writing /dev/console": device("/dev/console", os.O_WRONLY),
    "writing /dev/urandom": device("/dev/urandom", os.O_WRONLY),
    "ioctl on a socket": socket_ioctl,
    "ioctl on a file": file_ioctl,
    "ioctl on a terminal": terminal_ioctl,
    "ioctl on a device": device_ioctl,
    "setting the clock": set_clock,
    "naming a keyring": name_keyring,
    "perf events": lambda probe, _: count_time(probe),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_closed_to_a_secret(site, name):
    assert error_of(OPERATIONS[name], site.process(), site.file()) is None
    error = error_of(OPERATIONS[name], site.process(SECRET), site.file(SECRET))
    seeming_absent = {"audit socket": ["EPROTONOSUPPORT"], "naming a keyring": ["ENOSYS"]}
    assert error in seeming_absent.get(name, ["EACCES", "EPERM"])


@pytest.mark.parametrize("tag", [SECRET, TRUSTED])
def test_every_other_socket_family_is_refused_before_it_is_looked_for(site, tag):
    plain, labelled = site.process(), site.process(tag)
    for family in set(range(1, 46)) - {socket.AF_UNIX, AF_INET, AF_INET6, socket.AF_NETLINK}:
        kind = SOCK_RAW if family == AF_XDP else SOCK_DGRAM
        assert plain.error("socket", family, kind, 0) not in ("EACCES", "EPERM")
        assert labelled.error("socket", family, kind, 0) == "EACCES"


@pytest.mark.parametrize("tag", [SECRET, TRUSTED])
def test_what_carries_nothing_stays_usable(site, tag):
    probe = site.process(tag)
    assert probe.read_file("/dev/null") == b""
    assert probe.read_file("/dev/zero", 4) == bytes(4)
    assert probe.read_file("/dev/urandom", 16) != probe.read_file("/dev/urandom", 16)
    for path in ("/dev/null", "/dev/zero"):
        assert probe.write(probe.open(path, os.O_WRONLY), b"gone") == 4
    assert error_of(option(socket.SOL_TCP, socket.TCP_NODELAY), probe, None) is None


def test_a_terminal_that_is_released_as_output_cannot_be_typed_into(site):
    site.apply(release("output"))
    shell = site.process()
    master, slave = open_terminal(shell)
    take_control(shell, slave)
    shell.call("dup2", slave, 1)
    command = shell.clone().change(add=[SECRET], keep_output=True)
    command.write(1, b"total")
    assert shell.read(master) == b"total"
    assert command.error("ioctl", 1, termios.TIOCSTI, b"!") == "EACCES"
    assert shell.error("ioctl", 1, termios.TIOCSTI, b"!") is None
