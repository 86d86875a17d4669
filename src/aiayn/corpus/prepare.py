"""Writing a pair's clean training, dev and test text."""

import tempfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NotRequired, TypedDict

from aiayn.base.errors import UserError
from aiayn.base.files import atomic_file, file_sha256
from aiayn.base.progress import Progress, warn
from aiayn.base.resources import require_disk
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.held_out import hold_out
from aiayn.corpus.lines import Pair
from aiayn.corpus.own import read_files
from aiayn.corpus.settings import OWN_FILES, CorpusSettings

EVALUATED = ("dev", "test")


class CorpusRecord(TypedDict):
    title: str
    credit: str
    synthetic: bool
    names: dict[str, str]  # of the dev and test sets
    pairs: dict[str, int]  # kept, by split
    dropped: dict[str, int]  # training pairs, by reason
    overlap: dict[str, int]  # kept training pairs that also occur in the dev set, and the test set
    seen_sources: NotRequired[dict[str, int]]  # those sets' sources, trained with another target
    copies: NotRequired[int]  # training pairs whose target is their source
    sha256: dict[str, str]  # by file


def split_files(folder: Path, pair: str, split: str) -> tuple[Path, Path]:
    source, target = pair.split("-")
    return folder / f"{split}.{source}", folder / f"{split}.{target}"


def splits_to_test(folder: Path, pair: str) -> list[str]:
    """`test` comes first."""
    return sorted(path.stem for path in folder.glob(f"test*.{pair.split('-')[0]}"))


def read_split(folder: Path, pair: str, split: str) -> Iterator[Pair]:
    """Text that was written here needs no second cleaning."""
    source, target = split_files(folder, pair, split)
    with source.open("rb") as sources, target.open("rb") as targets:
        for left, right in zip(sources, targets, strict=True):
            yield left[:-1].decode(), right[:-1].decode()


def count_of_kept(kept: int, dropped: Counter[str], files: Sequence[str]) -> str:
    """In words, with the reasons for the others. Files without any usable pair are refused."""
    reasons = "".join(f", {count:,} dropped ({reason})" for reason, count in dropped.items())
    if not kept:
        raise UserError(f"{', '.join(files)}: no usable pair{reasons}. Check the text.")
    return f"{kept:,} pairs kept{reasons}"


def drop_blank(pairs: Iterable[Pair], dropped: Counter[str]) -> Iterator[Pair]:
    """Leave out whole pairs with a blank side, counting each reason in `dropped`."""
    for source, target in pairs:
        if source and target:
            yield source, target
        else:
            dropped["blank target" if source else "blank source" if target else "blank"] += 1


def prepare_corpus(pair: str, settings: CorpusSettings, folder: Path, cache: Path) -> CorpusRecord:
    """Write `<split>.<language>` files into `folder`."""
    dataset = find_dataset(settings.dataset)
    names = {"dev": dataset.dev_name, "test": dataset.test_name} | settings.more_tests
    dropped: Counter[str] = Counter()
    overlap = _Overlap()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        if settings.dataset == OWN_FILES:
            splits = _own_splits(pair, settings, Path(scratch), dropped)
            names |= {split: f"held-out {split}" for split in names if not settings.files(split)}
        else:
            text = dataset.lines(pair, settings.train_limit) * dataset.bytes_a_pair
            needs = Counter({cache: sum(dataset.missing(pair, cache).values())})
            require_disk(needs + Counter({folder: text}), f"{dataset.title} {pair}")
            splits = {
                s: dataset.read(pair, s, cache, settings.accept_sha256) for s in settings.splits
            }
            splits["train"] = islice(drop_blank(splits["train"], dropped), settings.train_limit)
        counts = dict.fromkeys(settings.splits, 0)
        for split in (*names, "train"):
            if split == "train":
                pairs = overlap.counting(splits[split])
            else:
                pairs = iter(list(splits[split])[: settings.eval_limit])
            counts[split] = write_split(pairs, folder, pair, split)
            if not counts[split]:
                files = ", ".join(settings.files(split)) or dataset.title
                raise UserError(f"The {pair} {split} set holds no usable pair. Check {files}.")
            if split in EVALUATED:
                overlap.look_for(split, read_split(folder, pair, split))
    if settings.eval_limit:
        names = {split: f"{name} (cut to {settings.eval_limit:,})" for split, name in names.items()}
    written = [path for split in settings.splits for path in split_files(folder, pair, split)]
    return {
        "title": dataset.title,
        "credit": dataset.credit,
        "synthetic": dataset.synthetic,
        "names": names,
        "pairs": counts,
        "dropped": dict(sorted((+dropped).items())),
        "overlap": overlap.pairs,
        "seen_sources": {split: len(sources) for split, sources in overlap.sources.items()},
        "copies": overlap.copies,
        "sha256": {path.name: file_sha256(path) for path in written},
    }


def _own_splits(
    pair: str, settings: CorpusSettings, scratch: Path, dropped: Counter[str]
) -> dict[str, Iterator[Pair]]:
    """A dev or test set for which no file is named is held out of the training text."""
    splits: dict[str, Iterator[Pair]] = {
        split: _evaluation_pairs(pair, split, settings)
        for split in (*EVALUATED, *settings.more_tests)
    }
    train = drop_blank(read_files(settings.train_files, pair, settings, dropped), dropped)
    if missing := [split for split in EVALUATED if not settings.files(split)]:
        write_split(train, scratch, pair, "all")
        pairs = read_split(scratch, pair, "all")
        held = hold_out(pairs, missing, settings.held_out, settings.split_seed)
        splits |= {split: iter(pairs) for split, pairs in held.items()}
        sources = {source for pairs in held.values() for source, _ in pairs}
        train = _without(sources, read_split(scratch, pair, "all"), dropped)
    return splits | {"train": _first(train, settings.train_limit)}


def _evaluation_pairs(pair: str, split: str, settings: CorpusSettings) -> Iterator[Pair]:
    dropped: Counter[str] = Counter()
    yield from drop_blank(read_files(settings.files(split), pair, settings, dropped), dropped)
    for reason, count in dropped.items():
        warn(f"{count:,} row(s) of the {pair} {split} files are left out: {reason}.")


def _without(sources: set[str], pairs: Iterable[Pair], dropped: Counter[str]) -> Iterator[Pair]:
    dropped["with a held-out source"] -= len(sources)  # The held-out pairs are not lost.
    for pair in pairs:
        if pair[0] in sources:
            dropped["with a held-out source"] += 1
        else:
            yield pair


def _first(pairs: Iterator[Pair], limit: int | None) -> Iterator[Pair]:
    """The rest is read too, since two files of unequal length show it only at their end."""
    yield from islice(pairs, limit)
    deque(pairs, maxlen=0)


class _Overlap:
    """Counts what the training pairs give away of the dev and test sets."""

    def __init__(self) -> None:
        self.pairs, self.copies = dict.fromkeys(EVALUATED, 0), 0
        self.sources: dict[str, set[str]] = {split: set() for split in EVALUATED}
        self._targets: dict[str, dict[str, set[str]]] = {}  # by source, and then by split

    def look_for(self, split: str, pairs: Iterable[Pair]) -> None:
        for source, target in pairs:
            self._targets.setdefault(source, {}).setdefault(split, set()).add(target)

    def counting(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        for source, target in pairs:
            self.copies += source == target
            for split, targets in self._targets[source].items() if source in self._targets else ():
                if target in targets:
                    self.pairs[split] += 1
                else:
                    self.sources[split].add(source)
            yield source, target


def write_split(pairs: Iterable[Pair], folder: Path, pair: str, split: str) -> int:
    source_path, target_path = split_files(folder, pair, split)
    with (
        atomic_file(source_path) as sources,
        atomic_file(target_path) as targets,
        Progress(f"{pair}: writing {split}", "pairs") as progress,
    ):
        for source, target in pairs:
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())
            progress.advance()
    return progress.done
