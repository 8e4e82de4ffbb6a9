# SPDX-License-Identifier: Apache-2.0
"""What the channels through files and directories have in common."""

import os
from contextlib import ExitStack

from file_calls import filled, pread
from sites import TRUSTED

from . import MARKER, Channel

NAME = MARKER.decode()


def secrecy_on_receipt(cls, case):
    """An `applies` for what is like traversal, which is checked for secrecy only."""
    return case.uid in cls.uids and (TRUSTED in case.object or TRUSTED not in case.receiver)


class Stored(Channel):
    inside = "/srv"

    def __init__(self, site, case):
        super().__init__(site, case)
        self.undo = ExitStack()

    def clean_up(self):
        self.undo.close()

    def owned(self, path, tags):
        """Give a new file or directory to the case's user, and label it."""
        if self.case.uid:
            self.site.root.call("lchown", path, self.case.uid, self.case.uid)
        if tags:
            self.site.root.relabel(path, add=tags)
        return path

    def new_file(self, tags, content=b""):
        return self.owned(self.site.file(content=content, inside=self.inside), tags)

    def new_directory(self, tags):
        return self.owned(self.site.directory(inside=self.inside), tags)


class File(Stored):
    # The object is a file, which is written through `inlet` and read through `outlet`.
    content = b""

    def make(self):
        self.path = self.new_file(self.case.object, self.content)

    def open_sender(self):
        self.inlet = self.sender.open(self.path, os.O_WRONLY)

    def open_receiver(self):
        self.outlet = self.receiver.open(self.path)

    def send(self):
        self.sender.write(self.inlet, self.marker)

    def receive(self):
        return pread(self.receiver, self.outlet)


class Directory(Stored):
    # The object is a directory, in which a name is made and listed.

    def make(self):
        self.path = self.new_directory(self.case.object)
        self.named = f"{self.path}/{NAME}"

    def open_receiver(self):
        self.outlet = self.receiver.open(self.path, os.O_DIRECTORY)

    def send(self):
        self.sender.open(self.named, os.O_WRONLY | os.O_CREAT)

    def receive(self):
        # Btrfs and overlayfs list what was there at the open, or else at the last seek.
        self.receiver.error("lseek", self.outlet, 0, os.SEEK_SET)
        return filled(self.receiver, "getdents64", self.outlet)
