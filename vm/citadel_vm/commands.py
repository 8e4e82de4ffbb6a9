# SPDX-License-Identifier: Apache-2.0
"""What can be done in any virtual machine that can start a command."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from .agent import DEFAULT_TIMEOUT, Process, Result, TimeoutExpired, encode
from .console import Console

# A string is for the shell; a sequence is executed as it stands.
CommandLine = str | Sequence[str | Path | int]


def arguments_of(command: CommandLine) -> list[str]:
    return ["sh", "-c", command] if isinstance(command, str) else [*map(str, command)]


class Commands(ABC):
    console: Console
    # Stretches the time-outs of run().
    slowness = 1

    @abstractmethod
    def spawn(
        self,
        command: CommandLine,
        *,
        user: str | int = "root",
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Process:
        """Start a command in the background."""

    def run(
        self,
        command: CommandLine,
        *,
        user: str | int = "root",
        input: str | bytes = b"",
        check: bool = True,
        timeout: float | None = DEFAULT_TIMEOUT,
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        """Run a command to its end. Unless check is false, it has to succeed."""
        timeout = timeout and timeout * self.slowness
        process = self.spawn(command, user=user, cwd=cwd, env=env)
        try:
            process.write(input, timeout)
            process.close_stdin()
            result = process.wait(timeout)
        except TimeoutExpired:
            process.kill()
            raise
        finally:
            self.console.check()
        return result.check() if check else result

    def write(
        self, path: str | Path, content: str | bytes, *, user: str | int = "root", mode: int = 0
    ) -> None:
        """Write a file as an unlabelled process, in a folder that exists."""
        script = 'cat >"$0"' + (f' && chmod {mode:o} "$0"' if mode else "")
        self.run(["sh", "-c", script, path], user=user, input=content)

    def read(self, path: str | Path, *, user: str | int = "root") -> bytes:
        """Read a file as an unlabelled process."""
        return encode(self.run(["cat", "--", path], user=user).stdout)

    def wait_for_port(self, port: int) -> None:
        """Wait until something listens on this TCP port, without connecting to it."""
        listener = f"^ *[0-9]+: [0-9A-F]+:{port:04X} [0:]+ 0A "
        self.run(f"until grep -qE '{listener}' /proc/net/tcp /proc/net/tcp6; do sleep 0.05; done")
