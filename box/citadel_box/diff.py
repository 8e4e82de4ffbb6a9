# SPDX-License-Identifier: Apache-2.0
"""citadel box diff."""

import argparse
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import IO

from citadel_vm.host import Error

from . import files, git, index, owner
from .changes import MAX_KEPT, Change, Comparison, label_for, not_covered, select
from .folder import Folder
from .porter import Porter
from .text import escape, escape_lines, json_text, name_of, tell, warn

MAX_WARNINGS = 50


def _whole(sign: bytes, content: bytes) -> bytes:
    """For a file that only one side has, which needs no program started."""
    count = content.count(b"\n") + (not content.endswith(b"\n"))
    ranges = b"-0,0 +1,%d" % count if sign == b"+" else b"-1,%d +0,0" % count
    lines = sign + content.removesuffix(b"\n").replace(b"\n", b"\n" + sign)
    ending = b"\n" if content.endswith(b"\n") else b"\n\\ No newline at end of file\n"
    return b"@@ " + ranges + b" @@\n" + lines + ending


def _hunks(old: bytes, new: bytes) -> bytes:
    if not old or not new:
        return _whole(b"+" if new else b"-", old or new)
    with open(os.memfd_create("old"), "w+b") as file:
        file.write(old)
        file.flush()
        command = ["diff", "--text", "--unified", f"/dev/fd/{file.fileno()}", "-"]
        result = subprocess.run(
            command, input=new, capture_output=True, pass_fds=[file.fileno()], env={}, check=False
        )
    if result.returncode != 1:
        raise Error(f"diff failed: {result.stderr.decode(errors='replace')}")
    return result.stdout.split(b"\n", 2)[2]


def _old_content(change: Change) -> bytes | None:
    stamp = change.host_stamp
    if not stamp or not stat.S_ISREG(stamp.mode):
        return b""
    with suppress(OSError):
        return b"".join(files.content_of(change.path, stamp)) if stamp.size <= MAX_KEPT else None
    return None


def _patch(change: Change, as_text: bool) -> str | None:
    """From the host's version to the box's. None if it cannot be shown."""
    is_file = change.box and change.box.kind == stat.S_IFREG
    old, new = _old_content(change), change.content if is_file else b""
    if old is None or new is None or (not as_text and (b"\0" in old or b"\0" in new)):
        return None
    if old == new:
        return ""
    name = name_of(change.path).lstrip("/")
    before = f"a/{name}" if change.host else "/dev/null"
    after = f"b/{name}" if change.box else "/dev/null"
    return f"--- {before}\n+++ {after}\n{escape_lines(_hunks(old, new))}"


def notes_on(change: Change) -> list[str]:
    if change.problem:
        return [f"it cannot be published: {change.problem}"]
    changed = "it has changed here too, and is published only with --overwrite"
    return change.warnings + [changed] * change.host_changed


def _as_text(change: Change, patch: str | None) -> str:
    box, host = change.box, change.host
    kind = "" if change.kind == "file" else f" {change.kind}"
    lines = [f"{change.action}{kind} {name_of(change.path)}"]
    if box and box.kind == stat.S_IFLNK:
        lines.append(f"  leads to {escape(os.fsdecode(change.content or b''))}")
    if box and box.is_program != bool(host and host.is_program):
        lines.append("  is executable" if box.is_program else "  is no longer executable")
    if box and patch is None:
        why = (
            "too long"
            if max(box.size, host.size if host else 0) > MAX_KEPT
            else "binary; try --text"
        )
        lines.append(f"  not shown ({why}): {box.size:,} bytes, SHA-256 {box.digest.hex()}")
    lines += (f"  warning: {note}" for note in notes_on(change))
    return "".join(f"{line}\n" for line in lines) + (patch or "")


def json_of(change: Change) -> dict[str, object]:
    box = change.box
    is_link = box and box.kind == stat.S_IFLNK
    return {
        "path": json_text(change.path),
        "change": change.action,
        "kind": change.kind,
        "size": box and box.size,
        "sha256": (box and box.digest.hex()) or None,
        "executable": box and box.is_program,
        "target": json_text(os.fsdecode(change.content or b"")) if is_link else None,
        "changed_on_host": change.host_changed,
        "problem": change.problem or None,
        "warnings": change.warnings,
    }


def _git_store(change: Change) -> str | None:
    """The `.git` under which it is only counted."""
    is_plain = change.kind in ("file", "folder") and not notes_on(change)
    return git.store_of(change.path) if is_plain else None


def _write(changes: Iterable[Change], output: IO[str], options: argparse.Namespace) -> None:
    stores: Counter[str] = Counter()
    output.write("[" * options.json)
    for number, change in enumerate(changes):
        if not options.json and not options.text and (store := _git_store(change)):
            stores[store] += 1
            continue
        patch = "" if change.problem else _patch(change, options.text)
        if options.json:
            item = json.dumps(json_of(change) | {"diff": patch or None})
            output.write(f"{',' * bool(number)}\n  {item}")
        else:
            output.write(_as_text(change, patch))
    for store, count in stores.items():
        output.write(f"modified {name_of(store)}\n")
        output.write(f"  not shown (git's index and objects; try --json): {count:,} changed\n")
    output.write("\n]\n" * options.json)


def diff(options: argparse.Namespace) -> int:
    folder = Folder.named(options.name)
    shown: dict[str, str] = {}
    notes: list[str] = []

    def noted(change: Change) -> Change:
        if not change.problem:
            shown[change.path] = change.identity
        notes.extend(f"{name_of(change.path)}: {note}" for note in notes_on(change))
        return change

    # It is printed only afterwards, so that a pager does not keep the box locked.
    with folder.locked(), index.opened(folder) as known:
        output = tempfile.TemporaryFile("w+", dir=folder.path)  # noqa: SIM115
        settings = folder.load()
        label = label_for(settings, options.tag)
        tops = select(settings, label, options.paths)
        porter = Porter(owner.connect(folder, settings), settings, label)
        comparison = Comparison(porter, settings, known, tops)
        _write(map(noted, comparison.changes()), output, options)
        output.flush()
        known.note_diff(tops, shown)
        others = not_covered(settings, known, label, options.paths)
    with output:
        output.seek(0)
        shutil.copyfileobj(output, sys.stdout)
        sys.stdout.flush()
    for note in notes[:MAX_WARNINGS]:
        warn(note)
    if len(notes) > MAX_WARNINGS:
        warn(f"and {len(notes) - MAX_WARNINGS} more, which are in the diff")
    if comparison.hidden:
        others.append(f"{comparison.hidden} new files or folders have further tags, and need --tag")
    if not shown and not notes and not options.json:
        tell(
            f"nothing has changed in {'what was covered' if others or options.paths else 'the box'}"
        )
    for other in others:
        tell(other)
    return 0
