"""Each grid as a table, and as lines that would be parallel without an interaction."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from aiayn.metrics.results import Results
from aiayn.reporting.figures import COLOURS
from aiayn.reporting.formats import Column, Table, compact
from aiayn.reporting.studies.section import INTERVAL, LEVEL, Section, titled_figure
from aiayn.studies.record import Study


def section(study: Study, results: Results) -> Section:
    lines, caveat = pd.DataFrame(study["tables"]["grids"]), results.caveat()
    grids = {str(name): cells for name, cells in lines.groupby("grid", sort=False)}
    findings = [
        "An interaction is the sacreBLEU that two changes gain together, beyond the sum of what "
        f"each gains alone. Its {LEVEL} interval allows for {results.allowed_for()}, and is not "
        "corrected for the number of cells."
    ]
    for cell in (cell for cell in study["tables"]["grids"] if cell["interaction"] is not None):
        clear = "clear of" if cell["low"] > 0 or cell["high"] < 0 else "within"
        findings.append(
            f"For {cell['first']} {cell['first_value']} with {cell['second']} "
            f"{cell['second_value']} it is {cell['interaction']:+.2f} "
            f"({INTERVAL.format_map(cell)}), {clear} the noise."
        )
    tables = [_table(name, cells, caveat) for name, cells in grids.items()]
    return Section(findings, tables, lambda: _figure(grids, caveat), caveat)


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
