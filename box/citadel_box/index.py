# SPDX-License-Identifier: Apache-2.0
"""What the host remembers of a box's files: each as it was copied, and as a diff last showed it."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from citadel_vm.host import Error

from .folder import Folder
from .settings import Label

VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE copied (
    path BLOB PRIMARY KEY, mode, size, mtime, ctime, inode, digest, box_ctime) WITHOUT ROWID;
CREATE TABLE compared (path BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE shown (path BLOB PRIMARY KEY, version TEXT) WITHOUT ROWID;
CREATE TABLE signs (
    origin TEXT, kind, number, detail, PRIMARY KEY (origin, kind, number, detail)) WITHOUT ROWID;
CREATE TABLE layers (label TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE bases (label TEXT, path BLOB, mode, digest, PRIMARY KEY (label, path)) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""
KEEP_BASE = """
INSERT OR IGNORE INTO bases SELECT label, :path, ifnull(mode, 0), ifnull(digest, x'')
FROM layers LEFT JOIN copied ON path = :path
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


class Sign(NamedTuple):
    """Something by which strays.py knows a file."""

    kind: str
    number: int
    detail: bytes


class Base(NamedTuple):
    """The version that a layer's own was made from. Its mode is 0 if there was none."""

    mode: int = 0
    digest: bytes = b""


def _key(label: Label) -> str:
    return json.dumps(sorted(label))


class Index:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def records(self) -> dict[str, Record]:
        rows = self._database.execute("SELECT * FROM copied")
        return {os.fsdecode(row[0]): Record(Stamp._make(row[1:6]), *row[6:]) for row in rows}

    def update(self, records: Mapping[str, Record | None]) -> None:
        """None forgets the path."""
        with self._database as database:
            if self.layers():
                database.executemany(KEEP_BASE, ({"path": os.fsencode(path)} for path in records))
            gone = ((os.fsencode(path),) for path, new in records.items() if not new)
            database.executemany("DELETE FROM copied WHERE path = ?", gone)
            rows = (
                (os.fsencode(path), *new.stamp, *new[1:]) for path, new in records.items() if new
            )
            database.executemany("REPLACE INTO copied VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def note_diff(self, tops: Iterable[str], versions: Mapping[str, str]) -> None:
        """It takes the place of every earlier diff of these paths, whatever tags that had."""
        with self._database as database:
            for top in map(os.fsencode, tops):
                database.execute("REPLACE INTO compared VALUES (?)", (top,))
                database.execute(
                    "DELETE FROM shown WHERE path = ? OR path >= ? AND path < ?",
                    (top, top + b"/", top + b"0"),
                )
            rows = ((os.fsencode(path), version) for path, version in versions.items())
            database.executemany("INSERT INTO shown VALUES (?, ?)", rows)

    def compared(self) -> list[str]:
        """The paths that a diff has covered."""
        return [os.fsdecode(path) for (path,) in self._database.execute("SELECT * FROM compared")]

    def shown(self) -> dict[str, str]:
        rows = self._database.execute("SELECT * FROM shown")
        return {os.fsdecode(path): version for path, version in rows}

    def origins(self) -> set[str]:
        return {row[0] for row in self._database.execute("SELECT DISTINCT origin FROM signs")}

    def signs(self) -> list[tuple[Sign, str]]:
        return [(Sign(*row[1:]), row[0]) for row in self._database.execute("SELECT * FROM signs")]

    def change_signs(
        self, added: Iterable[tuple[Sign, str]], removed: Iterable[tuple[Sign, str]]
    ) -> None:
        with self._database as database:
            database.executemany(
                "DELETE FROM signs WHERE (origin, kind, number, detail) = (?, ?, ?, ?)",
                ((origin, *sign) for sign, origin in removed),
            )
            rows = ((origin, *sign) for sign, origin in added)
            database.executemany("REPLACE INTO signs VALUES (?, ?, ?, ?)", rows)

    def layers(self) -> list[Label]:
        """The labels of the runs that have had a layer."""
        return [Label(json.loads(key)) for (key,) in self._database.execute("SELECT * FROM layers")]

    def add_layer(self, label: Label) -> None:
        with self._database as database:
            database.execute("INSERT OR IGNORE INTO layers VALUES (?)", (_key(label),))

    def bases(self, label: Label) -> dict[str, Base]:
        rows = self._database.execute("SELECT * FROM bases WHERE label = ?", (_key(label),))
        return {os.fsdecode(row[1]): Base(*row[2:]) for row in rows}

    def set_bases(self, label: Label, bases: Mapping[str, Base]) -> None:
        with self._database as database:
            rows = ((_key(label), os.fsencode(path), *base) for path, base in bases.items())
            database.executemany("REPLACE INTO bases VALUES (?, ?, ?, ?)", rows)

    def drop_bases(self, label: Label, paths: Iterable[str]) -> None:
        with self._database as database:
            rows = ((_key(label), os.fsencode(path)) for path in paths)
            database.executemany("DELETE FROM bases WHERE label = ? AND path = ?", rows)


@contextmanager
def opened(folder: Folder) -> Iterator[Index]:
    # A box of another release must be left as it is.
    folder.load()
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
