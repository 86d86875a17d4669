"""Tables as booktabs LaTeX that fits the text width of an 11-point article."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import groupby, zip_longest

from pylatexenc.latexencode import UnicodeToLatexEncoder

from aiayn.base.terminal import column_widths, fitted_widths
from aiayn.report.section import Block, Column, Table

TEXT_WIDTH, COLUMN_SPACE = 360, 6  # in points
UNITS_AN_EM = 20  # The widths of text are in these units.
EMS = {"footnotesize": 9.25, "scriptsize": 8.5}  # in points, at a base size of 11
# Beyond ASCII, what plain pdflatex has glyphs for: some signs, and Latin letters with one accent.
_IN_PLAIN_LATEX = re.compile("[±–ßΔα-ωœŒ’]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_WIDTHS = {
    ".,:;'iljf": 6,
    " ()_-rst": 8,
    "bdhknpquvxy": 11,
    "w±+<>=&#×÷": 15,
    "DGKOQ": 16,
    "m%@": 17,
    "M": 19,
    "W": 21,
}
_ENCODER = UnicodeToLatexEncoder(unknown_char_warning=False)
_SIGNS = {"|": r"\textbar{}", "×": r"$\times$", "÷": r"$\div$", "·": r"$\cdot$", "²": "$^2$"}
_MATHEMATICS = {
    "d_model": r"$d_\mathrm{model}$",
    "d_ff": r"$d_\mathrm{ff}$",
    "d_k": "$d_k$",
    "d_v": "$d_v$",
    "P_drop": r"$P_\mathrm{drop}$",
    "ε_ls": r"$\epsilon_\mathrm{ls}$",
}
_PARTS = re.compile(
    rf"\b(?P<symbol>{'|'.join(_MATHEMATICS)})\b|\b(?P<mantissa>\d\.\d)e(?P<power>\d+)\b"
    r"|(?P<minus>(?<![^ (])-(?=\d))|."
)
_START = r"""% Compiles as it is, and can be \input into a document, best one with booktabs.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\aiaynstart{}\def\aiaynend{}
\else
  \def\aiaynstart{\documentclass[11pt]{article}\usepackage{booktabs}%
    \pagestyle{empty}\begin{document}}\def\aiaynend{\end{document}}
\fi
\aiaynstart"""
_WITHOUT_BOOKTABS = (
    r"\ifdefined\toprule\else\let\toprule\hline\let\midrule\hline\let\bottomrule\hline"
    r"\def\cmidrule(#1){\cline}\fi"
)


def to_latex(name: str, tables: Sequence[Table]) -> str:
    """The labels are `tab:<name>`, then `tab:<name>-2` and so on."""
    floats = [
        _float(name if number == 1 else f"{name}-{number}", table.for_print or table)
        for number, table in enumerate(tables, start=1)
    ]
    return "\n".join([_START, *floats, r"\aiaynend", ""])


def latex_text(text: str) -> str:
    return _PARTS.sub(_encoded, " ".join(text.split()))


def _encoded(found: re.Match[str]) -> str:
    if found["power"]:
        return rf"${found['mantissa']}{{\cdot}}10^{{{found['power']}}}$"
    if found["symbol"]:
        return _MATHEMATICS[found["symbol"]]
    return "$-$" if found["minus"] else _character(found[0])


def _character(character: str) -> str:
    if character in "[]*":  # After \\ they would be read as its arguments.
        return f"{{{character}}}"
    if character in _SIGNS:
        return _SIGNS[character]
    plain = character.isascii() and character.isprintable()
    if plain or _IN_PLAIN_LATEX.fullmatch(unicodedata.normalize("NFD", character)):
        latex: str = _ENCODER.unicode_to_latex(character)
        if latex.isascii():
            return latex
    return f"(U+{ord(character):04X})"


def _float(label: str, table: Table) -> str:
    titles = [column.title for column in table.columns]
    numeric = [column.numeric for column in table.columns]
    points = TEXT_WIDTH - COLUMN_SPACE * (len(titles) - 1)
    rooms = {size: int(UNITS_AN_EM * points / em) for size, em in EMS.items()}
    natural = sum(column_widths([titles, *table.rows], _width))
    size = "footnotesize" if natural <= rooms["footnotesize"] else "scriptsize"
    widths = fitted_widths(titles, table.rows, numeric, rooms[size], _width)
    space = COLUMN_SPACE if natural > 0.75 * rooms[size] else 2 * COLUMN_SPACE
    alignments = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    lines = [
        r"\begin{table}[htbp]",
        _WITHOUT_BOOKTABS,
        rf"\caption{{{latex_text(table.caption)}}}\label{{tab:{label}}}\smallskip",
        rf"\centering\{size}\setlength{{\tabcolsep}}{{{space / 2:g}pt}}",
        rf"\begin{{tabular}}{{@{{}}{alignments}@{{}}}}",
        r"\toprule",
        *_shared_headings(table.columns),
        *_wrapped_rows([titles], widths),
    ]
    for block in table.blocks:
        lines += [r"\midrule", *_wrapped_rows(block, widths)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}"])


def _shared_headings(columns: Sequence[Column]) -> list[str]:
    cells = []
    rules = []
    first = 1
    for over, group in groupby(columns, lambda column: column.over):
        count = len(list(group))
        cells.append(rf"\multicolumn{{{count}}}{{@{{}}c@{{}}}}{{{latex_text(over)}}}")
        if over:
            rules.append(rf"\cmidrule(l){{{first}-{first + count - 1}}}")
        first += count
    return [" & ".join(cells) + r" \\", "".join(rules)] if rules else []


def _wrapped_rows(rows: Block, widths: Sequence[int]) -> list[str]:
    lines = []
    for row in rows:
        cells = [_wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
        for line in zip_longest(*cells, fillvalue=""):
            lines.append(" & ".join(map(latex_text, line)) + r" \\")
    return lines


def _wrap(text: str, width: int) -> list[str]:
    """Between words, or else within one. A list's item such as "d_k 8," stays whole if it can."""
    words: list[str] = []
    for clause in re.split(r"(?<=,) ", text):
        is_item = clause.count(" ") == 1 and _width(clause) <= width
        words += [clause] if is_item else clause.split()
    lines = [""]
    for word in words:
        joined = f"{lines[-1]} {word}".lstrip()
        if _width(joined) <= width:
            lines[-1] = joined
            continue
        if lines[-1]:
            lines.append("")
        for character in word:
            if lines[-1] and _width(lines[-1] + character) > width:
                lines.append("")
            lines[-1] += character
    return lines


def _width(text: str) -> int:
    """In Computer Modern, roughly. Powers and minus signs are wider than their characters."""
    return sum(map(_character_width, text)) + 8 * len(re.findall(r"\de\d|-\d", text))


@cache
def _character_width(character: str) -> int:
    if _character(character).startswith("(U+"):
        return 104
    for characters, width in _WIDTHS.items():
        if character in characters:
            return width
    return 15 if character.isupper() else 10
