"""Writing each study's files, and its part of the page."""

from pathlib import Path

import pandas as pd

from aiayn.base import paths
from aiayn.base.files import write_bytes, write_text
from aiayn.base.skipping import why_skipped
from aiayn.experiment.measured import read_study
from aiayn.experiment.results import Results
from aiayn.report.formats import markdown_text, to_csv, to_markdown
from aiayn.report.style import render
from aiayn.studies.catalogue import load_study, study_names


def write_studies(results: Results, folder: Path) -> str:
    """Return their sections. A study that was left out has no file, and its section says why."""
    parts = []
    for name in study_names():
        study = load_study(name)
        parts.append(f"## {study.title}\n")
        if not (measured := read_study(name)):
            reason = why_skipped(paths.result("studies", name))
            parts.append(markdown_text(f"This study was left out. {reason}") + "\n")
            continue
        section = study.section(study.task_from(measured["settings"]), measured, results)
        for table, lines in measured["tables"].items():
            frame = pd.DataFrame(lines)
            frame["conditions"] = frame.get("conditions", section.conditions)
            write_text(folder / f"{table}.csv", to_csv(frame))
        findings = markdown_text(" ".join(section.findings))
        blocks = [f"{findings}\n", *map(to_markdown, section.tables)]
        write_text(folder / f"{name}.md", "\n".join(blocks))
        write_bytes(folder / f"{name}.svg", render(section.figure))
        links = ", ".join(f"[{table}.csv]({table}.csv)" for table in measured["tables"])
        parts += [*blocks, f"![{study.title}]({name}.svg)\n", f"Also as {links}.\n"]
    return "\n".join(parts)
