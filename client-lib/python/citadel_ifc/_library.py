# SPDX-License-Identifier: Apache-2.0
"""Loading libcitadel-ifc, and calling it."""

import ctypes
import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from ._abi import PROTOTYPES
from .errors import NoLibraryError, error_for

SONAME = "libcitadel-ifc.so.0"

_Result = TypeVar("_Result", bound=ctypes.Structure)


@cache
def _functions() -> dict[str, Any]:
    path = os.environ.get("CITADEL_IFC_LIBRARY") or SONAME
    try:
        library = ctypes.CDLL(path, use_errno=True)
        functions = {name: library[name] for name in PROTOTYPES}
    except (OSError, AttributeError) as error:
        reason = f"{error}; install {SONAME}, or set CITADEL_IFC_LIBRARY to its path"
        raise NoLibraryError(errno.ELIBACC, reason) from None
    for name, (returned, *parameters) in PROTOTYPES.items():
        prototype: Any = functions[name]
        prototype.restype, prototype.argtypes = returned, parameters
    return functions


def call(name: str, *arguments: object) -> None:
    functions = _functions()
    if functions[name](*arguments) < 0:
        number = ctypes.get_errno()
        raise error_for(number, functions["citadel_reason"]().decode(errors="backslashreplace"))


@contextmanager
def result(kind: type[_Result], name: str, *arguments: object) -> Iterator[_Result]:
    """Call a function whose last parameter gets a result, which lives as long as the block."""
    pointer = ctypes.POINTER(kind)()
    try:
        call(name, *arguments, ctypes.byref(pointer))
        yield pointer.contents
    finally:
        _functions()["citadel_free"](pointer)
