# SPDX-License-Identifier: Apache-2.0
"""What bringing files in and showing them must know of git's own folder.

Even `git status` rewrites the index, so both sides often change it. An index that is left with
another commit makes the next commit undo that one, so it goes with the side that moved HEAD.
"""

import os
import re
from contextlib import suppress

from . import files
from .porter import MAX_PATH

INDEX = re.compile(r"/\.git/((modules|worktrees)/.+/)?index\Z")
STORE = re.compile(
    r"(.*/\.git)/(modules/.+/)?"
    r"(index|objects/([0-9a-f]{2}(/[0-9a-f]{38,62})?|pack/pack-[0-9a-f]+\.[a-z]+))"
)


def is_index(path: str) -> bool:
    return path.endswith("/index") and bool(INDEX.search(path))


def store_of(path: str) -> str | None:
    """Its `.git`, if the path is an index or holds objects, which nobody can read in a diff."""
    return found[1] if (found := STORE.fullmatch(path)) else None


def holds_history(path: str) -> bool:
    return bool(store_of(path)) and not is_index(path)


def head_files(index: str) -> list[str]:
    """The files that say which commit the host has checked out beside this index."""
    folder = os.path.dirname(index)
    names, head = ["HEAD", "reftable/tables.list"], b""
    with suppress(OSError):
        if stamp := files.look(f"{folder}/HEAD"):
            head = b"".join(files.content_of(f"{folder}/HEAD", stamp, MAX_PATH - len(index)))
    if branch := re.fullmatch(rb"ref: (refs(/[^./\0\n][^/\0\n]*)+)\n", head):
        names.append(os.fsdecode(branch[1]))
        if not os.path.lexists(f"{folder}/{names[-1]}"):
            names.append("packed-refs")
    return [f"{folder}/{name}" for name in names]
