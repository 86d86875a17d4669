"""How a difference is written and drawn: always a variation minus what it is compared with.

sacreBLEU differs by points. Perplexity and costs differ by a percentage, from their logarithms.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from aiayn.report.style import COLOURS, FAINT, OURS, PAPER
from aiayn.scoring.noise import ALPHA
from aiayn.scoring.verdict import CONTRADICTED, SUPPORTED

LEVEL = f"{1 - ALPHA:.1%}"  # of the intervals of differences
_VERDICT_COLOURS = {SUPPORTED: COLOURS[2], CONTRADICTED: COLOURS[1]}
LARGEST_LOG = 99  # A diverged model's perplexity would overflow.


@dataclass(frozen=True)
class Difference:
    """One line of a figure. What is unknown is NaN."""

    name: str
    value: float
    low: float
    high: float
    paper: float = math.nan
    verdict: str = ""


def percent(log_ratio: float) -> float:
    return 100 * math.expm1(min(log_ratio, LARGEST_LOG))


def in_points(value: float, low: float, high: float, places: int = 2) -> str:
    return f"{value:+z.{places}f} ± {(high - low) / 2:.{places}f}"


def in_percent(value: float, low: float, high: float) -> str:
    value_text, low_text, high_text = (
        f"{x:+z.1f}" if abs(x) < 1e5 else f"{x:+.0e}" for x in (value, low, high)
    )
    return f"{value_text}% ({low_text} to {high_text})" if low < high else f"{value_text}%"


def differences_figure(lines: Sequence[Difference], conditions: str, label: str) -> Figure:
    figure = Figure(figsize=(10, height_of(lines)), layout="constrained")
    draw_differences(figure, lines, conditions, label)
    return figure


def height_of(lines: Sequence[Difference]) -> float:
    """In inches."""
    return 0.85 + sum(0.36 if "\n" in line.name else 0.23 for line in lines)


def draw_differences(
    figure: Figure | SubFigure, lines: Sequence[Difference], conditions: str, label: str
) -> None:
    """Ours with their intervals, and the paper's on axes of their own, at the same scale."""
    count = 2 if any(math.isfinite(line.paper) for line in lines) else 1
    ours, *papers = figure.subplots(1, count, sharex=True, sharey=True, squeeze=False)[0]
    for axes in (ours, *papers):
        axes.axvline(0, color="black", linewidth=0.8)
        axes.grid(axis="y", color=FAINT, linewidth=0.4)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.set_axisbelow(True)
        axes.margins(x=0.08)
    for place, line in enumerate(lines):
        colour = _VERDICT_COLOURS.get(line.verdict, OURS)
        ours.plot([line.low, line.high], [place, place], color=colour, linewidth=2)
        ours.plot(line.value, place, "o", color=colour, markersize=5)
        edge = ours.get_yaxis_transform()
        ours.text(1.02, place, line.verdict, color=colour, va="center", transform=edge)
        if math.isfinite(line.paper):
            _draw_the_papers(papers[0], line.paper, place)
    ours.set_yticks(range(len(lines)), [line.name for line in lines])
    ours.set(ylim=(len(lines) - 0.5, -0.5), xlabel=f"{label}, with its {LEVEL} interval")
    ours.set_title(f"Ours: {conditions}")
    for axes in papers:
        theirs = label.replace("sacreBLEU", "BLEU").replace(" test", "").replace(" dev", "")
        axes.set(title="The paper: WMT14, full size", xlabel=theirs)


def _draw_the_papers(axes: Axes, value: float, place: int) -> None:
    axes.plot(value, place, "D", color=PAPER, markersize=4)
    offset, side = (7, "left") if value > 0 else (-7, "right")
    text = f"{value:+z.1f}".replace("-", "−")
    axes.annotate(
        text, (value, place), (offset, 0), textcoords="offset points", ha=side, va="center", size=8
    )
