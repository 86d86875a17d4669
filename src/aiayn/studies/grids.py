"""Two settings crossed: does the effect of one depend on the other?"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING

from aiayn.experiment.studies import Grid
from aiayn.report.differences import in_points
from aiayn.report.fairness import fairness_columns, fairness_findings
from aiayn.report.figures import COLOURS, titled_figure
from aiayn.report.section import (
    Column,
    Line,
    Picture,
    Section,
    Table,
    column,
    grouped,
    number,
    settings_text,
    value_text,
)
from aiayn.results.difference import with_shared_trainings
from aiayn.results.record import Measured, NothingToMeasure, Rows, mean_score
from aiayn.results.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Interactions"
_METHOD = "Scored as in Table 3. The intervals are not corrected for the number of cells."


def measure(results: Results) -> Measured:
    cells = []
    for name, grid in results.plan.grids.items():
        if all(results.seeds_of(row) for line in grid.rows for row in line):
            cells += _cells(results, name, grid)
    if not cells:
        raise NothingToMeasure("No grid has results for all its rows. `aiayn grid` adds one.")
    metrics = {
        f"{cell['grid']}/{cell['row']}/interaction": cell["interaction"]
        for cell in cells
        if cell["interaction"] is not None
    }
    return Measured({"grids": cells}, metrics)


def _cells(results: Results, name: str, grid: Grid) -> Rows:
    rows = [row for line in grid.rows for row in line]
    compared = with_shared_trainings([results.seeds_of(row) for row in rows])
    seeds_by_row = dict(zip(rows, compared, strict=True))
    corner = compared[0][0].run
    down, across = grid.cross
    cells = []
    for i, line in enumerate(grid.rows):
        for j, row in enumerate(line):
            seeds = seeds_by_row[row]
            run = seeds[0].run
            changes = run.changes_from(corner)
            others = {key: changes[key] for key in changes if key not in grid.cross}
            cells.append(
                {
                    "grid": name,
                    "line": i,
                    "column": j,
                    "row": row,
                    "seeds": len(seeds),
                    "first": down,
                    "first_value": value_text(run.settings.get(down)),
                    "second": across,
                    "second_value": value_text(run.settings.get(across)),
                    "also": settings_text(others),
                    "sacrebleu": mean_score(seeds, "sacrebleu"),
                    "ppl": mean_score(seeds, "ppl"),
                    **_interaction(results, grid, i, j),
                }
            )
    return cells


def _interaction(results: Results, grid: Grid, i: int, j: int) -> Line:
    """What a cell gains beyond the sum of its two changes made one by one."""
    if i == 0 or j == 0:
        return dict.fromkeys(["interaction", "low", "high"])
    weights: dict[str, float] = defaultdict(float)  # One row can stand in several cells.
    weights[grid.rows[i][j]] += 1
    weights[grid.rows[i][0]] -= 1
    weights[grid.rows[0][j]] -= 1
    weights[grid.rows[0][0]] += 1
    difference = results.difference(weights)
    low, high = difference.interval()
    cell, *others = weights
    fairness = fairness_columns(results, [cell], others or [cell])
    return {"interaction": difference.value, "low": low, "high": high, **fairness}


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    cells = measured.tables["grids"]
    grids = grouped(cells, "grid")
    findings = [
        "An interaction is the sacreBLEU that two changes gain together, beyond the sum of what "
        "each gains alone.",
        *(_finding(cell) for cell in cells if cell["interaction"] is not None),
        *fairness_findings(results, {results.base.pair: column(cells, "row")}),
    ]
    return Section(
        "grids",
        TITLE,
        findings=findings,
        tables=[_table(name, grid, conditions) for name, grid in grids.items()],
        pictures=[Picture("grids", TITLE, lambda: _figure(grids, conditions))],
        csv=measured.tables,
        conditions=conditions,
        method=_METHOD,
    )


def _down(cell: Line) -> str:
    return f"{cell['first']} {cell['first_value']}"


def _across(cell: Line) -> str:
    return f"{cell['second']} {cell['second_value']}"


def _finding(cell: Line) -> str:
    interaction = in_points(cell["interaction"], cell["low"], cell["high"])
    figures = f"For {_down(cell)} with {_across(cell)} it is {interaction}"
    if cell["withheld"]:
        return f"{figures}, with no verdict."
    place = "within" if cell["low"] <= 0 <= cell["high"] else "clear of"
    return f"{figures}, {place} the noise."


def _table(name: str, cells: Rows, conditions: str) -> Table:
    def text(cell: Line) -> str:
        return f"{cell['sacrebleu']:.1f} (PPL {number(cell['ppl'], '.2f')}), {cell['row']}"

    lines = list(grouped(cells, "line").values())
    titles = ["", *map(_across, lines[0])]
    rows = [[_down(line[0]), *map(text, line)] for line in lines]
    caption = f"The grid {name}: dev sacreBLEU, perplexity and row ({conditions})."
    if others := [f"{cell['row']} has {cell['also']}" for cell in cells if cell["also"]]:
        caption += f" Unlike the first cell, {'; '.join(others)}."
    return Table(caption, [Column(title, numeric=False) for title in titles], [rows])


def _figure(grids: dict[str, Rows], conditions: str) -> Figure:
    panels_down = math.ceil(len(grids) / 2)
    figure = titled_figure(conditions, height=3.4 * panels_down)
    for place, (name, cells) in enumerate(grids.items(), start=1):
        axes = figure.add_subplot(panels_down, 2, place)
        axes.set_prop_cycle(color=COLOURS)
        for line in grouped(cells, "line").values():
            places = column(line, "column")
            axes.plot(places, column(line, "sacrebleu"), marker="o", label=_down(line[0]))
            axes.set_xticks(places, column(line, "second_value"))
        axes.set(title=name, xlabel=cells[0]["second"], ylabel="dev sacreBLEU", xmargin=0.2)
        axes.legend()
    return figure
