"""Users' own files: finding them, telling their formats, and making DVC watch them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from aiayn.base import paths
from aiayn.base.digests import make_configure_stale
from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256, locate, write_text
from aiayn.corpus.formats.delimited import read_table
from aiayn.corpus.formats.records import json_records, parquet_records, record_pairs, tmx_records
from aiayn.corpus.languages import is_known, language_of
from aiayn.corpus.lines import Pair, read_pairs
from aiayn.corpus.settings import SPLITS, CorpusSettings, languages_of
from aiayn.corpus.streams import open_bytes

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".tmx": "tmx",
}
_STARTS = {"parquet": rb"PAR1", "json": rb'\{\s*"', "tmx": rb"<\?xml|<tmx|<!DOCTYPE tmx"}
_WATCH_NOTE = "# Links to the files that params.yaml names, so that DVC notices when they change.\n"


def read_files(
    names: Sequence[str], pair: str, settings: CorpusSettings, dropped: Counter[str]
) -> Iterator[Pair]:
    """The pairs of these files in turn. `dropped` counts what could not be read as a pair."""
    decoding = settings.decoding(pair)
    for group in group_files(names, pair):
        if len(group) == 2:
            yield from read_pairs(group[0], group[1], decoding)
            continue
        [path] = group
        match _named_format(path) or _format_by_content(path):
            case "parquet":
                yield from record_pairs(path, parquet_records(path), pair, settings)
            case "json":
                yield from record_pairs(path, json_records(path, decoding), pair, settings)
            case "tmx":
                declared = replace(decoding, encoding=decoding.encoding or _xml_encoding(path))
                yield from record_pairs(path, tmx_records(path, declared), pair, settings)
            case _:
                yield from read_table(path, pair, settings, dropped)


def group_files(names: Sequence[str], pair: str) -> list[list[Path]]:
    """A file in a format of its own stands alone. Text files go two by two, source first."""
    groups: list[list[Path]] = []
    waiting: list[Path] = []
    for path in map(locate, names):
        if _named_format(path):
            groups.append([path])
        elif waiting:
            groups.append(_in_order(waiting.pop(), path, pair))
        else:
            waiting.append(path)
    if waiting and groups:
        raise UserError(f"{waiting[0]} has no partner. Name text files two by two, source first.")
    return groups or [waiting] * len(waiting)


def _in_order(first: Path, second: Path, pair: str) -> list[Path]:
    """Names that differ only in their languages, as train.de and train.en do, are believed."""
    if first.samefile(second):
        raise UserError(
            f"{first} is named as both source and target. Name two files, or one table."
        )
    words = [re.split(r"[-_./\\ ]", str(path)) for path in (first, second)]
    differing = {(language_of(a), language_of(b)) for a, b in zip(*words, strict=False) if a != b}
    if len(differing) != 1:
        return [first, second]
    named, wanted = differing.pop(), tuple(map(language_of, languages_of(pair)))
    if named == wanted[::-1] != wanted:
        return [second, first]
    if named != wanted and all(map(is_known, [*named, *wanted])):
        raise UserError(
            f"{first} and {second} are named as {' and '.join(named)}, but the pair is {pair}. "
            "Correct the pair, give it its own files under `overrides`, or rename the files."
        )
    return [first, second]


def _named_format(path: Path) -> str | None:
    name = re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())
    return _FORMATS.get(Path(name).suffix)


def _format_by_content(path: Path) -> str:
    start = _start_of(path)
    return next((kind for kind, sign in _STARTS.items() if re.match(sign, start)), "table")


def _xml_encoding(path: Path) -> str | None:
    """Editors leave a declaration of Unicode behind when they convert, so only others count."""
    found = re.match(
        rb"<\?xml[^>]*encoding=.(iso-8859-\d+|windows-125\d|koi8-r)", _start_of(path).lower()
    )
    return found[1].decode() if found else None


def _start_of(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(512).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


def require_distinct(corpora: dict[str, CorpusSettings]) -> None:
    """Files that name no language fit any pair, and must not pass for two of them."""
    for split in SPLITS:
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


def require_unchanged(hashes: dict[str, str]) -> None:
    for name, sha256 in hashes.items():
        if file_sha256(locate(name)) != sha256:
            make_configure_stale()
            raise UserError(f"{name} has changed since `configure` ran. Run `dvc repro` again.")


def watch(names: Iterable[str]) -> None:
    """A stage's `deps` cannot come from a list. But DVC follows links when it hashes an output,
    so an edit to any of these files makes `configure` stale, which passes their hashes on.
    """
    write_text(paths.WATCHED / ".gitignore", f"{_WATCH_NOTE}*\n!.gitignore\n")
    for link in paths.WATCHED.glob("[0-9]*"):
        link.unlink()
    for number, name in enumerate(sorted(set(names))):
        path = locate(name)
        link = paths.WATCHED / f"{number}-{path.name[-50:]}"
        link.symlink_to(path if path.is_absolute() else ".." / path)
