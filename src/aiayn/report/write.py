"""Writing the report's folder."""

import math
from pathlib import Path

import pandas as pd

from aiayn.base import paths
from aiayn.base.files import write_json, write_text
from aiayn.experiment.records import Records
from aiayn.report import background
from aiayn.report.citations import bibtex
from aiayn.report.figures import attention, learning_curves
from aiayn.report.formats import to_csv
from aiayn.report.frames import PAPER_COLUMNS, sets_frame, table2_frame, table3_frame, unscored_rows
from aiayn.report.health import warnings_about
from aiayn.report.method import files, method
from aiayn.report.own import own_page
from aiayn.report.page import page
from aiayn.report.parts import Studies, figure_part, tables_part
from aiayn.report.provenance import provenance
from aiayn.report.table2 import sets_table
from aiayn.report.webpage import webpage

_ENDING = """{samples}## Training

{training}
{curves}
## Data

{data}
{attention}## Method

{method}
## Files

{files}"""


def write_report(records: Records, folder: Path, studies: Studies) -> None:
    results = records.results
    systems, rows, by_set = table2_frame(results), table3_frame(results), sets_frame(results)
    if results.is_own:
        rows[[*PAPER_COLUMNS, "paper_gap"]] = math.nan
    # Written apart, since their blanks would turn whole columns of counts into floats.
    unscored = pd.DataFrame(unscored_rows(results), columns=rows.columns)
    write_text(folder / "table2.csv", to_csv(systems))
    write_text(folder / "table3.csv", to_csv(rows) + to_csv(unscored, header=False))
    write_text(folder / "test-sets.csv", to_csv(by_set))
    write_text(folder / "references.bib", bibtex(records))
    write_json(folder / "provenance.json", provenance(records))
    write_json(folder / paths.WARNINGS, warnings_about(results))
    shared = {
        "sets": tables_part(folder, "test-sets", [], [sets_table(results, by_set)], ["test-sets"]),
        "ending": _ending(records, studies, folder),
    }
    text = (own_page if results.is_own else page)(results, systems, rows, studies, shared, folder)
    write_text(folder / "README.md", text)
    write_text(folder / paths.WEBPAGE, webpage(text, folder))


def _ending(records: Records, studies: Studies, folder: Path) -> str:
    results, samples = records.results, ""
    if tables := background.sample_tables(results):
        samples = f"## Translations\n\n{tables_part(folder, 'samples', [], tables, [])}\n"
    training = background.training_findings(results), [background.runs_table(results)]
    data = background.data_findings(results), [background.data_table(results)]
    return _ENDING.format(
        samples=samples,
        training=tables_part(folder, "training", *training, []),
        curves=figure_part(
            folder,
            "learning-curves",
            "Training loss and dev perplexity by step",
            lambda: learning_curves(results),
        ),
        data=tables_part(folder, "data", *data, []),
        attention=_attention(records, folder),
        method=method(results, studies),
        files=files(folder),
    )


def _attention(records: Records, folder: Path) -> str:
    if not (maps := records.attention):
        return ""
    description = "The three uses of attention in the base model's last layer"
    picture = figure_part(
        folder, "attention", description, lambda: attention(records.results, maps)
    )
    return f"## Attention\n\n{picture}\n`aiayn attention` shows every layer, on any sentence.\n\n"
