"""Text by line, and in chunks of lines.

Where a file has LF, nothing else ends a line, so that pairs stay aligned.
"""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, zip_longest
from queue import Empty, Queue
from threading import Thread
from typing import Any, TypeVar

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import DETECTED, Charset, text_blocks
from aiayn.corpus.streams import Source

MAX_LINE_CHARACTERS = 1_000_000
# WMT's SGML is not XML. As in sacreBLEU, a segment is found by pattern and its entities stay.
_SEGMENT = re.compile(r"<seg [^>]*>(.*)</seg>")

MAX_LINES, MAX_CHARACTERS = 2_000, 400_000  # in a chunk
PAUSE_SECONDS = 0.05
_END, _PAUSE = object(), object()

Pair = tuple[str, str]
T = TypeVar("T")


def normalize(text: str) -> str:
    """Compose accents, and turn each run of white space (CR and U+2028 too) into one space."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def read_lines(source: Source, charset: Charset = DETECTED) -> Iterator[str]:
    return map(normalize, raw_lines(source, charset))


def read_segments(source: Source, charset: Charset) -> list[str]:
    """The sentences of a test set in WMT's SGML."""
    found = map(_SEGMENT.search, read_lines(source, charset))
    return [normalize(segment[1]) for segment in found if segment]


def read_pairs(source: Source, target: Source, charset: Charset = DETECTED) -> Iterator[Pair]:
    """Stream two aligned files, and refuse them if one has text after the other's end."""
    sources = read_lines(source, charset.of_side(0))
    targets = read_lines(target, charset.of_side(1))
    rows = zip_longest(sources, targets)
    for paired, (left, right) in enumerate(rows):
        if left is not None and right is not None:
            yield left, right
            continue
        rest = Counter(any(row) for row in chain([(left, right)], rows))  # by whether it has text
        if rest[True]:
            longer = paired + rest.total()
            counts = (paired, longer) if left is None else (longer, paired)
            raise UserError(
                f"{source} has {counts[0]:,} lines but {target} has {counts[1]:,}. "
                "Each line of one must translate the same line of the other."
            )


def raw_lines(source: Source, charset: Charset) -> Iterator[str]:
    """With their white space, and without LF."""
    rest = ""
    number = 1
    for block in _with_line_feeds(text_blocks(source, charset)):
        *lines, rest = (rest + block).split("\n")
        # The other lines lie within one block, which is far shorter than the limit.
        if len((lines[0] if lines else rest).rstrip("\r")) > MAX_LINE_CHARACTERS:
            raise too_long(f"{source}, line {number}")
        number += len(lines)
        yield from lines
    if rest:
        yield rest


def _with_line_feeds(blocks: Iterator[str]) -> Iterator[str]:
    """CR ends the lines of a file that has no LF within the longest line's reach."""
    start = []
    size = 0
    for block in blocks:
        start.append(block)
        if "\n" in block:
            return chain(start, blocks)
        size += len(block)
        if size > MAX_LINE_CHARACTERS + 1:
            break
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    return (newlines.decode(block or "", block is None) for block in chain(start, blocks, [None]))


def too_long(where: str) -> UserError:
    return UserError(
        f"{where}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
        "Give each sentence a line of its own."
    )


def pair_size(pair: Pair) -> int:
    return len(pair[0]) + len(pair[1])


def chunks(items: Iterable[T], size: Callable[[Any], int] = len) -> Iterator[list[T]]:
    """If reading fails, the lines before the fault still come out first."""
    chunk: list[T] = []
    characters = 0
    try:
        for item in items:
            if item is not _PAUSE:
                chunk.append(item)
                characters += size(item)
            is_full = len(chunk) >= MAX_LINES or characters >= MAX_CHARACTERS
            if chunk and (is_full or item is _PAUSE):
                yield chunk
                chunk, characters = [], 0
    except UserError:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


def chunks_on_arrival(lines: Iterable[str]) -> Iterator[list[str]]:
    """For a terminal or a pipe: a chunk also ends when the writer pauses, as if for an answer."""
    queue: Queue[Any] = Queue(maxsize=64)

    def read() -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(_END)
        except Exception as error:
            queue.put(error)

    def arrivals() -> Iterator[Any]:
        while True:
            try:
                item = queue.get(timeout=PAUSE_SECONDS)
            except Empty:
                yield _PAUSE
                item = queue.get()
            if item is _END:
                return
            if isinstance(item, Exception):
                raise item
            yield item

    Thread(target=read, daemon=True).start()
    return chunks(arrivals())
