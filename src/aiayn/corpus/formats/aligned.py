"""Two aligned text files: which is which, and whether they are plain text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import Charset, setting
from aiayn.corpus.formats.columns import ParsedFile, Request
from aiayn.corpus.languages import Tag, direction, is_known, language_of, tag_of, words_of
from aiayn.corpus.lines import Pair, raw_lines, read_pairs, read_segments
from aiayn.corpus.settings import languages_of

SAMPLE_LINES = 100
TABULAR_SHARE = 0.9  # of the lines that have a tab within them
_MARKUP = re.compile(r"(?i)<(\?xml|!doctype|html|(src|ref|tst)set|mteval|doc|seg|url>https?)\b")
_WMT_SGML = re.compile(r"(?i)<(src|ref|tst)set\b")
# A sign or a tag that stands alone, a sign that prose hardly has, or a comma as in CSV.
_SEPARATOR = re.compile(r"(?<= )(?:[|=:#>~*_/\\→-]{1,5}|<\w+>|\[\w+])(?= )|[\t|;]|,(?=[^\s\d])")
_NO_LANGUAGE = ("gz", "bz2", "xz", "txt", "sgm")  # endings of names


def read_aligned(files: Sequence[Path], request: Request) -> ParsedFile:
    source, target = files
    starts = [_start(path, request.charset.of_side(side)) for side, path in enumerate(files)]
    if all(lines and _WMT_SGML.match(lines[0]) for lines in starts):
        return ParsedFile("WMT's SGML", (str(source), str(target)), _segments(files, request))
    for path, lines in zip(files, starts, strict=True):
        if lines and _MARKUP.match(lines[0]):
            raise UserError(
                f"{path} is SGML or XML, whose markup would be taken for text. Save its sentences "
                "alone, one a line."
            )
        if _are_parted_by("\t", lines):
            raise UserError(
                f"{path} has a tab in its lines, as a table does. If each file holds pairs, set "
                f"{setting('delimiter')} to tab. Otherwise leave only the sentence on each line."
            )
    _require_one_language(files, [*starts[0], *starts[1]], request)
    pairs = read_pairs(source, target, request.charset)
    return ParsedFile("aligned text", (str(source), str(target)), pairs)


def _segments(files: Sequence[Path], request: Request) -> Iterator[Pair]:
    sources = read_segments(files[0], request.charset.of_side(0))
    targets = read_segments(files[1], request.charset.of_side(1))
    if len(sources) != len(targets):
        raise UserError(
            f"{files[0]} has {len(sources):,} segments but {files[1]} has {len(targets):,}. "
            "Name the source and one reference of the same test set."
        )
    return zip(sources, targets, strict=True)


def _require_one_language(files: Sequence[Path], lines: list[str], request: Request) -> None:
    """The same separator, once on every line of both files, parts cells, unless names deny it."""
    if are_named_by_language(files, request):
        return
    by_line = (Counter(_SEPARATOR.findall(line.rstrip("|;"))) for line in lines)
    once = Counter(sign for counts in by_line for sign, count in counts.items() if count == 1)
    for sign, parted in once.most_common(1):
        if (len(lines) > 2 or sign == "\t") and parted >= TABULAR_SHARE * len(lines):
            cure = f"set {setting('delimiter')} to "
            cure += "tab, and put a tab in its place" if len(sign) > 1 else "that"
            raise UserError(
                f"{files[0]} and {files[1]} have one {sign!r} in their lines, as tables do. If "
                f"each holds pairs, {cure}. Otherwise end their names in "
                f".{' and .'.join(request.languages)}."
            )


def are_named_by_language(files: Sequence[Path], request: Request) -> bool:
    names = (_distinct_words(*two) for two in permutations(files, 2))
    return any(_sides_named(words, request.languages) for words in names)


def is_named_as_a_side(path: Path, pair: str) -> bool:
    codes = languages_of(pair)
    return language_of(_ending(path, codes)) in map(language_of, codes)


def is_parted_by(separator: str, path: Path, request: Request) -> bool:
    return _are_parted_by(separator, _start(path, request.charset))


def _are_parted_by(separator: str, lines: list[str]) -> bool:
    parted = sum(separator in line for line in lines)
    return len(lines) > 1 and parted >= TABULAR_SHARE * len(lines)


def in_order(first: Path, second: Path, pair: str) -> list[Path]:
    """The source, and then the target. Languages in their names are believed."""
    if first.samefile(second):
        raise UserError(
            f"{first} is named as both source and target. Name two files, or one table."
        )
    files = [first, second]
    codes = languages_of(pair)
    tags = list(map(tag_of, codes))
    endings = [_ending(path, codes) for path in files]
    for agree in (Tag.__eq__, Tag.fits):
        if step := direction([*map(tag_of, endings)], tags, agree):
            return files[::step]
    distinct = _distinct_words(first, second), _distinct_words(second, first)
    sides = [_sides_named(words, codes) for words in distinct]
    only_words = [words[0] if len(words) == 1 else "" for words in distinct]
    if sides == [{1}, {0}] and all(only_words):
        return files[::-1]
    is_settled = sides == [{0}, {1}] or tags[0].language == tags[1].language
    for named in (endings,) if is_settled else (endings, only_words):
        fits = all(map(Tag.fits, map(tag_of, named), tags))
        if not fits and all(map(is_known, [*named, *codes])):
            raise UserError(
                f"{first} and {second} are named as {' and '.join(named)}, but the pair is "
                f"{pair}. Correct the pair, name each source's file beside its target's, give "
                "the pair its own files under `overrides`, or rename the files."
            )
    if sides in ([{1}, {0}], [{1}, set()], [set(), {0}]):
        raise UserError(
            f"By their names, {first} and {second} seem to be {codes[1]} and {codes[0]}. "
            f"Name the source first, or end their names in .{codes[0]} and .{codes[1]}."
        )
    return files


def _distinct_words(path: Path, other: Path) -> list[str]:
    """Those of its name that the other's lacks."""
    words = Counter(words_of(str(path))) - Counter(words_of(str(other)))
    return [word for word in words.elements() if word not in _NO_LANGUAGE]


def _ending(path: Path, codes: tuple[str, str]) -> str:
    """What follows the last dot, unless that names the whole pair, as in `source.en-de`."""
    parts = [part for part in path.name.split(".")[1:] if part.lower() not in _NO_LANGUAGE]
    ending = "".join(parts[-1:])
    return "" if len(_sides_named(ending.casefold().split("-"), codes)) == 2 else ending


def _sides_named(words: list[str], codes: tuple[str, str]) -> set[int]:
    """0 for the source and 1 for the target. In en_US-en_GB, only `us` and `gb` tell."""
    marks = [{part.casefold() for part in tag_of(code) if part} for code in codes]
    found = {*words, *map(language_of, words)}
    return {side for side in (0, 1) if found & (marks[side] - marks[1 - side])}


def _start(path: Path, charset: Charset) -> list[str]:
    lines = map(str.strip, raw_lines(path, charset))
    return list(islice(filter(None, lines), SAMPLE_LINES))
