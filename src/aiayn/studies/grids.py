"""Two settings crossed: does the effect of one depend on the other?"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from aiayn.base.errors import SettingError, hint
from aiayn.base.progress import warn
from aiayn.experiment.measured import Measured
from aiayn.experiment.results import Results, mean_score
from aiayn.experiment.rows import check_names
from aiayn.experiment.runs import GRID_KEYS
from aiayn.experiment.values import mapping
from aiayn.report.differences import in_points
from aiayn.report.formats import Column, Table, compact
from aiayn.report.section import Section, titled_figure
from aiayn.report.style import COLOURS
from aiayn.studies.study import Context, NoSettings, NothingToMeasure, Setup, Study


@dataclass(frozen=True)
class Grid:
    cross: tuple[str, str]  # the settings that vary down and across
    rows: list[list[str]]


@dataclass(frozen=True)
class Task:
    grids: dict[str, Grid]


def configure(_: NoSettings, context: Context) -> Setup:
    section, rows, grids = context.own, context.rows, {}
    check_names(mapping(section, "grids"), "grids")
    for name, grid in mapping(section, "grids").items():
        where = f"grids.{name}"
        match mapping(grid, where, ["cross", "rows"]):
            case {"cross": [down, across], "rows": [[_, _, *_] as top, _, *_] as lines} if all(
                isinstance(line, list) and len(line) == len(top) for line in lines
            ):
                mapping(dict.fromkeys(map(str, (down, across))), f"{where}.cross", GRID_KEYS)
            case _:
                form = "{cross: [h, d_k], rows: [[base, key_half], [heads_16, my_row]]}"
                raise SettingError(where, f"must have the form {form}. `aiayn grid` writes it.")
        cells = [[str(row) for row in line] for line in lines]
        if not (absent := [row for line in cells for row in line if row not in rows]):
            grids[name] = Grid((down, across), cells)
        elif context.on:
            warn(f"{where} is left out, as no row {absent[0]} is trained. {hint(absent[0], rows)}")
    return Setup(Task(grids))


def measure(task: Task, results: Results) -> Measured:
    """A cell's interaction is what it gains beyond the sum of its two changes made one by one."""
    lines, metrics = [], {}
    scored = set(results.all_rows)
    grids = {
        name: grid for name, grid in task.grids.items() if all(map(scored.issuperset, grid.rows))
    }
    if not grids:
        raise NothingToMeasure("No grid has results for all its rows. `aiayn grid` adds one.")
    for name, grid in grids.items():
        (down, across), cells = grid.cross, grid.rows
        compared = results.compared([row for line in cells for row in line])
        corner = compared[cells[0][0]][0].settings
        for i, j in ((i, j) for i in range(len(cells)) for j in range(len(cells[0]))):
            runs = compared[row := cells[i][j]]
            settings = runs[0].settings
            others = (f"{k} {v}" for k, v in settings.items() if v != corner[k])
            line = {"grid": name, "line": i, "column": j, "row": row, "seeds": len(runs)}
            line |= {"first": down, "first_value": str(settings[down])}
            line |= {"second": across, "second_value": str(settings[across])}
            line |= {"also": ", ".join(o for o in others if o.split()[0] not in (down, across))}
            line |= {score: mean_score(runs, score) for score in ("sacrebleu", "ppl")}
            line |= dict.fromkeys(("interaction", "low", "high"))
            if i and j:
                weights: dict[str, float] = defaultdict(float)
                for a, b, sign in ((i, j, 1), (i, 0, -1), (0, j, -1), (0, 0, 1)):
                    weights[cells[a][b]] += sign
                gap = results.gap(weights)
                line["interaction"], (line["low"], line["high"]) = gap.value, gap.interval()
                metrics[f"{name}/{row}/interaction"] = gap.value
            lines.append(line)
    return {"tables": {"grids": lines}, "metrics": metrics, "facts": {}}


def section(_: Task, measured: Measured, results: Results) -> Section:
    lines, caveat = pd.DataFrame(measured["tables"]["grids"]), results.caveat()
    grids = {str(name): cells for name, cells in lines.groupby("grid", sort=False)}
    findings = [
        "An interaction is the sacreBLEU that two changes gain together, beyond the sum of what "
        "each gains alone."
    ]
    for cell in (cell for cell in measured["tables"]["grids"] if cell["interaction"] is not None):
        clear = "clear of" if cell["low"] > 0 or cell["high"] < 0 else "within"
        findings.append(
            f"For {cell['first']} {cell['first_value']} with {cell['second']} "
            f"{cell['second_value']} it is "
            f"{in_points(cell['interaction'], cell['low'], cell['high'])}, {clear} the noise."
        )
    tables = [_table(name, cells, caveat) for name, cells in grids.items()]
    method = "Scored as in Table 3. The intervals are not corrected for the number of cells."
    return Section(findings, tables, lambda: _figure(grids, caveat), caveat, method)


def _table(name: str, cells: pd.DataFrame, caveat: str) -> Table:
    def text(cell: Any) -> str:
        ppl = compact(f"{cell['ppl']:.2f}")
        return f"{cell['sacrebleu']:.1f} (PPL {ppl}), {cell['row']}"

    lines = [line.to_dict("records") for _, line in cells.groupby("line")]
    titles = ["", *(f"{cell['second']} {cell['second_value']}" for cell in lines[0])]
    rows = [[f"{line[0]['first']} {line[0]['first_value']}", *map(text, line)] for line in lines]
    caption = f"The grid {name}: dev sacreBLEU, perplexity and row ({caveat})."
    also = "; ".join(f"{c['row']} has {c['also']}" for line in lines for c in line if c["also"])
    caption += f" Unlike the first cell, {also}." if also else ""
    return Table(caption, [Column(title, numeric=False) for title in titles], [rows])


def _figure(grids: dict[str, pd.DataFrame], caveat: str) -> Figure:
    down = -(-len(grids) // 2)
    figure = titled_figure(caveat, height=3.4 * down)
    for number, (name, cells) in enumerate(grids.items(), start=1):
        axes = figure.add_subplot(down, 2, number)
        axes.set_prop_cycle(color=COLOURS)
        for _, line in cells.groupby("line"):
            first = line.iloc[0]
            label = f"{first['first']} {first['first_value']}"
            axes.plot(line["column"], line["sacrebleu"], marker="o", label=label)
            axes.set_xticks(line["column"], line["second_value"])
            axes.set(title=name, xlabel=first["second"], ylabel="dev sacreBLEU", xmargin=0.2)
        axes.legend()
    return figure


STUDY = Study("Interactions", measure, section, top_key="grids", configure=configure, task=Task)
