"""Tables as booktabs LaTeX that fits the text width of an 11-point article."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from pylatexenc.latexencode import UnicodeToLatexEncoder

from aiayn.report.fitting import fitted_widths, natural_widths, wrapped_row
from aiayn.report.formats import Column, Table

TEXT_WIDTH, GAP = 360, 6  # in points
EMS = {"footnotesize": 9.25, "scriptsize": 8.5}  # in points, at a base size of 11
# Beyond ASCII, what plain pdflatex has glyphs for: some signs, and Latin letters with one accent.
_IN_PLAIN_LATEX = re.compile("[±–ßΔα-ωœŒ’]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_WIDTHS = {".,:;'iljf": 6, " ()_-rst": 8, "bdhknpquvxy": 11, "w±+<>=&#×÷": 15}
_WIDTHS |= {"DGKOQ": 16, "m%@": 17, "M": 19, "W": 21}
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
    labels = [name, *(f"{name}-{number}" for number in range(2, len(tables) + 1))]
    floats = map(_float, labels, (table.for_print or table for table in tables))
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


def _width(text: str) -> int:
    """In Computer Modern, roughly, in twentieths of an em. Powers and minus signs are wider."""
    return sum(map(_width_of, text)) + 8 * len(re.findall(r"\de\d|-\d", text))


@cache
def _width_of(sign: str) -> int:
    if _character(sign).startswith("(U+"):
        return 104
    found = (width for signs, width in _WIDTHS.items() if sign in signs)
    return next(found, 15 if sign.isupper() else 10)


def _float(label: str, table: Table) -> str:
    titles, numeric = [c.title for c in table.columns], [c.numeric for c in table.columns]
    points = TEXT_WIDTH - GAP * (len(titles) - 1)
    rooms = {size: int(20 * points / em) for size, em in EMS.items()}
    natural = sum(natural_widths([titles, *table.rows], _width))
    size = next((size for size, room in rooms.items() if natural <= room), "scriptsize")
    widths = fitted_widths(titles, table.rows, numeric, rooms[size], _width)
    gap = GAP if natural > 0.75 * rooms[size] else 2 * GAP

    def lines_of(rows: Sequence[Sequence[str]]) -> list[str]:
        lines = (line for row in rows for line in wrapped_row(row, widths, _width))
        return [" & ".join(map(latex_text, line)) + r" \\" for line in lines]

    lines = [
        r"\begin{table}[htbp]",
        _WITHOUT_BOOKTABS,
        rf"\caption{{{latex_text(table.caption)}}}\label{{tab:{label}}}\smallskip",
        rf"\centering\{size}\setlength{{\tabcolsep}}{{{gap / 2:g}pt}}",
        rf"\begin{{tabular}}{{@{{}}{''.join('r' if one else 'l' for one in numeric)}@{{}}}}",
        r"\toprule",
        *_shared_headings(table.columns),
        *lines_of([titles]),
    ]
    for block in table.blocks:
        lines += [r"\midrule", *lines_of(block)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}"])


def _shared_headings(columns: Sequence[Column]) -> list[str]:
    cells, rules, first = [], [], 1
    for over, group in groupby(columns, lambda column: column.over):
        count = len(list(group))
        cells.append(rf"\multicolumn{{{count}}}{{@{{}}c@{{}}}}{{{latex_text(over)}}}")
        rules += [rf"\cmidrule(l){{{first}-{first + count - 1}}}"] if over else []
        first += count
    return [" & ".join(cells) + r" \\", "".join(rules)] if rules else []
