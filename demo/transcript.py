# SPDX-License-Identifier: Apache-2.0
"""Runs the demo's commands, shows them with their output, and holds them to what was said."""

import os
import sys
import textwrap
from collections.abc import Sequence

from citadel_vm.agent import Process
from citadel_vm.guest import Guest
from citadel_vm.host import Error

BOLD, DIM, RED = "1", "2", "31"


def _print(text: str, style: str = "") -> None:
    if style and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        text = f"\x1b[{style}m{text}\x1b[0m"
    print(text, flush=True)


def _prompt(user: str, command: str) -> None:
    _print(f"{user}{'#' if user == 'root' else '$'} {command}", BOLD)


class Transcript:
    """No command's output may hold the secret, unless the step says that it reveals it."""

    def __init__(self, guest: Guest, secret: str) -> None:
        self.guest = guest
        self._secret = secret

    def say(self, text: str) -> None:
        _print("\n" + textwrap.fill(text, 90, initial_indent="# ", subsequent_indent="# "), DIM)

    def succeeds(self, user: str, command: str, *shows: str) -> None:
        if self._run(user, command, shows):
            raise Error(f"this should have succeeded: {command}")

    def reveals(self, user: str, command: str) -> None:
        self.succeeds(user, command, self._secret)

    def fails(self, user: str, command: str, *shows: str) -> None:
        if not self._run(user, command, shows):
            raise Error(f"this should have failed: {command}")

    def start(self, user: str, command: str, first_line: str = "") -> Process:
        """Leave a command running, once it has printed this line."""
        _prompt(user, f"{command} &")
        process = self.guest.spawn(f"exec 2>&1; exec {command}", user=user)
        if first_line:
            self._show(process.readline(), [first_line])
        return process

    def tell(self, process: Process, line: str, answer: str) -> None:
        """Type a line to a running command, which answers with one."""
        _print(f"> {line}", BOLD)
        process.write(f"{line}\n")
        self._show(process.readline(), [answer])

    def _run(self, user: str, command: str, shows: Sequence[str]) -> int:
        _prompt(user, command)
        result = self.guest.run(f"exec 2>&1; {command}", user=user, check=False)
        self._show(result.stdout, shows)
        if result.status:
            _print(f"[exit status {result.status}]", RED)
        return result.status

    def _show(self, output: str, expected: Sequence[str]) -> None:
        if output:
            _print(output.rstrip("\n"))
        if self._secret in output and self._secret not in expected:
            raise Error("the records got out")
        for text in expected:
            if text not in output:
                raise Error(f"the output should have held: {text}")
