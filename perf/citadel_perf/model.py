# SPDX-License-Identifier: Apache-2.0
"""What is measured, and what comes of it."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from statistics import median
from typing import Literal

from .configurations import BASELINE, LABELLED, UNLABELLED
from .testbed import Testbed

MISS = "labelled, miss"  # stands among the configurations in the results

# The cost of each run of a workload, by configuration.
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Workload:
    """Work that is compared between the configurations."""

    name: str
    group: str
    per: str  # what a sample is the cost of
    # Takes the chosen workloads that share it, and yields the samples of each in turn. It raises
    # if the work or the confinement failed.
    measure: Callable[[Testbed, Sequence["Workload"]], Iterator[Samples]]
    # By configuration, the most that it may cost above the baseline, in percent.
    bounds: Mapping[str, float] = field(default_factory=dict)
    flow: str = ""  # which labels differ when it is labelled
    arguments: Sequence[str] = ()  # for measure()
    size: int = 0  # of its blocks or buffers, in bytes
    in_quick: bool = True
    with_peers: bool = True  # whether it is measured under the other security modules too
    seconds: float = 1  # that it takes to emulate, roughly; only for showing progress


def bounds(labelled: float, unlabelled: float) -> dict[str, float]:
    return {LABELLED.name: labelled, UNLABELLED.name: unlabelled}


def size_name(size: int) -> str:
    unit, shift = ("MiB", 20) if size >= 1 << 20 else ("KiB", 10) if size >= 1 << 10 else ("B", 0)
    return f"{size >> shift} {unit}"


def percentile(samples: Sequence[float], percent: int) -> float:
    """The least sample that so many percent of them do not exceed."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


@dataclass(frozen=True)
class Figure:
    workload: str
    configuration: str
    unit: str
    samples: Sequence[float]
    median: float
    overhead_percent: float
    bound_percent: float | None
    percentile_99: float
    group: str
    size: int
    flow: str

    @property
    def too_costly(self) -> bool:
        return self.bound_percent is not None and self.overhead_percent > self.bound_percent


def compare(
    workload: Workload, samples: Mapping[str, Sequence[float]], unit: str = "instructions"
) -> list[Figure]:
    """Takes the samples of each configuration, by its name. Only instructions have bounds."""
    baseline = median(samples[BASELINE.name])
    return [
        Figure(
            workload=workload.name,
            configuration=name,
            unit=f"{unit} per {workload.per}",
            samples=costs,
            median=median(costs),
            overhead_percent=100 * (median(costs) - baseline) / baseline,
            bound_percent=workload.bounds.get(name) if unit == "instructions" else None,
            percentile_99=percentile(costs, 99),
            group=workload.group,
            size=workload.size,
            flow=workload.flow,
        )
        for name, costs in samples.items()
    ]


def find(figures: Sequence[Figure], workload: str, configuration: str) -> Figure | None:
    wanted = (workload, configuration)
    return next((one for one in figures if (one.workload, one.configuration) == wanted), None)


_RELATIONS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


@dataclass(frozen=True)
class Reading:
    """One number that is not an overhead, and its bound if it has one."""

    name: str
    value: float
    unit: str
    bound: float | None = None
    relation: Literal["at most", "under", "at least"] = "at most"
    # For the rate of a covert channel, how many of the bits were received wrongly.
    wrong_percent: float | None = None
    # For the gateway's readings, the instructions by each route that the value compares, if any.
    costs: Mapping[str, float] | None = None
    # The title of its table, if it has one apart from the other readings.
    group: str = ""

    @property
    def out_of_bounds(self) -> bool:
        return self.bound is not None and not _RELATIONS[self.relation](self.value, self.bound)


class Guests(Enum):
    """The labelled guests that a probe runs in."""

    ONE = auto()
    EACH_MONITOR_HOST = auto()
    EACH_HOST_AND_CLOCK = auto()


@dataclass(frozen=True)
class Probe:
    """A measurement of Citadel alone, in a labelled guest."""

    name: str
    group: str
    # Also takes the workloads' figures by the same clock.
    read: Callable[[Testbed, Sequence[Figure]], Iterator[Reading]]
    guests: Guests = Guests.ONE
    needs: Sequence[str] = ()  # the workloads whose figures it uses
    seconds: float = 1


@dataclass(frozen=True)
class HostProbe:
    """A measurement that needs none of the runner's guests."""

    name: str
    group: str
    read: Callable[[], Iterator[Reading]]
    target: str  # that make must build first
    seconds: float = 1


@dataclass
class Results:
    conditions: dict[str, str | bool]
    figures: list[Figure] = field(default_factory=list)
    wall_clock_figures: list[Figure] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def exceeded(self) -> list[str]:
        over = [f"{one.workload} ({one.configuration})" for one in self.figures if one.too_costly]
        return over + [one.name for one in self.readings if one.out_of_bounds]
