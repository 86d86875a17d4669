"""Tables, as Markdown and CSV. Whatever a cell holds, it stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Column:
    title: str
    over: str = ""  # a heading shared with its neighbours
    numeric: bool = True


@dataclass(frozen=True)
class Table:
    caption: str  # at most two sentences; the page's last section has the method
    columns: list[Column]
    blocks: list[list[list[str]]]  # rows of cells, with a rule between blocks
    headed: bool = False  # Markdown has no rules, so this sets each block's first row in bold.
    for_print: "Table | None" = None  # a narrower form, for LaTeX

    @property
    def rows(self) -> list[list[str]]:
        return [row for block in self.blocks for row in block]


def listed(items: Iterable[object]) -> str:
    """As in "a, b and c"."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    """As in "no run", "1 run" and "2 runs"."""
    return f"{count:,} {noun}{'s' * (count > 1)}" if count else f"no {noun}"


def compact(cell: str) -> str:
    """A diverged model's perplexity has hundreds of digits."""
    return f"{float(cell):.1e}" if re.fullmatch(r"\d{7,}\.\d+", cell) else cell


def short_exponent(cell: str) -> str:
    """2.3e+09 becomes 2.3e9."""
    return re.sub(r"^(\d(?:\.\d)?e)\+0?", r"\1", cell)


def number(value: Any, style: str) -> str:
    """Blank if it is missing."""
    return "" if pd.isna(value) else short_exponent(compact(f"{value:{style}}"))


def tabulate(caption: str, lines: Iterable[Mapping[Any, Any]], cells: Mapping[str, str]) -> Table:
    """`cells` maps each column's title to a format, such as "{gap:+.1f}", for the lines' fields.

    A cell is blank if one of its fields is missing.
    """
    fields = {form: re.findall(r"{(\w+)", form) for form in cells.values()}

    def cell(line: Mapping[Any, Any], form: str) -> str:
        if any(pd.isna(line.get(key)) for key in fields[form]):
            return ""
        text = form.format_map(line)
        return short_exponent(compact(text)) if ":" in form else text

    rows = [[cell(line, form) for form in cells.values()] for line in lines]
    return Table(caption, [Column(title, numeric=":" in f) for title, f in cells.items()], [rows])


def markdown_text(text: str) -> str:
    # A model that spells in bytes can write control characters, which a terminal would obey.
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", " ".join(text.split()))
    # An underscore between letters or digits is never markup, and is easier to read bare.
    text = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return re.sub(r"<(?! )", "&lt;", re.sub(r"&(?! )", "&amp;", text)).replace(">", "&gt;")


def paragraph(sentences: Sequence[str]) -> str:
    return f"{markdown_text(' '.join(sentences))}\n" if sentences else ""


def to_markdown(table: Table) -> str:
    """Padded, so that it also reads as a table in an editor."""
    rows = [[markdown_text(f"{column.over} {column.title}") for column in table.columns]]
    for block in table.blocks:
        for row in block:
            mark = "**" if table.headed and row is block[0] else ""
            rows.append([text and f"{mark}{text}{mark}" for text in map(markdown_text, row)])
    widths = [max(2, *map(len, column)) for column in zip(*rows, strict=True)]
    layout = list(zip(table.columns, widths, strict=True))
    rows.insert(1, ["-" * (width - 1) + (":" if c.numeric else "-") for c, width in layout])
    lines = [
        " | ".join(
            cell.rjust(width) if column.numeric else cell.ljust(width)
            for cell, (column, width) in zip(row, layout, strict=True)
        )
        for row in rows
    ]
    return f"*{markdown_text(table.caption)}*\n\n" + "".join(f"| {line} |\n" for line in lines)


def to_csv(frame: pd.DataFrame, header: bool = True) -> str:
    def inert(cell: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if formula else cell

    return frame.map(inert).to_csv(
        index=False, header=header, float_format="%.6g", lineterminator="\n"
    )
