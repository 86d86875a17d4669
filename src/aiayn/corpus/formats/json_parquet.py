"""JSON, JSON Lines and Parquet: streams of entries, whose keys say which text is which."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import UNDECODABLE, Charset, text_blocks
from aiayn.corpus.formats.columns import ParsedFile, Request
from aiayn.corpus.languages import Tag
from aiayn.corpus.lines import MAX_LINE_CHARACTERS, Pair, normalize, raw_lines, too_long
from aiayn.corpus.streams import require_plausible_size

Entry = tuple[str, dict[str, Any]]  # its place in the file, such as "line 3", and its fields
SAMPLE_ENTRIES, PARQUET_ROWS_AT_ONCE = 200, 256
NESTED = "translation"  # the key under which Hugging Face's datasets have the languages
_EXAMPLE = '{"en": "...", "de": "..."}'


def read_entries(path: Path, kind: str, entries: Iterable[Entry], request: Request) -> ParsedFile:
    """Where an entry has several varieties of a language, the file's usual one is taken."""
    flat = ((place, _flat(fields)) for place, fields in entries)
    sample = list(islice(flat, SAMPLE_ENTRIES))
    uses = Counter(key for _, fields in sample for key in fields)
    names = list(uses)
    # Varieties that are equally common may serve in turn, unless their scripts differ.
    tags = [*filter(None, map(request.tag_in, names))]
    scripts = {(tag.language, tag.likely_script) for tag in tags if tag.likely_script}
    untied = {name: uses[name] + 1 / place for place, name in enumerate(names, start=2)}
    has_several_scripts = len(dict(scripts)) < len(scripts)
    usual = request.find_columns(names, path, uses=uses if has_several_scripts else untied)
    keys = [None if place is None else names[place] for place in usual[:2]]
    source, target = (f"{key!r}" if key else "in later records" for key in keys)
    pairs = _pairs(path, chain(sample, flat), request, uses, [*filter(None, keys)])
    return ParsedFile(kind, (source, target), pairs)


def _pairs(
    path: Path, entries: Iterable[Entry], request: Request, uses: Counter[str], usual: list[str]
) -> Iterator[Pair]:
    """An entry that lacks a language has a blank there. A file where all do is refused."""
    tags = filter(None, map(request.tag_in, usual))
    scripts = [Tag(tag.language, tag.likely_script) for tag in tags]
    loosely = not request.find_columns(usual, path, loosely=False).whole

    def in_usual_script(key: str) -> bool:
        tag = request.tag_in(key)
        same = [one.fits(tag) for one in scripts if tag and one.language == tag.language]
        return any(same) or not same

    @lru_cache(maxsize=1024)
    def keys_among(keys: tuple[str, ...]) -> tuple[str | None, str | None, list[str]]:
        names = list(filter(in_usual_script, keys))
        *places, direction = request.find_columns(names, path, loosely, uses)
        source, target = (None if place is None else names[place] for place in places)
        return source, target, [names[place] for place in direction]

    matched = False
    for place, fields in entries:
        source, target, direction = keys_among(tuple(fields))
        matched = matched or not (source is None or target is None)
        pair = (
            "" if source is None else _text(fields[source], path, place),
            "" if target is None else _text(fields[target], path, place),
        )
        if not direction:
            yield pair
        elif found := request.turned(pair, [_text(fields[key], path, place) for key in direction]):
            yield found
    if uses and not matched:
        raise request.no_columns(path, list(uses))


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(nested := fields.get(NESTED), dict):
        return {key: fields[key] for key in fields if key != NESTED} | nested
    return fields


def _text(value: object, path: Path, place: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str | int | float | Decimal) or isinstance(value, bool):
        raise UserError(f"{path}, {place}: {value!r:.40} is not text. Mend or remove it.")
    text = str(value)
    if len(text) > MAX_LINE_CHARACTERS:
        raise too_long(f"{path}, {place}")
    if bad := UNDECODABLE.search(text):
        raise UserError(f"{path}, {place}: {bad[0]!r} is not a character of text. Remove it.")
    return normalize(text)


def json_lines_entries(path: Path, charset: Charset) -> Iterator[Entry]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # 1.50 stays 1.50.
    for number, line in enumerate(raw_lines(path, charset), start=1):
        if line := line.lstrip("\ufeff").strip():
            try:
                fields = decoder.decode(line)
            except (ValueError, RecursionError):
                fields = None
            if not isinstance(fields, dict):
                raise UserError(
                    f"{path}, line {number}: not a whole JSON object. Give each line one, such as "
                    f"{_EXAMPLE}, or make the file an array of them."
                )
            yield f"line {number}", fields


def json_array_entries(path: Path, charset: Charset) -> Iterator[Entry]:
    import ijson

    number = 0
    items = ijson.sendable_list()
    parser = ijson.items_coro(items, "item")
    try:
        for block in filter(None, text_blocks(path, charset)):
            parser.send(block.encode())
            for item in items:
                number += 1
                if not isinstance(item, dict):
                    raise UserError(f"{path}, item {number}: not an object such as {_EXAMPLE}.")
                yield f"item {number}", item
            items.clear()
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        place = f"after item {number + len(items)}"
        raise UserError(f"{path} is not valid JSON {place}: {cause}. Mend it.") from None


def parquet_entries(path: Path, request: Request) -> Iterator[Entry]:
    """Only the columns that are wanted become Python's values."""
    import pyarrow
    from pyarrow import parquet

    size = path.stat().st_size
    unpacked = number = 0
    try:
        with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            stated = sum(group.total_byte_size + group.num_rows for group in groups)
            require_plausible_size(path, stated, size)
            names = _wanted_columns(path, file.schema_arrow, request)
            for batch in file.iter_batches(PARQUET_ROWS_AT_ONCE, columns=names, use_threads=False):
                unpacked += batch.nbytes  # The stated size counts a repeated value once.
                require_plausible_size(path, unpacked, size)
                for fields in batch.to_pylist(maps_as_pydicts="lossy"):
                    number += 1
                    yield f"row {number}", fields
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UserError(f"{path} cannot be read as Parquet: {error}. Check the file.") from None


def _wanted_columns(path: Path, schema: Any, request: Request) -> list[str]:
    from pyarrow import types

    names: list[str] = schema.names
    nested = [NESTED] if NESTED in names and types.is_nested(schema.field(NESTED).type) else []
    names = [name for name in names if name not in nested]
    found = request.find_columns(names, path)
    if not (found.whole or nested):
        raise request.no_columns(path, names)
    places = {found.source, found.target, *found.direction}
    return nested + [name for place, name in enumerate(names) if place in places]
