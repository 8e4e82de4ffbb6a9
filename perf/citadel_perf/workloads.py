# SPDX-License-Identifier: Apache-2.0
"""What is measured, and what it may cost."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from citadel_vm.guest import Guest

from . import nginx
from .configurations import Configuration


@dataclass(frozen=True)
class Workload:
    name: str
    unit: str
    # Yields the cost of each of so many runs, and raises if the work or the confinement failed.
    measure: Callable[[Guest, Configuration, int], Iterator[float]]
    # By configuration, the most that it may cost above the baseline, in percent.
    bounds: Mapping[str, float]


WORKLOADS = (
    Workload(
        "nginx, 100-byte responses",
        "instructions per request",
        nginx.small_responses,
        {"unlabelled": 2, "labelled": 5},
    ),
)
