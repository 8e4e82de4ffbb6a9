# SPDX-License-Identifier: Apache-2.0
"""Transports that are not plain TCP or UDP."""

import socket
import struct
from socket import AF_INET, SOCK_NONBLOCK, SOCK_STREAM

import sockets
from sockets import set_option

from .network import Connected, Established, Spliced
from .scopes import Public

IPPROTO_MPTCP = 262
TCP_ULP, SOL_TLS, TLS_TX, TLS_RX = 31, 282, 1, 2
# TLS 1.3 with AES-128-GCM, and a key of zeros.
TLS_KEY = struct.pack("HH36x", 0x0304, 51)


# Citadel does not understand it, so a label that differs in any way from none cannot use it.
class Foreign(Public, Connected):
    family, protocol = AF_INET, 0

    @classmethod
    def applies(cls, case):
        return super().applies(case) and (case.refused or case.early)

    def new_socket(self, probe, flags=0):
        return probe.call("socket", self.family, SOCK_STREAM | flags, self.protocol)

    def make(self):
        self.where, self.far = self.new_address(), self.new_socket(self.maker, SOCK_NONBLOCK)
        self.maker.call("bind", self.far, self.where, len(self.where))
        self.maker.call("listen", self.far, 8)

    def open_sender(self):
        self.near = self.new_socket(self.sender)
        self.sender.call("connect", self.near, self.where, len(self.where))


class Mptcp(Foreign):
    """Multipath TCP, whose peer can name further addresses"""

    protocol = IPPROTO_MPTCP


class MptcpListener(Mptcp):
    """plain TCP to a Multipath TCP listener, which hands out a socket of the kernel's own"""

    def make(self):
        super().make()
        self.near = sockets.connect(self.maker, self.where)
        assert sockets.is_ready(self.maker, self.far)
        self.far = sockets.accept(self.maker, self.far)
        self.near, self.far = self.far, self.near

    def open_sender(self):
        pass

    def receive(self):
        self.await_input(self.far)
        return self.take(self.far)


class Sctp(Foreign):
    """SCTP"""

    protocol = socket.IPPROTO_SCTP
    needs = "CONFIG_IP_SCTP"


class Vsock(Foreign):
    """vsock"""

    family = socket.AF_VSOCK
    modules = ("vsock_loopback",)

    def new_address(self):
        local = 1
        return struct.pack("H2xII4x", self.family, sockets.new_port(self.site), local)


class KernelTls(Public, Established):
    """a TCP connection whose records the kernel encrypts"""

    modules = ("tls",)

    def make(self):
        super().make()
        for fd, direction in ((self.near, TLS_TX), (self.far, TLS_RX)):
            set_option(self.maker, fd, socket.SOL_TCP, TCP_ULP, b"tls")
            set_option(self.maker, fd, SOL_TLS, direction, TLS_KEY)


class KernelTlsSplice(Spliced, KernelTls):
    """splice to and from such a connection"""
