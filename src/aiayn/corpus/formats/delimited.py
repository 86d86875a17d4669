"""CSV and TSV: finding the delimiter, and whether quotes count. Every cell stays text."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.encodings import setting
from aiayn.corpus.formats import tables
from aiayn.corpus.formats.columns import Reading, Request
from aiayn.corpus.formats.tables import Layout, Row, trimmed
from aiayn.corpus.lines import MAX_LINE_CHARACTERS, raw_lines

DELIMITERS = ("\t", ",", ";", "|")
BARS = "|||"
MAX_LINES_IN_A_ROW = 100
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_WELL_QUOTED_ROW = re.compile(rf'(?:{_QUOTED}|[^"\t\n]*)(?:\t(?:{_QUOTED}|[^"\t\n]*))*')
_EXCELS_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)


def read_delimited(path: Path, request: Request, has_bars: bool = False) -> Reading:
    """With `has_bars`, three of them part the cells, and quotes are text."""

    def lines() -> Iterator[str]:
        for line in raw_lines(path, request.decoding):  # Joined files have a mark at each start.
            line = line.lstrip("\ufeff").rstrip("\r ").replace("\r", " ")
            yield line.replace("\t", " ").replace(BARS, "\t") if has_bars else line

    if has_bars:
        request = replace(
            request, settings=replace(request.settings, delimiter="tab", quotes="text")
        )
    settings = request.settings
    if not (sample := list(islice(filter(str.strip, lines()), tables.SAMPLE_ROWS))):
        return Reading("empty", ("", ""), iter(()))
    hint = _EXCELS_HINT.fullmatch(sample[0])
    named = settings.separator or (hint[1] if hint else None)
    delimiter, layout = _find_layout(path, sample[bool(hint) :], named, request)
    quoted = settings.quotes != "text"
    if delimiter == "\t" and not settings.quotes:
        quoted = _tabs_are_quoted(path, sample, lines(), layout.width)
    rows = islice(_rows(path, lines(), delimiter, quoted), bool(hint), None)
    kind = "TSV" if delimiter == "\t" else f"CSV with {delimiter!r}"
    kind = f"text with {BARS}" if has_bars else kind
    return Reading(kind, layout.sides, tables.table_pairs(path, rows, layout, request))


def has_header(path: Path, request: Request) -> bool:
    """Whether its first line does nothing but name the pair's two columns."""
    first = next(filter(str.strip, raw_lines(path, request.decoding)), "")
    cells = [cell.strip('" \r') for cell in re.split("[\t,;|]", first)]
    return len(cells) == 2 and request.find_columns(cells, path, loosely=False).whole


def _rows(
    path: Path, lines: Iterable[str], delimiter: str, quoted: bool
) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of its first line."""
    reader, number = _reader(lines, delimiter, quoted, strict=True), 1
    try:
        for cells in reader:
            yield number, trimmed(cells)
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


def _find_layout(
    path: Path, sample: list[str], delimiter: str | None, request: Request
) -> tuple[str, Layout]:
    regular: dict[str, list[Row]] = {}
    for candidate in [delimiter] if delimiter else DELIMITERS:
        rows = _sample_rows(sample, candidate, request.settings.quotes)
        # In a file of tabs, a sentence's commas must not make it pass for a header.
        if "\t" not in regular and (layout := tables.by_header(path, rows, request)):
            return candidate, layout
        rows = tables.below_titles(rows)
        if rows and tables.usual_width(rows)[1] > (0.5 if delimiter or candidate == "\t" else 0.8):
            regular[candidate] = rows
    if "\t" not in regular and len(regular) != 1:
        names = " and ".join(map(str, request.settings.columns or request.languages))
        choices = " or ".join(map(repr, regular or DELIMITERS))
        raise UserError(
            f"{path} has no header naming {names}, and it is not clear that {choices} parts its "
            f"columns. Set {setting('delimiter')}, or if it holds one language, name the other's "
            "file too."
        )
    delimiter, rows = next(iter(regular.items()))
    return delimiter, tables.without_header(path, rows, request)


def _sample_rows(sample: list[str], delimiter: str, quotes: str | None) -> list[Row]:
    try:
        if quotes == "text" or (delimiter == "\t" and not quotes):
            # Whether tabs' quotes count is found out later. Here they must not hide a header.
            rows = [[cell.strip('"') for cell in line.split(delimiter)] for line in sample]
        else:
            rows = list(_reader(sample, delimiter, quoted=True, strict=False))
    except csv.Error:
        return []
    return list(filter(trimmed, rows))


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
    if undecided and _are_quoted_for_commas(cells):
        return True
    if undecided:
        warn_once(
            f"{path}: quotes around whole cells are kept as text. If a spreadsheet added them, "
            f"set {setting('quotes')} to csv."
        )
    return False


def _are_quoted_for_commas(cells: list[str]) -> bool:
    """Excel encloses the cells that hold a comma, even between tabs, and leaves the others bare."""
    commas = ["," in cell for cell in cells]
    return any(commas) and commas == [bool(re.fullmatch(_QUOTED, cell)) for cell in cells]
