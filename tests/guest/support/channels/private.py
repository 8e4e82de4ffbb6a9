# SPDX-License-Identifier: Apache-2.0
"""What a labelled process may do because it does it out of sight.

The sender is never refused. A receiver that lacks its tags must find nothing.
"""

import errno
import socket
import struct

from file_calls import read_all
from probes import Buffer
from tasks import CLONE_NEWNS, CLONE_NEWUTS

from .ipc import IPC_CREAT, IPC_RMID
from .scopes import SecrecyOnly

NUMBER = 27182818


# The object is the sender's own, and so has its label.
class Unseen(SecrecyOnly):
    hides = True
    errors = (errno.ENOENT, errno.EACCES, errno.EPERM)

    @classmethod
    def applies(cls, case):
        return super().applies(case) and case.sender == case.object and not case.early


class Key(Unseen):
    """the key of a System V message queue"""

    marker = b"found"
    queue = None

    def send(self):
        self.queue = self.sender.call("msgget", NUMBER, IPC_CREAT | 0o666)

    def receive(self):
        self.receiver.call("msgget", NUMBER, 0)
        return self.marker

    def clean_up(self):
        if self.queue is not None:
            self.sender.call("msgctl", self.queue, IPC_RMID, None)


class RoutingSocketGroups(Unseen):
    """the groups of a routing socket, in /proc/net/netlink"""

    marker = b" 00000511 "

    def send(self):
        fd = self.sender.call("socket", socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self.sender.call("bind", fd, struct.pack("HHII", socket.AF_NETLINK, 0, 0, 0x511), 12)

    def receive(self):
        return read_all(self.receiver, "/proc/net/netlink")


class OwnMount(Unseen):
    """the source of a mount in a namespace of the sender's, through /proc"""

    uids = (0,)

    def send(self):
        self.sender.call("unshare", CLONE_NEWNS)
        self.sender.call("mount", self.marker.decode(), "/mnt", "tmpfs", 0, None)

    def receive(self):
        return read_all(self.receiver, f"/proc/{self.sender.pid}/mounts")


class OwnTmpfs(OwnMount):
    """a name in the root of a tmpfs that the sender mounted, through /proc"""

    def send(self):
        super().send()
        self.sender.call("mkdir", f"/mnt/{self.marker.decode()}", 0o777)

    def receive(self):
        self.receiver.open(f"/proc/{self.sender.pid}/root/mnt/{self.marker.decode()}")
        return self.marker


class OwnHostName(Unseen):
    """the host name in a namespace of the sender's, by entering that"""

    uids = (0,)

    @classmethod
    def applies(cls, case):
        return super().applies(case) and (case.refused or case.sender == case.receiver)

    def send(self):
        self.sender.call("unshare", CLONE_NEWUTS)
        self.sender.call("sethostname", self.marker, len(self.marker))

    def receive(self):
        names = Buffer(6 * 65)
        self.receiver.call(
            "setns", self.receiver.call("pidfd_open", self.sender.pid, 0), CLONE_NEWUTS
        )
        self.receiver.call("uname", names)
        return names.data
