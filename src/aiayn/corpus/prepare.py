"""Writing a pair's clean training, dev and test text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypedDict

from aiayn.base.errors import UserError, require_at_least
from aiayn.base.files import atomic_file, file_sha256
from aiayn.base.progress import Progress
from aiayn.corpus.catalogue import find_dataset


@dataclass(frozen=True)
class CorpusSettings:
    dataset: str = "demo"
    train_limit: int | None = None
    eval_limit: int | None = None

    def __post_init__(self) -> None:
        find_dataset(self.dataset)
        require_at_least(1, self, "train_limit", "eval_limit")


class CorpusRecord(TypedDict):
    title: str
    credit: str
    synthetic: bool
    names: dict[str, str]  # of the dev and test sets
    pairs: dict[str, int]  # kept, by split
    dropped: dict[str, int]  # training pairs, by reason
    sha256: dict[str, str]  # by file


def split_files(folder: Path, pair: str, split: str) -> tuple[Path, Path]:
    source, target = pair.split("-")
    return folder / f"{split}.{source}", folder / f"{split}.{target}"


def drop_blank(
    pairs: Iterable[tuple[str, str]], dropped: Counter[str]
) -> Iterator[tuple[str, str]]:
    """Leave out whole pairs with a blank side, counting each reason in `dropped`."""
    for source, target in pairs:
        if source and target:
            yield source, target
        else:
            dropped["blank target" if source else "blank source"] += 1


def prepare_corpus(pair: str, settings: CorpusSettings, folder: Path, cache: Path) -> CorpusRecord:
    """Write `<split>.<language>` files into `folder`. Dev and test sets keep their blank lines."""
    dataset = find_dataset(settings.dataset)
    names = {"dev": dataset.dev_name, "test": dataset.test_name}
    if settings.eval_limit:
        names = {split: f"{name} (cut to {settings.eval_limit:,})" for split, name in names.items()}
    counts: dict[str, int] = {}
    dropped: Counter[str] = Counter()
    for split in ("train", "dev", "test"):
        pairs = dataset.read(pair, split, cache)
        if split == "train":
            pairs = islice(drop_blank(pairs, dropped), settings.train_limit)
        else:
            pairs = islice(pairs, settings.eval_limit)
        counts[split] = _write_pairs(pairs, *split_files(folder, pair, split))
        if not counts[split]:
            raise UserError(f"The {pair} {split} set of {dataset.title} holds no usable pair.")
    files = [path for split in counts for path in split_files(folder, pair, split)]
    return {
        "title": dataset.title,
        "credit": dataset.credit,
        "synthetic": dataset.synthetic,
        "names": names,
        "pairs": counts,
        "dropped": dict(sorted(dropped.items())),
        "sha256": {path.name: file_sha256(path) for path in files},
    }


def _write_pairs(pairs: Iterable[tuple[str, str]], source_path: Path, target_path: Path) -> int:
    with (
        atomic_file(source_path) as sources,
        atomic_file(target_path) as targets,
        Progress(f"writing {source_path.stem}", "pairs") as progress,
    ):
        for source, target in pairs:
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())
            progress.advance()
    return progress.done
