# SPDX-License-Identifier: Apache-2.0
"""How costs grow with the numbers of inodes, labels, files and rows."""

import re
from collections.abc import Iterator, Sequence
from statistics import median

from citadel_vm.host import Error

from . import policy, syscalls
from .configurations import LABELLED
from .model import Figure, Probe, Reading
from .places import DATA, PROGRAMS, USER, as_user
from .tally import Counts, Tally
from .testbed import TIMEOUT, Testbed

GROUP = "scale"
# With it, the kernel prints the size of what it allocates for the security modules.
KERNEL_ARGUMENT = "lsm.debug"
# Whichever modules there are, the kernel starts an inode's blob with a struct rcu_head.
RCU_HEAD_BYTES = 16
# Ten times the work may cost this many times as much. Sorting it would cost 12.5 times.
LINEAR = 13
SAME_COST_PERCENT = 2


def own_inode_bytes(console: str) -> int:
    found = re.search(r"inode blob size += (\d+)", console)
    if not found:
        raise Error("the kernel did not print the size of an inode's blob")
    return max(0, int(found[1]) - RCU_HEAD_BYTES)


def _memory(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    size = own_inode_bytes(bed.guest.console.text())
    yield Reading("memory per unlabelled inode", size, "bytes", 16)


def _make_files(bed: Testbed, name: str, count: int) -> str:
    """On tmpfs, where the file system's own work hides the least."""
    top = f"{DATA}/{name}"
    bed.guest.run(f"mkdir {top} && mount -t tmpfs -o mode=1777,nr_inodes=0 tmpfs {top}")
    bed.guest.run([PROGRAMS / "files", "make", f"{top}/tree", count], user=USER, timeout=TIMEOUT)
    return f"{top}/tree"


def _hits(bed: Testbed) -> dict[str, float]:
    return {
        name: median(syscalls.sample(bed, name, with_misses=False)[LABELLED.name])
        for name in ("stat", "read", "write")
    }


def _many_labels(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    count = bed.effort.pick(10_000, 500)
    few = _hits(bed)
    tree = _make_files(bed, "labels", count)
    numbers = policy.numbers(count)
    policy.apply(
        bed.guest,
        f"{numbers} INSERT INTO tags (name) SELECT 'many' || i FROM n;\n",
        f"{numbers} INSERT INTO paths (path, tag) SELECT '{tree}/' || i, 'many' || i FROM n;\n",
    )
    bed.guest.run([PROGRAMS / "files", "open", tree, count], timeout=TIMEOUT)
    many = _hits(bed)
    kernel = bed.json_of(["citadel", "status", "--json"])["kernel"]
    if min(kernel["labels"], kernel["reservations"]) < count * 0.99:
        raise Error(f"the kernel does not have {count} labels, each with a reservation: {kernel}")
    for name, cost in few.items():
        growth = 100 * (many[name] - cost) / cost
        title = f"a hit of {name} with {count:,} labels, against few"
        yield Reading(title, growth, "% more", SAME_COST_PERCENT)


def _growth(name: str, things: str, costs: dict[int, Counts]) -> Iterator[Reading]:
    for count, cost in costs.items():
        yield Reading(f"{name} {count:,} {things}", cost.instructions / count, "instructions each")
    few, many = costs
    ratio = costs[many].instructions / costs[few].instructions
    yield Reading(f"{name} {many:,} {things}, against {few:,}", ratio, "times", LINEAR)


def _labelling(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    most = bed.effort.pick(100_000, 10_000)
    label = [*as_user(), "citadel", "label", "--recursive", f"--add={policy.LOW}"]
    costs = {}
    with Tally(bed) as tally:
        for count in (most // 10, most):
            tree = _make_files(bed, f"files-{count}", count)
            costs[count] = tally.cost_of(*label, tree)
            if policy.LOW not in _label_of(bed, f"{tree}/{count - 1}"):
                raise Error(f"the files in {tree} were not labelled")
    yield from _growth("labelling", "files", costs)
    # The kernel's count of questions leaves out the requests that it relays; host calls do not.
    trips = (costs[most].questions + costs[most].host_calls) / most
    yield Reading(f"labelling {most:,} files, questions and host calls", trips, "per file", 0.01)


def _label_of(bed: Testbed, path: str) -> str:
    return bed.guest.run([*LABELLED.starter(), "citadel", "ls", path]).stdout


def _rows(count: int) -> str:
    """A tenth are tags, and the rest grants and releases on those."""
    tags = count // 10
    who_and_tag = f"'user:' || (10000 + i), 'row' || (i % {tags})"
    return f"""
{policy.numbers(tags)} INSERT INTO tags (name) SELECT 'row' || i FROM n;
{policy.numbers(5 * tags)} INSERT INTO grants (who, tag, privilege)
SELECT {who_and_tag}, 'add' FROM n;
{policy.numbers(4 * tags)} INSERT INTO releases (who, tag, destination)
SELECT {who_and_tag}, 'accept:' || (1 + i % 60000) FROM n;
"""


def _apply(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    most = bed.effort.pick(100_000, 5_000)
    tally = Tally(bed)
    costs = {}
    # Dropping a large policy is not to be counted.
    policy.apply(bed.guest)
    for count in (most // 10, most):
        policy.write(bed.guest, _rows(count))
        costs[count] = tally.cost_of("citadel", "apply", policy.FILE)
    yield from _growth("apply of", "rows", costs)


# They share a guest, so those that leave the most behind come last.
PROBES = (
    Probe("inode memory", GROUP, _memory),
    Probe("labelling", GROUP, _labelling, seconds=40),
    Probe("many labels", GROUP, _many_labels, seconds=100),
    Probe("apply", GROUP, _apply, seconds=100),
)
