"""Writing each study's files, and its part of the page."""

import re
from pathlib import Path

import pandas as pd

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import write_text
from aiayn.base.skipping import SKIPPED, note_of
from aiayn.experiment.measured import Measured
from aiayn.experiment.records import Records
from aiayn.experiment.results import Results
from aiayn.experiment.rows import switched_off
from aiayn.report.formats import to_csv
from aiayn.report.parts import Studies, figure_part, tables_part
from aiayn.studies.catalogue import load_study, study_names
from aiayn.studies.study import NothingToMeasure


def measured_studies(records: Records, again: bool) -> dict[str, Measured | str]:
    """Each study's figures, or why it was left out."""
    found: dict[str, Measured | str] = {}
    for name in (name for name in study_names() if name in records.results.plan["studies"]):
        study, task = load_study(name), records.config(paths.config("studies", name))
        measured = records.studies.get(name, note_of("It has no record."))
        if SKIPPED in task:
            measured = task
        elif again and study.works_on == "results":
            try:
                measured = {
                    **study.measure(study.task_from(task), records.results),
                    "settings": task,
                }
            except NothingToMeasure as reason:
                measured = note_of(str(reason))
        if SKIPPED not in measured and measured["settings"] != task:
            raise UserError(f"The record of the study {name} has other settings. Remove it.")
        if not all(re.fullmatch(r"[\w-]+", table) for table in measured.get("tables", ())):
            raise UserError(f"The study {name} has a table whose name is no file's.")
        found[name] = measured.get(SKIPPED, measured)
    return found


def write_studies(studies: dict[str, Measured | str], results: Results, folder: Path) -> Studies:
    """A study that was left out has no file, and the page's method says why."""
    sections, parts, left_out = {}, [], {}
    for name, measured in studies.items():
        study = load_study(name)
        if isinstance(measured, str):
            if not (results.is_own and measured == switched_off(name)):
                left_out[study.title] = measured
            continue
        section = study.section(study.task_from(measured["settings"]), measured, results)
        sections[study.title] = section
        for table, lines in measured["tables"].items():
            frame = pd.DataFrame(lines)
            frame["conditions"] = frame.get("conditions", section.conditions)
            write_text(folder / f"{table}.csv", to_csv(frame))
        tables = tables_part(folder, name, section.findings, section.tables, [*measured["tables"]])
        figure = figure_part(folder, name, study.title, section.figure)
        parts.append(f"## {study.title}\n\n{tables}\n{figure}\n")
    return Studies(sections, "".join(parts), left_out)
