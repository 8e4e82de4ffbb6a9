# SPDX-License-Identifier: Apache-2.0
"""What the host remembers of a box's files: each as it was copied, and as a diff last showed it."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from citadel_vm.host import Error

from .folder import Folder

VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE copied (
    path BLOB PRIMARY KEY, mode, size, mtime, ctime, inode, digest, box_ctime) WITHOUT ROWID;
CREATE TABLE compared (label TEXT, path BLOB, PRIMARY KEY (label, path)) WITHOUT ROWID;
CREATE TABLE shown (label TEXT, path BLOB, version TEXT, PRIMARY KEY (label, path)) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Stamp(NamedTuple):
    """If it is the same, the host's file has not changed."""

    mode: int
    size: int
    mtime: int
    ctime: int
    inode: int


class Record(NamedTuple):
    """The last version of a file that the host and the box both had."""

    stamp: Stamp
    digest: bytes
    box_ctime: int


class Index:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def records(self) -> dict[str, Record]:
        rows = self._database.execute("SELECT * FROM copied")
        return {os.fsdecode(row[0]): Record(Stamp._make(row[1:6]), *row[6:]) for row in rows}

    def update(self, records: Mapping[str, Record | None]) -> None:
        """None forgets the path."""
        with self._database as database:
            gone = ((os.fsencode(path),) for path, new in records.items() if not new)
            database.executemany("DELETE FROM copied WHERE path = ?", gone)
            rows = (
                (os.fsencode(path), *new.stamp, *new[1:]) for path, new in records.items() if new
            )
            database.executemany("REPLACE INTO copied VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def note_diff(self, label: str, tops: Iterable[str], versions: Mapping[str, str]) -> None:
        with self._database as database:
            for top in map(os.fsencode, tops):
                database.execute("REPLACE INTO compared VALUES (?, ?)", (label, top))
                database.execute(
                    "DELETE FROM shown WHERE label = ? AND (path = ? OR path >= ? AND path < ?)",
                    (label, top, top + b"/", top + b"0"),
                )
            rows = ((label, os.fsencode(path), version) for path, version in versions.items())
            database.executemany("INSERT INTO shown VALUES (?, ?, ?)", rows)

    def compared(self, label: str) -> list[str]:
        """The paths that a diff under this label has covered."""
        rows = self._database.execute("SELECT path FROM compared WHERE label = ?", (label,))
        return [os.fsdecode(path) for (path,) in rows]

    def shown(self) -> dict[str, set[str]]:
        """For each path, its versions in the last diff under each label."""
        versions: dict[str, set[str]] = {}
        for path, version in self._database.execute("SELECT path, version FROM shown"):
            versions.setdefault(os.fsdecode(path), set()).add(version)
        return versions


@contextmanager
def opened(folder: Folder) -> Iterator[Index]:
    path = folder.path / "files.db"
    try:
        database = sqlite3.connect(path)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if not version:
            database.executescript(SCHEMA)
        elif version != VERSION:
            raise Error(f"{path} is in format {version}; use the release that made the box")
        yield Index(database)
        database.close()
    except sqlite3.Error as error:
        raise Error(f"{path}: {error}") from None
