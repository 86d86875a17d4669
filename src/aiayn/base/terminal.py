"""Tables and paragraphs for a terminal. Whatever a cell holds, it stays text."""

import io
import re
from collections.abc import Sequence

from rich.box import Box
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

WIDTH = 100
_RULE_UNDER_TITLES = Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)


def table_text(
    titles: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool] | None = None
) -> str:
    """Without `numeric`, every column but the first is. Text is wrapped, and figures are not."""
    numeric = numeric or [place > 0 for place in range(len(titles))]
    columns = [
        Column(_text(title), justify="right" if is_numeric else "left", overflow="fold")
        for title, is_numeric in zip(titles, numeric, strict=True)
    ]
    table = Table(*columns, box=_RULE_UNDER_TITLES, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        cells = zip(row, numeric, strict=True)
        table.add_row(*(_text(cell, no_wrap=is_numeric) for cell, is_numeric in cells))
    return _rendered(table)


def paragraph_text(text: str) -> str:
    return _rendered(_text(text))


def _text(text: str, no_wrap: bool = False) -> Text:
    # A model that spells in bytes can write control characters, which a terminal would obey.
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text), no_wrap=no_wrap)


def _rendered(content: RenderableType) -> str:
    file = io.StringIO()
    Console(file=file, width=WIDTH, color_system=None).print(content)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())
