"""Findings and tables as Markdown, as CSV and for a terminal. Whatever a cell holds stays text."""

import csv
import io
import re

from aiayn.base.terminal import paragraph_text, table_text, without_controls
from aiayn.report.section import Section, Table, is_missing
from aiayn.results.record import Rows

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def markdown_text(text: str) -> str:
    text = without_controls(_one_line(text))
    # An underscore between letters or digits is never markup, and is easier to read bare.
    text = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    text = re.sub(r"&(?! )", "&amp;", text)
    text = re.sub(r"<(?! )", "&lt;", text)
    return text.replace(">", "&gt;")


def to_markdown(section: Section) -> str:
    """Its findings and its tables."""
    parts = [markdown_table(table) for table in section.tables]
    if section.findings:
        parts.insert(0, markdown_text(" ".join(section.findings)) + "\n")
    return "\n".join(parts)


def markdown_table(table: Table) -> str:
    """Padded, so that it also reads as a table in an editor."""
    rows = [[markdown_text(column.full_title) for column in table.columns]]
    for block in table.blocks:
        for place, row in enumerate(block):
            cells = [markdown_text(cell) for cell in row]
            if table.headed and place == 0:
                cells = [f"**{cell}**" if cell else "" for cell in cells]
            rows.append(cells)
    padded = [
        _markdown_column([row[place] for row in rows], column.numeric)
        for place, column in enumerate(table.columns)
    ]
    lines = [f"| {' | '.join(cells)} |\n" for cells in zip(*padded, strict=True)]
    return f"*{markdown_text(table.caption)}*\n\n{''.join(lines)}"


def _markdown_column(cells: list[str], numeric: bool) -> list[str]:
    """With the rule under its title, which is the first cell."""
    width = max(2, *map(len, cells))
    title, *others = (cell.rjust(width) if numeric else cell.ljust(width) for cell in cells)
    rule = ":".rjust(width, "-") if numeric else "-" * width
    return [title, rule, *others]


def to_terminal(section: Section) -> str:
    """Its findings and its tables."""
    parts = []
    if section.findings:
        parts.append(paragraph_text(_one_line(" ".join(section.findings))))
    parts += map(table_to_terminal, section.tables)
    return "\n\n".join(parts)


def table_to_terminal(table: Table) -> str:
    titles = [column.full_title for column in table.columns]
    rows = [[_one_line(cell) for cell in row] for row in table.rows]
    numeric = [column.numeric for column in table.columns]
    return f"{paragraph_text(_one_line(table.caption))}\n\n{table_text(titles, rows, numeric)}"


def to_csv(lines: Rows) -> str:
    """The columns stand in the order in which they first occur."""
    columns = list(dict.fromkeys(key for line in lines for key in line))
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_csv_cell(line.get(key)) for key in columns] for line in lines)
    return file.getvalue()


def _csv_cell(value: object) -> object:
    if is_missing(value):
        return ""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"  # A spreadsheet would run it.
    return value


def _one_line(text: str) -> str:
    return " ".join(text.split())
