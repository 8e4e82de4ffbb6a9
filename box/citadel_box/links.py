# SPDX-License-Identifier: Apache-2.0
"""Which of a box's symbolic links may be made on the host."""

import os

from .places import is_within
from .settings import Label, Settings

LEADS_OUT = "it is a link that may lead out of the tree"


def _stays_in(tree: str, path: str, target: str) -> bool:
    """By its text alone. After a name, `..` could come back out of another link."""
    parts = [part for part in target.split("/") if part not in ("", ".")]
    names = [part for part in parts if part != ".."]
    climbs = len(parts) - len(names)
    depth = path.count("/") - tree.count("/") - 1
    is_relative = bool(target) and "\0" not in target and target[0] != "/"
    return is_relative and parts[climbs:] == names and climbs <= depth


def problem_with(settings: Settings, label: Label, path: str, target: str) -> str:
    """A folder that has further tags in it counts too, since a second link could go on from it."""
    tree = next(tree for tree in settings.trees() if is_within(path, tree))
    if not _stays_in(tree, path, target):
        return LEADS_OUT
    named = os.path.normpath(os.path.join(os.path.dirname(path), target))
    try:
        reached = os.path.realpath(named)
    except (OSError, RecursionError):
        return LEADS_OUT
    if not is_within(reached, tree):
        return LEADS_OUT
    for place in (named, reached):
        inside = (mark for mark in settings.marks if is_within(mark, place))
        if not all(settings.label_of(each) <= label for each in (place, *inside)):
            return "it is a link to a file with further tags, or to a folder that has one"
    return ""
