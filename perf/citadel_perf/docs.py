# SPDX-License-Identifier: Apache-2.0
"""Puts results into docs/performance.md."""

from collections.abc import Iterator

from citadel_vm.host import CHECKOUT, Error

from . import plots, tables
from .model import Results

PAGE = CHECKOUT / "docs/performance.md"
PLOTS = PAGE.parent / "plots"
START = "<!-- `make bench-docs` writes from here -->\n"
END = "<!-- to here -->\n"


def _paragraphs(results: Results, plotted: set[str]) -> Iterator[str]:
    conditions = results.conditions
    yield (
        f"From `{conditions['command']}`, with the monitor's host `{conditions['monitor']}`, on"
        f" {conditions['processor']}.\nDebian's packages: {conditions['packages']}."
    )
    for group, table in tables.sections(results):
        if plots.file_name(group) in plotted:
            yield f"![{group}: overhead by configuration]({PLOTS.name}/{plots.file_name(group)})"
        yield table


def with_results(page: str, results: Results, plotted: set[str]) -> str:
    before, _, rest = page.partition(START)
    _, found, after = rest.partition(END)
    if not found:
        raise Error(f"{PAGE} lacks the lines {START.strip()} and {END.strip()}")
    body = "".join(f"{paragraph}\n\n" for paragraph in _paragraphs(results, plotted))
    return f"{before}{START}\n{body}{END}{after}"


def update(results: Results) -> None:
    if results.errors:
        raise Error(f"{PAGE} is left as it was, since part of the run failed")
    plotted = {path.name for path in plots.draw(results.figures, PLOTS)}
    PAGE.write_text(with_results(PAGE.read_text(), results, plotted))
