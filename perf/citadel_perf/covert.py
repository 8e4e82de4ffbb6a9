# SPDX-License-Identifier: Apache-2.0
"""How fast a job leaks by the channels that are left open. The work is done by guest/covert.c."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from citadel_vm.host import Error

from .model import Figure, Probe, Reading
from .places import DATA, PROGRAMS, USER, as_user
from .testbed import Testbed

GROUP = "left open"
TAG = "canary"  # USER may add it, and nothing releases it
# Guessing gets half of the bits wrong. Of the 128 or more that are sent, it does as well as this
# less than once in a hundred million tries.
MOST_WRONG = 0.25


@dataclass(frozen=True)
class Channel:
    name: str  # as in guest/senders.c
    kind: str
    choice: str  # what the job chooses
    size: int  # of the secret, in bytes; a quarter of that is still a whole number of rounds
    bound: float | None = None  # in bytes a second

    @property
    def title(self) -> str:
        return f"leak by {self.name}"


CHANNELS = (
    Channel("run", "exit status", "that of `citadel run`, with a new job for each byte", 64),
    Channel("children", "exit status", "those of children that an unlabelled process reaps", 4096),
    Channel("delay", "timing", "how long it runs", 4096),
    Channel("closing", "timing", "which descriptor it closes next", 8192),
    Channel("emptying", "timing", "which pipe it empties next", 16384),
    Channel("cache", "resources", "which pages of a public file are cached", 4096),
    Channel("memory", "resources", "how much memory it reserves", 4096),
    Channel("size", "resources", "the size of a file that the receiver may append to", 4096),
    Channel("opening", "resources", "which public files it has open", 4096),
    Channel("locking", "whole-file locks", "which public file it locks", 128, bound=128),
)
BY_TITLE = {channel.title: channel for channel in CHANNELS}


def wrong_share(sent: bytes, received: bytes) -> float:
    """Of the bits. Raises unless clearly more got through than guessing would give."""
    if len(received) != len(sent):
        raise Error(f"{len(received)} bytes were received for the {len(sent)} that were sent")
    share = (int.from_bytes(sent) ^ int.from_bytes(received)).bit_count() / (8 * len(sent))
    if share > MOST_WRONG:
        raise Error(f"nothing got through: {share:.0%} of the bits are wrong")
    return share


def useful_share(wrong: float) -> float:
    """What an ideal error-correcting code leaves: the capacity of a binary symmetric channel."""
    return 1 + sum(share * math.log2(share) for share in (wrong, 1 - wrong) if share)


def measure(bed: Testbed, channel: Channel, tag: str = TAG) -> Reading:
    size = bed.effort.pick(channel.size, channel.size // 4)
    sent = random.Random(channel.name).randbytes(size)
    folder = f"{DATA}/covert-{bed.new_numbers(1)}"
    secret = f"{folder}/secret"
    bed.guest.run(["install", "-d", "-o", USER, folder])
    bed.guest.write(secret, sent)
    bed.guest.run(["chown", USER, secret])
    bed.configuration.label(bed.guest, secret, tag)
    receiver = [str(PROGRAMS / "covert"), "receive", channel.name, secret, str(size)]
    starter = ["citadel", "run", f"--secrecy={tag}", "--"]
    output = bed.json_of([*as_user(), "env", "-C", folder, *receiver, *starter])
    wrong = wrong_share(sent, bytes.fromhex(output["received"]))
    rate = size * useful_share(wrong) / output["seconds"]
    return Reading(channel.title, rate, "bytes a second", channel.bound, "under", 100 * wrong)


def _read(channel: Channel, bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    yield measure(bed, channel)


PROBES = tuple(Probe(one.title, GROUP, partial(_read, one), seconds=3) for one in CHANNELS)
