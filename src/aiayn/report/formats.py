"""Tables as Markdown, LaTeX and CSV. Whatever a cell holds, it stays text."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd
from pylatexenc.latexencode import UnicodeToLatexEncoder


@dataclass(frozen=True)
class Column:
    title: str
    over: str = ""  # a heading shared with its neighbours
    numeric: bool = True
    latex: str = ""  # the title in LaTeX, if it is mathematics


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[Column]
    blocks: list[list[list[str]]]  # rows of cells, with a rule between blocks
    bold_rows: int = 0  # at the end; in Markdown, which has no rules, this sets them apart


def compact(cell: str) -> str:
    """A diverged model's perplexity has hundreds of digits."""
    return f"{float(cell):.1e}" if re.fullmatch(r"\d{7,}\.\d+", cell) else cell


def short_exponent(cell: str) -> str:
    """2.3e+09 becomes 2.3e9."""
    return re.sub(r"^(\d(?:\.\d)?e)\+0?", r"\1", cell)


def tabulate(caption: str, lines: Iterable[Mapping[Any, Any]], cells: Mapping[str, str]) -> Table:
    """`cells` maps each column's title to a format, such as "{gap:+.1f}", for the lines' fields.

    A cell is blank if one of its fields is missing.
    """
    fields = {form: re.findall(r"{(\w+)", form) for form in cells.values()}
    rows = [
        [
            "" if any(pd.isna(line.get(key)) for key in fields[form]) else form.format_map(line)
            for form in cells.values()
        ]
        for line in lines
    ]
    rows = [[short_exponent(compact(cell)) for cell in row] for row in rows]
    return Table(caption, [Column(title, numeric=":" in f) for title, f in cells.items()], [rows])


# Beyond ASCII, what plain pdflatex has glyphs for: some signs, and Latin letters with one accent.
_IN_PLAIN_LATEX = re.compile("[±–·ßα-ω]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_LATEX = UnicodeToLatexEncoder(unknown_char_warning=False)
_LATEX_START = r"""% Compiles as it is, and can also be \input into a document. It needs no package.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\aiaynstart{}\def\aiaynend{}
\else
  \def\aiaynstart{\documentclass{article}\usepackage[landscape,margin=1cm]{geometry}%
    \pagestyle{empty}\begin{document}}\def\aiaynend{\end{document}}
\fi
\aiaynstart
\begin{table}[ht]
\centering\footnotesize\setlength{\tabcolsep}{3pt}"""


def markdown_text(text: str) -> str:
    # An underscore between letters or digits is never markup, and is easier to read bare.
    text = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"<(?! )", "&lt;", re.sub(r"&(?! )", "&amp;", text)).replace(">", "&gt;")


def latex_text(text: str) -> str:
    text = "".join(map(_latex_character, " ".join(text.split())))
    return re.sub(r"^(\d\.\d)e(\d+)$", r"$\1 \\cdot 10^{\2}$", text)


def _latex_character(character: str) -> str:
    if character in "[]*":  # After \\ they would be read as its arguments.
        return f"{{{character}}}"
    if character == "|":
        return r"\textbar{}"
    plain = character.isascii() and character.isprintable()
    if plain or _IN_PLAIN_LATEX.fullmatch(unicodedata.normalize("NFD", character)):
        latex: str = _LATEX.unicode_to_latex(character)
        if latex.isascii():
            return latex
    return f"(U+{ord(character):04X})"


def to_markdown(table: Table) -> str:
    """Padded, so that it also reads as a table in a terminal."""
    titles = [f"{column.over} {column.title}" for column in table.columns]
    cells = [titles, *(row for block in table.blocks for row in block)]
    rows = [[markdown_text(cell) for cell in row] for row in cells]
    for row in rows[len(rows) - table.bold_rows :]:
        row[:] = [cell and f"**{cell}**" for cell in row]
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
    return f"{markdown_text(table.caption)}\n\n" + "".join(f"| {line} |\n" for line in lines)


def to_latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    spans = [(over, list(group)) for over, group in groupby(table.columns, lambda c: c.over)]
    alignment = "|".join("".join("r" if c.numeric else "l" for c in group) for _, group in spans)
    headings = [
        rf"\multicolumn{{{len(group)}}}{{c}}{{{latex_text(over)}}}" for over, group in spans
    ]
    lines = [
        _LATEX_START,
        rf"\caption{{{latex_text(table.caption)}}}\smallskip",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        *([line(headings)] if any(column.over for column in table.columns) else []),
        line([column.latex or latex_text(column.title) for column in table.columns]),
    ]
    for block in table.blocks:
        lines += [r"\hline", *(line([latex_text(cell) for cell in row]) for row in block)]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table}", r"\aiaynend", ""])


def to_csv(frame: pd.DataFrame, header: bool = True) -> str:
    def inert(cell: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if formula else cell

    return frame.map(inert).to_csv(
        index=False, header=header, float_format="%.6g", lineterminator="\n"
    )
