# SPDX-License-Identifier: Apache-2.0
"""Python's values as C's, and back. ctypes would silently cut what does not fit."""

import ctypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from typing import Any, Protocol

from ._abi import CITADEL_KEY_SIZE
from .errors import error_for, invalid


class HasFileno(Protocol):
    def fileno(self) -> int: ...


Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Descriptor = int | HasFileno
File = Path | Descriptor
# A string is one name, not a sequence of letters.
Names = str | Iterable[str]


def _without_nul(value: bytes) -> bytes:
    if b"\0" in value:
        raise invalid("a name, path or token cannot hold a NUL")
    return value


def c_text(text: str) -> bytes:
    return _without_nul(text.encode(errors="surrogateescape"))


def c_path(path: Path) -> bytes:
    return _without_nul(os.fsencode(path))


def c_names(names: Names) -> ctypes.Array[ctypes.c_char_p]:
    items = [c_text(name) for name in ([names] if isinstance(names, str) else names)]
    return (ctypes.c_char_p * (len(items) + 1))(*items)


def c_key(key: bytes, what: str) -> bytes:
    if len(key) != CITADEL_KEY_SIZE:
        raise invalid(f"{what} is {CITADEL_KEY_SIZE} bytes, not {len(key)}")
    return bytes(key)


def c_number(number: int, bits: int, what: str) -> int:
    if not 0 <= number < 1 << bits:
        raise invalid(f"{what} cannot be {number}")
    return number


def c_descriptor(file: Descriptor) -> int:
    return c_number(file if isinstance(file, int) else file.fileno(), 31, "a descriptor")


@contextmanager
def opened(file: File, *, follow_symlinks: bool = True) -> Iterator[int]:
    """A descriptor for the file. A path is opened with O_PATH, which needs no leave to read."""
    if not isinstance(file, str | bytes | os.PathLike):
        yield c_descriptor(file)
        return
    path = c_path(file)
    try:
        fd = os.open(path, os.O_PATH | (0 if follow_symlinks else os.O_NOFOLLOW))
    except OSError as error:
        reason = f"cannot reach {os.fsdecode(path)}: {error.strerror}"
        raise error_for(error.errno or 0, reason) from None
    try:
        yield fd
    finally:
        os.close(fd)


def text_of(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def texts_of(strings: Any) -> Iterator[str]:
    return map(text_of, takewhile(lambda item: item is not None, (strings[i] for i in count())))


def items_of(pointers: Any) -> Iterator[Any]:
    return (item.contents for item in takewhile(bool, (pointers[i] for i in count())))


def key_of(pointer: Any) -> bytes:
    return ctypes.string_at(pointer, CITADEL_KEY_SIZE)


def bytes_of(pointer: Any) -> bytes:
    return ctypes.string_at(pointer.contents.data, pointer.contents.size)
