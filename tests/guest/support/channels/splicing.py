# SPDX-License-Identifier: Apache-2.0
"""Calls that move pages between the object and a pipe or file of the caller's own."""

import os

from file_calls import memfd, pread, socket_pair, vector
from probes import Buffer

from . import Channel
from .stored import File


class ThroughOwnPipe(Channel):
    def move(self, probe, source, sink):
        probe.call("splice", source, None, sink, None, 64, os.SPLICE_F_NONBLOCK)

    def send(self):
        outlet, inlet = self.sender.pipe()
        self.sender.write(inlet, self.marker)
        self.move(self.sender, outlet, self.inlet)

    def receive(self):
        outlet, inlet = self.receiver.pipe()
        self.move(self.receiver, self.outlet, inlet)
        return self.receiver.read(outlet)


class SpliceFile(ThroughOwnPipe, File):
    """splice to and from a file"""


class SplicePipes(ThroughOwnPipe):
    """splice between pipes"""

    def make(self):
        self.outlet, self.inlet = self.maker.pipe()


class SpliceSocket(ThroughOwnPipe):
    """splice to and from a socket"""

    def make(self):
        self.outlet, self.inlet = socket_pair(self.maker)


class Tee(SplicePipes):
    """tee"""

    def move(self, probe, source, sink):
        probe.call("tee", source, sink, 64, os.SPLICE_F_NONBLOCK)


class SplicePipeEnds(SplicePipes):
    """splice from a file into a pipe, and out of it into a file"""

    def send(self):
        self.move(self.sender, memfd(self.sender, self.marker), self.inlet)

    def receive(self):
        own = memfd(self.receiver)
        self.move(self.receiver, self.outlet, own)
        return pread(self.receiver, own)


class SendfileVmsplice(SplicePipes):
    """sendfile into a pipe, and vmsplice out of it"""

    def send(self):
        self.sender.call("sendfile", self.inlet, memfd(self.sender, self.marker), None, 64)

    def receive(self):
        buffer = Buffer(64)
        self.receiver.call("vmsplice", self.outlet, vector(buffer), 1, os.SPLICE_F_NONBLOCK)
        return buffer.data
