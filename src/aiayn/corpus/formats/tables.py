"""CSV and TSV, and the header and the columns of any table. Every cell stays text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.encodings import setting
from aiayn.corpus.formats.columns import Columns, ParsedFile, Request
from aiayn.corpus.languages import direction, is_known, language_of, names_of, words_of
from aiayn.corpus.lines import MAX_LINE_CHARACTERS, Pair, normalize, raw_lines

SAMPLE_ROWS, HEADER_WITHIN_ROWS = 200, 10
DELIMITERS = ("\t", ",", ";", "|")
BARS = "|||"
MAX_LINES_IN_A_ROW = 100
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_WELL_QUOTED_ROW = re.compile(rf'(?:{_QUOTED}|[^"\t\n]*)(?:\t(?:{_QUOTED}|[^"\t\n]*))*')
_EXCELS_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)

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
    rows = sample[:HEADER_WITHIN_ROWS]
    numbers = _column_numbers(request)
    by_name = request.with_settings(columns=()) if numbers else request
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
    width, _ = usual_width(rows)
    source, target = request.languages
    if not width:
        raise UserError(
            f"{path} has text in only one column. Put the {target} translations in a second, or "
            "save each language as a .txt file and name both."
        )
    if numbers := _column_numbers(request):
        if max(numbers) >= width:
            raise UserError(f"{path} has columns 1 to {width}. Correct {setting('columns')}.")
        return Layout(Columns(*numbers), width, None)
    named = [language_of(cell) for cell in rows[0] if is_known(cell)]
    is_an_entry = len(named) > len(set(named))  # of a glossary, as in "English, Englisch"
    half_a_header = len(named) > 1 or request.find_columns(rows[0], path) != Columns(None, None)
    if request.settings.columns or (half_a_header and not is_an_entry):
        raise request.no_columns(path, rows[0])
    used = [i for i in range(width) if any(row[i] for row in rows if len(row) == width)]
    # Two codes or two names, for in "en_francais" the first is a preposition.
    alike = (two for two in pairwise(words_of(path.name)) if len({len(w) > 3 for w in two}) == 1)
    in_its_name = {tuple(map(language_of, two)) for two in alike}
    backwards = request.named_in[::-1] in in_its_name and request.named_in not in in_its_name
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
    dropped = request.dropped
    header_seen = layout.header is None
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
        later = None
        # The cheap tests come first, as this runs for every row.
        if min(map(len, pair)) <= longest and not names.isdisjoint(map(str.casefold, pair)):
            later = _later_header(f"{where}, line {number}", row, pair, layout, request)
        if later:
            layout = later
        elif len(row) > layout.width:
            if not dropped["too many cells"]:
                warn_once(f"{where}, line {number}: too many cells. Such rows are dropped.")
            dropped["too many cells"] += 1
        elif not direction:
            yield pair
        elif found := request.turned(pair, [cells[place] for place in direction]):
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


def read_delimited(path: Path, request: Request, has_bars: bool = False) -> ParsedFile:
    """With `has_bars`, three of them part the cells, and quotes are text."""

    def lines() -> Iterator[str]:
        for line in raw_lines(path, request.charset):  # Joined files have a mark at each start.
            line = line.lstrip("\ufeff").rstrip("\r ").replace("\r", " ")
            yield line.replace("\t", " ").replace(BARS, "\t") if has_bars else line

    if has_bars:
        request = request.with_settings(delimiter="tab", quotes="text")
    settings = request.settings
    sample = list(islice(filter(str.strip, lines()), SAMPLE_ROWS))
    if not sample:
        return ParsedFile("empty", ("", ""), iter(()))
    hint = _EXCELS_HINT.fullmatch(sample[0])
    skipped = 1 if hint else 0
    named = settings.separator or (hint[1] if hint else None)
    delimiter, layout = _find_layout(path, sample[skipped:], named, request)
    quoted = settings.quotes != "text"
    if delimiter == "\t" and not settings.quotes:
        quoted = _tabs_are_quoted(path, sample, lines(), layout.width)
    rows = islice(_rows(path, lines(), delimiter, quoted), skipped, None)
    kind = "TSV" if delimiter == "\t" else f"CSV with {delimiter!r}"
    kind = f"text with {BARS}" if has_bars else kind
    return ParsedFile(kind, layout.sides, table_pairs(path, rows, layout, request))


def has_header(path: Path, request: Request) -> bool:
    """Whether its first line does nothing but name the pair's two columns."""
    first = next(filter(str.strip, raw_lines(path, request.charset)), "")
    cells = [cell.strip('" \r') for cell in re.split("[\t,;|]", first)]
    return len(cells) == 2 and request.find_columns(cells, path, loosely=False).whole


def _rows(
    path: Path, lines: Iterable[str], delimiter: str, quoted: bool
) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of its first line."""
    reader = _reader(lines, delimiter, quoted, strict=True)
    number = 1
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
        if "\t" not in regular and (layout := by_header(path, rows, request)):
            return candidate, layout
        rows = below_titles(rows)
        if rows and usual_width(rows)[1] > (0.5 if delimiter or candidate == "\t" else 0.8):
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
    return delimiter, without_header(path, rows, request)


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
