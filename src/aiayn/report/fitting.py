"""Narrowing a table's columns until it fits a terminal or a page, by wrapping their text."""

import re
from collections.abc import Callable, Sequence
from itertools import zip_longest

Measure = Callable[[str], int]  # the width of a text, in any unit
TERMINAL_WIDTH = 100
_FEWEST = "mm"  # No column is made narrower than this text.


def natural_widths(rows: Sequence[Sequence[str]], measure: Measure) -> list[int]:
    return [max(map(measure, column)) for column in zip(*rows, strict=True)]


def fitted_widths(
    titles: Sequence[str],
    rows: Sequence[Sequence[str]],
    numeric: Sequence[bool],
    room: int,
    measure: Measure,
) -> list[int]:
    """Titles are wrapped first, then text, then figures, and last of all words are broken."""

    def longest_word(text: str) -> int:
        return max(map(measure, text.split()), default=0)

    widths, words = (natural_widths([titles, *rows], one) for one in (measure, longest_word))
    cells = [*map(max, words, natural_widths(rows or [titles], measure))]
    figures = [
        whole if keep else word for whole, word, keep in zip(cells, words, numeric, strict=True)
    ]
    unbroken = natural_widths([[_FEWEST] * len(titles), *rows], longest_word)
    broken = [w if keep else measure(_FEWEST) for w, keep in zip(unbroken, numeric, strict=True)]
    for least in (cells, figures, words, broken):
        while sum(widths) > room and (loose := [n for n, w in enumerate(widths) if w > least[n]]):
            widest = max(loose, key=widths.__getitem__)
            widths[widest] = min(widths[widest] - 1, room)
    return widths


def wrapped_row(row: Sequence[str], widths: Sequence[int], measure: Measure) -> list[list[str]]:
    """The lines of one row, each with a cell for every column."""
    cells = [wrap(cell, width, measure) for cell, width in zip(row, widths, strict=True)]
    return [list(line) for line in zip_longest(*cells, fillvalue="")]


def wrap(text: str, width: int, measure: Measure) -> list[str]:
    """Between words, or else within one. A list's item such as "d_k 8," stays whole if it can."""
    lines = [""]
    for clause in re.split(r"(?<=,) ", text):
        is_item = clause.count(" ") == 1 and measure(clause) <= width
        for part in [clause] if is_item else clause.split():
            if measure(joined := f"{lines[-1]} {part}".lstrip()) <= width:
                lines[-1] = joined
                continue
            lines += [""] if lines[-1] else []
            for sign in part:
                lines += [""] if lines[-1] and measure(lines[-1] + sign) > width else []
                lines[-1] += sign
    return lines
