# SPDX-License-Identifier: Apache-2.0
"""Puts results into docs/performance.md, and the rates of covert channels into the threat model."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from citadel_vm.host import CHECKOUT, Error

from . import covert, plots, tables
from .model import Results

PAGE = CHECKOUT / "docs/performance.md"
THREAT_MODEL = PAGE.parent / "threat-model.md"
PLOTS = PAGE.parent / "plots"
START = "<!-- `make bench-docs` writes from here -->\n"
END = "<!-- to here -->\n"


def _source(results: Results) -> str:
    conditions = results.conditions
    return (
        f"From `{conditions['command']}`, with the monitor's host `{conditions['monitor']}`, on"
        f" {conditions['processor']}."
    )


def _paragraphs(results: Results, plotted: set[str]) -> Iterator[str]:
    yield f"{_source(results)}\nDebian's packages: {results.conditions['packages']}."
    for group, table in tables.sections(results):
        if plots.file_name(group) in plotted:
            yield f"![{group}: overhead by configuration]({PLOTS.name}/{plots.file_name(group)})"
        if group != covert.GROUP:
            yield table


def _between_markers(path: Path, page: str, paragraphs: Iterable[str]) -> str:
    before, _, rest = page.partition(START)
    _, found, after = rest.partition(END)
    if not found:
        raise Error(f"{path} lacks the lines {START.strip()} and {END.strip()}")
    body = "".join(f"{paragraph}\n\n" for paragraph in paragraphs)
    return f"{before}{START}\n{body}{END}{after}"


def with_results(page: str, results: Results, plotted: set[str]) -> str:
    return _between_markers(PAGE, page, _paragraphs(results, plotted))


def update(results: Results) -> None:
    """A page is left as it is if the run measured nothing for it."""
    if results.errors:
        raise Error("the docs are left as they were, since part of the run failed")
    sections = dict(tables.sections(results))
    pages = {}
    if rates := sections.pop(covert.GROUP, None):
        page = THREAT_MODEL.read_text()
        pages[THREAT_MODEL] = _between_markers(THREAT_MODEL, page, [_source(results), rates])
    if sections:
        plotted = {path.name for path in plots.draw(results.figures, PLOTS)}
        pages[PAGE] = with_results(PAGE.read_text(), results, plotted)
    for path, text in pages.items():
        path.write_text(text)
