"""The datasets that `data.dataset` can name, each described by a file in datasets/."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import visible
from aiayn.base.progress import warn
from aiayn.corpus.demo import Grammar, demo_split
from aiayn.corpus.download import RemoteFile, bytes_to_fetch, fetch
from aiayn.corpus.encodings import Charset
from aiayn.corpus.lines import Pair, read_pairs, read_segments
from aiayn.corpus.streams import Member, Source

FOLDER = Path(__file__).parent / "datasets"
_UTF_8 = Charset(encoding="utf-8", is_certain=True)


@dataclass(frozen=True)
class Part:
    """Two aligned files. Their names may hold `{language}` and `{role}`, which is src or ref."""

    split: str
    file: str
    lines: int
    member: str = ""  # if `file` is an archive
    pair: str = ""  # if it serves only one

    def names(self, pair: str) -> list[tuple[str, str]]:
        """The file and the member of the source, then those of the target."""
        sides = zip(pair.split("-"), ("src", "ref"), strict=True)
        return [
            (self.file.format(language=language), self.member.format(language=language, role=role))
            for language, role in sides
        ]


@dataclass(frozen=True)
class Dataset:
    name: str
    title: str
    synthetic: bool
    credit: str
    pairs: list[str]  # empty if any will do
    dev_name: str
    test_name: str
    tokens_per_sentence: int  # This and the next are rough, and serve only for estimates.
    bytes_per_pair: int
    more_tests: dict[str, str] = field(default_factory=dict)  # their splits, and their names
    grammar: dict[str, Any] = field(default_factory=dict)  # the fields of a `Grammar`
    address: str = ""  # of the files that list none
    parts: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, dict[str, Any]] = field(default_factory=dict)

    def parts_of(self, pair: str) -> list[Part]:
        return [Part(**part) for part in self.parts if part.get("pair", pair) == pair]

    def lines(self, pair: str, train_limit: int | None) -> int:
        parts = self.parts_of(pair)
        train = sum(part.lines for part in parts if part.split == "train")
        return sum(part.lines for part in parts) - train + min(train, train_limit or train)

    def missing(self, pair: str, cache: Path) -> dict[str, int]:
        """The bytes still to download, for each file that the pair needs."""
        names = [name for part in self.parts_of(pair) for name, _ in part.names(pair)]
        return {name: bytes_to_fetch(self._copies(name), cache) for name in names}

    def read(self, pair: str, split: str, cache: Path, accepted: Collection[str]) -> Iterator[Pair]:
        """Stream the sentence pairs of one split, fetching each file when it is reached."""
        if self.synthetic:
            source, target = pair.split("-")
            sentences = demo_split(split, Grammar(**self.grammar))
            yield from ((one.text[source], one.text[target]) for one in sentences)
        for part in self.parts_of(pair):
            if part.split != split:
                continue
            names = part.names(pair)
            files = {name: fetch(self._copies(name), cache, accepted) for name in dict(names)}
            sides = (Member(files[file], name) if name else files[file] for file, name in names)
            yield from _read_part(part, *sides)

    def _copies(self, name: str) -> list[RemoteFile]:
        entry = self.files[name]
        addresses = entry.get("addresses", [self.address + name])
        copies = [
            RemoteFile(f"{self.name}/{name}", url, entry["size"], entry["sha256"])
            for url in addresses
        ]
        if repacked := entry.get("repacked"):
            copies.append(RemoteFile(f"{self.name}/{Path(repacked['url']).name}", **repacked))
        return copies


def _read_part(part: Part, source: Source, target: Source) -> Iterator[Pair]:
    pairs = read_pairs(source, target, _UTF_8)
    if part.member.endswith(".sgm"):
        pairs = zip(_segments(source, part), _segments(target, part), strict=True)
    count = 0
    for pair in pairs:
        count += 1
        yield pair
    _check_count(source, count, part)


def _segments(source: Source, part: Part) -> list[str]:
    segments = read_segments(source, _UTF_8)
    _check_count(source, len(segments), part)
    return segments


def _check_count(source: Source, count: int, part: Part) -> None:
    if count == part.lines:
        return
    problem = f"{source} has {count:,} sentences, where {part.lines:,} are expected."
    if part.split != "train":
        raise UserError(
            f"{problem} It is another edition, such as a filtered one, whose scores cannot be "
            "compared with others'. Remove it, and its hash from data.accept_sha256."
        )
    warn(problem)


def find_dataset(name: str) -> Dataset:
    known = [path.stem for path in visible(FOLDER.glob("*.yaml"))]
    if name not in known:
        raise SettingError("dataset", f"is {name!r}, but must be one of {', '.join(known)}")
    return Dataset(name, **_parsed((FOLDER / f"{name}.yaml").read_bytes()))


@cache
def _parsed(entry: bytes) -> dict[str, Any]:
    """A report asks for its dataset once for each record."""
    return yaml.safe_load(entry)
