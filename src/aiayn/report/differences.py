"""How a difference is written and drawn: always a variation minus what it is compared with.

sacreBLEU differs by points. Perplexity and costs differ by a percentage, from their logarithms.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aiayn.report.figures import COLOURS, FAINT, OURS, PAPER, new_figure
from aiayn.report.section import DifferencePanel, DrawnDifference
from aiayn.results.difference import (
    ABOVE,
    ALPHA,
    BELOW,
    CONTRADICTED,
    NEAR,
    SUPPORTED,
    Difference,
    Side,
    holm,
)
from aiayn.results.record import Rows
from aiayn.results.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LEVEL = f"{1 - ALPHA:.1%}"  # of the intervals of differences
LARGEST_LOG = 99  # A diverged model's perplexity would overflow.
BLEU_MEASURE, PPL_MEASURE = "sacreBLEU", "perplexity in %"
_TEST_COLUMNS = ("gap", "gap_low", "gap_high", "p_value", "p_holm")
_VERDICT_COLOURS = {SUPPORTED: COLOURS[2], CONTRADICTED: COLOURS[1]}


def percent(log_ratio: float) -> float:
    return 100 * math.expm1(min(log_ratio, LARGEST_LOG))


def in_points(value: float, low: float, high: float, places: int = 2) -> str:
    return f"{value:+z.{places}f} ± {(high - low) / 2:.{places}f}"


def in_percent(value: float, low: float, high: float) -> str:
    if low < high:
        return f"{signed(value)}% ({signed(low)} to {signed(high)})"
    return f"{signed(value)}%"


def signed(value: float) -> str:
    return f"{value:+z.1f}" if abs(value) < 1e5 else f"{value:+.0e}"


def allowed_for(results: Results) -> str:
    """What the interval of a row's difference allows for, in words."""
    if results.seed_noise().degrees:
        return "both the seeds' spread and the choice of sentences"
    return "the choice of sentences alone, as no Transformer has several seeds"


def difference_columns(differences: Sequence[Difference | None]) -> Rows:
    """For the lines of one table, whose tests are corrected for one another."""
    lines: Rows = [dict.fromkeys(_TEST_COLUMNS) for _ in differences]
    tested = []
    for line, difference in zip(lines, differences, strict=True):
        if difference:
            low, high = difference.interval()
            line.update(gap=difference.value, gap_low=low, gap_high=high)
            line["p_value"] = difference.p_value()
            tested.append(line)
    corrected = holm([line["p_value"] for line in tested])
    for line, p_holm in zip(tested, corrected, strict=True):
        line["p_holm"] = p_holm
    return lines


def range_of(side: Side, margin: float = 0) -> tuple[float, float]:
    return {BELOW: (-math.inf, 0), ABOVE: (0, math.inf), NEAR: (-margin, margin)}[side]


def differences_figure(conditions: str, *panels: DifferencePanel) -> Figure:
    """Ours with their intervals, and the paper's on axes of their own, at the same scale."""
    lines = [line for panel in panels for line in panel.lines]
    has_papers = any(math.isfinite(line.paper) for line in lines)
    figure = new_figure(sum(height_of(panel.lines) for panel in panels))
    grid = figure.subplots(
        len(panels),
        2 if has_papers else 1,
        sharex="row",
        sharey="row",
        squeeze=False,
        height_ratios=[len(panel.lines) for panel in panels],
    )
    grid[0, 0].set_title(f"Ours: {conditions}")
    for panel, (ours, *papers) in zip(panels, grid, strict=True):
        draw_intervals(ours, panel.lines)
        ours.set_xlabel(f"Δ {panel.measure} on {panel.sets}", size=8)
        if has_papers:
            _draw_the_papers(papers[0], panel.lines)
            papers[0].set_xlabel(f"Δ {panel.measure.replace('sacreBLEU', 'BLEU')}", size=8)
        _shade_the_expected(ours, panel.lines)
    if has_papers:
        grid[0, 1].set_title("The paper: WMT14, full size")
    legend = f"Δ is a variation minus what it is set against, and ours has its {LEVEL} interval."
    if any(line.expected for line in lines):
        legend += " The paper expects it in the shaded range."
    figure.supxlabel(legend, size=8)
    return figure


def height_of(lines: Sequence[DrawnDifference]) -> float:
    """In inches."""
    return 0.85 + 0.2 * len(lines)


def _shade_the_expected(axes: Axes, lines: Sequence[DrawnDifference]) -> None:
    """Once all else is drawn, since a range may reach to the edge."""
    left, right = axes.get_xlim()
    for place, line in enumerate(lines):
        if line.expected:
            low, high = line.expected
            span = max(low, left), min(high, right)
            axes.fill_between(
                span, place - 0.4, place + 0.4, color=FAINT, alpha=0.5, lw=0, zorder=0
            )
    axes.set_xlim(left, right)


def _draw_frame(axes: Axes) -> None:
    axes.axvline(0, color="black", linewidth=0.8)
    axes.grid(axis="y", color=FAINT, linewidth=0.4)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set_axisbelow(True)
    axes.margins(x=0.08)


def draw_intervals(axes: Axes, lines: Sequence[DrawnDifference]) -> None:
    """One a line, with its name at the left and its verdict at the right."""
    _draw_frame(axes)
    edge = axes.get_yaxis_transform()
    for place, line in enumerate(lines):
        colour = _VERDICT_COLOURS.get(line.verdict, OURS)
        axes.plot([line.low, line.high], [place, place], color=colour, linewidth=2)
        axes.plot(line.value, place, "o", color=colour, markersize=5)
        axes.text(1.02, place, line.verdict, color=colour, va="center", transform=edge)
    axes.set_yticks(range(len(lines)), [line.name for line in lines])
    axes.set_ylim(len(lines) - 0.5, -0.5)


def _draw_the_papers(axes: Axes, lines: Sequence[DrawnDifference]) -> None:
    _draw_frame(axes)
    for place, line in enumerate(lines):
        if not math.isfinite(line.paper):
            continue
        axes.plot(line.paper, place, "D", color=PAPER, markersize=4)
        axes.annotate(
            f"{line.paper:+z.1f}".replace("-", "−"),
            xy=(line.paper, place),
            xytext=(7 if line.paper > 0 else -7, 0),
            textcoords="offset points",
            ha="left" if line.paper > 0 else "right",
            va="center",
            size=8,
        )
