# SPDX-License-Identifier: Apache-2.0
"""citadel box publish: the only way in which a box's files reach the host's."""

import argparse
import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from citadel_vm.host import Error

from . import files, index, owner
from .changes import Change, Comparison, label_for, select
from .diff import json_of
from .folder import Folder, save_file
from .hazards import warnings_for
from .index import Index, Record
from .link import Link
from .places import is_within_any
from .porter import MAX_PUBLICATIONS, Answers, Entry, Porter
from .settings import Settings
from .text import Progress, escape, name_of, print_json, tell, warn

# The monitor keeps only so many until the log is exported.
PUBLICATIONS_BETWEEN_EXPORTS = 2000
LOG_RECEIPT = (
    'cd /run/spool && cat >receipt && citadel publish receipt "$0"; s=$?; rm -f ./*; exit $s'
)


def _refuse_unseen(changes: list[Change], known: Index, label: str, overwrite: bool) -> None:
    shown, compared = known.shown(), known.compared(label)
    for change in changes:
        if change.problem:
            continue
        was_covered = change.path in shown or is_within_any(change.path, compared)
        if was_covered and change.identity not in shown.get(change.path, ()):
            change.problem = (
                "it has changed since the last diff; look at it with 'citadel box diff'"
            )
        elif change.host_changed and not overwrite:
            change.problem = "it has changed here too; --overwrite replaces this version"


def _mode_for(change: Change) -> int:
    """A file that is replaced keeps its permissions, but no setuid bit. A new one obeys umask."""
    assert change.box
    umask = os.umask(0)
    os.umask(umask)
    if not change.host or change.host.kind != stat.S_IFREG:
        return (change.box.mode & 0o777 | 0o600) & ~umask
    mode = change.host.mode & 0o777
    if change.box.is_program == change.host.is_program:
        return mode
    return mode | stat.S_IXUSR | (mode & 0o44) >> 2 if change.box.is_program else mode & 0o666


def _check_unmoved(change: Change) -> None:
    if files.look(change.path) != change.host_stamp:
        raise Error("it changed here while it was being published")


def _remove(change: Change) -> None:
    with files.folder_of(change.path) as (folder, name):
        _check_unmoved(change)
        (os.rmdir if change.kind == "folder" else os.unlink)(name, dir_fd=folder)


def _make_folder(change: Change) -> None:
    assert change.box
    with files.folder_of(change.path, create=True) as (folder, name):
        _check_unmoved(change)
        if change.host:
            os.unlink(name, dir_fd=folder)
        os.mkdir(name, change.box.mode & 0o777 | 0o700, dir_fd=folder)


@contextmanager
def _replacing(change: Change) -> Iterator[tuple[int, str]]:
    """Gives a name at which to make the new version, which then takes the old one's place."""
    partial = f".citadel-{os.urandom(8).hex()}"
    with files.folder_of(change.path, create=True) as (folder, name):
        try:
            yield folder, partial
            _check_unmoved(change)
            if change.host and change.host.kind == stat.S_IFDIR:
                os.rmdir(name, dir_fd=folder)
            os.rename(partial, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(OSError):
                os.unlink(partial, dir_fd=folder)


def _make_link(change: Change) -> None:
    with _replacing(change) as (folder, partial):
        os.symlink(os.fsdecode(change.content or b""), partial, dir_fd=folder)


def _receive(change: Change, answers: Answers, progress: Progress) -> None:
    """Reads the file's answer to its end, whatever goes wrong on the host."""
    assert change.box
    entry = answers.entry()
    if entry.status:
        raise Error(f"the box would not let it out: {escape(os.fsdecode(answers.text(entry)))}")
    chunks = answers.chunks(entry)
    try:
        with _replacing(change) as (folder, partial):
            fd = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            with open(fd, "wb") as file:
                digest = hashlib.sha256()
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
                    progress.add(size=len(chunk))
                if digest.digest() != change.box.digest:
                    raise Error("the box sent other bytes than it had shown")
                file.flush()
                os.fchmod(fd, _mode_for(change))
                os.fsync(fd)
    finally:
        for _ in chunks:
            pass


def _attempt(change: Change, action: Callable[[Change], None]) -> None:
    try:
        action(change)
    except NotADirectoryError:
        change.problem = "a link or a file here is in place of one of its folders"
    except OSError as error:
        change.problem = error.strerror or ""
    except Error as error:
        change.problem = str(error)


class Publication:
    def __init__(self, folder: Folder, settings: Settings, link: Link, porter: Porter) -> None:
        self._folder, self._settings, self._link, self._porter = folder, settings, link, porter
        self.done: list[Change] = []

    def carry_out(self, changes: list[Change]) -> None:
        self._log_receipt(changes)
        for change in reversed(changes):
            if not change.box:
                self._try(change, _remove)
        for change in changes:
            if change.box and change.kind != "file":
                self._try(change, _make_folder if change.kind == "folder" else _make_link)
        copies = [change for change in changes if change.box and change.kind == "file"]
        size = sum(change.box.size for change in copies if change.box)
        with Progress("publishing", len(copies), size) as progress:
            for start in range(0, len(copies), MAX_PUBLICATIONS):
                self._copy(copies[start : start + MAX_PUBLICATIONS], progress)

    def _try(self, change: Change, action: Callable[[Change], None]) -> None:
        _attempt(change, action)
        if not change.problem:
            self.done.append(change)

    def _make_room_in_log(self, count: int) -> None:
        if self._settings.publications + count > PUBLICATIONS_BETWEEN_EXPORTS:
            owner.export_log(self._folder, self._link, self._settings)
        self._settings.publications += count
        self._folder.save(self._settings)

    def _log_receipt(self, changes: list[Change]) -> None:
        """Names, links and removals are data too, and the log has no other record of them."""
        receipt = "".join(f"{json.dumps(json_of(change))}\n" for change in changes).encode()
        name = time.strftime(f"receipt-%Y%m%dT%H%M%SZ-{os.getpid()}", time.gmtime())
        (self._folder.path / "receipts").mkdir(exist_ok=True)
        save_file(self._folder.path / "receipts" / name, receipt)
        self._make_room_in_log(1)
        self._link.as_root(["sh", "-c", LOG_RECEIPT, name], receipt)

    def _copy(self, changes: list[Change], progress: Progress) -> None:
        self._make_room_in_log(len(changes))
        requests = (Entry(each.path).pack() + each.box.digest for each in changes if each.box)
        with self._porter.call("publish", requests) as answers:
            for change in changes:
                self._try(change, lambda each: _receive(each, answers, progress))
                progress.add(files=1)


def _records(done: list[Change]) -> dict[str, Record | None]:
    """Their ctime is left out, so the next run compares their content."""
    records: dict[str, Record | None] = dict.fromkeys(change.path for change in done)
    for change in done:
        if change.box and (stamp := files.look(change.path)):
            stamp = stamp._replace(ctime=0)
            records[change.path] = Record(stamp, change.box.digest, change.box_ctime)
    return records


def _report(changes: list[Change], as_json: bool) -> None:
    if as_json:
        print_json([json_of(change) | {"published": not change.problem} for change in changes])
    for change in changes:
        if change.problem:
            tell(f"{name_of(change.path)} is not published: {change.problem}")
            continue
        if not as_json:
            print(
                f"{change.action:9}{name_of(change.path)}{'/' * (change.kind == 'folder')}",
                flush=True,
            )
        for warning in warnings_for(change):
            warn(f"{name_of(change.path)}: {warning}")
    if not changes and not as_json:
        tell("nothing has changed there in the box")


def publish(options: argparse.Namespace) -> int:
    folder = Folder.named(options.name)
    with folder.locked(), index.opened(folder) as known:
        settings = folder.load()
        label = label_for(settings, options.tag)
        tops = select(settings, label, options.paths)
        link = owner.connect(folder, settings)
        porter = Porter(link, settings, label)
        changes = []
        for change in Comparison(porter, settings, known.records(), tops).changes():
            change.content = change.content if change.kind == "link" else None
            changes.append(change)
        _refuse_unseen(changes, known, porter.name, options.overwrite)
        publication = Publication(folder, settings, link, porter)
        try:
            if allowed := [change for change in changes if not change.problem]:
                publication.carry_out(allowed)
        finally:
            # What came from a layer is news to the tree below it, which the next run will bring in.
            below = [
                each for each in publication.done if not is_within_any(each.path, porter.layered)
            ]
            known.update(_records(below))
    _report(changes, options.json)
    if further := {
        tag for each in publication.done for tag in label - settings.label_of(each.path)
    }:
        warn(
            f"what was published has lost the tag {', '.join(sorted(further))}, so the next run"
            " can read it without that; move it out of the tree if it must not"
        )
    return int(any(change.problem for change in changes))
