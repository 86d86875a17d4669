"""The datasets that `data.dataset` can name, each described by a file in datasets/."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import visible
from aiayn.base.progress import warn
from aiayn.corpus.demo import Grammar, demo_split
from aiayn.corpus.download import RemoteFile, at_hand, bytes_to_fetch, fetch
from aiayn.corpus.encodings import Charset
from aiayn.corpus.lines import Pair, read_pairs, read_segments
from aiayn.corpus.streams import Member, Source

FOLDER = Path(__file__).parent / "datasets"
HELD_OUT = "test-held-out"
_UTF_8 = Charset(encoding="utf-8", is_certain=True)


@dataclass(frozen=True)
class Part:
    """Two aligned files. Their names may hold `{language}`, `{code}` and `{role}`: src or ref."""

    split: str
    file: str
    lines: int
    member: str = ""  # if `file` is an archive
    pair: str = ""  # if it serves only one

    def names(self, pair: str, codes: Mapping[str, str]) -> list[tuple[str, str]]:
        """The file and the member of the source, then those of the target."""
        names = []
        for language, role in zip(pair.split("-"), ("src", "ref"), strict=True):
            fields = {"language": language, "code": codes.get(language), "role": role}
            names.append((self.file.format_map(fields), self.member.format_map(fields)))
        return names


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
    other_files: str = ""  # the dataset that lists the rest, and shares their downloads
    codes: dict[str, str] = field(default_factory=dict)  # by language, for the files' names
    first_pairs: int | None = None  # of the training text that are not blank; the rest is unused
    held_out: int = 0  # pairs that are drawn from those, as the split HELD_OUT
    # A `Part` with those first pairs. It has no address, and is read only if it is at hand.
    ready: dict[str, Any] = field(default_factory=dict)

    def parts_of(self, pair: str) -> list[Part]:
        return [Part(**part) for part in self.parts if part.get("pair", pair) == pair]

    def lines(self, pair: str, train_limit: int | None) -> int:
        parts = self.parts_of(pair)
        others = sum(part.lines for part in parts if part.split != "train")
        train = self.first_pairs or sum(part.lines for part in parts if part.split == "train")
        return others + self.held_out + min(train - self.held_out, train_limit or train)

    def missing(self, pair: str, cache: Path) -> dict[str, int]:
        """The bytes still to download, for each file that the pair needs."""
        parts = self.parts_of(pair)
        ready = self._ready_copies(pair)
        if ready and not any(bytes_to_fetch(copies, cache) for copies in ready):
            parts = [part for part in parts if part.split != "train"]
        names = [name for part in parts for name, _ in part.names(pair, self.codes)]
        return {name: bytes_to_fetch(self._copies(name), cache) for name in names}

    def read(self, pair: str, split: str, cache: Path, accepted: Collection[str]) -> Iterator[Pair]:
        """Stream the sentence pairs of one split, fetching each file when it is reached."""
        if self.synthetic:
            source, target = pair.split("-")
            sentences = demo_split(split, Grammar(**self.grammar))
            yield from ((one.text[source], one.text[target]) for one in sentences)
        if split == "train" and self.ready:
            source_file, target_file = (
                at_hand(copies, cache, accepted) for copies in self._ready_copies(pair)
            )
            if source_file and target_file:
                yield from _read_part(Part(**self.ready), source_file, target_file)
                return
        for part in self.parts_of(pair):
            if part.split != split:
                continue
            names = part.names(pair, self.codes)
            files = {name: fetch(self._copies(name), cache, accepted) for name in dict(names)}
            sides = (Member(files[file], name) if name else files[file] for file, name in names)
            yield from _read_part(part, *sides)

    def _ready_copies(self, pair: str) -> list[list[RemoteFile]]:
        names = Part(**self.ready).names(pair, self.codes) if self.ready else []
        return [self._copies(name) for name, _ in names]

    def _copies(self, name: str) -> list[RemoteFile]:
        if name not in self.files:
            return find_dataset(self.other_files)._copies(name)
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
