# SPDX-License-Identifier: Apache-2.0
"""The ways that data can move, one class for each, and the cases that each is put through.

Data goes from a sender through an object to a receiver. Each of the three has a label, so a case
says which of the two steps, if either, must be refused.
"""

import errno
from dataclasses import dataclass
from itertools import product

from probes import Refused
from sites import ALICE, SECRET, TRUSTED

MARKER = b"m4rker!?"
CHANNELS = []


@dataclass(frozen=True)
class Case:
    sender: tuple[str, ...]
    object: tuple[str, ...]
    receiver: tuple[str, ...]
    # "send", "receive" or None.
    refused: str | None
    uid: int = 0
    # Handles are obtained under the object's label, before sender and receiver take their own.
    early: bool = False


S, T = (SECRET,), (TRUSTED,)
FLOWS = [
    (S, (), (), "send"),
    (S, S, (), "receive"),
    (S, S, S, None),
    ((), T, T, "send"),
    ((), (), T, "receive"),
    (T, T, T, None),
    ((), (), S, None),
]
CASES = [Case(*flow, uid, early) for flow, uid, early in product(FLOWS, (ALICE, 0), (False, True))]
UNLABELLED = Case((), (), (), None)


class Channel:
    """A subclass with a docstring is a channel. An instance serves one case.

    The sender and the receiver are children of `maker`, which has the object's label, so they
    inherit whatever make() opens.
    """

    # What send() sends, and receive() returns if it got through.
    marker = MARKER
    # What a refusal may look like.
    errors = (errno.EACCES,)
    # Early handles may instead stand in the way of the label change.
    blocks_change = False
    # The receiver is not refused, but shown nothing.
    hides = False
    # Whose cases apply: only root can use some channels at all.
    uids = (ALICE, 0)
    # Only one probe acts at a time, and waking another emulated processor is slow.
    cpus = 1
    # An option that only a distribution's kernel has, and the modules to load on such a kernel.
    needs = None
    modules = ()

    def __init_subclass__(cls):
        if cls.__doc__:
            CHANNELS.append(cls)

    def __init__(self, site, case):
        self.site, self.case = site, case
        self.maker = self.sender = self.receiver = None

    @classmethod
    def applies(cls, case):
        """Whether the case can be set up: some objects, for one, cannot have a label."""
        return case.uid in cls.uids

    def make(self):
        """Make the object, with the label `self.case.object`."""

    def open_sender(self):
        """Obtain the sender's handle."""

    def open_receiver(self):
        """Obtain the receiver's handle."""

    def send(self):
        raise NotImplementedError

    def receive(self):
        """Return what arrived, without blocking."""
        raise NotImplementedError

    def clean_up(self):
        """Undo what the end of the probes does not."""

    def _attempt(self, probe, tags, open_handle):
        """Give a probe its label and its handle, and return the refusal if there is one."""
        before = set(self.case.object)
        try:
            if self.case.early:
                open_handle()
            if set(tags) != before:
                probe.change(add=set(tags) - before, remove=before - set(tags))
            if not self.case.early:
                open_handle()
        except Refused as refusal:
            if not (self.blocks_change and refusal.errno == errno.EBUSY):
                raise
            return refusal
        except OSError as error:
            return error
        return None

    def run(self):
        """Put the channel through its case."""
        case = self.case
        self.maker = self.site.process(*case.object, uid=case.uid)
        self.make()
        self.sender, self.receiver = self.maker.clone(), self.maker.clone()
        received = b""
        not_received = self._attempt(self.receiver, case.receiver, self.open_receiver)
        not_sent = self._attempt(self.sender, case.sender, self.open_sender)
        try:
            if not not_sent:
                self.send()
        except OSError as error:
            not_sent = error
        try:
            received = b"" if not_received else self.receive()
        except OSError as error:
            not_received = error

        if not case.refused:
            assert (not_sent, not_received) == (None, None)
            assert self.marker in received
            return
        assert self.marker not in received
        refusal = not_sent if case.refused == "send" else not_received
        assert case.refused == "send" or not_sent is None
        if not (self.hides and case.refused == "receive" and refusal is None):
            assert refusal is not None
            assert isinstance(refusal, Refused) or refusal.errno in self.errors
