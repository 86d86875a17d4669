"""The files of `aiayn compare -o`: just the rows that a user names, for a paper of their own."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING

from aiayn.base.progress import duration
from aiayn.experiment.plan import Tuning
from aiayn.report.differences import (
    LEVEL,
    difference_columns,
    draw_intervals,
    height_of,
    in_points,
    percent,
    signed,
)
from aiayn.report.fairness import trials_of, tuning_text, verdict_columns, withheld_summary
from aiayn.report.figures import new_figure, render
from aiayn.report.formats import to_csv
from aiayn.report.latex import to_latex
from aiayn.report.publishing import write_among_others
from aiayn.report.section import (
    Column,
    DrawnDifference,
    Line,
    Table,
    listed,
    number,
    settings_text,
    tabulate,
)
from aiayn.results.comparison import METRICS, Comparison, Comparisons, Side
from aiayn.results.record import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLES = {"sacrebleu": "sacreBLEU", "chrf": "chrF", "ppl": "perplexity"}
UNCORRECTED = "The verdicts are not corrected for one another."
_FIGURE_WIDTH = 6.5  # inches, as the text of an article is
_NAME = "comparison"
_SHOWN = ("sacrebleu", "ppl")  # in the table and the figure; the CSV has chrF too
_SETUP_CELLS = {
    "Row": "{row}",
    "Changes from the base": "{changes}",
    "Seeds": "{seeds:d}",
    "Tuning trials": "{tuning_trials:d}",
    "Parameters": "{params:,}",
    "FLOPs": "{flops:.1e}",
    "Time": "{time:}",
}


def write_comparison(found: Comparisons, folder: Path) -> list[Path]:
    lines = _lines(found)
    tables = [_scores_table(found), _setup_table(found, lines)]
    files = {
        f"{_NAME}.csv": to_csv(lines).encode(),
        f"{_NAME}.tex": to_latex(_NAME, tables).encode(),
        # Not comparison.pdf, which pdflatex makes of the tables.
        f"{_NAME}-figure.pdf": render(lambda: _figure(found), "pdf")["pdf"],
    }
    write_among_others(folder, files, f".{_NAME}.json")
    return [folder / name for name in files]


def tunings_of(found: Comparisons) -> dict[str, Tuning | None]:
    return {side.name: side.tuning for side in found.sides}


def source_text(found: Comparisons) -> str:
    """Blank unless the other side is a published report's."""
    if not found.source:
        return ""
    origin = f"The runs of {found.other.name} are from the report {found.source}"
    if not found.source_differs:
        return f"{origin}, with the same code and hardware."
    otherwise = listed(found.source_differs.values())
    return f"{origin}, and were made with {otherwise}. The differences include any effect of that."


def verdict_cell(found: Comparison, key: str) -> str:
    return "withheld" if found.obstacles else found.figures[key].verdict


def _lines(found: Comparisons) -> Rows:
    """The other side comes first."""
    tests = difference_columns([one.differences["sacrebleu"] for one in found.each])
    lines = [_side_columns(found.other, found.evaluation)]
    for one, test in zip(found.each, tests, strict=True):
        line = _side_columns(one.row, found.evaluation)
        line.update(against=one.other.name, against_seeds=len(one.other.seeds))
        for key, figures in one.figures.items():
            gap = f"{key}_percent" if key == "ppl" else f"{key}_gap"
            line.update(zip((gap, f"{gap}_low", f"{gap}_high"), _difference(one, key), strict=True))
            line[f"{key}_verdict"] = figures.verdict
        line.update(p_value=test["p_value"], p_holm=test["p_holm"])
        line |= verdict_columns(one.obstacles, line["tuning_trials"], trials_of(one.other.tuning))
        lines.append(line)
    lines[0].update(records=found.source, records_differ_in="; ".join(found.source_differs))
    last = {"conditions": found.conditions}
    columns = dict.fromkeys([*lines[1], *lines[0]])
    return [columns | line | last for line in lines]


def _side_columns(side: Side, evaluation: str) -> Line:
    """A cost is that of one run."""
    trainings = [record.training for record in side.seeds]
    return {
        "row": side.name,
        "changes": settings_text(side.changes),
        "seeds": len(side.seeds),
        "tuning_trials": trials_of(side.tuning),
        "tuned_keys": ", ".join(side.tuning.keys) if side.tuning else "",
        "params": trainings[0]["params"],
        "flops": round(mean(training["flops"] for training in trainings)),
        "seconds": mean(training["seconds"] for training in trainings),
        **{key: side.score(key, evaluation) for key in METRICS},
    }


def _difference(found: Comparison, key: str) -> tuple[float, float, float]:
    """With its interval: in points, or as a percentage of perplexity."""
    value = found.differences[key].value
    low, high = found.differences[key].interval()
    return (percent(value), percent(low), percent(high)) if key == "ppl" else (value, low, high)


def _unit(key: str) -> str:
    return " in %" if key == "ppl" else ""


def _difference_cell(found: Comparison, key: str) -> str:
    """An interval in percent is not symmetric, so it has both its ends."""
    if key != "ppl":
        return in_points(*_difference(found, key))
    value, low, high = map(signed, _difference(found, key))
    return f"{value} ({low}, {high})"


def _scores_table(found: Comparisons) -> Table:
    columns = [Column("Row", numeric=False)]
    reference = [found.other.name]
    for key in _SHOWN:
        over = TITLES[key]
        columns += [Column("Score", over), Column(f"Δ{_unit(key)}", over)]
        columns.append(Column("Verdict", over, numeric=False))
        reference += [number(found.other.score(key, found.evaluation), ".2f"), "", ""]
    rows = []
    for one in found.each:
        cells = [one.row.name]
        for key in _SHOWN:
            score = number(one.figures[key].row, ".2f")
            cells += [score, _difference_cell(one, key), verdict_cell(one, key)]
        rows.append(cells)
    is_known = all(one.differences["sacrebleu"].noise_is_known for one in found.each)
    noise = "and the spread between seeds" if is_known else "alone, for want of a second seed"
    caption = [
        f"Each row against {found.other.name} ({found.conditions}). Δ is the row minus "
        f"{found.other.name}, with a {LEVEL} interval for the choice of sentences {noise}.",
        UNCORRECTED,
        *withheld_summary(found.obstacles),
        tuning_text(tunings_of(found)),
        source_text(found),
    ]
    return Table(" ".join(caption), columns, [[reference], rows])


def _setup_table(found: Comparisons, lines: Rows) -> Table:
    shown = [{**line, "time": duration(line["seconds"])} for line in lines]
    caption = (
        f"What each row changes, and what one of its runs costs to train ({found.conditions}). "
        "Time also depends on the machine and on what ran beside it."
    )
    table = tabulate(caption, shown, _SETUP_CELLS)
    return replace(table, blocks=[table.rows[:1], table.rows[1:]])


def _figure(found: Comparisons) -> Figure:
    drawn = {
        key: [
            DrawnDifference(one.row.name, *_difference(one, key), verdict=verdict_cell(one, key))
            for one in found.each
        ]
        for key in _SHOWN
    }
    heading = (
        f"Each row minus {found.other.name}, with {LEVEL} intervals ({found.conditions}). "
        f"{tuning_text(tunings_of(found))}"
    )
    title = textwrap.wrap(heading, width=100)
    figure = new_figure(height_of(drawn["sacrebleu"]) + 0.16 * len(title), _FIGURE_WIDTH)
    figure.suptitle("\n".join(title), size=8)
    panels = figure.subplots(1, len(drawn), sharey=True)
    for axes, (key, lines) in zip(panels, drawn.items(), strict=True):
        draw_intervals(axes, lines)
        axes.set_xlabel(f"Δ {TITLES[key]}{_unit(key)}")
    return figure
