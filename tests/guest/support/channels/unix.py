# SPDX-License-Identifier: Apache-2.0
"""UNIX sockets."""

import socket
import struct
from socket import SOCK_DGRAM, SOCK_NONBLOCK, SOCK_SEQPACKET, SOCK_STREAM

import sockets
from file_calls import read_all
from probes import Buffer
from sockets import message, new_socket, send_to, unix_address

from . import Channel
from .network import Connected, Spliced
from .scopes import Public, SecrecyOnly


class StreamPair(Channel):
    """a pair of UNIX stream sockets"""

    kind = SOCK_STREAM

    def make(self):
        self.near, self.far = sockets.socket_pair(self.maker, self.kind | SOCK_NONBLOCK)

    def send(self):
        self.sender.write(self.near, self.marker)

    def take(self, fd):
        return self.receiver.read(fd)

    def receive(self):
        return self.take(self.far)


class DatagramPair(StreamPair):
    """a pair of UNIX datagram sockets"""

    kind = SOCK_DGRAM


class SeqpacketPair(StreamPair):
    """a pair of UNIX seqpacket sockets"""

    kind = SOCK_SEQPACKET


class SplicedPair(Spliced, StreamPair):
    """splice to and from a UNIX socket"""


class OutOfBand(StreamPair):
    """out-of-band data on a UNIX socket"""

    marker = b"!"

    def send(self):
        self.sender.call("sendto", self.near, self.marker, 1, socket.MSG_OOB, None, 0)

    def take(self, fd):
        return sockets.receive(self.receiver, fd, socket.MSG_OOB)


class PassedDescriptor(StreamPair):
    """which descriptor is passed over a UNIX socket"""

    # Any label may use it, so only the passing can be refused.
    marker = b"/dev/zero"

    def send(self):
        fd = self.sender.open(self.marker.decode())
        rights = Buffer(struct.pack("Qiii4x", 20, socket.SOL_SOCKET, socket.SCM_RIGHTS, fd))
        self.sender.call("sendmsg", self.near, message(b".", control=rights), 0)

    def take(self, fd):
        rights, path = Buffer(24), Buffer(64)
        self.receiver.call("recvmsg", fd, message(Buffer(1), control=rights), 0)
        self.receiver.call("readlink", f"/proc/self/fd/{rights.unpack('16xi')[0]}", path, 64)
        return path.data


class Stream(Connected):
    """a UNIX stream socket with a path"""

    def enter_namespace(self):
        pass

    def new_address(self):
        return unix_address(f"{self.site.directory(*self.case.object)}/socket")


class Seqpacket(Stream):
    """a UNIX seqpacket socket with a path"""

    kind = SOCK_SEQPACKET


class Datagram(Stream):
    """a connected UNIX datagram socket with a path"""

    kind = SOCK_DGRAM


class DatagramSendTo(Datagram):
    """sendto a UNIX datagram socket with a path"""

    def open_sender(self):
        self.near = new_socket(self.sender, self.where, self.kind)

    def send(self):
        send_to(self.sender, self.near, self.marker, self.where)


class AbstractStream(Connected):
    """a UNIX stream socket with an abstract name"""

    def new_address(self):
        return unix_address(f"\0socket{self.site.unique()}")


class AbstractDatagram(AbstractStream):
    """a UNIX datagram socket with an abstract name"""

    kind = SOCK_DGRAM


class ListedPath(SecrecyOnly):
    """the path of a UNIX socket, in /proc/net/unix"""

    hides = True

    def make(self):
        self.marker = b"name%d." % self.site.unique()
        self.where = unix_address(self.prefix() + self.marker.decode())

    def prefix(self):
        return self.site.directory(*self.case.object) + "/"

    def open_sender(self):
        self.fd = new_socket(self.sender, self.where)

    def send(self):
        self.sender.call("bind", self.fd, self.where, len(self.where))

    def receive(self):
        return read_all(self.receiver, "/proc/net/unix")


class ListedAbstractName(Public, ListedPath):
    """the abstract name of a UNIX socket, in /proc/net/unix"""

    def prefix(self):
        return "\0"
