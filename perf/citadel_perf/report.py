# SPDX-License-Identifier: Apache-2.0
"""Compares measurements with the baseline, and lays them out as a table and as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median

from .configurations import BASELINE
from .workloads import Workload

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Figure:
    workload: str
    configuration: str
    unit: str
    samples: Sequence[float]
    median: float
    overhead_percent: float
    bound_percent: float | None

    @property
    def too_costly(self) -> bool:
        return self.bound_percent is not None and self.overhead_percent > self.bound_percent


def compare(workload: Workload, samples: Mapping[str, Sequence[float]]) -> list[Figure]:
    """Takes the samples of each configuration, by its name."""
    baseline = median(samples[BASELINE.name])
    return [
        Figure(
            workload=workload.name,
            configuration=name,
            unit=workload.unit,
            samples=costs,
            median=median(costs),
            overhead_percent=100 * (median(costs) / baseline - 1),
            bound_percent=workload.bounds.get(name),
        )
        for name, costs in samples.items()
    ]


def _row(figure: Figure) -> tuple[str, ...]:
    bound = "" if figure.bound_percent is None else f"{figure.bound_percent:g}%"
    return (
        figure.configuration,
        f"{figure.median:,.0f}",
        f"{min(figure.samples):,.0f} to {max(figure.samples):,.0f}",
        "" if figure.configuration == BASELINE.name else f"{figure.overhead_percent:+.1f}%",
        f"{bound} EXCEEDED" if figure.too_costly else bound,
    )


def table(figures: Sequence[Figure]) -> str:
    """One workload's figures, in Markdown."""
    head = (figures[0].workload, figures[0].unit, "range", "overhead", "bound")
    rows = [head, *map(_row, figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def as_json(figures: Sequence[Figure], conditions: Mapping[str, str]) -> str:
    document = {"version": FORMAT_VERSION, **conditions, "figures": list(map(asdict, figures))}
    return json.dumps(document, indent=2) + "\n"
