# SPDX-License-Identifier: Apache-2.0
"""What is printed. Any name or line may have come from a hostile job."""

import json
import os
import re
import sys
import time
from typing import Self

# Letters and marks that are drawn as nothing or as a blank, although Python counts them printable.
INVISIBLE = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    r"\U00016fe4\U0001d159\U000e0100-\U000e01ef]"
)


def _is_visible(text: str) -> bool:
    """Not controls, marks that reorder or hide text, odd spaces, or bytes that are not UTF-8."""
    return text.isprintable() and (text.isascii() or not INVISIBLE.search(text))


def _spelt(letter: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in letter.encode(errors="surrogateescape"))


def escape(text: str, allowed: str = "") -> str:
    if _is_visible(text):
        return text
    letters = set(text).difference(allowed)
    return text.translate({ord(c): _spelt(c) for c in letters if not _is_visible(c)})


def escape_lines(data: bytes) -> str:
    return escape(data.decode(errors="surrogateescape"), "\n\t")


def name_of(path: str) -> str:
    """As short as the working folder makes it."""
    try:
        return escape(path.removeprefix(os.getcwd().rstrip("/") + "/"))
    except OSError:
        return escape(path)


def tell(message: str) -> None:
    print("citadel:", escape(message, "\n"), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    tell(f"warning: {message}")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def json_text(text: str) -> str:
    """JSON has escapes of its own, but none for a byte that is not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


class Progress:
    """Shown on standard error: every second on a terminal, and otherwise every ten seconds."""

    def __init__(self, action: str, files: int, size: int) -> None:
        self.files = self.size = 0
        self._action, self._all_files, self._all_size = action, files, size
        self._on_terminal = os.isatty(2)
        self._last = time.monotonic()
        self._shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        if self._shown and self._on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def add(self, files: int = 0, size: int = 0) -> None:
        self.files += files
        self.size += size
        if time.monotonic() - self._last < (1 if self._on_terminal else 10):
            return
        self._last, self._shown = time.monotonic(), True
        line = (
            f"citadel: {self._action}: {self.files:,} of {self._all_files:,} files,"
            f" {self.size >> 20:,} of {self._all_size >> 20:,} MiB"
        )
        print(f"\r{line}\x1b[K" if self._on_terminal else f"{line}\n", end="", file=sys.stderr)
        sys.stderr.flush()
