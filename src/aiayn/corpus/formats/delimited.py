"""CSV and TSV: finding the delimiter, the header and the columns. Every cell stays text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.formats.columns import find_columns, no_columns
from aiayn.corpus.languages import is_known
from aiayn.corpus.lines import MAX_LINE_CHARACTERS, Pair, normalize, raw_lines, setting
from aiayn.corpus.settings import CorpusSettings, languages_of

DELIMITERS = ("\t", ",", ";", "|")
SAMPLE_LINES, HEADER_WITHIN_ROWS, MAX_LINES_IN_A_ROW = 200, 10, 100
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_WELL_QUOTED_ROW = re.compile(rf'(?:{_QUOTED}|[^"\t\n]*)(?:\t(?:{_QUOTED}|[^"\t\n]*))*')
_EXCELS_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    columns: tuple[int, int]
    width: int
    header: Row | None


def read_table(
    path: Path, pair: str, settings: CorpusSettings, dropped: Counter[str]
) -> Iterator[Pair]:
    def lines() -> Iterator[str]:
        for line in raw_lines(path, settings.decoding(pair), mac_ends=True):
            yield line.rstrip("\r\n ").replace("\r", " ")

    sample = list(islice(filter(str.strip, lines()), SAMPLE_LINES))
    if not sample:
        return
    hint = _EXCELS_HINT.fullmatch(sample[0])
    delimiter = settings.separator or (hint[1] if hint else None)
    layout = _find_layout(path, sample[bool(hint) :], delimiter, pair, settings)
    quoted = settings.quotes != "text"
    if layout.delimiter == "\t" and not settings.quotes:
        quoted = _tabs_are_quoted(path, sample, lines(), layout.width)
    header_seen = layout.header is None
    for number, row in _rows(path, lines(), layout.delimiter, quoted):
        if not row or (hint and number == 1):
            continue
        if row == layout.header:
            header_seen = True
        elif not header_seen:
            dropped["above the header"] += 1
        elif len(row) > layout.width:
            if not dropped["too many cells"]:
                warn_once(f"{path}, line {number}: too many cells. Such rows are dropped.")
            dropped["too many cells"] += 1
        else:
            source, target = (row[place] if place < len(row) else "" for place in layout.columns)
            yield source, target


def _rows(
    path: Path, lines: Iterable[str], delimiter: str, quoted: bool
) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of its first line."""
    reader, number = _reader(lines, delimiter, quoted, strict=True), 1
    try:
        for cells in reader:
            yield number, _trimmed(cells)
            number = reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        raise UserError(
            f"{path}, line {number}: a quoted cell does not end properly ({error}). Mend it, or "
            f"if quotes in this file are only text, set {setting('quotes')} to text."
        ) from None


def _reader(lines: Iterable[str], delimiter: str, quoted: bool, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    return csv.reader(
        (f"{line}\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def _trimmed(cells: Row) -> Row:
    """Spreadsheets pad rows with empty cells."""
    return list(dropwhile(lambda cell: not cell, map(normalize, reversed(cells))))[::-1]


def _find_layout(
    path: Path, sample: list[str], delimiter: str | None, pair: str, settings: CorpusSettings
) -> _Layout:
    languages, numbers = languages_of(pair), _column_numbers(settings)
    names = () if numbers else settings.columns
    regular: dict[str, list[Row]] = {}
    for candidate in [delimiter] if delimiter else DELIMITERS:
        rows = _sample_rows(sample, candidate, settings.quotes)
        for cells in rows[:HEADER_WITHIN_ROWS]:
            try:
                source, target = find_columns(cells, languages, names, path)
            except UserError:  # A header with several candidates, which numbers settle.
                if not numbers:
                    raise
                source, target = numbers
            if source is not None and target is not None:
                # An empty cell of the header counts, as a column may have cells and no name.
                width = max(len(cells), max(numbers or (0,)) + 1)
                return _Layout(candidate, numbers or (source, target), width, _trimmed(cells))
        rows = list(map(_trimmed, rows))
        titles = sum(1 for _ in takewhile(lambda row: len(row) < 2, rows[: (len(rows) + 1) // 2]))
        rows = rows[titles:]
        if rows and _usual_width(rows)[1] > (0.5 if delimiter or candidate == "\t" else 0.8):
            regular[candidate] = rows
    if "\t" not in regular and len(regular) != 1:
        choices = " or ".join(map(repr, regular or DELIMITERS))
        raise UserError(
            f"{path} has no header naming {' and '.join(map(str, names or languages))}, and it is "
            f"not clear that {choices} parts its columns. Set {setting('delimiter')}, or if it "
            "holds one language, name the other's file too."
        )
    delimiter, rows = next(iter(regular.items()))
    width = _usual_width(rows)[0]
    if numbers and max(numbers) >= width:
        raise UserError(f"{path} has columns 1 to {width}. Correct {setting('columns')}.")
    return _Layout(delimiter, numbers or _only_columns(path, rows, pair, settings), width, None)


def _column_numbers(settings: CorpusSettings) -> tuple[int, int] | None:
    match settings.columns:
        case [int(source), int(target)]:
            return source - 1, target - 1
    return None


def _sample_rows(sample: list[str], delimiter: str, quotes: str | None) -> list[Row]:
    try:
        if quotes == "text" or (delimiter == "\t" and not quotes):
            # Whether tabs' quotes count is found out later. Here they must not hide a header.
            rows = [[cell.strip('"') for cell in line.split(delimiter)] for line in sample]
        else:
            rows = list(_reader(sample, delimiter, quoted=True, strict=False))
    except csv.Error:
        return []
    return list(filter(_trimmed, rows))


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells from 2 up, and the share of rows that have it."""
    counts = Counter(len(row) for row in rows if len(row) > 1)
    width, count = max(counts.items(), key=lambda item: (item[1], -item[0]), default=(0, 0))
    return width, count / max(len(rows), 1)


def _only_columns(
    path: Path, rows: list[Row], pair: str, settings: CorpusSettings
) -> tuple[int, int]:
    """Without a header, exactly two columns may be in use: the source's, then the target's."""
    languages, first, width = languages_of(pair), rows[0], _usual_width(rows)[0]
    half_a_header = find_columns(first, languages, (), path) != (None, None)
    if settings.columns or half_a_header or sum(map(is_known, first)) > 1:
        raise no_columns(path, first, settings.columns or languages)
    used = [i for i in range(width) if any(row[i] for row in rows if len(row) == width)]
    if len(used) != 2:
        raise UserError(
            f"{path} has {len(used)} column(s), and no header naming {' and '.join(languages)}. "
            f"Give the source's and the target's names or numbers with {setting('columns')}."
        )
    return used[0], used[1]


def _tabs_are_quoted(path: Path, sample: list[str], lines: Iterator[str], width: int) -> bool:
    """In TSV a quote is usually text, but spreadsheets and pandas quote cells as in CSV.

    The first row whose quotes can be only one of the two decides.
    """
    rows = [line.split("\t") for line in sample if line.count("\t")]
    cells = [cell for row in rows for cell in row if re.search(r"[^\d.]", cell)]
    if len(rows) > 1 and all(re.fullmatch(_QUOTED, cell) for cell in cells):
        return True
    undecided = False
    for line in (line for line in lines if '"' in line):
        parts = [line]
        while sum(part.count('"') for part in parts) % 2 and len(parts) < MAX_LINES_IN_A_ROW:
            parts.append(next(lines, ""))
        if not _WELL_QUOTED_ROW.fullmatch("\n".join(parts)):
            return False
        row = next(_reader(parts, "\t", quoted=True, strict=False))
        widths = {part.count("\t") + 1 for part in parts}
        if widths == {width} and (len(row) != width or len(parts) > 1):
            return False
        if any('"' in cell for cell in row) or (len(row) == width and widths != {width}):
            return True
        undecided = True
    if undecided:
        warn_once(
            f"{path}: quotes around whole cells are kept as text. If a spreadsheet added them, "
            f"set {setting('quotes')} to csv."
        )
    return False
