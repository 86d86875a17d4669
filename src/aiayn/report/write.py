"""Writing the report's folder."""

from pathlib import Path

import pandas as pd

from aiayn.base import paths
from aiayn.base.files import write_bytes, write_json, write_text
from aiayn.experiment.record import TEST
from aiayn.experiment.results import Results
from aiayn.report.figures import write_figures
from aiayn.report.formats import to_csv, to_latex, to_markdown
from aiayn.report.frames import table2_frame, table3_frame, unscored_rows
from aiayn.report.page import page
from aiayn.report.provenance import provenance
from aiayn.report.tables import table2, table3


def write_report(results: Results, folder: Path, studies: str) -> None:
    """`studies` is the Markdown of their sections."""
    systems, rows = table2_frame(results), table3_frame(results)
    tables = table2(results, systems), table3(results, rows)
    # Written apart, since their blanks would turn whole columns of counts into floats.
    unscored = pd.DataFrame(unscored_rows(results), columns=rows.columns)
    write_text(folder / "table2.csv", to_csv(systems))
    write_text(folder / "table3.csv", to_csv(rows) + to_csv(unscored, header=False))
    for name, table in zip(("table2", "table3"), tables, strict=True):
        write_text(folder / f"{name}.md", to_markdown(table))
        write_text(folder / f"{name}.tex", to_latex(table))
    write_figures(results, rows, folder)
    for run in results.systems:
        output = (paths.translations(run.name) / f"{TEST}.txt").read_bytes()
        write_bytes(folder / "translations" / f"{run.system}.{run.pair}.txt", output)
    write_json(folder / "provenance.json", provenance(results))
    write_text(folder / "README.md", page(results, *tables, rows, studies))
