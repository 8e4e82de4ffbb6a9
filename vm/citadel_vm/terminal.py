# SPDX-License-Identifier: Apache-2.0
"""A person at a machine's serial line, where a getty waits."""

import re
import socket
import time

from .agent import TimeoutExpired
from .host import Error

LOGIN = "debian login: "
PROMPT = r"@debian:\S*[$#] "


class Terminal:
    def __init__(self, line: socket.socket, timeout: float) -> None:
        self._line = line
        self._timeout = timeout
        self._unread = ""

    def close(self) -> None:
        self._line.close()

    def type(self, text: str) -> None:
        self._line.sendall(f"{text}\r".encode())

    def expect(self, pattern: str) -> str:
        """Take what is shown, up to and including the first match."""
        deadline = time.monotonic() + self._timeout
        while not (found := re.search(pattern, self._unread)):
            self._line.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                data = self._line.recv(4096)
            except TimeoutError:
                raise TimeoutExpired(f"no {pattern!r} on the terminal:\n{self._unread}") from None
            if not data:
                raise Error(f"the terminal hung up before {pattern!r}:\n{self._unread}")
            self._unread += data.decode(errors="replace")
        taken, self._unread = self._unread[: found.end()], self._unread[found.end() :]
        return taken

    def give_password(self, user: str, password: str) -> None:
        self.expect(LOGIN)
        self.type(user)
        self.expect("Password: ")
        self.type(password)

    def try_to_log_in(self, user: str, password: str) -> bool:
        """Returns False if the login prompt comes back, as it does when login(1) times out."""
        self.give_password(user, password)
        return bool(re.search(PROMPT, self.expect(f"{PROMPT}|(?={LOGIN})")))

    def log_in(self, user: str, password: str) -> None:
        if not self.try_to_log_in(user, password):
            raise Error(f"{user} could not log in")

    def run(self, command: str) -> str:
        """Returns what the shell showed after the command's own echo."""
        self.type(command)
        return self.expect(PROMPT).partition("\n")[2]

    def log_out(self) -> None:
        self.type("exit")
