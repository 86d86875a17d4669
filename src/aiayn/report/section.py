"""What the studies' sections share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aiayn.report.formats import Table
from aiayn.report.style import FAINT, OURS
from aiayn.scoring.noise import ALPHA

LEVEL = f"{1 - ALPHA:.1%}"  # of the intervals of gaps
INTERVAL = "{low:+.2f} to {high:+.2f}"


@dataclass(frozen=True)
class Section:
    findings: list[str]  # sentences of plain text, each figure in them computed from the results
    tables: list[Table]
    figure: Callable[[], Figure]
    conditions: str  # what must stand beside its figures


def titled_figure(conditions: str, width: float = 10, height: float = 3.6) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(f"This run: {conditions}")
    return figure


def draw_gaps(axes: Axes, lines: pd.DataFrame, names: Sequence[str], label: str) -> None:
    """Each line's `gap`, with its interval from `low` to `high`."""
    gap, low, high = (lines[key].astype(float) for key in ("gap", "low", "high"))
    axes.axvline(0, color=FAINT)
    axes.hlines(range(len(gap)), low, high, OURS)
    axes.plot(gap, range(len(gap)), "o", color=OURS)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
