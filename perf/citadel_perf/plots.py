# SPDX-License-Identifier: Apache-2.0
"""Draws each group's overheads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from citadel_vm.host import Error

from .configurations import BASELINE, LABELLED, UNLABELLED
from .model import MISS, Figure, size_name

# Citadel's are strong and the others' pale. The markers tell them apart without colour.
STYLES = {
    UNLABELLED.name: ("#0072b2", "o"),
    LABELLED.name: ("#d55e00", "s"),
    "Landlock": ("#7fc4a8", "^"),
    "AppArmor": ("#d9a8c6", "v"),
    "SELinux": ("#999999", "D"),
    "Smack": ("#dcc26a", "X"),
}
AXIS = f"instructions above {BASELINE.name}"


def file_name(group: str) -> str:
    return f"{group.lower().replace(' ', '-')}.svg"


def _style(name: str) -> dict[str, Any]:
    colour, marker = STYLES.get(name, ("black", "+"))
    ours = name in (UNLABELLED.name, LABELLED.name)
    return {"color": colour, "marker": marker, "label": name, "zorder": 3 if ours else 2}


def _by_configuration(figures: Sequence[Figure]) -> dict[str, list[Figure]]:
    names = dict.fromkeys(one.configuration for one in figures)
    return {name: [one for one in figures if one.configuration == name] for name in names}


def _percent_scale(axes: Any, axis: str, figures: Sequence[Figure]) -> None:
    """Linear up to 1% and logarithmic beyond, since both 0.5% and 50% must be legible."""
    values = [one.overhead_percent for one in figures] + [one.bound_percent or 0 for one in figures]
    low, high = min(-0.1, min(values) * 1.3), max(1, max(values) * 1.3)
    steps = (0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500)
    ticks = [tick for tick in (0, *steps, *(-step for step in steps)) if low <= tick <= high]
    getattr(axes, f"set_{axis}scale")("symlog", linthresh=1, linscale=0.6)
    axes.set(**{f"{axis}ticks": ticks, f"{axis}ticklabels": [f"{tick:g}%" for tick in ticks]})
    axes.set(**{f"{axis}lim": (low, high)})
    axes.minorticks_off()
    axes.grid(color="#e6e6e6")


def _dots(canvas: Any, figures: Sequence[Figure]) -> None:
    """A row for each workload."""
    rows = list(dict.fromkeys(one.workload for one in figures))
    canvas.set_size_inches(9, 1.3 + 0.36 * len(rows))
    axes = canvas.subplots()
    series = _by_configuration(figures)
    for index, (name, members) in enumerate(series.items()):
        shift = 0.5 * ((index + 0.5) / len(series) - 0.5)
        places = [rows.index(one.workload) + shift for one in members]
        axes.plot([one.overhead_percent for one in members], places, ls="", **_style(name))
        for one in (one for one in members if one.bound_percent):
            row = rows.index(one.workload)
            axes.vlines(one.bound_percent, row - 0.4, row + 0.4, colors=_style(name)["color"])
    _percent_scale(axes, "x", figures)
    axes.set(yticks=range(len(rows)), yticklabels=rows, ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel(f"{AXIS}; a bar is the bound")


def _curves(canvas: Any, figures: Sequence[Figure]) -> None:
    """A panel for each kind of work, over its sizes."""

    def kind_of(figure: Figure) -> str:
        return figure.workload.rpartition(", ")[0]

    kinds = list(dict.fromkeys(map(kind_of, figures)))
    columns = min(2, len(kinds))
    rows = -(-len(kinds) // columns)
    canvas.set_size_inches(9, 0.6 + 2.7 * rows)
    sizes = sorted({one.size for one in figures})
    for index, kind in enumerate(kinds, 1):
        axes = canvas.add_subplot(rows, columns, index)
        panel = [one for one in figures if kind_of(one) == kind]
        for name, members in _by_configuration(panel).items():
            costs = [one.overhead_percent for one in members]
            axes.plot([one.size for one in members], costs, markersize=5, **_style(name))
            for one in (one for one in members if one.bound_percent):
                span = (one.size / 1.4, one.size * 1.4)
                axes.hlines(one.bound_percent, *span, colors=_style(name)["color"])
        axes.set_xscale("log", base=2)
        axes.set(title=kind, xticks=sizes, xticklabels=list(map(size_name, sizes)))
        _percent_scale(axes, "y", figures)
    canvas.supylabel(f"{AXIS}; a bar is the bound", fontsize="medium")


def draw(figures: Sequence[Figure], folder: Path, suffix: str = ".svg") -> list[Path]:
    """Writes a plot for each group that has something to compare."""
    try:
        import matplotlib
        import matplotlib.figure
    except ImportError:
        raise Error("the plots need python3-matplotlib, which 'make bench' installs") from None
    # The same figures give the same file.
    matplotlib.rcParams.update({"svg.hashsalt": "citadel", "svg.fonttype": "none", "font.size": 9})
    shown = [one for one in figures if one.configuration not in (BASELINE.name, MISS)]
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for group in dict.fromkeys(one.group for one in shown):
        members = [one for one in shown if one.group == group]
        canvas = matplotlib.figure.Figure(layout="constrained")
        (_curves if members[0].size else _dots)(canvas, members)
        canvas.suptitle(" ", fontsize=18)  # makes room for the legend
        canvas.legend(
            *canvas.axes[0].get_legend_handles_labels(), loc="upper center", ncol=6, frameon=False
        )
        written.append((folder / file_name(group)).with_suffix(suffix))
        canvas.savefig(written[-1], metadata={"Date": None})
    return written
