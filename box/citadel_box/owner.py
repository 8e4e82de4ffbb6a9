# SPDX-License-Identifier: Apache-2.0
"""What the box's owner does with the key, which never leaves the host."""

import json
import os
import stat
from collections import defaultdict

from citadel_vm.host import Error

from .folder import Folder, save_file
from .link import Link
from .places import MONITOR_STATE, ancestors
from .policy import Draft, citadel
from .porter import Porter
from .settings import Label, Mark, Settings, label_under
from .text import warn

STATE = ("--state", MONITOR_STATE)
# It succeeds if the policy is in force, even if some files were not labelled.
APPLY = 'counts=$(citadel apply --json - "$@"); test -n "$counts" && echo "$counts"'


def _provision(folder: Folder, link: Link) -> None:
    """A command that was cut short may have done it already."""
    if link.as_root(
        ["sh", "-c", 'citadel status "$@" >/dev/null && echo yes', "-", *STATE], check=False
    ):
        return
    evidence, order = folder.path / "evidence.json", folder.path / "order"
    evidence.write_bytes(link.as_root(["citadel", "attest", *STATE], check=False))
    citadel("init", "--evidence", evidence, "--unverified", "-o", order, "--key", folder.key)
    link.as_root(["citadel", "init", "--order", "/dev/stdin", *STATE], order.read_bytes())
    evidence.unlink()
    order.unlink()


def _make_marks(link: Link, settings: Settings, labelled: dict[str, Mark]) -> None:
    """A policy labels only what exists, and a name can be made only under its folder's label."""
    wanted: defaultdict[Label, dict[str, int]] = defaultdict(dict)
    for marked, mark in sorted(settings.marks.items()):
        for path in (*ancestors(marked), marked):
            is_folder = path != marked or mark.is_folder
            mode = stat.S_IFDIR | 0o755 if is_folder else stat.S_IFREG | 0o600
            wanted[label_under(labelled, os.path.dirname(path))][path] = mode
    for label in sorted(wanted, key=len):
        Porter(link, settings, label, direct=True).ensure(wanted[label])


def _unlabelled(report: bytes) -> tuple[bool, bool]:
    """Were any files busy, and did any fail?"""
    try:
        counts = json.loads(report)["files"]
        return bool(counts["busy"]), bool(counts["failed"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Error("the box's answer is malformed") from None


def _apply(folder: Folder, link: Link, settings: Settings, draft: Draft) -> None:
    save_file(folder.policy, draft.text)
    # From here on the dialer goes by the new rows, whatever the box does.
    signed = citadel("sign", folder.policy, "-o", "-", "--key", folder.key, *STATE)
    save_file(folder.bundle, signed.stdout)
    settings.applied = ""
    folder.save(settings)
    try:
        _make_marks(link, settings, settings.labelled)
    except Error:
        # An earlier command may have got as far as labelling their folders.
        _make_marks(link, settings, settings.marks)
    busy, failed = _unlabelled(link.as_root(["sh", "-c", APPLY, "-", *STATE], signed.stdout))
    if settings.labelled == settings.marks or not (busy or failed):
        settings.applied, settings.labelled = draft.digest, settings.marks
    elif busy:
        raise Error("a file that a run has open cannot get a new tag; try again after that run")
    else:
        # A job can cause this, and only a run can mend it. The porter cannot write to such a file.
        warn(
            "some files that were in the box already may lack their new tags; its disk is full,"
            " or a job has nested folders too deeply. Each command will try again"
        )


def connect(folder: Folder, settings: Settings) -> Link:
    """Returns once the box is up, and all its settings are in force."""
    link = Link(folder, settings)
    if not settings.owned:
        _provision(folder, link)
        settings.owned = True
    if settings.grown < settings.disk:
        link.as_root([*Porter(link, settings, Label()).arguments("grow"), str(settings.disk)])
        settings.grown = settings.disk
    if (draft := Draft(settings)).digest != settings.applied:
        _apply(folder, link, settings, draft)
    folder.save(settings)
    return link


def set_secret(folder: Folder, link: Link, name: str, value: bytes) -> None:
    """The order is encrypted to the monitor."""
    try:
        order = citadel("secret", "-o", "-", "--key", folder.key, "--", "set", name, given=value)
    except Error as error:
        raise Error(f"--secret {name}: {error}") from None
    link.as_root(["citadel", "secret", "--order", "/dev/stdin"], order.stdout)


def export_log(folder: Folder, link: Link, settings: Settings) -> str:
    """Returns the nonce that shows the export to be fresh."""
    nonce = os.urandom(32).hex()
    export = link.as_root(["citadel", "log", "--export", "-", "--nonce", nonce, *STATE])
    save_file(folder.log, export)
    settings.publications = 0
    folder.save(settings)
    return nonce
