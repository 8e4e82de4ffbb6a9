# SPDX-License-Identifier: Apache-2.0
"""How the box's files differ from those that were copied in, for diff and publish."""

import errno
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from citadel_vm.host import Error

from . import files
from .files import Version
from .index import Record, Stamp
from .places import ancestors, is_within, is_within_any, outermost
from .porter import Answers, Entry, Porter
from .settings import Label, Settings
from .text import Progress, name_of

MAX_ENTRIES = 4_000_000
MAX_NAMES = 1 << 30
# Of a file's content, to be shown.
MAX_KEPT = 4 << 20
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


@dataclass
class Change:
    path: str
    # Each is None where there is nothing.
    box: Version | None = None
    host: Version | None = None
    host_stamp: Stamp | None = None
    host_changed: bool = False
    box_ctime: int = 0
    # Of a link, or of a file that is short enough.
    content: bytes | None = None
    # Why it can never be published.
    problem: str = ""

    @property
    def action(self) -> str:
        if self.problem and not self.box:
            return "unreadable"
        return "deleted" if not self.box else "modified" if self.host else "added"

    @property
    def kind(self) -> str:
        version = self.box or self.host
        return KINDS.get(version.kind, "special") if version else "unknown"

    @property
    def identity(self) -> str:
        """Of what publishing it would write."""
        return (
            f"{self.box.kind:o} {self.box.is_program} {self.box.digest.hex()}" if self.box else ""
        )


def label_for(settings: Settings, tags: list[str]) -> Label:
    settings.check_tags("--tag", tags)
    return Label([settings.first_tag, *tags])


def select(settings: Settings, label: Label, given: list[str]) -> list[str]:
    """The tops of what these paths cover. A path's last part may be the box's own link."""
    trees = [tree for tree in settings.trees() if settings.label_of(tree) <= label]
    tops = [] if given else trees
    for name in given:
        folder, last = os.path.split(os.path.abspath(name))
        path = os.path.join(os.path.realpath(folder), last)
        path = real if (real := os.path.realpath(path)) in settings.marks else path
        if lacking := sorted(settings.label_of(path) - label):
            options = " ".join(f"--tag {tag}" for tag in lacking)
            raise Error(f"{name_of(path)} has further tags, and is covered only with {options}")
        inner = [path] if is_within_any(path, trees) else [t for t in trees if is_within(t, path)]
        if not inner:
            raise Error(f"{name_of(path)} is not in what --in brought into the box")
        tops += inner
    return outermost(tops)


def _scan(porter: Porter, tops: list[str]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    length = 0
    with porter.call("scan", paths=tops) as answers:
        while not answers.at_end():
            entry = answers.entry()
            if stat.S_ISLNK(entry.mode):
                answers.text(entry)
            path = entry.path
            if "\0" in path or os.path.normpath(path) != path or not is_within_any(path, tops):
                raise Error(f"the box named {path!a}, which is outside what it was asked for")
            entries[path], length = entry, length + len(path)
            if len(entries) > MAX_ENTRIES or length > MAX_NAMES:
                raise Error(f"the box has over {MAX_ENTRIES:,} files there; name fewer paths")
    return entries


def _link_problem(settings: Settings, label: Label, path: str, target: str) -> str:
    """By its text alone. After a name, `..` could come back out of another link."""
    parts = [part for part in target.split("/") if part not in ("", ".")]
    names = [part for part in parts if part != ".."]
    place = os.path.normpath(os.path.join(os.path.dirname(path), target))
    tree = next(tree for tree in settings.trees() if is_within(path, tree))
    climbs = len(parts) - len(names)
    depth = path.count("/") - tree.count("/") - 1
    if (
        not target
        or "\0" in target
        or target[0] == "/"
        or parts[climbs:] != names
        or climbs > depth
    ):
        return "it is a link that may lead out of the tree"
    return "" if settings.label_of(place) <= label else "it is a link to a file with further tags"


def _keep(kept: bytearray, progress: Progress, chunk: bytes) -> None:
    progress.add(size=len(chunk))
    if len(kept) <= MAX_KEPT:
        kept += chunk


class Comparison:
    def __init__(
        self, porter: Porter, settings: Settings, records: dict[str, Record], tops: list[str]
    ) -> None:
        self._porter, self._settings, self._records = porter, settings, records
        self._entries = _scan(porter, tops)
        for top in tops:
            if top not in self._entries and top not in records:
                raise Error(f"the box has no {name_of(top)}")
        unseen = {path for path, entry in self._entries.items() if not entry.ctime}
        gone = (
            path
            for path in records.keys() - self._entries.keys()
            if is_within_any(path, tops) and unseen.isdisjoint(ancestors(path))
        )
        suspects = (path for path, entry in self._entries.items() if self._may_differ(entry))
        covered = (path for path in (*gone, *suspects) if settings.label_of(path) <= porter.label)
        self._paths = sorted(covered, key=lambda path: path.split("/"))
        # How many there are that have tags beyond the label, and that the host does not know.
        self.hidden = sum(
            entry.is_hidden and path not in records for path, entry in self._entries.items()
        )

    def _may_differ(self, entry: Entry) -> bool:
        record = self._records.get(entry.path)
        if not record or entry.status or entry.is_hidden:
            return not entry.is_hidden
        if stat.S_ISDIR(entry.mode):
            return not stat.S_ISDIR(record.stamp.mode)
        return entry.ctime != record.box_ctime

    def _has_content(self, path: str) -> bool:
        entry = self._entries.get(path, Entry(path))
        return (
            stat.S_IFMT(entry.mode) in (stat.S_IFREG, stat.S_IFLNK)
            and entry.size <= self._settings.disk
        )

    def changes(self) -> Iterator[Change]:
        """In order, with each folder before its entries."""
        wanted = list(filter(self._has_content, self._paths))
        size = sum(self._entries[path].size for path in wanted)
        progress = Progress("comparing", len(wanted), size)
        with progress, self._porter.call("get", (Entry(path).pack() for path in wanted)) as answers:
            for path in self._paths:
                change = self._read(path, answers, progress)
                if change.problem or self._compare(change):
                    yield change

    def _read(self, path: str, answers: Answers, progress: Progress) -> Change:
        entry, digest, kept = self._entries.get(path, Entry(path)), b"", bytearray()
        if self._has_content(path):
            entry = answers.entry()
            digest = answers.content(entry, partial(_keep, kept, progress))
            progress.add(files=1)
            if entry.is_hidden:
                entry = Entry(path, status=errno.EACCES)
        if entry.status:
            return Change(path, problem=f"the box cannot read it: {os.strerror(entry.status)}")
        change = Change(path, box_ctime=entry.ctime)
        change.box = Version.of(entry.mode, entry.size, digest) if entry.mode else None
        change.content = bytes(kept) if len(kept) == entry.size <= MAX_KEPT else None
        if entry.size > self._settings.disk:
            change.problem = "it is larger than the box's whole disk"
        elif entry.mode and not files.is_ordinary(entry.mode):
            change.problem = "it is a socket, a pipe or a device"
        return change

    def _compare(self, change: Change) -> bool:
        """Is there anything to publish? If so, adds the host's side."""
        record = self._records.get(change.path)
        base = Version.recorded(record if record and files.is_ordinary(record.stamp.mode) else None)
        if change.box == base:
            return False
        try:
            change.host_stamp = files.look(change.path)
            change.host = files.version_of(change.path, change.host_stamp, record)
        except OSError as error:
            change.problem = f"it cannot be read here: {error.strerror}"
        change.host_changed = change.host != base
        if change.box and change.box.kind == stat.S_IFLNK:
            target = os.fsdecode(change.content or b"")
            change.problem = change.problem or _link_problem(
                self._settings, self._porter.label, change.path, target
            )
        return bool(change.problem) or change.box != change.host
