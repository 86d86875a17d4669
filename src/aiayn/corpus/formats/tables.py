"""Rows of cells, from CSV, TSV or a workbook: finding the header and the columns."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.encodings import setting
from aiayn.corpus.formats.columns import Columns, Request
from aiayn.corpus.languages import direction, is_known, language_of, names_of, words_of
from aiayn.corpus.lines import Pair, normalize

SAMPLE_ROWS, HEADER_WITHIN_ROWS = 200, 10

Row = list[str]


@dataclass(frozen=True)
class Layout:
    columns: Columns
    width: int
    header: Row | None

    @property
    def sides(self) -> tuple[str, str]:
        header = dict(enumerate(self.header or ()))
        source, target = (
            f"column {header[place]!r}" if place in header else f"column {(place or 0) + 1}"
            for place in self.columns[:2]
        )
        return source, target


def trimmed(cells: Row) -> Row:
    """Spreadsheets pad rows with empty cells."""
    row = list(map(normalize, cells))
    while row and not row[-1]:
        row.pop()
    return row


def by_header(where: object, sample: list[Row], request: Request) -> Layout | None:
    numbers, rows = _column_numbers(request), sample[:HEADER_WITHIN_ROWS]
    by_name = request.without_columns() if numbers else request
    first = [cells for cells in rows if trimmed(cells)[1:]][:1]  # Only it may mention languages.
    for cells, loosely in [*((row, False) for row in rows), *((row, True) for row in first)]:
        try:
            columns = by_name.find_columns(cells, where, loosely)
        except UserError:  # A header with several candidates, which numbers settle.
            if not numbers:
                raise
            columns = Columns(*numbers)
        if columns.whole:
            # An empty cell of the header counts, as a column may have cells and no name.
            width = max(len(cells), max(numbers or (0,)) + 1)
            return Layout(Columns(*numbers) if numbers else columns, width, trimmed(cells))
    return None


def below_titles(sample: list[Row]) -> list[Row]:
    rows = list(map(trimmed, sample))
    titles = takewhile(lambda row: len(row) < 2, rows[: (len(rows) + 1) // 2])
    return rows[len(list(titles)) :]


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells from 2 up, and the share of rows that have it."""
    counts = Counter(len(row) for row in rows if len(row) > 1)
    width, count = max(counts.items(), key=lambda item: (item[1], -item[0]), default=(0, 0))
    return width, count / max(len(rows), 1)


def without_header(path: Path, rows: list[Row], request: Request) -> Layout:
    """Exactly two columns may be in use: the source's, then the target's."""
    width, first, (source, target) = usual_width(rows)[0], rows[0], request.languages
    if not width:
        raise UserError(
            f"{path} has text in only one column. Put the {target} translations in a second, or "
            "save each language as a .txt file and name both."
        )
    if numbers := _column_numbers(request):
        if max(numbers) >= width:
            raise UserError(f"{path} has columns 1 to {width}. Correct {setting('columns')}.")
        return Layout(Columns(*numbers), width, None)
    named = [language_of(cell) for cell in first if is_known(cell)]
    is_an_entry = len(named) > len(set(named))  # of a glossary, as in "English, Englisch"
    half_a_header = len(named) > 1 or request.find_columns(first, path) != Columns(None, None)
    if request.settings.columns or (half_a_header and not is_an_entry):
        raise request.no_columns(path, first)
    used = [i for i in range(width) if any(row[i] for row in rows if len(row) == width)]
    # Two codes or two names, for in "en_francais" the first is a preposition.
    alike = (two for two in pairwise(words_of(path.name)) if len({len(w) > 3 for w in two}) == 1)
    in_its_name, wanted = {tuple(map(language_of, two)) for two in alike}, request.named_in
    backwards = wanted[::-1] in in_its_name and wanted not in in_its_name
    if len(used) != 2 or backwards:
        doubt = f"{target} before {source} in its name" if backwards else f"{len(used)} column(s)"
        raise UserError(
            f"{path} has {doubt}, and no header naming {source} and {target}. "
            f"Give the source's and the target's names or numbers with {setting('columns')}."
        )
    return Layout(Columns(used[0], used[1]), width, None)


def table_pairs(
    where: object, rows: Iterable[tuple[int, Row]], layout: Layout, request: Request
) -> Iterator[Pair]:
    """`rows` are trimmed, and have their numbers. Joined files may have further headers."""
    dropped, header_seen = request.dropped, layout.header is None
    names = names_of(request.languages) | {cell.casefold() for cell in layout.header or () if cell}
    longest = max(map(len, names))
    for number, row in rows:
        if not row:
            continue
        if row == layout.header:
            header_seen = True
            continue
        if not header_seen:
            dropped["above the header"] += 1
            continue
        source, target, direction = layout.columns
        cells = row + [""] * (layout.width - len(row))
        pair = cells[source or 0], cells[target or 0]
        # The cheap tests come first, as this runs for every row.
        has_a_name = min(map(len, pair)) <= longest and not names.isdisjoint(
            map(str.casefold, pair)
        )
        if has_a_name and (
            later := _later_header(f"{where}, line {number}", row, pair, layout, request)
        ):
            layout = later
        elif len(row) > layout.width:
            if not dropped["too many cells"]:
                warn_once(f"{where}, line {number}: too many cells. Such rows are dropped.")
            dropped["too many cells"] += 1
        elif found := request.turned(pair, [cells[i] for i in direction]) if direction else pair:
            yield found


def _later_header(
    where: str, row: Row, pair: Pair, layout: Layout, request: Request
) -> Layout | None:
    """The layout from here on, if this row is a header. `pair` is what it would give as text."""
    cells, first = (sorted(map(str.casefold, one)) for one in (row, layout.header or ()))
    if cells == first and not _column_numbers(request):
        return by_header(where, [row], request)
    tags = [request.tag_in(cell) for cell in pair]
    step = direction(tags, request.tags, lambda tag, wanted: tag and tag.fits(wanted))
    if step == -1 or (not step and cells == first):
        raise UserError(
            f"{where} may be another header, in another order. Split the file there, or remove "
            "the line."
        )
    return layout if step else None


def _column_numbers(request: Request) -> tuple[int, int] | None:
    match request.settings.columns:
        case [int(source), int(target)]:
            return source - 1, target - 1
    return None
