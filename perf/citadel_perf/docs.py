# SPDX-License-Identifier: Apache-2.0
"""Puts results into the manual, each figure on one page.

The page on performance gets the headline figures, the gateway's and the plots, the threat model
gets the rates of covert channels, the pages on boxes, backups, keys, peers and a distribution's
kernel get theirs, and the page of measurements gets the rest.
"""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from citadel_vm.host import CHECKOUT, Error

from . import (
    backups,
    boxes,
    covert,
    development,
    gateway,
    keys,
    links,
    nginx,
    plots,
    programs,
    syscalls,
    tables,
)
from .model import Results

PERFORMANCE = CHECKOUT / "docs/performance.md"
MEASUREMENTS = PERFORMANCE.parent / "internals/measurements.md"
THREAT_MODEL = PERFORMANCE.parent / "threat-model.md"
BOX = PERFORMANCE.parent / "box.md"
DISTRIBUTION = PERFORMANCE.parent / "internals/distribution.md"
OWN_PAGES = {
    backups.GROUP: PERFORMANCE.parent / "backup.md",
    keys.GROUP: PERFORMANCE.parent / "keys.md",
    links.GROUP: PERFORMANCE.parent / "internals/peers.md",
}
PLOTS = PERFORMANCE.parent / "plots"
START = "<!-- `make bench-docs` writes from here -->\n"
END = "<!-- to here -->\n"
HEADLINES = {
    one.name
    for module in (nginx, syscalls, programs, development)
    for one in module.WORKLOADS
    if one.bounds
}


def _source(results: Results) -> str:
    conditions = results.conditions
    return (
        f"From `{conditions['command']}`, with the monitor's host `{conditions['monitor']}`, on"
        f" {conditions['processor']}."
    )


def _source_and_packages(results: Results) -> str:
    return f"{_source(results)}\nDebian's packages: {results.conditions['packages']}."


def _source_and_accelerator(results: Results) -> str:
    conditions = results.conditions
    manner = "with KVM" if conditions["kvm"] else "emulated"
    return f"From `{conditions['command']}`, {manner}, on {conditions['processor']}."


def _heading(level: int, title: str) -> str:
    is_a_program = title.startswith(("nginx", "fio"))
    return f"{'#' * level} {title if is_a_program else title[0].upper() + title[1:]}"


def _headlines(results: Results, plotted: Container[str], routes: str | None) -> Iterator[str]:
    yield _source_and_packages(results)
    for group, members in tables.by_group(results.figures):
        yield _heading(3, group)
        if plots.file_name(group) in plotted:
            yield f"![{group}: overhead by configuration]({PLOTS.name}/{plots.file_name(group)})"
        if shown := [one for one in members if one.workload in HEADLINES]:
            yield tables.overheads(shown)
    if routes:
        yield _heading(3, gateway.GROUP)
        yield routes


def _details(results: Results, sections: Iterable[tuple[str, str]]) -> Iterator[str]:
    yield _source_and_packages(results)
    for title, table in sections:
        if title:
            yield _heading(2, title)
        yield table


def _rewritten(page: Path, paragraphs: Iterable[str]) -> str:
    before, _, rest = page.read_text().partition(START)
    _, found, after = rest.partition(END)
    if not found:
        raise Error(f"{page} lacks the lines {START.strip()} and {END.strip()}")
    body = "".join(f"{paragraph}\n\n" for paragraph in paragraphs)
    return f"{before}{START}\n{body}{END}{after}"


def update(results: Results) -> None:
    """A page is left as it is if the run measured nothing for it."""
    if results.errors:
        raise Error("the docs are left as they were, since part of the run failed")
    if "baseline" in results.conditions:
        every = (table for _, table in tables.sections(results))
        DISTRIBUTION.write_text(_rewritten(DISTRIBUTION, [_source_and_packages(results), *every]))
        return
    sections = list(tables.sections(results, without=HEADLINES))
    pages = {}
    if rates := dict(sections).get(covert.GROUP):
        pages[THREAT_MODEL] = _rewritten(THREAT_MODEL, [_source(results), rates])
    if costs := dict(sections).get(boxes.GROUP):
        pages[BOX] = _rewritten(BOX, [_source_and_accelerator(results), costs])
    for group, page in OWN_PAGES.items():
        if table := dict(sections).get(group):
            pages[page] = _rewritten(page, [_source(results), table])
    elsewhere = (boxes.GROUP, covert.GROUP, gateway.GROUP, *OWN_PAGES)
    if details := [(title, table) for title, table in sections if title not in elsewhere]:
        pages[MEASUREMENTS] = _rewritten(MEASUREMENTS, _details(results, details))
    if results.figures:
        plotted = {path.name for path in plots.draw(results.figures, PLOTS)}
        routes = dict(sections).get(gateway.GROUP)
        pages[PERFORMANCE] = _rewritten(PERFORMANCE, _headlines(results, plotted, routes))
    for path, text in pages.items():
        path.write_text(text)
