# SPDX-License-Identifier: Apache-2.0
"""The firmware's event log. A quote vouches only for its digests, so nothing else is read."""

import hashlib
import io
import struct
from collections.abc import Iterator
from typing import Any

from .errors import Refusal

SIGNATURE = b"Spec ID Event03\0"
SHA256_ID = 0x000B
NO_ACTION = 3  # an event that was logged, but not measured


def _take(stream: io.BytesIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", stream.read(struct.calcsize(f"<{layout}")))


def _sized(stream: io.BytesIO) -> bytes:
    (size,) = _take(stream, "I")
    data = stream.read(size)
    if len(data) != size:
        raise ValueError
    return data


def _events(log: bytes) -> Iterator[tuple[int, bytes]]:
    stream = io.BytesIO(log)
    _take(stream, "28x")
    header = io.BytesIO(_sized(stream))
    signature, count = _take(header, "16s8xI")
    if signature != SIGNATURE:
        raise ValueError
    sizes = dict(_take(header, "HH") for _ in range(count))
    while stream.tell() < len(log):
        register, kind, count = _take(stream, "III")
        digests = {}
        for _ in range(count):
            (algorithm,) = _take(stream, "H")
            digests[algorithm] = stream.read(sizes[algorithm])
        _sized(stream)
        if kind != NO_ACTION:
            yield register, digests[SHA256_ID]


def measurements(log: bytes, register: int, quoted: bytes) -> list[bytes]:
    """All that went into a register, in order, if that leads to the value that was quoted."""
    try:
        found = [digest for number, digest in _events(log) if number == register]
    except (struct.error, KeyError, ValueError) as error:
        raise Refusal("event log", "it is malformed, or has no SHA-256 digests") from error
    value = bytes(len(quoted))
    for digest in found:
        value = hashlib.sha256(value + digest).digest()
    if value != quoted or any(len(digest) != len(quoted) for digest in found):
        raise Refusal(
            "event log",
            f"it does not account for PCR {register}: the log was edited, or something was "
            "measured after the firmware had finished",
        )
    return found
