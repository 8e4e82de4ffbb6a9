# SPDX-License-Identifier: Apache-2.0
"""Where the host may dial for a box. The verdicts are those of judge/main.c."""

import socket
import subprocess
import threading
from pathlib import Path
from typing import NamedTuple

from citadel_vm.host import Error

from . import places

EXIT_REFUSED = 1
MAX_ADDRESSES = 32
MAX_AT_ONCE = 4


class Place(NamedTuple):
    port: int
    # Empty for an address that a `connect:` row names.
    name: str
    address: str = ""


class Refused(Error):
    """The policy does not allow it. Any other error says nothing of the policy."""


class Judge:
    def __init__(self, bundle: Path) -> None:
        self._bundle, self._program = bundle, places.PROGRAMS / "judge"
        self._turns = threading.Semaphore(MAX_AT_ONCE)

    def _ask(self, place: Place, *addresses: str) -> list[str]:
        command = [str(self._program), str(self._bundle), str(place.port), place.name, *addresses]
        try:
            with self._turns:
                result = subprocess.run(command, capture_output=True, check=False)
        except OSError as error:
            raise Error(f"its check of the policy failed: {error}") from None
        if result.returncode == EXIT_REFUSED:
            raise Refused("no row allows it")
        if result.returncode:
            said = result.stderr.decode(errors="replace").strip() or f"status {result.returncode}"
            raise Error(f"its check of the policy failed: {said}")
        return result.stdout.decode().split()

    def check(self, place: Place) -> None:
        """For a place that has its address."""
        if not self._ask(place, place.address):
            raise Refused("no row allows it")

    def addresses(self, place: Place) -> list[str]:
        """At least one. A name is looked up only once it is known to be allowed."""
        if not place.name:
            self.check(place)
            return [place.address]
        if fixed := self._ask(place):
            return fixed
        answers = socket.getaddrinfo(place.name.encode(), None, type=socket.SOCK_STREAM)
        found = [str(answer[4][0]) for answer in answers[:MAX_ADDRESSES]]
        if allowed := self._ask(place, *found):
            return allowed
        raise Refused(f"it is at {found[0]}, which is not public, and no row of hosts allows that")
