"""Users' own files: telling their formats, reading them, and saying what was decided."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.files import locate
from aiayn.base.progress import notice_once
from aiayn.corpus.alignment import checked
from aiayn.corpus.encodings import encoding_at_start, setting
from aiayn.corpus.formats import json_parquet, tmx_xliff
from aiayn.corpus.formats.aligned import (
    are_named_by_language,
    in_order,
    is_named_as_a_side,
    is_parted_by,
    read_aligned,
)
from aiayn.corpus.formats.columns import ParsedFile, Request
from aiayn.corpus.formats.tables import BARS, has_header, read_delimited
from aiayn.corpus.formats.workbook import is_workbook, read_workbook
from aiayn.corpus.languages import is_known
from aiayn.corpus.lines import Pair
from aiayn.corpus.settings import EXTRA, SPLITS, CorpusSettings
from aiayn.corpus.streams import open_bytes

CHECKED_PAIRS, SHOWN_CHARACTERS = 100, 60
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON Lines"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff"), "XLIFF"),
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
    ".tmx": "TMX",
}
_STARTS = {
    "Parquet": rb"PAR1",
    "JSON Lines": rb'\{\s*"[^"]*"\s*:',
    "JSON array": rb'\[\s*\{\s*"',
    "XLIFF": rb"(?s)(?=<).*<(\w+:)?xliff\b",
    "TMX": rb"<\?xml|<tmx|<!DOCTYPE tmx",
}
# The starts of WebVTT, SubStation Alpha, MicroDVD, TTML and SAMI, and the times of a cue in
# SubRip, SubViewer and LRC.
_SUBTITLES = re.compile(
    rb"\AWEBVTT\b|\A\[Script Info]|\A\{\d+}\{\d+}|\A(<\?xml[^>]*>\s*)?<(tt|SAMI)[\s>]"
    rb"|(\A|[\r\n])([\d:]+:\d\d([,.]\d+)?( *--> *|,)[\d:]+:\d\d([,.]\d+)?\s|\[\d+:\d\d\.\d+])"
)


def read_files(
    names: Sequence[str], pair: str, settings: CorpusSettings, dropped: Counter[str]
) -> Iterator[Pair]:
    """The pairs of these files in turn. `dropped` counts what could not be read as a pair."""
    request = Request(pair, settings, dropped)
    for group in group_files(names, pair):
        for files in [[path] for path in group] if _stand_alone(group, request) else [group]:
            parsed = read_aligned(files, request) if len(files) == 2 else _read(files[0], request)
            start = list(islice(parsed.pairs, CHECKED_PAIRS))
            if len(files) == 1:
                _require_text(files[0], start, parsed, request)
            if first := next(filter(all, start), None):
                _announce(files, parsed, first, request)
            where = " and ".join(map(str, files))
            unit = "line" if len(files) == 2 else "pair"
            yield from checked(chain(start, parsed.pairs), where, unit, request)


def group_files(names: Sequence[str], pair: str) -> list[list[Path]]:
    """A file in a format of its own stands alone. Text files go two by two, source first."""
    groups: list[list[Path]] = []
    waiting: list[Path] = []
    for path in map(locate, names):
        if not _named_format(path):
            _refuse_subtitles(path)
        if _named_format(path) or (_has_bars(path) and not is_named_as_a_side(path, pair)):
            groups.append([path])
        elif waiting:
            groups.append(in_order(waiting.pop(), path, pair))
        else:
            waiting.append(path)
    if waiting and groups:
        raise UserError(f"{waiting[0]} has no partner. Name text files two by two, source first.")
    return [waiting] if waiting else groups


def _refuse_subtitles(path: Path) -> None:
    if _SUBTITLES.search(_start_of(path)):
        raise UserError(
            f"{path} holds subtitles, whose cues are neither sentences nor the same in two "
            "languages. Align their sentences first, and save those one a line."
        )


def _stand_alone(group: list[Path], request: Request) -> bool:
    """Whether two files with the names of text are each a whole corpus."""
    separator = request.settings.separator
    if separator not in (None, "\t") and are_named_by_language(group, request):
        separator = None  # It is meant for other files.
    if separator and all(is_parted_by(separator, path, request) for path in group):
        return True
    if len(group) < 2:
        return False
    return all(_format_by_content(path) or has_header(path, request) for path in group)


def _read(path: Path, request: Request) -> ParsedFile:
    kind = _named_format(path) or _format_by_content(path)
    charset = request.charset
    if kind == "JSON Lines" and _start_of(path).startswith(b"["):
        kind = "JSON array"
    match kind:
        case "Parquet":
            found = json_parquet.parquet_entries(path, request)
        case "JSON Lines":
            found = json_parquet.json_lines_entries(path, charset)
        case "JSON array":
            found = json_parquet.json_array_entries(path, charset)
        case "TMX":
            found = tmx_xliff.tmx_entries(path, tmx_xliff.as_declared(path, charset))
        case "XLIFF":
            found = tmx_xliff.xliff_entries(path, tmx_xliff.as_declared(path, charset))
        case "workbook":
            return read_workbook(path, request)
        case _:
            return read_delimited(path, request, _has_bars(path) and not request.settings.delimiter)
    return json_parquet.read_entries(path, kind, found, request)


def _require_text(path: Path, start: list[Pair], parsed: ParsedFile, request: Request) -> None:
    """A column of nothing but numbers holds the rows' ids, and no language."""
    pairs = list(filter(all, start))
    numeric = [all(re.fullmatch(r"[\d.:_-]+", pair[side]) for pair in pairs) for side in (0, 1)]
    if len(pairs) > 1 and sum(numeric) == 1 and not request.settings.columns:
        side = numeric.index(True)
        language = request.languages[side]
        if is_known(language):
            raise UserError(
                f"{path}: {parsed.sides[side]} would be {language}, but holds only numbers. Name "
                f"the text's columns with {setting('columns')}. If the file has one language, "
                "remove its ids and end its name in .txt."
            )


def _announce(files: list[Path], parsed: ParsedFile, first: Pair, request: Request) -> None:
    kind = parsed.format
    charset = request.charset
    if kind in ("TMX", "XLIFF"):
        charset = tmx_xliff.as_declared(files[0], charset)
    if not kind.startswith(("Parquet", "workbook")):
        charsets = [charset.of_side(0), charset.of_side(1)] if len(files) == 2 else [charset]
        kind += f", in {' and '.join(dict.fromkeys(map(encoding_at_start, files, charsets)))}"
    lines = [f"Reading {' and '.join(map(str, files))}: {kind}"]
    for language, place, text in zip(request.languages, parsed.sides, first, strict=True):
        shown = text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"
        lines.append(f"  {language} is {place}, starting with {shown!r}")
    notice_once("\n".join(lines))


def _named_format(path: Path) -> str | None:
    name = re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())
    return _FORMATS.get(Path(name).suffix)


def _format_by_content(path: Path) -> str | None:
    if is_workbook(path):
        return "workbook"
    start = _start_of(path)
    return next((kind for kind, sign in _STARTS.items() if re.match(sign, start)), None)


def _has_bars(path: Path) -> bool:
    """Between source and target, as word aligners want them."""
    lines = [line for line in _start_of(path, 1 << 16).splitlines() if line.strip()]
    return 2 * sum(BARS.encode() in line and b"\t" not in line for line in lines) > len(lines)


def _start_of(path: Path, size: int = 1024) -> bytes:
    with open_bytes(path) as file:
        return file.read(size).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


def require_distinct(corpora: dict[str, CorpusSettings]) -> None:
    """Files that name no language fit any pair, and must not pass for two of them."""
    for split in (*SPLITS, EXTRA):
        seen: dict[tuple[Pair, ...], str] = {}
        for pair, settings in corpora.items():
            if sum(other.files(split) == settings.files(split) for other in corpora.values()) < 2:
                continue
            start = tuple(islice(read_files(settings.files(split), pair, settings, Counter()), 100))
            if start and (first := seen.setdefault(start, pair)) != pair:
                raise UserError(
                    f"data.{split}_files gives {first} and {pair} the same text. Remove one from "
                    "`pairs`, or give it files of its own under `overrides`."
                )
