# SPDX-License-Identifier: Apache-2.0
"""The network: the host's when the object has no label, and else a labelled namespace."""

import os
import socket
import struct
from socket import SOCK_DGRAM, SOCK_NONBLOCK, SOCK_RAW, SOCK_STREAM

import sockets
from file_calls import read_all
from probes import Buffer
from sockets import address, new_port, new_socket, send_to, set_option

from .scopes import Namespaced, Public

TCP_FASTOPEN_CONNECT = 30
# Both are set aside for experiments.
IP_PROTOCOL, ETHERNET_PROTOCOL = 253, 0x88B5
NETLINK_USERSOCK = 2


# The maker binds a socket, which the receiver inherits. The sender connects one of its own.
class Connected(Namespaced):
    kind = SOCK_STREAM
    host = "127.0.0.1"

    def enter_namespace(self):
        sockets.enter_new_network(self.maker)

    def new_address(self):
        return address(self.host, new_port(self.site))

    def make(self):
        super().make()
        self.where = self.new_address()
        serve = sockets.bind if self.kind == SOCK_DGRAM else sockets.listen
        self.far = serve(self.maker, self.where, self.kind | SOCK_NONBLOCK)

    def open_sender(self):
        self.near = sockets.connect(self.sender, self.where, self.kind)

    def send(self):
        self.sender.write(self.near, self.marker)

    def await_input(self, fd):
        """Loopback may deliver after the sender's call has returned."""
        if self.case.refused != "send":
            assert sockets.is_ready(self.receiver, fd)

    def take(self, fd):
        return sockets.receive(self.receiver, fd)

    def receive(self):
        fd = self.far
        self.await_input(fd)
        if self.kind != SOCK_DGRAM:
            fd = sockets.accept(self.receiver, fd)
            self.await_input(fd)
        return self.take(fd)


# The maker connects and accepts, so only the calls that move data are judged.
class Established(Connected):
    def make(self):
        super().make()
        self.near = sockets.connect(self.maker, self.where, self.kind)
        assert sockets.is_ready(self.maker, self.far)
        self.far = self.maker.call("accept4", self.far, None, None, SOCK_NONBLOCK)

    def open_sender(self):
        pass

    def receive(self):
        self.await_input(self.far)
        return self.take(self.far)


# The data passes through a pipe of the sender's own, and one of the receiver's.
class Spliced:
    def send(self):
        outlet, inlet = self.sender.pipe()
        self.sender.write(inlet, self.marker)
        self.sender.call("splice", outlet, None, self.near, None, len(self.marker), 0)

    def take(self, fd):
        outlet, inlet = self.receiver.pipe()
        self.receiver.call("splice", fd, None, inlet, None, 256, os.SPLICE_F_NONBLOCK)
        return self.receiver.read(outlet)


class Tcp(Connected):
    """TCP over IPv4"""


class Tcp6(Connected):
    """TCP over IPv6"""

    host = "::1"


class TcpMapped(Connected):
    """TCP to a v4-mapped address"""

    host = "::ffff:127.0.0.1"


class TcpInherited(Established):
    """a TCP connection that someone else made"""


class TcpSplice(Spliced, Established):
    """splice to and from a TCP connection"""


class TcpFastOpen(Connected):
    """TCP Fast Open, by sendto"""

    def open_sender(self):
        self.near = new_socket(self.sender, self.where)

    def send(self):
        send_to(self.sender, self.near, self.marker, self.where, socket.MSG_FASTOPEN)


class TcpFastOpenConnect(Connected):
    """TCP Fast Open, by connect and write"""

    def open_sender(self):
        self.near = new_socket(self.sender, self.where)
        set_option(self.sender, self.near, socket.SOL_TCP, TCP_FASTOPEN_CONNECT)
        self.sender.call("connect", self.near, self.where, len(self.where))


class Udp(Connected):
    """connected UDP over IPv4"""

    kind = SOCK_DGRAM


class Udp6(Udp):
    """connected UDP over IPv6"""

    host = "::1"


class UdpSendTo(Udp):
    """sendto on unconnected UDP over IPv4"""

    def open_sender(self):
        self.near = new_socket(self.sender, self.where, self.kind)

    def send(self):
        send_to(self.sender, self.near, self.marker, self.where)


class Udp6SendTo(UdpSendTo):
    """sendto on unconnected UDP over IPv6"""

    host = "::1"


class UdpMappedSendTo(UdpSendTo):
    """sendto a v4-mapped address"""

    host = "::ffff:127.0.0.1"


class UdpBatch(UdpSendTo):
    """sendmmsg and recvmmsg"""

    def send(self):
        self.sender.call("sendmmsg", self.near, sockets.message(self.marker, self.where), 1, 0)

    def take(self, fd):
        data = Buffer(256)
        self.receiver.call("recvmmsg", fd, sockets.message(data), 1, socket.MSG_DONTWAIT, None)
        return data.data


class Dns(Public, UdpSendTo):
    """a query to a name server's port"""

    uids = (0,)

    def new_address(self):
        return address(f"127.53.0.{self.site.unique() % 250 + 1}", 53)


class BoundPort(Public):
    """the port that a socket is bound to, in /proc/net/udp"""

    def make(self):
        port = new_port(self.site)
        self.where, self.marker = address("127.0.0.1", port), b"0100007F:%04X" % port

    def open_sender(self):
        self.fd = new_socket(self.sender, self.where, SOCK_DGRAM)

    def send(self):
        self.sender.call("bind", self.fd, self.where, len(self.where))

    def receive(self):
        return read_all(self.receiver, "/proc/net/udp")


class PeerPort(BoundPort):
    """the port that a socket is connected to, in /proc/net/udp"""

    def send(self):
        self.sender.call("connect", self.fd, self.where, len(self.where))


class SocketOption(Connected):
    """an option of a shared socket"""

    kind = SOCK_DGRAM
    marker = struct.pack("i", 31415)

    def open_sender(self):
        pass

    def send(self):
        set_option(self.sender, self.far, socket.SOL_SOCKET, socket.SO_RCVLOWAT, self.marker)

    def receive(self):
        value, size = Buffer(4), Buffer(struct.pack("i", 4))
        self.receiver.call(
            "getsockopt", self.far, socket.SOL_SOCKET, socket.SO_RCVLOWAT, value, size
        )
        return value.data


class RawIp(Public, Connected):
    """a raw IP socket"""

    uids = (0,)
    kind = SOCK_DGRAM
    family, protocol = (socket.AF_INET, SOCK_RAW), IP_PROTOCOL

    def new_address(self):
        return address(self.host, 0)

    def make(self):
        self.where = self.new_address()
        self.near, self.far = (
            self.maker.call("socket", *self.family, self.protocol) for _ in range(2)
        )
        self.maker.call("bind", self.far, self.where, len(self.where))

    def open_sender(self):
        pass

    def send(self):
        send_to(self.sender, self.near, self.marker, self.where)


class Packet(RawIp):
    """a packet socket"""

    family, protocol = (socket.AF_PACKET, SOCK_DGRAM), 0

    def new_address(self):
        loopback, protocol = 1, socket.htons(ETHERNET_PROTOCOL)
        return struct.pack("HHiHBB8x", socket.AF_PACKET, protocol, loopback, 0, 0, 6)


class Netlink(RawIp):
    """netlink between processes"""

    uids = Connected.uids
    family, protocol = (socket.AF_NETLINK, SOCK_RAW), NETLINK_USERSOCK

    def new_address(self):
        return struct.pack("HHII", socket.AF_NETLINK, 0, 1_000_000 + self.site.unique(), 0)
