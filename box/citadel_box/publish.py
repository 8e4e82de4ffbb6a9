# SPDX-License-Identifier: Apache-2.0
"""citadel box publish: the only way in which a box's files reach the host's."""

import argparse
import hashlib
import json
import os
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from citadel_vm.host import Error

from . import files, git, index, owner
from .changes import Change, Comparison, label_for, not_covered, select, tag_options
from .diff import json_of
from .folder import Folder, save_file
from .index import Base, Index, Record
from .link import Link
from .places import ancestors, is_within_any
from .porter import MAX_PUBLICATIONS, Answers, Entry, Porter
from .settings import Label, Settings
from .text import Progress, escape, name_of, print_json, tell, warn

# The monitor keeps only so many until the log is exported.
PUBLICATIONS_BETWEEN_EXPORTS = 2000
CUT_SHORT = "the publish was cut short"
LOG_RECEIPT = (
    'cd /run/spool && cat >receipt && citadel publish receipt "$0"; s=$?; rm -f ./*; exit $s'
)


def _refuse_unseen(changes: list[Change], known: Index, options: argparse.Namespace) -> None:
    shown, compared = known.shown(), known.compared()
    command = f"citadel box diff {options.name} {tag_options(Label(options.tag))}".strip()
    for change in changes:
        if change.problem:
            continue
        if shown.get(change.path) != change.identity and is_within_any(change.path, compared):
            change.problem = f"the last diff did not show it as it is now; look with '{command}'"
        elif change.host_changed and not options.overwrite:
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
    except (OSError, Error):
        for _ in chunks:
            pass
        raise


def _attempt(change: Change, action: Callable[[Change], None]) -> None:
    try:
        action(change)
    except NotADirectoryError:
        change.problem = "a link or a file here is in place of one of its folders"
    except OSError as error:
        change.problem = error.strerror or ""
    except Error as error:
        change.problem = str(error)


def _is_made(change: Change) -> bool:
    with suppress(OSError):
        stamp = files.look(change.path)
        return (
            stamp != change.host_stamp and files.version_of(change.path, stamp, None) == change.box
        )
    return False


class Publication:
    def __init__(self, folder: Folder, settings: Settings, link: Link, porter: Porter) -> None:
        self._folder, self._settings, self._link, self._porter = folder, settings, link, porter
        self.done: list[Change] = []
        self._under_way: Change | None = None

    def carry_out(self, changes: list[Change]) -> None:
        """However it ends, each change is then either done or has a problem."""
        try:
            self._make(changes)
        finally:
            done = {change.path for change in self.done}
            last = self._under_way
            if last and last.path not in done and not last.problem and _is_made(last):
                self.done.append(last)
                done.add(last.path)
            for change in changes:
                if change.path not in done:
                    change.problem = change.problem or CUT_SHORT

    def _make(self, every: list[Change]) -> None:
        """Removals come last unless they are in the way, so that a failure loses no moved file."""
        changes = [change for change in every if not change.problem]
        self._log_receipt(changes)
        replaced = {change.path for change in changes if change.box and change.kind != "folder"}
        removals = []
        for change in reversed(changes):
            if not change.box and replaced.isdisjoint(ancestors(change.path)):
                removals.append(change)
            elif not change.box:
                self._try(change, _remove)
        for change in changes:
            if change.box and change.kind != "file":
                self._try(change, _make_folder if change.kind == "folder" else _make_link)
        copies = [change for change in changes if change.box and change.kind == "file"]
        size = sum(change.box.size for change in copies if change.box)
        with Progress("publishing", len(copies), size) as progress:
            for start in range(0, len(copies), MAX_PUBLICATIONS):
                self._copy(copies[start : start + MAX_PUBLICATIONS], progress)
        lacking = {
            git.store_of(each.path)
            for each in every
            if each.problem and git.holds_history(each.path)
        }
        for change in removals:
            if git.store_of(change.path) in lacking:
                change.problem = "it may be needed, since others of git's objects are not published"
            else:
                self._try(change, _remove)

    def _try(self, change: Change, action: Callable[[Change], None]) -> None:
        self._under_way = change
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


def _record(done: list[Change], settings: Settings, porter: Porter, known: Index) -> None:
    """If a power cut kept the record but lost a name, the next run would undo the box's change."""
    folders = {folder for change in done for folder in ancestors(change.path)}
    parents = {os.path.dirname(change.path) for change in done}
    files.sync_folders(each for each in folders if each in parents or settings.label_of(each))
    # What came from a layer is news to the tree below it, which the next run will bring in.
    bases = {
        change.path: Base(change.box.mode, change.box.digest) if change.box else Base()
        for change in done
        if is_within_any(change.path, porter.layered)
    }
    known.set_bases(porter.label, bases)
    known.update(_records([change for change in done if change.path not in bases]))


def _list(changes: list[Change], as_json: bool) -> None:
    if as_json:
        print_json([json_of(change) | {"published": not change.problem} for change in changes])
    for change in () if as_json else changes:
        if not change.problem:
            print(f"{change.action:9}{name_of(change.path)}{'/' * (change.kind == 'folder')}")
    sys.stdout.flush()


def _warn_of(changes: list[Change], settings: Settings, label: Label) -> None:
    lost: set[str] = set()
    for change in changes:
        if not change.problem:
            lost |= label - settings.label_of(change.path)
            for warning in change.warnings:
                warn(f"{name_of(change.path)}: {warning}")
        elif change.problem != CUT_SHORT:
            tell(f"{name_of(change.path)} is not published: {change.problem}")
    if left := sum(change.problem == CUT_SHORT for change in changes):
        tell(f"{CUT_SHORT}, with {left:,} of {len(changes):,} changes still to make")
    if lost:
        warn(
            f"what was published has lost the tag {', '.join(sorted(lost))}, so the next run"
            " can read it without that; move it out of the tree if it must not"
        )


def _report(changes: list[Change], settings: Settings, label: Label, as_json: bool) -> None:
    try:
        _list(changes, as_json)
    finally:
        _warn_of(changes, settings, label)


def publish(options: argparse.Namespace) -> int:
    folder = Folder.named(options.name)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # The report is made however this ends, and once the box is unlocked.
    with ExitStack() as at_end, folder.locked(), index.opened(folder) as known:
        settings = folder.load()
        label = label_for(settings, options.tag)
        tops = select(settings, label, options.paths)
        link = owner.connect(folder, settings)
        porter = Porter(link, settings, label)
        changes = []
        for change in Comparison(porter, settings, known, tops).changes():
            change.content = change.content if change.kind == "link" else None
            changes.append(change)
        _refuse_unseen(changes, known, options)
        if not changes and not options.json:
            tell("nothing has changed in what was covered")
            for note in not_covered(settings, known, label, options.paths):
                tell(note)
        publication = Publication(folder, settings, link, porter)
        at_end.callback(_report, changes, settings, label, options.json)
        try:
            if not all(change.problem for change in changes):
                publication.carry_out(changes)
        finally:
            _record(publication.done, settings, porter, known)
    return int(any(change.problem for change in changes))
