# SPDX-License-Identifier: Apache-2.0
"""How the box's files differ from those that were copied in, for diff and publish."""

import errno
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from citadel_vm.host import Error

from . import files, git, hazards, layers, links
from .files import Version
from .index import Base, Index, Stamp
from .places import ancestors, is_within_any, outermost, overlap
from .porter import Answers, Entry, Porter
from .settings import Label, Settings
from .strays import Strays
from .text import Progress, name_of

MAX_ENTRIES = 4_000_000
# Of a file's content, to be shown.
MAX_KEPT = 4 << 20
LOSES_HISTORY = "it removes or replaces part of git's history here, as git gc does"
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
    warnings: list[str] = field(default_factory=list)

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


def tag_options(tags: Label) -> str:
    return " ".join(f"--tag {tag}" for tag in sorted(tags))


def places_of(settings: Settings, given: list[str]) -> list[str]:
    """Where these are, or else every tree. A path's last part may be the box's own link."""
    paths = []
    for name in given:
        folder, last = os.path.split(os.path.abspath(name))
        path = os.path.join(os.path.realpath(folder), last)
        paths.append(real if (real := os.path.realpath(path)) in settings.marks else path)
    return paths or settings.trees()


def select(settings: Settings, label: Label, given: list[str]) -> list[str]:
    """The tops of what these paths cover."""
    tops: list[str] = []
    for path in places_of(settings, given):
        if given and (lacking := settings.label_of(path) - label):
            options = tag_options(lacking)
            raise Error(f"{name_of(path)} has further tags, and is covered only with {options}")
        inner = [max(tree, path, key=len) for tree in settings.trees() if overlap(tree, path)]
        if not inner:
            raise Error(f"{name_of(path)} is not in what --in brought into the box")
        tops += (top for top in inner if settings.label_of(top) <= label)
    return outermost(tops)


def not_covered(settings: Settings, known: Index, label: Label, given: list[str]) -> list[str]:
    """Says where else the box may have changes to these paths."""
    paths, notes, first = places_of(settings, given), [], {settings.first_tag}
    near = [mark for mark in settings.marks if any(overlap(mark, path) for path in paths)]
    for mark in outermost(mark for mark in near if not settings.label_of(mark) <= label):
        options = tag_options((settings.label_of(mark) | label) - first)
        notes.append(f"not covered: {name_of(mark)}, which takes {options}")
    for layer in known.layers():
        if layer != label and any(settings.label_of(mark) < layer for mark in near):
            how = tag_options(layer - first) or "no --tag"
            how += "" if first <= layer else ", and one of those tags in the first --in"
            tags = ", ".join(sorted(layer))
            notes.append(f"not covered: what runs with the tags {tags} wrote, which takes {how}")
    return notes


def _scan(porter: Porter, tops: list[str]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    with porter.call("scan", paths=tops) as answers:
        while not answers.at_end():
            entry = answers.entry()
            if stat.S_ISLNK(entry.mode):
                answers.text(entry)
            path = entry.path
            if "\0" in path or os.path.normpath(path) != path or not is_within_any(path, tops):
                raise Error(f"the box named {path!a}, which is outside what it was asked for")
            entries[path] = entry
            if len(entries) > MAX_ENTRIES:
                raise Error(f"the box has over {MAX_ENTRIES:,} files there; name fewer paths")
    return entries


def _too_large(sizes: dict[str, int], room: int) -> set[str]:
    """With holes or hard links, files can add up to more than their disk. Gives the largest."""
    paths = sorted(sizes, key=sizes.__getitem__)
    totals = accumulate(map(sizes.__getitem__, paths))
    return {path for path, total in zip(paths, totals, strict=True) if total > room}


def _keep(kept: bytearray, progress: Progress, chunk: bytes) -> None:
    progress.add(size=len(chunk))
    if len(kept) <= MAX_KEPT:
        kept += chunk


class Comparison:
    def __init__(self, porter: Porter, settings: Settings, known: Index, tops: list[str]) -> None:
        layers.catch_up(porter, known)
        records = known.records()
        self._porter, self._settings, self._records = porter, settings, records
        bases = known.bases(porter.label).items()
        self._bases = {path: base for path, base in bases if is_within_any(path, porter.layered)}
        self._strays = Strays(settings, known)
        self._strays.recall()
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
        sizes = {path: self._entries[path].size for path in self._paths if path in self._entries}
        self._unread = _too_large(sizes, settings.disk)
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
        return stat.S_IFMT(entry.mode) in (stat.S_IFREG, stat.S_IFLNK) and path not in self._unread

    def changes(self) -> Iterator[Change]:
        """In order, with each folder before its entries."""
        wanted = list(filter(self._has_content, self._paths))
        size = sum(self._entries[path].size for path in wanted)
        progress = Progress("comparing", len(wanted), size)
        with progress, self._porter.call("get", (Entry(path).pack() for path in wanted)) as answers:
            for path in self._paths:
                change = self._read(path, answers, progress)
                if change.problem or self._compare(change):
                    policy = self._settings.policy_paths
                    change.warnings = hazards.warnings_for(path, change.box, policy)
                    if change.host and change.host.kind == stat.S_IFREG and git.holds_history(path):
                        change.warnings.append(LOSES_HISTORY)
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
        elif path in self._unread:
            change.problem = "with the others it is larger than the box's whole disk; name less"
        elif entry.mode and not files.is_ordinary(entry.mode):
            change.problem = "it is a socket, a pipe or a device"
        return change

    def _compare(self, change: Change) -> bool:
        """Is there anything to publish? If so, adds the host's side."""
        record = self._records.get(change.path)
        recorded = Base(record.stamp.mode, record.digest) if record else Base()
        mode, digest = self._bases.get(change.path, recorded)
        base = Version.of(mode, 0, digest) if files.is_ordinary(mode) else None
        if change.box == base:
            return False
        try:
            change.host_stamp = files.look(change.path)
            change.host = files.version_of(change.path, change.host_stamp, record)
        except OSError as error:
            change.problem = f"it cannot be read here: {error.strerror}"
        change.host_changed = change.host != base
        # A diff would print a secret that was left out of the box.
        stamp = change.host_stamp if change.host_changed and change.box != change.host else None
        if origin := stamp and self._strays.origin_of(change.path, stamp):
            change.problem = f"the file here comes from {name_of(origin)}; move that away"
        if change.box and change.box.kind == stat.S_IFLNK:
            target = os.fsdecode(change.content or b"")
            change.problem = change.problem or links.problem_with(
                self._settings, self._porter.label, change.path, target
            )
        return bool(change.problem) or change.box != change.host
