# SPDX-License-Identifier: Apache-2.0
"""Reading and changing the labels of this process and of files."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import _abi
from ._library import result
from ._values import File, Names, c_descriptor, c_names, c_path, opened, texts_of


@dataclass(frozen=True, slots=True)
class Label:
    """The empty label is false, and `in` looks for a tag of either kind."""

    secrecy: frozenset[str] = frozenset()
    integrity: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.secrecy or self.integrity)

    def __contains__(self, tag: str) -> bool:
        return tag in self.secrecy or tag in self.integrity


@dataclass(frozen=True, slots=True)
class Labelling:
    """Counts of files. why() names those that were busy or failed."""

    changed: int
    unchanged: int
    busy: int
    failed: int
    # In a tree: symbolic links that may lead out of it, and files with a name outside it too.
    links_out: int = 0
    named_outside: int = 0

    @property
    def complete(self) -> bool:
        return not (self.busy or self.failed)


def label_from(raw: _abi.citadel_label) -> Label:
    return Label(frozenset(texts_of(raw.secrecy)), frozenset(texts_of(raw.integrity)))


def _change(*lists: Names) -> _abi.citadel_change:
    return _abi.citadel_change(ctypes.sizeof(_abi.citadel_change), *map(c_names, lists))


def own_label() -> Label:
    """The label of this process."""
    with result(_abi.citadel_label, "citadel_label_self") as raw:
        return label_from(raw)


def label_of(file: File, *, follow_symlinks: bool = True) -> Label:
    """The label of a path or a descriptor, which the caller need not be able to read."""
    if isinstance(file, str | bytes | os.PathLike):
        flags = 0 if follow_symlinks else _abi.CITADEL_NOFOLLOW
        found = result(_abi.citadel_label, "citadel_label_path", c_path(file), flags)
    else:
        found = result(_abi.citadel_label, "citadel_label_fd", c_descriptor(file))
    with found as raw:
        return label_from(raw)


def change_label(
    *,
    add: Names = (),
    remove: Names = (),
    secrecy: Names = (),
    integrity: Names = (),
    strip: bool = False,
    freeze: bool = False,
    keep_output: bool = False,
) -> Label:
    """Change the label of this process, all threads included, whole or not at all.

    `secrecy` and `integrity` are tags to add that must be of that kind. Afterwards `strip` gives up
    the dangerous privileges and `freeze` all of them, as give_up() does. With `keep_output`, the
    standard output, error and terminal become what the policy calls `output`.
    """
    flags = (
        (_abi.CITADEL_STRIP if strip else 0)
        | (_abi.CITADEL_FREEZE if freeze else 0)
        | (_abi.CITADEL_KEEP_OUTPUT if keep_output else 0)
    )
    change = _change(add, remove, secrecy, integrity)
    with result(_abi.citadel_label, "citadel_change_self", change, flags) as raw:
        return label_from(raw)


def add_tags(*tags: str) -> Label:
    """Take on tags. With a secrecy tag, even print() needs a release, so flush first."""
    return change_label(add=tags)


def drop_tags(*tags: str) -> Label:
    """Drop tags, which takes `remove` on each."""
    return change_label(remove=tags)


@contextmanager
def tagged(*tags: str) -> Iterator[Label]:
    """Take on tags for a block, and then drop those that the process did not have before.

    This is no sandbox. All threads have the label meanwhile. Dropping a secrecy tag lets out all
    that the process has in memory, an exception from the block included, and adding an integrity
    tag vouches for all of it. Without `remove`, leaving the block raises RefusedError and the tags
    stay. Close files inside the block, since what they buffer is judged when it is written.
    """
    before = own_label()
    label = add_tags(*tags)
    try:
        yield label
    finally:
        drop_tags(*(tag for tag in tags if tag not in before))


def relabel(
    file: File,
    *,
    add: Names = (),
    remove: Names = (),
    secrecy: Names = (),
    integrity: Names = (),
    recursive: bool = False,
    follow_symlinks: bool = True,
) -> Labelling:
    """Change the label of a file that the caller owns. The tags are as for change_label().

    Raises BusyError while the file is open, so give a path or an O_PATH descriptor. Trouble with
    the files below a directory raises nothing: check `complete`. Links there are never followed.
    """
    change = _change(add, remove, secrecy, integrity)
    flags = _abi.CITADEL_RECURSIVE if recursive else 0
    with (
        opened(file, follow_symlinks=follow_symlinks) as fd,
        result(_abi.citadel_labelling, "citadel_change_fd", fd, change, flags) as raw,
    ):
        return Labelling(
            raw.changed, raw.unchanged, raw.busy, raw.failed, raw.links_out, raw.named_outside
        )
