# SPDX-License-Identifier: Apache-2.0
"""Lays results out in Markdown."""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence

from . import covert, gateway, syscalls
from .configurations import BASELINE, LABELLED, UNLABELLED
from .model import MISS, Figure, Reading, Results, find

EXCEEDED = " EXCEEDED"


def markdown(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    rows = [head, *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _overhead(figure: Figure | None) -> str:
    if not figure:
        return ""
    digits = 2 if abs(figure.overhead_percent) < 2 else 1
    return f"{figure.overhead_percent:+.{digits}f}%{EXCEEDED if figure.too_costly else ''}"


def overheads(figures: Sequence[Figure], baseline: str = BASELINE.name) -> str:
    """One group's medians against the baseline's, a row for each workload."""
    others = _distinct(one.configuration for one in figures)
    others = [name for name in others if name not in (BASELINE.name, MISS)]
    rows = []
    for base in (one for one in figures if one.configuration == BASELINE.name):
        ours = (find(figures, base.workload, each.name) for each in (UNLABELLED, LABELLED))
        limits = [f"{one.bound_percent:g}%" for one in ours if one and one.bound_percent]
        cells = [_overhead(find(figures, base.workload, name)) for name in others]
        rows.append([base.workload, f"{base.median:,.0f} {base.unit}", *cells, ", ".join(limits)])
    head = [figures[0].group, baseline, *others, "bounds"]
    if len(units := _distinct(one.unit for one in figures)) == 1:
        head[1] += f", {units[0]}"
        rows = [[name, cost.removesuffix(f" {units[0]}"), *rest] for name, cost, *rest in rows]
    if not any(row[-1] for row in rows):
        head, rows = head[:-1], [row[:-1] for row in rows]
    return markdown(head, rows)


def percentiles(figures: Sequence[Figure]) -> str:
    """The median and 99th percentile of each system call, as a hit and as a miss."""
    present = _distinct(one.configuration for one in figures)
    names = [name for name in (BASELINE.name, UNLABELLED.name, LABELLED.name) if name in present]
    rows = []
    for workload in _distinct(one.workload for one in figures):
        found = [find(figures, workload, name) for name in (*names, MISS)]
        cells = [f"{one.median:,.0f} / {one.percentile_99:,.0f}" if one else "" for one in found]
        hit = find(figures, workload, LABELLED.name)
        cells[-1] = cells[-1] or ("cannot miss" if hit else "")
        rows.append([workload, *cells, hit.flow if hit else ""])
    return markdown(["median / 99th percentile", *names, MISS, "unequal labels"], rows)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _bound(one: Reading) -> str:
    if one.bound is None:
        return ""
    return f"{one.relation} {_number(one.bound)}{EXCEEDED if one.out_of_bounds else ''}"


def readings(rows: Sequence[Reading], title: str = "also") -> str:
    cells = ([one.name, f"{_number(one.value)} {one.unit}", _bound(one)] for one in rows)
    return markdown([title, "measured", "bound"], cells)


def routes(rows: Sequence[Reading]) -> str:
    """The gateway's readings, each after the instructions that it compares."""
    cells = []
    for one in rows:
        costs = [_number(cost) for cost in one.costs.values()] if one.costs else [""] * 3
        cells.append([one.name, *costs, f"{_number(one.value)} {one.unit}", _bound(one)])
    head = ["work", f"{gateway.DIRECT}, instructions", "proxy", gateway.GROUP, "measured", "bound"]
    return markdown(head, cells)


def leaks(rows: Sequence[Reading]) -> str:
    """To two significant digits, since they only show the order of magnitude."""
    cells = []
    for one in rows:
        channel, rate = covert.BY_TITLE[one.name], _number(float(f"{one.value:.2g}"))
        cells.append([channel.kind, channel.choice, rate, f"{one.wrong_percent:.1f}%", _bound(one)])
    return markdown(["kind", "the job chooses", "bytes a second", "bits wrong", "bound"], cells)


def by_group(figures: Iterable[Figure]) -> Iterator[tuple[str, list[Figure]]]:
    for group, members in itertools.groupby(figures, lambda one: one.group):
        yield group, list(members)


def _sections_of_readings(every: Sequence[Reading]) -> Iterator[tuple[str, str]]:
    if routed := [one for one in every if one.costs is not None]:
        yield gateway.GROUP, routes(routed)
    for group in dict.fromkeys(one.group for one in every if one.group):
        yield group, readings([one for one in every if one.group == group], group)
    plain = (one for one in every if one.costs is None and not one.group)
    if others := [one for one in plain if one.name not in covert.BY_TITLE]:
        yield "other readings", readings(others)
    if rates := [one for one in every if one.name in covert.BY_TITLE]:
        yield covert.GROUP, leaks(rates)


def sections(results: Results, without: Container[str] = ()) -> Iterator[tuple[str, str]]:
    """Each table after its title, and each note after ''.

    The workloads in `without` are left out of the overheads in instructions.
    """
    baseline = str(results.conditions.get("baseline", BASELINE.name))
    clocks = ((results.figures, "", without), (results.wall_clock_figures, ", wall clock", ()))
    for figures, clock, left_out in clocks:
        for group, members in by_group(figures):
            if shown := [one for one in members if one.workload not in left_out]:
                yield f"{group}{clock}", overheads(shown, baseline)
            if group == syscalls.GROUP and {one.configuration for one in members} - {BASELINE.name}:
                yield f"hits and misses{clock}", percentiles(members)
    yield from _sections_of_readings(results.readings)
    for kind, notes in (("Skipped", results.skipped), ("Failed", results.errors)):
        for note in notes:
            yield "", f"{kind}: {note}"


def everything(results: Results) -> str:
    return "".join(f"{table}\n\n" for _, table in sections(results))
