"""JSON Lines, Parquet and TMX: streams of records, whose keys say which text is which."""

import json
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.parsers import expat

from aiayn.base.errors import UserError
from aiayn.corpus.formats.columns import find_columns, no_columns
from aiayn.corpus.lines import (
    MAX_LINE_CHARACTERS,
    UNDECODABLE,
    Decoding,
    Pair,
    decode,
    normalize,
    raw_lines,
    too_long,
)
from aiayn.corpus.settings import CorpusSettings, languages_of
from aiayn.corpus.streams import open_bytes, require_plausible_size

Record = tuple[str, dict[str, Any]]  # its place in the file, such as "line 3", and its fields
PARQUET_ROWS_AT_ONCE = 256
_TMX_CODES = ("bpt", "ept", "it", "ph", "ut")  # They hold the original document's markup.


def record_pairs(
    path: Path, records: Iterable[Record], pair: str, settings: CorpusSettings
) -> Iterator[Pair]:
    """A record that lacks a language has a blank there. A file where all do is refused."""
    languages, matched = languages_of(pair), False
    seen: dict[str, None] = {}

    @lru_cache(maxsize=1024)
    def keys_among(keys: tuple[str, ...]) -> list[str | None]:
        seen.update(dict.fromkeys(keys if len(seen) < 10 else ()))
        places = find_columns(keys, languages, settings.columns, path)
        return [None if place is None else keys[place] for place in places]

    for place, fields in records:
        if isinstance(nested := fields.get("translation"), dict):  # As Hugging Face has it.
            fields = {key: fields[key] for key in fields if key != "translation"} | nested
        keys = keys_among(tuple(fields))
        matched = matched or None not in keys
        source, target = (_text(fields.get(key or ""), path, place) if key else "" for key in keys)
        yield source, target
    if seen and not matched:
        raise no_columns(path, list(seen), settings.columns or languages)


def _text(value: object, path: Path, place: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str | int | float) or isinstance(value, bool):
        raise UserError(f"{path}, {place}: {value!r:.40} is not text. Mend or remove it.")
    if len(text := str(value)) > MAX_LINE_CHARACTERS:
        raise too_long(f"{path}, {place}")
    if bad := UNDECODABLE.search(text):
        raise UserError(f"{path}, {place}: {bad[0]!r} is not a character of text. Remove it.")
    return normalize(text)


def json_records(path: Path, decoding: Decoding) -> Iterator[Record]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # 1.50 stays 1.50.
    for number, line in enumerate(raw_lines(path, decoding, mac_ends=True), start=1):
        if line := line.lstrip("\ufeff").strip():
            try:
                fields = decoder.decode(line)
            except (ValueError, RecursionError):
                fields = None
            if not isinstance(fields, dict):
                raise UserError(
                    f"{path}, line {number}: not a whole JSON object. JSON Lines has one on each "
                    'line, such as {"en": "...", "de": "..."}.'
                )
            yield f"line {number}", fields


def parquet_records(path: Path) -> Iterator[Record]:
    import pyarrow
    from pyarrow import parquet

    size, unpacked, number = path.stat().st_size, 0, 0
    try:
        with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            stated = sum(group.total_byte_size + group.num_rows for group in groups)
            require_plausible_size(path, stated, size)
            for batch in file.iter_batches(PARQUET_ROWS_AT_ONCE, use_threads=False):
                unpacked += batch.nbytes  # The stated size counts a repeated value once.
                require_plausible_size(path, unpacked, size)
                for fields in batch.to_pylist(maps_as_pydicts="lossy"):
                    number += 1
                    yield f"row {number}", fields
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise UserError(f"{path} cannot be read as Parquet: {error}. Check the file.") from None


def tmx_records(path: Path, decoding: Decoding) -> Iterator[Record]:
    units = _Units(path)
    with open_bytes(path) as file:
        try:
            started = False
            for text in decode(file, path, decoding):
                started = started or not text.isspace()
                if started:  # XML allows nothing before its declaration.
                    units.parser.Parse(text, False)
                yield from units.take()
            units.parser.Parse("", True)
            yield from units.take()
        except expat.ExpatError as error:
            raise UserError(f"{path} is not well-formed XML: {error}. Mend it there.") from None


class _Units:
    """Collects a TMX file's translation units, each as its segments by language."""

    def __init__(self, path: Path) -> None:
        self._path, self._language, self._codes_open = path, "", 0
        self._done: list[Record] = []
        self._unit: dict[str, str] = {}
        self._segment: str | None = None
        self.parser = expat.ParserCreate("utf-8")  # The text is already decoded.
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler = self._characters
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self._entity

    def take(self) -> list[Record]:
        done, self._done = self._done, []
        return done

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "tuv":
            self._language = attributes.get("xml:lang") or attributes.get("lang", "")
        elif tag == "seg":
            self._segment = ""
        self._codes_open += tag in _TMX_CODES

    def _characters(self, text: str) -> None:
        if self._segment is not None and not self._codes_open:
            self._segment += text
            if len(self._segment) > MAX_LINE_CHARACTERS:
                raise too_long(f"{self._path}, line {self.parser.CurrentLineNumber}")

    def _end(self, tag: str) -> None:
        self._codes_open -= tag in _TMX_CODES
        if tag == "seg":
            self._unit.setdefault(self._language, self._segment or "")
            self._segment = None
        elif tag == "tu":
            self._done.append((f"line {self.parser.CurrentLineNumber}", self._unit))
            self._unit = {}

    def _entity(self, name: str, *_: object) -> None:
        raise UserError(
            f"{self._path}, line {self.parser.CurrentLineNumber}: TMX has no entity &{name};. "
            "Write its text out."
        )
