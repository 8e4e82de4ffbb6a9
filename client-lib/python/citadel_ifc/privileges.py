# SPDX-License-Identifier: Apache-2.0
"""Handing privileges over, taking them back and giving them up."""

import ctypes
from dataclasses import dataclass
from enum import Enum
from typing import Self

from . import _abi
from ._library import call
from ._values import Descriptor, c_descriptor, c_number, c_text


class Privilege(Enum):
    ADD = 0
    REMOVE = 1
    CREATE = 2


@dataclass(frozen=True, slots=True)
class Delegation:
    """A privilege that this process gave. A `with` block takes it back at the end."""

    number: int

    def take_back(self) -> None:
        """End it, and all that was passed on from it. Labels that were taken on meanwhile stay.

        Doing so twice is harmless. It takes `remove` on any secrecy tag taken on since giving.
        """
        call("citadel_take_back", c_number(self.number, 64, "a delegation's number"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.take_back()


def delegate(pidfd: Descriptor, tag: str, privilege: Privilege) -> Delegation:
    """Hand a privilege to a process, if data may flow there. os.pidfd_open() gives a pidfd.

    The receiver keeps it across exec and may pass it on, but its children do not get it. A caller
    that is less secret than the receiver is not told if the receiver could not take it.
    """
    number = ctypes.c_uint64()
    call("citadel_delegate", c_descriptor(pidfd), c_text(tag), privilege.value, number)
    return Delegation(number.value)


def give_up(*, everything: bool = False) -> None:
    """Give up `remove` on secrecy and `add` on integrity for good, for all descendants too.

    With `everything`, no grant or delegation counts any more. Releases and endorsements still do.
    """
    call("citadel_give_up", _abi.CITADEL_FREEZE if everything else _abi.CITADEL_STRIP)
