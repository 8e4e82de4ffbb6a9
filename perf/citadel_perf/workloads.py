# SPDX-License-Identifier: Apache-2.0
"""All that can be measured, and the choice of some of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from citadel_vm.host import Error

from . import (
    backups,
    boxes,
    covert,
    decisions,
    development,
    fio,
    gateway,
    ipc,
    keys,
    links,
    nginx,
    programs,
    scale,
    syscalls,
)
from .configurations import BASELINE, LABELLED, UNLABELLED, Configuration
from .model import HostProbe, Probe, Workload
from .peers import PEERS

CONFIGURATIONS = (BASELINE, UNLABELLED, LABELLED, *PEERS)
WORKLOADS = (
    *nginx.WORKLOADS,
    *syscalls.WORKLOADS,
    *fio.WORKLOADS,
    *ipc.WORKLOADS,
    *programs.WORKLOADS,
    *development.WORKLOADS,
)
PROBES = (
    *programs.PROBES,
    *decisions.PROBES,
    *covert.PROBES,
    *gateway.PROBES,
    *backups.PROBES,
    *keys.PROBES,
    *links.PROBES,
    *scale.PROBES,
)
HOST_PROBES = (*decisions.HOST_PROBES, *boxes.HOST_PROBES)
EVERYTHING: Sequence[Workload | Probe | HostProbe] = (*WORKLOADS, *HOST_PROBES, *PROBES)

_SETS = {"citadel": (UNLABELLED, LABELLED), "peers": PEERS}


@dataclass(frozen=True)
class Choice:
    configurations: Sequence[Configuration]
    workloads: Sequence[Workload]
    probes: Sequence[Probe]
    host_probes: Sequence[HostProbe]


# On a distribution's kernel, against that distribution's own build.
AGAINST_DEBIAN = (nginx.SMALL, "pgbench", *(one.name for one in development.WORKLOADS))


def _chosen_names(patterns: Sequence[str], quick: bool) -> set[str]:
    """The quick form leaves out some sizes, unless a pattern matches nothing else."""
    names = set()
    for pattern in patterns or ["*"]:
        matches = [
            one
            for one in EVERYTHING
            if any(fnmatchcase(text.lower(), pattern.lower()) for text in (one.name, one.group))
        ]
        if not matches:
            raise Error(f"no workload matches '{pattern}'; see --list")
        short = [one for one in matches if not isinstance(one, Workload) or one.in_quick]
        names |= {one.name for one in (short if quick and short else matches)}
    return names


def _chosen_configurations(names: Sequence[str]) -> list[Configuration]:
    known = {each.name.lower(): (each,) for each in CONFIGURATIONS} | _SETS
    chosen = {BASELINE}
    for name in (name.strip() for listed in names for name in listed.split(",")):
        if name.lower() not in known:
            raise Error(f"there is no configuration '{name}'; choose from: {', '.join(known)}")
        chosen.update(known[name.lower()])
    return [each for each in CONFIGURATIONS if each in chosen or not names]


def choose(patterns: Sequence[str], configurations: Sequence[str], *, quick: bool) -> Choice:
    """The baseline is always chosen, as is any workload that a chosen probe needs."""
    names = _chosen_names(patterns, quick)
    booted = _chosen_configurations(configurations)
    if LABELLED not in booted:
        names &= {one.name for one in WORKLOADS}
    if not names:
        raise Error(f"those workloads need the configuration '{LABELLED.name}'")
    probes = [one for one in PROBES if one.name in names]
    if not any(one.name in names for one in WORKLOADS):
        booted = [BASELINE]
    names.update(*(probe.needs for probe in probes))
    return Choice(
        booted,
        [one for one in WORKLOADS if one.name in names],
        probes,
        [one for one in HOST_PROBES if one.name in names],
    )
