"""Writing a pair's clean training, dev and test text."""

import tempfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from aiayn.base.errors import UserError
from aiayn.base.files import atomic_file, file_sha256
from aiayn.base.progress import Progress, notice, warn
from aiayn.base.resources import require_disk
from aiayn.corpus.catalogue import HELD_OUT, find_dataset
from aiayn.corpus.filters import REASONS, FilterRecord, finding_faults
from aiayn.corpus.held_out import (
    LEAKING,
    Hashes,
    Overlap,
    Sets,
    draw,
    find,
    hashes_file,
    without_sources,
    without_targets,
)
from aiayn.corpus.lines import Pair
from aiayn.corpus.settings import EVALUATED, EXTRA, USER_FILES, CorpusSettings, Filter
from aiayn.corpus.user_files import read_files

PUBLISHED_SEED = 1  # Unlike data.split_seed it is fixed, as a dataset's test sets are everyone's.


class CorpusRecord(TypedDict):
    title: str
    credit: str
    synthetic: bool
    names: dict[str, str]  # of the dev and test sets
    pairs: dict[str, int]  # kept, by split
    dropped: dict[str, int]  # training pairs, by reason
    overlap: dict[str, int]  # kept training pairs that also occur in the dev set, and the test set
    seen_sources: dict[str, int]  # those sets' sources, trained with another target
    copies: int  # training pairs whose target is their source
    sha256: dict[str, str]  # by file
    # These two are there if their settings are.
    extra_pairs: NotRequired[int]  # that joined the training text, before any filter
    filters: NotRequired[dict[Filter, FilterRecord]]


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
        elif source or target:
            dropped["blank target" if source else "blank source"] += 1
        else:
            dropped["blank"] += 1


def user_pairs(
    pair: str, settings: CorpusSettings, split: str, dropped: Counter[str]
) -> Iterator[Pair]:
    return drop_blank(read_files(settings.files(split), pair, settings, dropped), dropped)


def prepare_corpus(
    pair: str, settings: CorpusSettings, folder: Path, cache: Path, fixed: Hashes | None = None
) -> CorpusRecord:
    """Write `<split>.<language>` files into `folder`. Held-out sets are drawn, unless `fixed`."""
    dataset = find_dataset(settings.dataset)
    names = {"dev": dataset.dev_name, "test": dataset.test_name} | settings.more_tests
    names |= {split: f"held-out {split}" for split in settings.held_out_splits}
    dropped: Counter[str] = Counter()
    joined: Counter[str] = Counter()
    filters: dict[Filter, FilterRecord] = {}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        if settings.dataset == USER_FILES:
            train, sets = _user_splits(pair, settings, fixed, Path(scratch), dropped)
        else:
            train, sets = _published_splits(pair, settings, Path(scratch), cache, dropped)
        # Both come after the other sets are settled, and so cannot move them.
        if settings.extra_files:
            train = chain(train, _extra_pairs(pair, settings, sets, joined, dropped))
        if settings.filters:
            train, filters = _filtered(train, pair, settings, Path(scratch))
            dropped.update({REASONS[name]: one["dropped"] for name, one in filters.items()})
        sets = {split: sets[split][: settings.eval_limit] for split in names}
        overlap = Overlap({split: sets[split] for split in EVALUATED})
        counts = dict.fromkeys(settings.splits, 0)
        for split, pairs in [*sets.items(), ("train", overlap.counting(train))]:
            counts[split] = write_split(pairs, folder, pair, split)
            if not counts[split]:
                files = ", ".join(settings.files(split)) or dataset.title
                raise UserError(f"The {pair} {split} set holds no usable pair. Check {files}.")
    if settings.eval_limit:
        names = {split: f"{name} (cut to {settings.eval_limit:,})" for split, name in names.items()}
    written = [path for split in settings.splits for path in split_files(folder, pair, split)]
    record: CorpusRecord = {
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
    if settings.extra_files:
        record["extra_pairs"] = joined[EXTRA]
    if settings.extra_files and settings.dataset != USER_FILES:
        # It stands beside every score, which no longer compares with others' on that dataset.
        record["title"] += f" and {find_dataset(USER_FILES).title}"
    if settings.filters:
        record["filters"] = filters
    return record


def _published_splits(
    pair: str, settings: CorpusSettings, scratch: Path, cache: Path, dropped: Counter[str]
) -> tuple[Iterator[Pair], Sets]:
    """The training pairs and the other sets, as published, so that scores compare with others'."""
    dataset = find_dataset(settings.dataset)
    text = dataset.lines(pair, settings.train_limit) * dataset.bytes_per_pair
    if dataset.held_out:  # The text waits in `scratch` while those are drawn.
        text += dataset.lines(pair, None) * dataset.bytes_per_pair
    needs = Counter({cache: sum(dataset.missing(pair, cache).values())})
    require_disk(needs + Counter({scratch.parent: text}), f"{dataset.title} {pair}")
    splits = {s: dataset.read(pair, s, cache, settings.accept_sha256) for s in settings.splits}
    train: Iterator[Pair] = islice(drop_blank(splits.pop("train"), dropped), dataset.first_pairs)
    sets = {split: list(pairs) for split, pairs in splits.items()}
    if dataset.held_out:
        write_split(train, scratch, pair, "all")
        drawn = draw(read_split(scratch, pair, "all"), [HELD_OUT], dataset.held_out, PUBLISHED_SEED)
        dropped[LEAKING] -= len(drawn[HELD_OUT])  # Those are not lost.
        train = without_sources(read_split(scratch, pair, "all"), drawn, dropped)
        sets |= drawn
    return islice(train, settings.train_limit), sets


def _user_splits(
    pair: str, settings: CorpusSettings, fixed: Hashes | None, scratch: Path, dropped: Counter[str]
) -> tuple[Iterator[Pair], Sets]:
    """The training pairs, without any source of the other sets, and those sets."""
    named = [split for split in (*EVALUATED, *settings.more_tests) if settings.files(split)]
    sets = {split: _named_set(pair, split, settings) for split in named}
    train = user_pairs(pair, settings, "train", dropped)
    if splits := settings.held_out_splits:
        write_split(train, scratch, pair, "all")
        pairs = read_split(scratch, pair, "all")
        if fixed and fixed.keys() >= set(splits):
            sets |= find(pairs, {s: fixed[s] for s in splits}, hashes_file(pair, settings))
        else:
            sets |= draw(pairs, splits, settings.held_out, settings.split_seed)
        dropped[LEAKING] -= sum(len(sets[split]) for split in splits)  # Those are not lost.
        train = read_split(scratch, pair, "all")
    train = without_sources(train, sets, dropped)
    start = list(islice(train, 1))
    if not start and dropped[LEAKING] > 0:
        raise UserError(
            f"{', '.join(settings.train_files)}: every source is also in a dev or test set, with "
            "case and punctuation ignored, so none is left to train on. Give those sets other text."
        )
    return _first(chain(start, train), settings.train_limit), sets


def _extra_pairs(
    pair: str, settings: CorpusSettings, sets: Sets, joined: Counter[str], dropped: Counter[str]
) -> Iterator[Pair]:
    """They are the user's own with any dataset, so they must give away nothing of the `sets`."""
    own: Counter[str] = Counter()
    pairs = without_sources(user_pairs(pair, settings, EXTRA, own), sets, own)
    for one in without_targets(pairs, sets, own):
        joined[EXTRA] += 1
        yield one
    notice(f"{pair} extra files: {count_of_kept(joined[EXTRA], own, settings.extra_files)}")
    dropped.update(own)


def _filtered(
    pairs: Iterable[Pair], pair: str, settings: CorpusSettings, scratch: Path
) -> tuple[Iterator[Pair], dict[Filter, FilterRecord]]:
    """The text waits in `scratch`, since a pair can only be judged once all have been seen."""
    with finding_faults(scratch) as finder:
        count = write_split(finder.noting(pairs), scratch, pair, "unfiltered")
        counts = finder.counts()
        passes = finder.passes(settings.filters)
    if count and counts.dropped_by(settings.filters) == count:
        raise UserError(
            f"data.filters drops all {count:,} {pair} training pairs. {counts.summary()} "
            "Check that the sides are two different texts, or remove that filter."
        )
    kept = compress(read_split(scratch, pair, "unfiltered"), passes)
    return kept, counts.in_turn(settings.filters)


def _named_set(pair: str, split: str, settings: CorpusSettings) -> list[Pair]:
    dropped: Counter[str] = Counter()
    pairs = list(user_pairs(pair, settings, split, dropped))
    for reason, count in dropped.items():
        warn(f"{count:,} row(s) of the {pair} {split} files are left out: {reason}.")
    return pairs


def _first(pairs: Iterator[Pair], limit: int | None) -> Iterator[Pair]:
    """The rest is read too, since two files of unequal length show it only at their end."""
    yield from islice(pairs, limit)
    deque(pairs, maxlen=0)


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
