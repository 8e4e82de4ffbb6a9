# SPDX-License-Identifier: Apache-2.0
"""`citadel backup` of a labelled tree, against tar and age on an unlabelled copy of it."""

from collections.abc import Iterator, Sequence

from . import policy
from .model import Figure, Probe, Reading
from .places import DATA, PROGRAMS, USER
from .scale import LINEAR
from .testbed import TIMEOUT, Testbed

GROUP = "backup"
# The aim is 1.3, and docs/backup.md says why it is missed. This keeps the cost from growing.
MOST_AGAINST_TAR = 2.2
TOP = f"{DATA}/backup"
TAR = "tar --create --format=pax --xattrs --acls --sparse"
_ROWS = "INSERT INTO releases (who, tag, destination) VALUES ('user:root', 'bench/*', 'backup');"
# One folder in four has a second tag, and so another reader.
_TREES = f"""
mkdir {TOP} && mount -t tmpfs -o size=90% tmpfs {TOP} && cd {TOP}
age-keygen 2>/dev/null | age-keygen -y >recipient
for folder in $(seq $0); do
    mkdir -p plain/$folder
    head -c $(($1 * $2)) /dev/zero | split -b $2 - plain/$folder/
done
cp -r plain labelled && chown -R {USER} labelled
"""
_LABELS = f"""
citadel label -r --add {policy.LOW} $(seq -f labelled/%g 4 4 $0)
citadel label -r --add {policy.HIGH} labelled
"""


def _cost(bed: Testbed, script: str) -> int:
    """The first run fills the caches."""
    command = [f"{PROGRAMS}/starts", "2", "bash", "-o", "pipefail", "-c", f"{script} >/dev/null"]
    return int(bed.guest.run(command, cwd=TOP, timeout=TIMEOUT).stdout.split()[1])


def _costs(bed: Testbed, folders: int, files: int, size: int) -> tuple[int, int]:
    bed.guest.run(["sh", "-ec", _TREES, folders, files, size], timeout=TIMEOUT)
    try:
        bed.guest.run(["sh", "-ec", _LABELS, folders], user=USER, cwd=TOP, timeout=TIMEOUT)
        ours = _cost(bed, "citadel backup labelled -o - 2>/dev/null")
        return ours, _cost(bed, f"{TAR} plain | age -R recipient")
    finally:
        bed.guest.run(f"umount {TOP} && rmdir {TOP}")


def _backups(bed: Testbed, _figures: Sequence[Figure]) -> Iterator[Reading]:
    policy.apply(bed.guest, _ROWS)
    folders = bed.effort.pick(40, 4)
    costs = {}
    for name, shape in {
        "few": (folders, 25, 4 << 10),
        "many": (folders * 10, 25, 4 << 10),
        "large": (folders, 1, 4 << 20),
    }.items():
        costs[name], theirs = _costs(bed, *shape)
        title = f"{shape[0] * shape[1]:,} files of {shape[2] >> 10:,} KiB"
        yield Reading(f"tar and age, {title}", theirs, "instructions", group=GROUP)
        ratio = costs[name] / theirs
        yield Reading(f"backup, {title}", ratio, "times that", MOST_AGAINST_TAR, group=GROUP)
    growth = costs["many"] / costs["few"]
    yield Reading("backup of ten times the files", growth, "times", LINEAR, group=GROUP)


PROBES = (Probe("backup against tar and age", GROUP, _backups, seconds=120),)
