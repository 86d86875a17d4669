"""The report's figures. Ours and the paper's never share a pair of axes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from aiayn.experiment.results import Results, Run
from aiayn.report import printed
from aiayn.report.attention_image import attention_figure
from aiayn.report.attention_record import maps_from
from aiayn.report.formats import short_exponent
from aiayn.report.style import COLOURS, FAINT, OURS, PAPER, log_perplexity

LINES = ("-", "--", ":", "-.")


def attention(results: Results, record: dict[str, Any]) -> Figure:
    """The base model's last layer."""
    note = f"({results.base.name}: {results.caveat()})"
    return attention_figure(maps_from(record), record["layers"], None, note)


def learning_curves(results: Results) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    figure.suptitle(f"Ours: {results.caveat()}")
    loss, ppl = figure.subplots(1, 2)
    others = [run for run in results.runs if not run.system]
    for run in others:
        label = "the other rows and seeds" if run is others[0] else None
        ppl.plot(*_curve(run, "dev_ppl"), color=FAINT, linewidth=0.7, label=label)
    names = list(dict.fromkeys(run.row for run in results.systems))
    for run in results.systems:
        colour = COLOURS[results.pairs.index(run.pair) % len(COLOURS)]
        line = LINES[names.index(run.row) % len(LINES)]
        loss.plot(*_curve(run, "loss"), color=colour, linestyle=line)
        ppl.plot(*_curve(run, "dev_ppl"), color=colour, linestyle=line, label=run.name)
    loss.set(xlabel="step", ylabel="training loss, with label smoothing")
    ppl.set(xlabel="step", ylabel="dev perplexity")
    log_perplexity(ppl)
    ppl.legend()
    return figure


def quality_and_cost(results: Results, table3: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, max(4.6, 0.2 * len(table3))), layout="constrained")
    ours, paper = figure.subplots(1, 2)
    _labelled_points(ours, table3["flops"], table3["sacrebleu"], table3["row"], OURS)
    title = f"Our Table 3: {results.caveat()}"
    score = f"dev sacreBLEU, {results.pairs[0]}"
    ours.set(title=title, xlabel="training FLOPs, counted", ylabel=score)
    systems = printed.table2().dropna(subset=["flops_en_de", "bleu_en_de"])
    bleu = systems["bleu_en_de"].astype(float)
    _labelled_points(paper, systems["flops_en_de"], bleu, systems["model"], PAPER)
    title = "The paper's Table 2: WMT14"
    paper.set(title=title, xlabel="training FLOPs, estimated", ylabel="test BLEU, en-de")
    return figure


def _curve(run: Run, key: str) -> tuple[pd.Series, pd.Series]:
    points = pd.DataFrame(run.training["curve"]).dropna(subset=[key])
    return points["step"], points[key]


def _labelled_points(axes: Axes, x: pd.Series, y: pd.Series, names: pd.Series, colour: str) -> None:
    """Many points coincide, so the names stand in a column on the right, in the points' order."""
    axes.scatter(x, y, color=colour, s=18, zorder=4)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x.max() < 15 * x.min() else (1,)))
    axes.xaxis.set_major_formatter(lambda value, _: short_exponent(f"{value:.0e}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(x.min() / 1.6, x.max() * 1.6)
    heights = np.linspace(0.03, 0.97, len(x))
    line = {"arrowstyle": "-", "color": FAINT, "linewidth": 0.6, "relpos": (0, 0.5)}
    for height, (point_y, point_x, name) in zip(
        heights, sorted(zip(y, x, names, strict=True)), strict=True
    ):
        axes.annotate(
            name,
            (point_x, point_y),
            (1.02, height),
            textcoords="axes fraction",
            va="center",
            fontsize=8,
            arrowprops=line,
        )
