"""Writing each study's files, and its part of the page."""

from pathlib import Path

import pandas as pd

from aiayn.base import paths
from aiayn.base.files import write_bytes, write_text
from aiayn.base.skipping import why_skipped
from aiayn.inspection.style import render
from aiayn.metrics.results import Results
from aiayn.reporting.formats import markdown_text, to_csv, to_markdown
from aiayn.reporting.studies import claims, cost, extrapolation, grids, restricted, table1, table4
from aiayn.studies.record import read_study

_SECTIONS = {
    "claims": ("Which of the paper's claims hold?", claims.section),
    "grids": ("Interactions", grids.section),
    "extrapolation": ("Longer sentences than were trained on", extrapolation.section),
    "restricted": ("Restricted attention", restricted.section),
    "table1": ("Table 1: the cost of a layer, measured", table1.section),
    "cost": ("How far the training costs can be trusted", cost.section),
    "table4": ("Table 4: constituency parsing", table4.section),
}


def write_studies(results: Results, folder: Path) -> str:
    """Return their sections. A study that was left out has no file, and its section says why."""
    parts = []
    for name, (title, lay_out) in _SECTIONS.items():
        parts.append(f"## {title}\n")
        if not (study := read_study(name)):
            reason = why_skipped(paths.result("studies", name))
            parts.append(markdown_text(f"This study was left out. {reason}") + "\n")
            continue
        section = lay_out(study, results)
        for table, lines in study["tables"].items():
            frame = pd.DataFrame(lines)
            frame["conditions"] = frame.get("conditions", section.conditions)
            write_text(folder / f"{table}.csv", to_csv(frame))
        findings = markdown_text(" ".join(section.findings))
        blocks = [f"{findings}\n", *map(to_markdown, section.tables)]
        write_text(folder / f"{name}.md", "\n".join(blocks))
        write_bytes(folder / f"{name}.svg", render(section.figure))
        links = ", ".join(f"[{table}.csv]({table}.csv)" for table in study["tables"])
        parts += [*blocks, f"![{title}]({name}.svg)\n", f"Also as {links}.\n"]
    return "\n".join(parts)
