# SPDX-License-Identifier: Apache-2.0
"""Recognises what --in gave a tag when it turns up under a name that lacks the tag.

A file or folder is known by its inode, and a file that --in itself names by its content too. The
content of the others is not used, since two folders often have files in common.
"""

import os
import stat
from collections import defaultdict
from contextlib import suppress

from . import files
from .index import Index, Sign, Stamp
from .settings import Settings


def _by_inode(path: str, stamp: Stamp) -> Sign:
    """A new file can have the number of one that was removed, but not its time of birth."""
    return Sign("inode", stamp.inode, str(files.birth_of(path)).encode())


def _by_content(path: str, stamp: Stamp) -> Sign:
    return Sign("content", stamp.size, files.digest_of(path, stamp))


def _by_path(path: str) -> Sign:
    return Sign("path", 0, os.fsencode(path))


class Strays:
    """An origin is the path of a mark."""

    def __init__(self, settings: Settings, index: Index) -> None:
        self._settings, self._index = settings, index
        self._origins: defaultdict[Sign, set[str]] = defaultdict(set)
        # Working out a sign takes a system call or more, so these come first.
        self._hints: set[tuple[str, int]] = set()
        self._new: list[tuple[Sign, str]] = []

    def recall(self) -> None:
        """For a caller that makes no survey."""
        for sign, origin in self._index.signs():
            self._know(sign, origin)

    def survey(self, found: dict[str, Stamp], changed: dict[str, Stamp]) -> dict[str, str]:
        """Learns what is in its place. Gives the origin of each changed path that is not."""
        labels = {top: self._settings.label_of(top) for top in self._settings.marks}
        further = [top for top in labels if not all(labels[top] <= it for it in labels.values())]
        unknown = (found.keys() & further) - self._index.origins()
        if not further or not (changed or unknown):
            return {}
        gone = []
        for sign, origin in self._index.signs():
            if sign.kind == "path" and os.fsdecode(sign.detail) not in found:
                gone.append((sign, origin))
            else:
                self._know(sign, origin)
        for top in further:
            below = f"{top}/"
            for path, stamp in (found if top in unknown else changed).items():
                if path == top or path.startswith(below):
                    self._learn(path, stamp, top, by_content=path == top)
        strays: dict[str, str] = {}
        for path, stamp in changed.items():
            inherited = strays.get(os.path.dirname(path)) if strays else None
            if origin := self.origin_of(path, stamp, inherited):
                strays[path] = origin
        self._index.change_signs(self._new, gone)
        return strays

    def origin_of(self, path: str, stamp: Stamp, inherited: str | None = None) -> str:
        """Empty if it may be brought in. Else it stays a stray, however it is edited or moved."""
        if path in self._settings.inputs:
            return ""
        origins = {inherited} if inherited else set()
        origins.update(self._origins.get(_by_path(path), ()))
        with suppress(OSError):
            if ("inode", stamp.inode) in self._hints:
                origins.update(self._origins.get(_by_inode(path, stamp), ()))
            if ("content", stamp.size) in self._hints and stat.S_ISREG(stamp.mode):
                origins.update(self._origins.get(_by_content(path, stamp), ()))
        label_of = self._settings.label_of
        lost = [origin for origin in origins if not label_of(origin) <= label_of(path)]
        for origin in lost:
            self._learn(path, stamp, origin, by_content=not self._settings.marks[origin].is_folder)
            self._note(_by_path(path), origin)
        return max(lost, default="")

    def _learn(self, path: str, stamp: Stamp, origin: str, *, by_content: bool) -> None:
        with suppress(OSError):
            self._note(_by_inode(path, stamp), origin)
            if by_content and stat.S_ISREG(stamp.mode) and stamp.size:
                self._note(_by_content(path, stamp), origin)

    def _note(self, sign: Sign, origin: str) -> None:
        if origin not in self._origins.get(sign, ()):
            self._know(sign, origin)
            self._new.append((sign, origin))

    def _know(self, sign: Sign, origin: str) -> None:
        self._origins[sign].add(origin)
        self._hints.add((sign.kind, sign.number))
