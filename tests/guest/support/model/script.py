# SPDX-License-Identifier: Apache-2.0
"""System calls with their expected outcomes, gathered here and played by player/player.c."""

import errno
import os
import struct
from functools import partial
from itertools import count

from library_calls import delegation_of, encode, error_in
from link_messages import pb
from probes import NUMBERS

FORK, PAUSE = -1, -2
CLONE_PARENT = 0x8000
PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP = 28, 4
# An argument for which any memory will do, and its size.
SCRATCH, SCRATCH_SIZE = b"", 1024
TIMEOUT = 600


class Script:
    def __init__(self, player):
        self.history = []
        self.actor_numbers = count()
        self._player = player
        self._unplayed = bytearray()
        # For each step: how much history came before it, what it is, and what checks its data.
        self._steps = []

    def add(self, actor, name, arguments=(), error=None, check=None):
        """An argument is an integer, bytes, text, or an Actor for its pid."""
        words, data, offsets, pids = [0] * 6, b"", 0, 0
        for i, value in enumerate(arguments):
            if isinstance(value, Actor):
                words[i], pids = value.number, pids | 1 << i
            elif isinstance(value, int):
                words[i] = value
            else:
                words[i], offsets = len(data), offsets | 1 << i
                data += value if isinstance(value, bytes) else os.fsencode(value) + b"\0"
        header = (actor, NUMBERS.get(name, name), getattr(errno, error) if error else 0)
        self._unplayed += struct.pack(
            "6i7q", *header, offsets, pids, bool(check), len(data), *words
        )
        self._unplayed += data
        self._steps.append((len(self.history), f"{name} by actor {actor}", error, check))

    def play(self):
        """Play what has been added. A failure ends the history where it happened."""
        self.add(0, PAUSE)
        self._player.write(bytes(self._unplayed), TIMEOUT)
        self._unplayed.clear()
        while line := self._player.readline(TIMEOUT):
            index, value, data = line.split(" ")
            known, step, expected, check = self._steps[int(index)]
            try:
                assert errno.errorcode.get(-int(value)) == expected, step
                check(bytes.fromhex(data))
            except AssertionError:
                del self.history[known:]
                raise


def _check_reply(expected_error, expected_label, expected_number, data):
    reply = pb.Reply.FromString(data)
    result = pb.Result.FromString(reply.body)
    assert error_in(data) == expected_error, reply.reason.decode() or result.message
    assert reply.delegation == expected_number
    if expected_label is not None:
        assert {*result.label.secrecy, *result.label.integrity} == expected_label


def _check_blank(expected, data):
    mode, uid = struct.unpack("24x2I112x", data[-144:])
    assert ((mode & 0o7777, uid) == (0, 65534)) == expected


def _difference(old, new):
    return pb.Call(change=pb.ChangeCall(add=sorted(new - old), remove=sorted(old - new)))


class Actor:
    """A process of the player's. `error` is always the name of the one expected, or None."""

    def __init__(self, script, fds, device):
        self.number = next(script.actor_numbers)
        self._script, self._fds, self._device = script, {*fds}, device

    @classmethod
    def first(cls, script):
        """It and its descendants keep root's capabilities, so that only Citadel refuses them."""
        actor = cls(script, range(3), None)
        actor.call("prctl", PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP)
        actor._device = actor.open("/dev/citadel", os.O_RDWR)
        return actor

    def call(self, name, *arguments, error=None):
        self._script.add(self.number, name, arguments, error)

    def fork(self, *, sibling):
        self.call(FORK, CLONE_PARENT if sibling else 0)
        return Actor(self._script, self._fds, self._device)

    def become(self, uid, gid, groups=()):
        self.call("setgroups", len(groups), struct.pack(f"{len(groups)}I", *groups))
        self.call("setresgid", gid, gid, gid)
        self.call("setresuid", uid, uid, uid)

    def new_fd(self):
        """The descriptor that the latest call gives, which is always the lowest that is free."""
        fd = next(number for number in count() if number not in self._fds)
        self._fds.add(fd)
        return fd

    def open(self, path, flags, error=None):
        self.call("open", path, flags, 0o666, error=error)
        return None if error else self.new_fd()

    def stat(self, path, error, *, blank):
        check = None if error else partial(_check_blank, blank)
        self._script.add(self.number, "stat", (path, SCRATCH), error, check)

    def socket(self, family, kind):
        self.call("socket", family, kind, 0)
        return self.new_fd()

    def close(self, fd):
        self.call("close", fd)
        self._fds.remove(fd)

    def _request(self, action, call=None, error=None, label=None, number=0, **fields):
        message = encode(action, call, **fields)
        self.call("write", self._device, message, len(message))
        check = partial(_check_reply, error, label, number)
        self._script.add(self.number, "read", (self._device, SCRATCH, SCRATCH_SIZE), check=check)

    def change(self, old, new, error=None):
        self._request(pb.ACTION_CHANGE, _difference(old, new), error)

    def strip(self):
        self._request(pb.ACTION_CHANGE, strip=True)

    def create_tag(self, name, error):
        self._request(pb.ACTION_CALL, pb.Call(create=pb.CreateCall(name=name)), error)

    def delegate(self, receiver, privilege, tag, number, error):
        """`number` is the one that it should get if it is allowed."""
        self.call("pidfd_open", receiver, 0)
        fd, call = self.new_fd(), delegation_of(tag, privilege)
        self._request(pb.ACTION_DELEGATE, call, error, number=0 if error else number, fd=fd)
        self.close(fd)

    def take_back(self, number, error):
        call = pb.Call(take_back=pb.TakeBackCall())
        self._request(pb.ACTION_TAKE_BACK, call, error, delegation=number)

    def relabel(self, fd, old, new, error=None):
        self._request(pb.ACTION_RELABEL, _difference(old, new), error, fd=fd)

    def check_label(self, label, fd=None):
        """Of this process, or of a descriptor."""
        action = pb.ACTION_CALL if fd is None else pb.ACTION_DESCRIBE
        self._request(action, pb.Call(describe=pb.DescribeCall()), label=label, fd=fd)
