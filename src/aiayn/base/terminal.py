"""Tables and paragraphs for a terminal. Whatever a cell holds, it stays text."""

import io
import re
from collections.abc import Callable, Sequence

from rich.box import Box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

WIDTH = 100
_COLUMN_SPACE = 2
_NARROWEST = "mm"  # No column is made narrower than this text.
_RULE_UNDER_TITLES = Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)


def table_text(
    titles: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool] | None = None
) -> str:
    """Without `numeric`, every column but the first is. Text is wrapped before figures are."""
    numeric = numeric or [place > 0 for place in range(len(titles))]
    # Rich would narrow all columns alike, and so break names and cut figures.
    room = WIDTH - _COLUMN_SPACE * (len(titles) - 1)
    widths = fitted_widths(titles, rows, numeric, room, cell_len)
    columns = [
        Column(_text(title), justify="right" if right else "left", overflow="fold", width=width)
        for title, right, width in zip(titles, numeric, widths, strict=True)
    ]
    padding = (0, _COLUMN_SPACE - 1, 0, 0)  # The box adds a space.
    table = Table(
        *columns, box=_RULE_UNDER_TITLES, show_edge=False, padding=padding, pad_edge=False
    )
    for row in rows:
        table.add_row(*map(_text, row))
    return _rendered(table)


def fitted_widths(
    titles: Sequence[str],
    rows: Sequence[Sequence[str]],
    numeric: Sequence[bool],
    room: int,
    width_of: Callable[[str], int],
) -> list[int]:
    """The widest columns are narrowed until all fit, in four rounds that each allow more."""

    def longest_word(text: str) -> int:
        return max(map(width_of, text.split()), default=0)

    def by_kind(for_figures: list[int], for_text: list[int]) -> list[int]:
        return [for_figures[n] if numeric[n] else for_text[n] for n in range(len(titles))]

    words = column_widths([titles, *rows], longest_word)
    cells = list(map(max, words, column_widths(rows or [titles], width_of)))
    narrowest = [_NARROWEST] * len(titles)
    words_of_cells = column_widths([narrowest, *rows], longest_word)
    rounds = [
        cells,  # Titles are wrapped,
        by_kind(cells, words),  # then text,
        words,  # then figures,
        by_kind(words_of_cells, column_widths([narrowest], width_of)),  # and last, words.
    ]
    widths = column_widths([titles, *rows], width_of)
    for least in rounds:
        while sum(widths) > room:
            loose = [n for n, width in enumerate(widths) if width > least[n]]
            if not loose:
                break
            widest = max(loose, key=lambda n: widths[n])
            widths[widest] = min(widths[widest] - 1, room)
    return widths


def column_widths(rows: Sequence[Sequence[str]], width_of: Callable[[str], int]) -> list[int]:
    return [max(map(width_of, cells)) for cells in zip(*rows, strict=True)]


def paragraph_text(text: str) -> str:
    return _rendered(_text(text))


def without_controls(text: str) -> str:
    """A model that spells in bytes can write control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def _text(text: str) -> Text:
    return Text(without_controls(text))


def _rendered(content: RenderableType) -> str:
    file = io.StringIO()
    Console(file=file, width=WIDTH, color_system=None).print(content)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())
