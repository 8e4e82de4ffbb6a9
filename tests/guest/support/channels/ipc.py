# SPDX-License-Identifier: Apache-2.0
"""System V queues and semaphores, POSIX queues, and keys."""

import errno
import os
import struct

from file_calls import read_all
from probes import Buffer
from tasks import CLONE_NEWIPC

from . import MARKER, Channel
from .scopes import Namespaced, Public, SecrecyOnly

IPC_PRIVATE, IPC_CREAT, IPC_NOWAIT = 0, 0o1000, 0o4000
IPC_RMID, IPC_SET, IPC_STAT = 0, 1, 2
GETVAL, SETVAL = 12, 16
KEYCTL_JOIN_SESSION_KEYRING, KEYCTL_UPDATE, KEYCTL_SEARCH, KEYCTL_READ = 1, 2, 10, 11
SESSION_KEYRING = -3


class MessageQueue(Channel):
    """a System V message queue"""

    queue = None

    def make(self):
        self.queue = self.maker.call("msgget", IPC_PRIVATE, 0o666)

    def send(self):
        self.sender.call("msgsnd", self.queue, struct.pack("q8s", 1, MARKER), 8, IPC_NOWAIT)

    def receive(self):
        message = Buffer(16)
        self.receiver.call("msgrcv", self.queue, message, 8, 0, IPC_NOWAIT)
        return message.data

    def clean_up(self):
        if self.queue is not None:
            self.maker.call("msgctl", self.queue, IPC_RMID, None)


class MessageQueueGroup(MessageQueue):
    """the group of a System V message queue"""

    marker = b" 31415 "

    def send(self):
        state = struct.pack("iIIIII64xQ24x", 0, self.case.uid, int(self.marker), 0, 0, 0o666, 64)
        self.sender.call("msgctl", self.queue, IPC_SET, state)

    def receive(self):
        state = Buffer(120)
        self.receiver.call("msgctl", self.queue, IPC_STAT, state)
        return b" %d " % state.unpack("8xI")


class MessageQueueListing(SecrecyOnly, MessageQueueGroup):
    """the group of a System V message queue, in /proc/sysvipc"""

    hides = True

    def receive(self):
        return read_all(self.receiver, "/proc/sysvipc/msg")


class Semaphore(Channel):
    """the value of a System V semaphore"""

    marker = b"31415"
    semaphores = None

    def make(self):
        self.semaphores = self.maker.call("semget", IPC_PRIVATE, 1, 0o666)

    def send(self):
        self.sender.call("semctl", self.semaphores, 0, SETVAL, int(self.marker))

    def receive(self):
        return b"%d" % self.receiver.call("semctl", self.semaphores, 0, GETVAL, 0)

    def clean_up(self):
        if self.semaphores is not None:
            self.maker.call("semctl", self.semaphores, 0, IPC_RMID, 0)


class SemaphoreOperation(Semaphore):
    """raising a System V semaphore, and waiting for it to be zero"""

    def operate(self, probe, change):
        probe.call("semop", self.semaphores, struct.pack("Hhh", 0, change, IPC_NOWAIT), 1)

    def send(self):
        self.operate(self.sender, 1)

    def receive(self):
        try:
            self.operate(self.receiver, 0)
        except BlockingIOError:
            return self.marker
        return b""


class PosixQueue(Namespaced):
    """a POSIX message queue"""

    def enter_namespace(self):
        self.maker.call("unshare", CLONE_NEWIPC)

    def make(self):
        super().make()
        self.name = f"queue{self.site.unique()}"
        self.maker.call("mq_open", self.name, os.O_CREAT | os.O_RDWR, 0o666, self.attributes())

    @staticmethod
    def attributes():
        return struct.pack("4q32x", 0, 1, len(MARKER), 0)

    def open_sender(self):
        self.inlet = self.sender.call("mq_open", self.name, os.O_WRONLY | os.O_NONBLOCK)

    def open_receiver(self):
        self.outlet = self.receiver.call("mq_open", self.name, os.O_RDONLY | os.O_NONBLOCK)

    def send(self):
        self.sender.call("mq_timedsend", self.inlet, MARKER, len(MARKER), 0, None)

    def receive(self):
        message = Buffer(len(MARKER))
        self.receiver.call("mq_timedreceive", self.outlet, message, len(MARKER), None, None)
        return message.data

    def clean_up(self):
        self.maker.error("mq_unlink", self.name)


class PosixQueueLength(PosixQueue):
    """how many messages a POSIX queue holds"""

    marker = b"1"

    def receive(self):
        attributes = Buffer(64)
        self.receiver.call("mq_getsetattr", self.outlet, None, attributes)
        return b"%d" % attributes.unpack("24xq")


class PosixQueueName(Public):
    """the name of a POSIX message queue"""

    def send(self):
        self.sender.call("mq_open", MARKER.decode(), os.O_CREAT, 0o666, PosixQueue.attributes())

    def receive(self):
        self.receiver.call("mq_open", MARKER.decode(), os.O_RDONLY)
        return MARKER

    def clean_up(self):
        self.site.root.error("mq_unlink", MARKER.decode())


class NewKey(Public):
    """a key added to a shared keyring"""

    def make(self):
        self.maker.call("keyctl", KEYCTL_JOIN_SESSION_KEYRING, None)

    def add(self, probe, payload):
        return probe.call("add_key", "user", "note", payload, len(payload), SESSION_KEYRING)

    def find(self):
        return self.receiver.call("keyctl", KEYCTL_SEARCH, SESSION_KEYRING, "user", "note", 0)

    def send(self):
        self.add(self.sender, MARKER)

    def receive(self):
        payload = Buffer(8)
        self.receiver.call("keyctl", KEYCTL_READ, self.find(), payload, 8)
        return payload.data


class UpdatedKey(NewKey):
    """the payload of a key that both know by number"""

    # KEYCTL_READ reports any failure to look a key up as its absence.
    errors = (errno.EACCES, errno.ENOKEY)

    def make(self):
        super().make()
        self.key = self.add(self.maker, b"nothing")

    def find(self):
        return self.key

    def send(self):
        self.sender.call("keyctl", KEYCTL_UPDATE, self.key, MARKER, len(MARKER))


class RequestedKey(NewKey):
    """the description that request_key hands to its upcall"""

    def make(self):
        super().make()
        self.marker = b"wanted-%d:" % self.site.unique()

    def send(self):
        try:
            self.sender.call("request_key", "user", self.marker[:-1] + b"\0", "", SESSION_KEYRING)
        except OSError as error:
            # Nothing answers the upcall, which leaves a negative key.
            if error.errno not in (errno.ENOKEY, errno.ENOENT):
                raise

    def receive(self):
        return read_all(self.receiver, "/proc/keys").replace(b"\n", b":")
