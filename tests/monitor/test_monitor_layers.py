# SPDX-License-Identifier: Apache-2.0
"""Dependencies point one way, among the monitor, the CLI, the library and what they share."""

import graphlib
import re
import subprocess
from pathlib import Path

import pytest

# Each program, with the other folders that it may use.
MAY_USE = {
    "common": [],
    "client-lib": [],
    "enter": [],
    "isolate": [],
    "monitor": ["common"],
    "cli": ["client-lib", "common", "enter", "isolate"],
}


def sources(checkout, part, pattern):
    found = sorted(path.relative_to(checkout) for path in (checkout / part).rglob(pattern))
    assert found
    return found


@pytest.mark.parametrize("part", MAY_USE)
def test_no_include_reaches_into_another_part(checkout, part):
    for path in sources(checkout, part, "*.[ch]"):
        used = re.findall(r'^#include "([^/"]+)/', (checkout / path).read_text(), re.MULTILINE)
        assert {*used} <= {part, *MAY_USE[part]}, path


@pytest.mark.parametrize("part", ["common", "monitor", "cli"])
@pytest.mark.parametrize("unit", [Path, lambda path: path.parent], ids=["files", "folders"])
def test_there_is_no_circle(checkout, build_dir, part, unit):
    defined, needed = {}, []
    for path in sources(checkout, part, "*.c"):
        command = [
            "nm",
            "--extern-only",
            "--portability",
            build_dir / "obj" / path.with_suffix(".o"),
        ]
        for line in subprocess.check_output(command, text=True).splitlines():
            symbol, kind = line.split()[:2]
            if kind == "U":
                needed.append((unit(path), symbol))
            else:
                defined[symbol] = unit(path)
    order = graphlib.TopologicalSorter()
    for user, symbol in needed:
        if defined.get(symbol, user) != user:
            order.add(user, defined[symbol])
    # Raises a CycleError that names the circle.
    assert [*order.static_order()]
