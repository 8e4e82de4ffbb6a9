# SPDX-License-Identifier: Apache-2.0
"""Where things are, on the host and in a box."""

import os
from collections.abc import Iterable
from pathlib import Path

# Not resolved: in a checkout, this package is reached by a link in the build's folder.
PROGRAMS = Path(__file__).parents[1]
HELPERS = PROGRAMS.parent
BIN = HELPERS.parents[1] / "bin"

# In the box: what the host gives it besides its own programs, and what no run can enter.
GIVEN = "/run/citadel"
PRIVATE = "/.citadel"
CITADEL = f"{GIVEN}/bin/citadel"
PATH = f"{GIVEN}/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MONITOR_STATE = f"{PRIVATE}/state"


def kernel() -> Path:
    return Path(os.environ.get("CITADEL_BOX_KERNEL") or PROGRAMS / "vmlinuz").absolute()


def boxes() -> Path:
    state = os.environ.get("XDG_STATE_HOME", "")
    base = Path(state) if os.path.isabs(state) else Path.home() / ".local/state"
    return (base / "citadel/boxes").resolve()


def is_within(path: str, top: str) -> bool:
    return path == top or path.startswith(top.rstrip("/") + "/")


def is_within_any(path: str, tops: Iterable[str]) -> bool:
    return any(is_within(path, top) for top in tops)


def overlap(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


def outermost(paths: Iterable[str]) -> list[str]:
    every = set(paths)
    return sorted(path for path in every if every.isdisjoint(ancestors(path)))


def ancestors(path: str) -> list[str]:
    """From the top down, without the root."""
    return [path[:end] for end in range(1, len(path)) if path[end] == "/"]
