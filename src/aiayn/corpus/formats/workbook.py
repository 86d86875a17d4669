"""Excel's .xlsx workbooks."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from aiayn.base.errors import UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.encodings import setting
from aiayn.corpus.formats import tables
from aiayn.corpus.formats.columns import ParsedFile, Request
from aiayn.corpus.lines import MAX_LINE_CHARACTERS, Pair, normalize, too_long
from aiayn.corpus.streams import require_plausible_size

MAX_COLUMNS = 1_024
# Past the first of these, a workbook may have so many XML tags for each of its bytes. Text has 1.
FREE_TAGS, MAX_TAGS_PER_BYTE = 500_000, 4
_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, OSError, SyntaxError, TypeError, ValueError)


def read_workbook(path: Path, request: Request) -> ParsedFile:
    """Each visible sheet whose header names the columns, or else the only sheet."""
    with _sheets(path) as sheets:
        samples = {
            name: [row for _, row in islice(_rows(path, sheet), tables.SAMPLE_ROWS)]
            for name, sheet in sheets.items()
        }
    samples = {name: sample for name, sample in samples.items() if sample}
    layouts = {
        name: layout
        for name, sample in samples.items()
        if (layout := tables.by_header(f"{path}, sheet {name!r}", sample, request))
    }
    if not layouts and len(samples) != 1:
        raise UserError(
            f"{path} has {len(samples)} sheets with text, and no header naming "
            f"{' and '.join(request.languages)}. Add one, or name it with {setting('columns')}."
        )
    if not layouts:
        [(name, sample)] = samples.items()
        layouts[name] = tables.without_header(path, tables.below_titles(sample) or sample, request)
    for name in (name for name in samples if name not in layouts):
        warn_once(f"{path}: the sheet {name!r} is left out, as no header names its languages.")

    def pairs() -> Iterator[Pair]:
        with _sheets(path) as sheets:
            for name, layout in layouts.items():
                rows = _rows(path, sheets[name])
                yield from tables.table_pairs(f"{path}, sheet {name!r}", rows, layout, request)

    kind = f"workbook, sheet {', '.join(map(repr, layouts))}"
    return ParsedFile(kind, next(iter(layouts.values())).sides, pairs())


def is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except zipfile.BadZipFile:
        return False


@contextmanager
def _sheets(path: Path) -> Iterator[dict[str, Any]]:
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
    try:
        with path.open("rb") as file:
            _require_bounded_work(path, zipfile.ZipFile(file))
            with closing(load_workbook(file, read_only=True, data_only=True)) as book:
                yield {one.title: one for one in book.worksheets if one.sheet_state == "visible"}
    except _DAMAGE as error:
        raise UserError(f"{path} cannot be read as a workbook: {error}. Save it again.") from None


def _require_bounded_work(path: Path, archive: zipfile.ZipFile) -> None:
    """Each tag costs time and memory, also that of an empty cell or of an unused style."""
    size = path.stat().st_size
    tags = 0
    require_plausible_size(path, sum(member.file_size for member in archive.infolist()), size)
    for member in archive.infolist():
        with archive.open(member) as part:
            while block := part.read(1 << 20):
                tags += block.count(b"<")
    if tags > max(FREE_TAGS, MAX_TAGS_PER_BYTE * size):
        raise UserError(
            f"{path} has over {FREE_TAGS:,} XML tags and over {MAX_TAGS_PER_BYTE} for each of its "
            "bytes, which is the limit. Copy only its text into a new workbook, or save it as CSV."
        )


def _rows(path: Path, sheet: Any) -> Iterator[tuple[int, tables.Row]]:
    """Those that have text, with their numbers."""
    size = path.stat().st_size
    characters = 0
    for number, cells in _stored_rows(sheet):
        texts = {cell["column"]: text for cell in cells if (text := _text(cell))}
        if not texts:
            continue
        if max(texts) > MAX_COLUMNS:
            raise UserError(
                f"{path}, line {number}: has text beyond the limit of {MAX_COLUMNS:,} columns. "
                "Delete those columns."
            )
        if max(map(len, texts.values())) > MAX_LINE_CHARACTERS:
            raise too_long(f"{path}, line {number}")
        characters += sum(map(len, texts.values()))  # A text that is repeated is stored once.
        require_plausible_size(path, characters, size)
        row = [""] * max(texts)
        for column, text in texts.items():
            row[column - 1] = text
        yield number, row


def _stored_rows(sheet: Any) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Only what the file holds. `iter_rows` would make up every missing row and cell."""
    from openpyxl.worksheet._reader import WorkSheetParser

    book = sheet.parent
    with sheet._get_source() as source:
        parser = WorkSheetParser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for row in parser.parse():
            parser.row_dimensions.clear()  # It would keep every row's height and style.
            yield row


def _text(cell: dict[str, Any]) -> str:
    match cell["value"]:
        case value if value is None or cell["data_type"] == "e":  # an error, such as #N/A
            return ""
        case bool(value):
            return str(value).upper()
        case datetime() as value:
            return str(value).removesuffix(" 00:00:00")
        case value:
            return _unescaped(str(value))


def _unescaped(text: str) -> str:
    """Excel spells CR and other control characters as in _x000D_."""
    from openpyxl.utils.escape import unescape

    return normalize(unescape(text).encode(errors="replace").decode())
