"""The parts of the page. Each one's files are written as its Markdown is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from aiayn.base.files import write_bytes, write_text
from aiayn.report.formats import Table, markdown_text, paragraph, to_markdown
from aiayn.report.latex import to_latex
from aiayn.report.section import Section
from aiayn.report.style import render

_KINDS = ("svg", "pdf")


@dataclass(frozen=True)
class Studies:
    """What the studies give to the page."""

    sections: dict[str, Section] = field(default_factory=dict)  # by title
    markdown: str = ""
    left_out: dict[str, str] = field(default_factory=dict)  # the reasons, by title


def tables_part(
    folder: Path, name: str, findings: Sequence[str], tables: Sequence[Table], csv: Sequence[str]
) -> str:
    """`csv` names the CSV files that hold these figures."""
    text = "\n".join(filter(None, [paragraph(findings), *map(to_markdown, tables)]))
    write_text(folder / f"{name}.md", text)
    write_text(folder / f"{name}.tex", to_latex(name, tables))
    files = [*(f"{table}.csv" for table in csv), f"{name}.tex"]
    return f"{text}\nAlso as {', '.join(f'[{file}]({file})' for file in files)}.\n"


def figure_part(folder: Path, name: str, description: str, draw: Callable[[], Figure]) -> str:
    """The picture is a link to its PDF."""
    for kind, image in zip(_KINDS, render(draw, *_KINDS), strict=True):
        write_bytes(folder / f"{name}.{kind}", image)
    return f"[![{markdown_text(description)}]({name}.svg)]({name}.pdf)\n"
