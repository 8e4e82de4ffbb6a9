# SPDX-License-Identifier: Apache-2.0
"""The one way in which verification ends badly."""

MAX_REASON = 1000


class Refusal(Exception):
    """A check failed, or could not be made. The reason may quote hostile input."""

    def __init__(self, check: str, reason: str) -> None:
        line = " ".join(reason.split())[:MAX_REASON]
        self.check = check
        self.reason = "".join(letter if letter.isprintable() else "?" for letter in line)
        super().__init__(f"{self.check}: {self.reason}")
