# SPDX-License-Identifier: Apache-2.0
"""Mappings and shared memory."""

import mmap
import os

from file_calls import PAGE, READ_WRITE, Layers, map_page, memfd, pread

from .content import Inherited
from .stored import secrecy_on_receipt

IPC_PRIVATE, IPC_RMID, SHM_RDONLY = 0, 0, 0o10000


class SharedMapping(Inherited):
    """a shared mapping of a file"""

    blocks_change = True
    content = bytes(64)

    def open_sender(self):
        self.sent_at = map_page(self.sender, self.inlet)

    def open_receiver(self):
        self.received_at = map_page(self.receiver, self.outlet, mmap.PROT_READ)

    def send(self):
        self.sender.poke(self.sent_at, self.marker)

    def receive(self):
        return self.receiver.peek(self.received_at, len(self.marker))


class PrivateMapping(SharedMapping):
    """a private mapping of a file, which shows later writes"""

    @classmethod
    def applies(cls, case):
        # A process takes on an integrity tag with its own program mapped like this.
        return not case.early or secrecy_on_receipt(cls, case)

    def open_receiver(self):
        self.received_at = map_page(self.receiver, self.outlet, flags=mmap.MAP_PRIVATE)


class Mprotect(SharedMapping):
    """a shared mapping that mprotect opens up"""

    def open_sender(self):
        self.sent_at = map_page(self.sender, self.inlet, mmap.PROT_READ)

    def open_receiver(self):
        self.received_at = map_page(self.receiver, self.outlet, 0)

    def send(self):
        self.sender.call("mprotect", self.sent_at, PAGE, READ_WRITE)
        super().send()

    def receive(self):
        self.receiver.call("mprotect", self.received_at, PAGE, mmap.PROT_READ)
        return super().receive()


class Hole(Mprotect):
    """a hole punched through a read-only mapping with madvise"""

    content, marker = b"\xff" * PAGE, bytes(8)

    def send(self):
        self.sender.call("madvise", self.sent_at, PAGE, mmap.MADV_REMOVE)

    def receive(self):
        return pread(self.receiver, self.outlet)


class OverlayMapping(SharedMapping):
    """a shared mapping of a file on overlayfs"""

    def make(self):
        self.inside = self.undo.enter_context(Layers.make(self.site).mounted(self.site))
        super().make()


class PosixMemory(SharedMapping):
    """POSIX shared memory"""

    inside = "/dev/shm"


class AnonymousMemory(SharedMapping):
    """shared anonymous memory"""

    def make(self):
        self.sent_at = self.received_at = map_page(self.maker, protection=mmap.PROT_READ)

    def open_sender(self):
        self.sender.call("mprotect", self.sent_at, PAGE, READ_WRITE)

    def open_receiver(self):
        pass


class ZeroMemory(AnonymousMemory):
    """a shared mapping of /dev/zero"""

    def make(self):
        zero = self.maker.open("/dev/zero", os.O_RDWR)
        self.sent_at = self.received_at = map_page(self.maker, zero, mmap.PROT_READ)


class Memfd(Inherited):
    """write and read on a memfd"""

    def make(self):
        self.inlet = self.outlet = memfd(self.maker)


class MappedMemfd(SharedMapping):
    """a mapping of a memfd"""

    def make(self):
        self.inlet = self.outlet = memfd(self.maker, self.content)


class SecretMemory(SharedMapping):
    """a mapping of a memfd_secret"""

    def make(self):
        self.inlet = self.outlet = self.maker.call("memfd_secret", 0)
        self.maker.call("ftruncate", self.inlet, PAGE)


class SystemVMemory(SharedMapping):
    """System V shared memory"""

    def make(self):
        self.segment = self.maker.call("shmget", IPC_PRIVATE, PAGE, 0o666)
        self.undo.callback(self.maker.call, "shmctl", self.segment, IPC_RMID, None)

    def open_sender(self):
        self.sent_at = self.sender.call("shmat", self.segment, None, 0)

    def open_receiver(self):
        self.received_at = self.receiver.call("shmat", self.segment, None, SHM_RDONLY)
