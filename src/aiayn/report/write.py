"""Writing the report's folder."""

import math
from pathlib import Path

import pandas as pd

from aiayn.base import paths
from aiayn.base.files import write_json, write_text
from aiayn.experiment.records import Records
from aiayn.report.figures import write_figures
from aiayn.report.formats import to_csv, to_latex, to_markdown
from aiayn.report.frames import PAPER_COLUMNS, sets_frame, table2_frame, table3_frame, unscored_rows
from aiayn.report.health import warnings_about
from aiayn.report.own import own_page, rows_table, scores_table
from aiayn.report.page import TRANSLATIONS_LINE, page
from aiayn.report.provenance import provenance
from aiayn.report.tables import sets_table, table2, table3

TRANSLATIONS = "translations"


def write_report(records: Records, folder: Path, studies: str) -> None:
    """`studies` is the Markdown of their sections."""
    results = records.results
    systems, rows = table2_frame(results), table3_frame(results)
    if results.is_own:
        rows[list(PAPER_COLUMNS)] = math.nan
        tables = scores_table(results, systems), rows_table(results, rows)
    else:
        tables = table2(results, systems), table3(results, rows)
    # Written apart, since their blanks would turn whole columns of counts into floats.
    unscored = pd.DataFrame(unscored_rows(results), columns=rows.columns)
    write_text(folder / "table2.csv", to_csv(systems))
    write_text(folder / "table3.csv", to_csv(rows) + to_csv(unscored, header=False))
    for name, table in zip(("table2", "table3"), tables, strict=True):
        write_text(folder / f"{name}.md", to_markdown(table))
        write_text(folder / f"{name}.tex", to_latex(table))
    by_set = sets_frame(results)
    write_text(folder / "test-sets.csv", to_csv(by_set))
    write_text(folder / "test-sets.md", by_set_text := to_markdown(sets_table(results, by_set)))
    write_figures(results, rows, records.attention, folder)
    write_json(folder / "provenance.json", provenance(records))
    parts = {"studies": studies, "by_set": by_set_text}
    parts["translations"] = TRANSLATIONS_LINE if (folder / TRANSLATIONS).is_dir() else ""
    write_json(folder / paths.WARNINGS, warnings_about(results))
    if results.is_own:
        write_text(folder / "README.md", own_page(results, *tables, systems, parts))
    else:
        write_text(folder / "README.md", page(results, *tables, systems, rows, parts))
