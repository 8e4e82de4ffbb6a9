# SPDX-License-Identifier: Apache-2.0
"""Brings what has changed on the host into the box, and keeps the box's own changes."""

import errno
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from citadel_vm.host import Error

from . import files, git
from .files import Version
from .index import Index, Record, Stamp
from .link import Link
from .parcel import Parcel
from .places import ancestors, is_within, is_within_any, outermost
from .porter import MAX_PATH, Entry, Porter
from .settings import Label, Settings
from .strays import Strays
from .text import Progress, name_of, warn

ROUNDS = 6
MAX_WARNINGS = 20
NO_FOLDER = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
KEPT = (
    "has changed both here and in the box, which keeps its own version; to take this one,"
    " remove or empty the box's, and to keep that, publish it with --overwrite"
)
SPOILT = (
    "was written to in the box by a run that cannot read it; diff shows how with --tag; to take"
    " this version, empty the box's from such a run"
)
UNSTAGED = "follows the commit that is checked out here, so what the box had staged is unstaged"


class Delivery:
    def __init__(self, link: Link, settings: Settings, index: Index) -> None:
        self._link, self._settings, self._index = link, settings, index
        self._records = index.records()
        self._strays = Strays(settings, index)
        self._updates: dict[str, Record | None] = {}
        # They are recorded so that each is warned of once.
        self._specials: dict[str, Record] = {}
        self._warnings: dict[str, str] = {}
        self._spoilt: set[str] = set()

    def run(self, for_label: Label) -> None:
        try:
            self._spoilt = self._written_blindly(for_label)
            by_label: defaultdict[Label, list[Parcel]] = defaultdict(list)
            for parcel in self._parcels():
                by_label[self._settings.label_of(parcel.path)].append(parcel)
            for label in sorted(by_label, key=len):
                self._deliver(
                    Porter(self._link, self._settings, label, direct=True), by_label[label]
                )
            self._updates |= self._specials
        finally:
            self._index.update(self._updates)
            for path, problem in list(self._warnings.items())[:MAX_WARNINGS]:
                warn(f"{name_of(path)} {problem}")
            if len(self._warnings) > MAX_WARNINGS:
                warn(f"and {len(self._warnings) - MAX_WARNINGS} more like those")

    def _written_blindly(self, label: Label) -> set[str]:
        """A run with these tags writes to its layer, so only one with fewer can change these."""
        settings = self._settings
        porter = Porter(self._link, settings, label)
        paths = [
            path
            for path in settings.marks
            for tree in porter.layered
            if is_within(path, tree)
            and settings.label_of(tree) < settings.label_of(path) <= label
            and not settings.marks[path].is_folder
            and path in self._records
        ]
        entries = porter.direct().look(paths) if paths else {}
        return {path for path in paths if entries[path].ctime != self._records[path].box_ctime}

    def _parcels(self) -> Iterator[Parcel]:
        """Removals come first, and a folder after its entries; then the rest, the other way."""
        tops = outermost(self._settings.inputs)
        found, unseen = files.walk(tops)
        self._warnings |= {path: f"is left out: {cause}" for path, cause in unseen.items()}
        changed = {
            path: stamp
            for path, stamp in found.items()
            if path not in self._records
            or self._records[path].stamp != stamp
            or path in self._spoilt
        }
        gone = (path for path in self._records.keys() - found.keys() if is_within_any(path, tops))
        removed = {path for path in gone if not is_within_any(path, unseen)}
        removed |= {path for path, stamp in changed.items() if self._was_other_kind(path, stamp)}
        for path in sorted(removed, reverse=True):
            if path not in self._settings.marks:
                yield Parcel(path, None, self._records[path].box_ctime)
        strays = self._strays.survey(found, changed)
        doubted = strays.keys() | self._spoilt
        left_out: set[str] = set()
        for path, stamp in changed.items():
            record = None if path in removed else self._records.get(path)
            if left_out and os.path.dirname(path) in left_out and path not in self._settings.inputs:
                left_out.add(path)
            elif record and path not in doubted and self._is_only_touched(path, stamp, record):
                self._updates[path] = record._replace(stamp=stamp)
            elif self._may_enter(path, stamp, strays.get(path, "")):
                in_place = path in self._settings.marks and stat.S_ISREG(stamp.mode)
                yield Parcel(path, stamp, record.box_ctime if record else 0, in_place)
            else:
                left_out.add(path)

    def _was_other_kind(self, path: str, stamp: Stamp) -> bool:
        record = self._records.get(path)
        return bool(record and stat.S_IFMT(record.stamp.mode) != stat.S_IFMT(stamp.mode))

    def _may_enter(self, path: str, stamp: Stamp, origin: str) -> bool:
        settings = self._settings
        if len(os.fsencode(path)) > MAX_PATH:
            self._warnings[path] = "is left out: its path is too long"
        elif path in settings.marks and not settings.marks[path].fits(stamp.mode):
            self._warnings[path] = (
                "is left out: it is another kind of file than --in found, and the box keeps that"
            )
        elif not files.is_ordinary(stamp.mode):
            if path not in self._records or self._was_other_kind(path, stamp):
                self._warnings[path] = "is left out: it is a socket, a pipe or a device"
            self._specials[path] = Record(stamp, b"", 0)
        elif origin:
            lost = ", ".join(sorted(settings.label_of(origin) - settings.label_of(path)))
            self._warnings[path] = (
                f"is left out: it comes from {name_of(origin)}, and would lose the tag {lost};"
                " to bring it in, name it with --in"
            )
        else:
            return True
        return False

    def _is_only_touched(self, path: str, stamp: Stamp, record: Record) -> bool:
        with suppress(OSError):
            is_alike = stamp[:2] == record.stamp[:2]
            return is_alike and files.digest_of(path, stamp) == record.digest
        return False

    def _deliver(self, porter: Porter, parcels: list[Parcel]) -> None:
        self._move_git_indexes(porter, parcels)
        for attempt in range(ROUNDS):
            again, stale = self._put(porter, parcels)
            parcels = again + self._resolve(porter, stale)
            if not parcels:
                return
            time.sleep(0.1 * attempt)
        raise Error(f"{name_of(parcels[-1].path)} keeps changing while it is copied; try again")

    def _move_git_indexes(self, porter: Porter, parcels: list[Parcel]) -> None:
        """An index replaces the box's if the box is about to move to the host's commit."""
        indexes = [each for each in parcels if each.stamp and git.is_index(each.path)]
        sent = {each.path for each in parcels} if indexes else set()
        for parcel in indexes:
            heads = git.head_files(parcel.path)
            if parcel.path not in self._records or sent.isdisjoint(heads):
                continue
            theirs = self._fetch(porter, [parcel.path, *heads])
            entry, version = theirs.pop(parcel.path)
            if all(self._will_agree(path, theirs[path][1]) for path in heads):
                parcel.expected = entry.ctime
                if version != Version.recorded(self._records[parcel.path]):
                    self._warnings[parcel.path] = UNSTAGED

    def _will_agree(self, path: str, theirs: Version | None) -> bool:
        record = self._records.get(path)
        with suppress(OSError):
            ours = files.version_of(path, files.look(path), record)
            return theirs in (Version.recorded(record), ours)
        return False

    def _fetch(self, porter: Porter, paths: list[str]) -> dict[str, tuple[Entry, Version | None]]:
        """The box's versions. One that is longer than ours cannot be the same, and is not read."""
        entries, digests = porter.look(paths), dict.fromkeys(paths, b"")
        wanted = [path for path, entry in entries.items() if entry.size <= self._longest(path)]
        with porter.call("get", (Entry(path).pack() for path in wanted)) as answers:
            for path in wanted:
                entries[path] = answers.entry()
                digests[path] = answers.content(entries[path], len)
        return {
            path: (entry, Version.of(entry.mode, entry.size, digests[path]) if entry.mode else None)
            for path, entry in entries.items()
        }

    def _longest(self, path: str) -> int:
        size = self._records[path].stamp.size if path in self._records else 0
        with suppress(OSError):
            size = max(size, os.lstat(path).st_size)
        return size

    def _put(self, porter: Porter, parcels: list[Parcel]) -> tuple[list[Parcel], list[Parcel]]:
        """Returns those to send again, and those for which the box has another version."""
        size = sum(each.stamp.size for each in parcels if each.stamp)
        progress = Progress("copying in", len(parcels), size)

        def requests() -> Iterator[bytes]:
            for parcel in parcels:
                yield from parcel.pack(progress)
                progress.add(files=1)

        answered: list[Entry] = []
        with progress, porter.call("put", requests()) as answers:
            while len(answered) < len(parcels) and not answers.at_end():
                answered.append(answers.entry())
        again: list[Parcel] = []
        stale: list[Parcel] = []
        for parcel, answer in zip(parcels, answered, strict=False):
            if answer.status == errno.ESTALE and not parcel.problem:
                stale.append(parcel)
            else:
                again += self._settle(parcel, answer)
        if len(answered) < len(parcels):
            raise Error("the box's answer is cut short")
        return again, stale

    def _settle(self, parcel: Parcel, answer: Entry) -> list[Parcel]:
        """Returns what to send next."""
        path, problem = parcel.path, parcel.problem
        if problem and problem.errno not in (*NO_FOLDER, errno.EINVAL):
            self._warnings[path] = f"is left out: {problem.strerror}"
        elif answer.status == errno.ENOSPC:
            raise Error(
                f"the box's disk is full, at {name_of(path)}; give a larger --disk"
                f" than {self._settings.disk >> 20}M"
            )
        elif problem or answer.status == errno.EAGAIN:
            stamp = files.look(path)
            if (
                stamp
                and stat.S_IFMT(stamp.mode) in (stat.S_IFREG, stat.S_IFLNK)
                and self._may_enter(path, stamp, self._strays.origin_of(path, stamp))
            ):
                expected = answer.ctime if parcel.in_place else parcel.expected
                return [Parcel(path, stamp, expected, path in self._settings.marks)]
        elif not answer.status or (not parcel.stamp and answer.status in NO_FOLDER):
            self._updates[path] = parcel.record(answer.ctime)
        elif not parcel.stamp and answer.status == errno.ENOTEMPTY:
            self._updates[path] = None
        elif answer.status == errno.ENOENT:
            return [*self._way_to(path), parcel]
        elif answer.status in NO_FOLDER:
            self._warnings[path] = "is left out: the box has a file in place of its folder"
        else:
            self._warnings[path] = f"cannot be changed in the box: {os.strerror(answer.status)}"
        return []

    def _way_to(self, path: str) -> list[Parcel]:
        """The folders that a job has removed."""
        label = self._settings.label_of(path)
        folders = (each for each in ancestors(path) if self._settings.label_of(each) == label)
        return [Parcel(each, stamp, 0) for each in folders if (stamp := files.look(each))]

    def _resolve(self, porter: Porter, parcels: list[Parcel]) -> list[Parcel]:
        """Returns those that can be sent after all."""
        if not parcels:
            return []
        again = []
        theirs = self._fetch(porter, [each.path for each in parcels])
        for parcel in parcels:
            entry, version = theirs[parcel.path]
            if self._may_replace(parcel, entry, version):
                parcel.expected = entry.ctime
                again.append(parcel)
        return again

    def _may_replace(self, parcel: Parcel, entry: Entry, theirs: Version | None) -> bool:
        path, stamp, record = parcel.path, parcel.stamp, self._records.get(parcel.path)
        if entry.is_hidden:
            self._warnings[path] = "has more tags in the box than here, and is left as it is"
        elif stamp and theirs and theirs == Version.of(stamp.mode, stamp.size, parcel.digest):
            self._updates[path] = parcel.record(entry.ctime)
        elif theirs == Version.recorded(record) and not stat.S_ISDIR(entry.mode):
            return True
        elif not stamp:
            self._warnings[path] = "was removed here but changed in the box, which keeps it"
            self._updates[path] = None
        elif not theirs or self._is_a_start(parcel, entry, theirs):
            if record:
                self._warnings[path] = (
                    "is brought in again, and replaces what the box removed of it"
                )
            return True
        elif not git.is_index(path):
            self._warnings[path] = SPOILT if path in self._spoilt else KEPT
        return False

    def _is_a_start(self, parcel: Parcel, entry: Entry, theirs: Version) -> bool:
        """An empty file, or what is left of a copy that a power cut ended."""
        stamp = parcel.stamp
        if not stamp or not stat.S_ISREG(entry.mode) or not entry.size:
            return stat.S_ISREG(entry.mode) and not entry.size
        with suppress(OSError):
            was_copy = parcel.in_place or entry.mtime == stamp.mtime
            return was_copy and files.digest_of(parcel.path, stamp, entry.size) == theirs.digest
        return False
