# SPDX-License-Identifier: Apache-2.0
"""Bounded reads and atomic writes."""

import os
import tempfile
from pathlib import Path

from .errors import Refusal

MAX_INPUT = 1 << 20


def read_if_present(path: Path, check: str, limit: int = MAX_INPUT) -> bytes | None:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Refusal(check, f"cannot read {path}: {error.strerror}") from error
    if len(content) > limit:
        raise Refusal(check, f"{path} is larger than {limit >> 20} MiB")
    return content


def read(path: Path, check: str, limit: int = MAX_INPUT) -> bytes:
    content = read_if_present(path, check, limit)
    if content is None:
        raise Refusal(check, f"{path} does not exist")
    return content


def replace(path: Path, text: str, check: str) -> None:
    """Even after a crash, the file holds all of its old text or all of the new. Its mode is 600."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise Refusal(check, f"cannot write {path}: it is not a regular file")
    try:
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with open(descriptor, "w", encoding="ascii") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
            os.replace(temporary, path)
        except BaseException:
            os.unlink(temporary)
            raise
        _sync_folder(path.parent)
    except OSError as error:
        raise Refusal(check, f"cannot write {path}: {error.strerror}") from error


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
