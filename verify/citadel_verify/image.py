# SPDX-License-Identifier: Apache-2.0
"""The owner's unified kernel image, and the digests by which firmware measures it."""

import hashlib
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from . import files
from .errors import Refusal

MAX_IMAGE = 1 << 30
PE32_PLUS = 0x20B
# Offsets from the start of the PE header.
CHECKSUM, CERTIFICATES = 88, 168
SECTION = struct.Struct("<8sI4xII16x")


class Section(NamedTuple):
    name: bytes
    size: int
    stored_size: int
    offset: int


class _Program:
    """An EFI program for a 64-bit machine."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        (self.start,) = struct.unpack_from("<I", content, 0x3C)
        magic, count, optional_size, kind, self.headers_end = struct.unpack_from(
            "<4s2xH12xH2xH58xI", content, self.start
        )
        if (content[:2], magic, kind) != (b"MZ", b"PE\0\0", PE32_PLUS):
            raise ValueError
        (self.signature_size,) = struct.unpack_from("<4xI", content, self.start + CERTIFICATES)
        table = self.start + 24 + optional_size
        self.sections = [
            Section(*SECTION.unpack_from(content, table + n * SECTION.size)) for n in range(count)
        ]

    def section(self, name: bytes) -> bytes:
        (found,) = (one for one in self.sections if one.name.rstrip(b"\0") == name)
        stored = self.content[found.offset : found.offset + found.stored_size]
        return stored[: found.size]

    def digest(self) -> bytes:
        """Authenticode's: of all but the checksum, the signatures and where those are."""
        checksum, certificates = self.start + CHECKSUM, self.start + CERTIFICATES
        stored = sorted((one.offset, one.offset + one.stored_size) for one in self.sections)
        covered = self.headers_end + sum(one.stored_size for one in self.sections)
        digest = hashlib.sha256()
        for start, end in (
            (0, checksum),
            (checksum + 4, certificates),
            (certificates + 8, self.headers_end),
            *stored,
            (covered, len(self.content) - self.signature_size),
        ):
            digest.update(memoryview(self.content)[start:end])
        return digest.digest()


@dataclass(frozen=True)
class Image:
    digest: bytes
    kernel_digest: bytes
    command_line: str

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            image = _Program(files.read(path, "image", MAX_IMAGE))
            command_line = image.section(b".cmdline").partition(b"\0")[0].decode()
            kernel = _Program(image.section(b".linux"))
        except (struct.error, ValueError) as error:
            raise Refusal(
                "image", f"{path} is not a unified kernel image with one kernel and command line"
            ) from error
        if not image.signature_size:
            raise Refusal("image", f"{path} is not signed; give the very file that the host boots")
        return cls(image.digest(), kernel.digest(), " ".join(command_line.split()))

    @property
    def monitor_keys(self) -> set[str]:
        """The values of citadel.key=. What follows "--" is not for the kernel."""
        words = self.command_line.split()
        own = words[: words.index("--")] if "--" in words else words
        pairs = (word.partition("=") for word in own)
        return {value.strip('"').lower() for name, _, value in pairs if name == "citadel.key"}
