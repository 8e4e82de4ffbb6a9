# SPDX-License-Identifier: Apache-2.0
"""A developer's work under a label: git on a large tree, and a compile."""

from collections.abc import Iterator, Sequence

from . import policy
from .model import Samples, Workload, bounds
from .places import DATA, PROGRAMS, SOURCES, USER
from .programs import GROUP
from .testbed import TIMEOUT, Testbed

FOLDERS, FILES_IN_EACH = 200, 50
# A sample is the least of so many runs, since the guest's background work adds up to 2% to some.
TRIES = 3
# Files as new as the index would be read again at each status. Empty ones are one object for git.
_TREE = f"""
for folder in $(seq {FOLDERS}); do
    mkdir $folder && (cd $folder && touch --date=2020-01-01 $(seq --format=%g.c {FILES_IN_EACH}))
done
git init --quiet && git add . && git -c user.name=bench -c user.email=bench commit --quiet -m all
"""


def _costs(bed: Testbed, prepare: str, command: Sequence[str]) -> Samples:
    """Both run in a new folder that has the workload's label. The first run fills the caches."""
    guest, configuration = bed.guest, bed.configuration
    folder = f"{DATA}/work-{bed.new_numbers(1)}"
    guest.run(["install", "-d", "-o", USER, folder])
    configuration.label(guest, folder, policy.LOW, policy.HIGH)

    def run(*words: str) -> str:
        there = ("env", f"--chdir={folder}", f"HOME={folder}", f"TMPDIR={folder}")
        return guest.run([*configuration.starter(), *there, *words], timeout=TIMEOUT).stdout

    run("sh", "-ec", prepare)
    printed = run(str(PROGRAMS / "starts"), str(1 + TRIES * bed.effort.runs), *command)
    _, *costs = map(float, printed.split())
    return {configuration.name: [min(costs[at : at + TRIES]) for at in range(0, len(costs), TRIES)]}


def _git_status(bed: Testbed, _workloads: Sequence[Workload]) -> Iterator[Samples]:
    """It prints nothing for a clean tree, and anything else would not read as a cost."""
    yield _costs(bed, _TREE, ["git", "status", "--porcelain"])


def _compile(bed: Testbed, _workloads: Sequence[Workload]) -> Iterator[Samples]:
    source = str(SOURCES / "guest/starts.c")
    yield _costs(bed, "true", ["gcc", "-O2", "-D_GNU_SOURCE", "-o", "program", source])


WORKLOADS = tuple(
    Workload(
        name,
        GROUP,
        "run",
        measure,
        bounds(labelled=2, unlabelled=unlabelled),
        flow,
        seconds=60,
        in_quick=False,
        with_peers=False,
    )
    for name, measure, unlabelled, flow in (
        ("git status", _git_status, 1.25, "git and its tree have one label"),
        ("compile", _compile, 1, "the compiler and its output have one label, and its input none"),
    )
)
