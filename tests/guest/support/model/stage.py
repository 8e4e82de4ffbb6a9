# SPDX-License-Identifier: Apache-2.0
"""The labelled directories, files and sockets with which an episode starts."""

import os
import socket
import struct
from itertools import count

from . import policies
from .rules import UNLABELLED, Name, Object
from .script import Actor


class Stage:
    """`number` sets it apart from earlier ones in the same guest."""

    def __init__(self, script, number):
        self.number = number
        self.top = Name(None, f"/srv/stage{number}", Object(UNLABELLED, is_directory=True))
        self.ports = [10000 + 3 * (number % 5000) + i for i in range(3)]
        self.trees = [
            Name(
                self.top,
                destination.rpartition("/")[2],
                Object(UNLABELLED, destination, is_directory=True),
            )
            for destination in policies.TREES
        ]
        self.names = [*self.trees]
        self._numbers = count()
        self.keeper = Actor.first(script)
        for name in (self.top, *self.trees):
            self.keeper.call("mkdir", str(name), 0o777)
        self.keeper.become(policies.KEEPER, policies.KEEPER)

    def furnish(self, random_label):
        """Needs a policy to be in force, which in turn needs the trees."""
        for tree in self.trees:
            files = [self.new_name(tree, Object(UNLABELLED)) for _ in range(2)]
            self.names += files
            for name in files:
                self.keeper.call("mknod", str(name), 0o666)
            for name in (*files, tree):
                name.file.label = random_label()
                fd = self.keeper.open(str(name), os.O_PATH)
                self.keeper.relabel(fd, UNLABELLED, name.file.label)
                self.keeper.close(fd)
        self.streams = [
            self._serve(destination, random_label()) for destination in policies.STREAMS
        ]
        self.servers = [self._serve(destination, UNLABELLED) for destination in policies.SERVERS]
        self.datagrams = [
            self._serve(destination, random_label(), socket.SOCK_DGRAM)
            for destination in policies.DATAGRAMS
        ]

    def new_name(self, parent, file):
        return Name(parent, f"n{next(self._numbers)}", file)

    def new_tag(self, family):
        return family.replace("*", f"s{self.number}n{next(self._numbers)}")

    def new_socket(self, actor, destination, kind=socket.SOCK_STREAM):
        """A new socket of the right family, and the destination's sockaddr with its length."""
        last = destination.format(stage=self.top, ports=self.ports).rpartition(":")[2]
        if last.isdecimal():
            family = socket.AF_INET
            rest = struct.pack("!H4s8x", int(last), socket.inet_aton("127.0.0.1"))
        else:
            family, rest = socket.AF_UNIX, last.encode()
        address = struct.pack("H", family) + rest
        return actor.socket(family, kind), (address, len(address))

    def _serve(self, destination, label, kind=socket.SOCK_STREAM):
        self.keeper.change(UNLABELLED, label)
        fd, address = self.new_socket(self.keeper, destination, kind)
        self.keeper.call("bind", fd, *address)
        if kind == socket.SOCK_STREAM:
            self.keeper.call("listen", fd, 1024)
        self.keeper.change(label, UNLABELLED)
        return Object(label, destination)
