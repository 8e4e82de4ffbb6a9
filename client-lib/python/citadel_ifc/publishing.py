# SPDX-License-Identifier: Apache-2.0
"""Letting a file out."""

import ctypes

from ._abi import CITADEL_KEY_SIZE
from ._library import call
from ._values import Descriptor, File, Path, c_descriptor, c_key, c_path, opened

_AT_FDCWD = -100


def publish(
    file: File, destination: Path, *, sha256: bytes | None = None, dir_fd: Descriptor | None = None
) -> bytes:
    """Make a logged copy of a file without its secrecy tags, and return the copy's SHA-256.

    The caller needs `remove` on each of those tags, and must have no secrecy tag itself. So for a
    file in a labelled directory, open it with O_PATH inside tagged() and publish the descriptor.
    With `sha256`, other bytes are refused. `destination` is relative to `dir_fd`, and is never
    replaced.
    """
    directory = _AT_FDCWD if dir_fd is None else c_descriptor(dir_fd)
    expected = None if sha256 is None else c_key(sha256, "a SHA-256")
    digest = ctypes.create_string_buffer(CITADEL_KEY_SIZE)
    with opened(file) as fd:
        call("citadel_publish", fd, directory, c_path(destination), expected, digest)
    return digest.raw
