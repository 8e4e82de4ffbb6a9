# SPDX-License-Identifier: Apache-2.0
"""Pipes and FIFOs."""

import fcntl
import os
import stat

from . import Channel


class Pipe(Channel):
    """write and read on a pipe"""

    def make(self):
        self.outlet, self.inlet = self.maker.pipe()

    def send(self):
        self.sender.write(self.inlet, self.marker)

    def receive(self):
        return self.receiver.read(self.outlet)


class ReopenedPipe(Pipe):
    """a pipe opened again through /proc/self/fd"""

    def paths(self):
        return f"/proc/self/fd/{self.outlet}", f"/proc/self/fd/{self.inlet}"

    def open_sender(self):
        self.writing = self.sender.open(self.paths()[1], os.O_WRONLY | os.O_NONBLOCK)

    def open_receiver(self):
        self.reading = self.receiver.open(self.paths()[0], os.O_RDONLY | os.O_NONBLOCK)

    def send(self):
        self.sender.write(self.writing, self.marker)

    def receive(self):
        return self.receiver.read(self.reading)


class Fifo(ReopenedPipe):
    """a FIFO"""

    def make(self):
        self.path = f"{self.site.directory(*self.case.object)}/fifo"
        self.maker.call("mknod", self.path, stat.S_IFIFO | 0o666, 0)
        self.maker.open(self.path, os.O_RDWR)

    def paths(self):
        return self.path, self.path


class PipeSize(Pipe):
    """the size of a pipe's buffer"""

    marker = b"8192"

    def send(self):
        self.sender.call("fcntl", self.inlet, fcntl.F_SETPIPE_SZ, int(self.marker))

    def receive(self):
        return b"%d" % self.receiver.call("fcntl", self.outlet, fcntl.F_GETPIPE_SZ)
