"""The text and the subwords that all systems share. Nothing here is timed."""

import os
import random
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import say
from aiayn.base.resources import file_lock
from aiayn.corpus.lines import Pair, read_pairs
from aiayn.corpus.prepare import drop_blank, prepare_corpus, read_split, write_split
from aiayn.corpus.settings import CorpusSettings
from aiayn.data.vocabulary import Vocabulary
from time_to_quality.trials import Corpus, Trial

# Some trainers cannot do without a validation, so all get one that costs next to nothing.
VALIDATION_PAIRS = 2


@dataclass(frozen=True)
class Text:
    vocabulary: Vocabulary
    train: list[Pair]
    dev: list[Pair]

    @property
    def validation(self) -> list[Pair]:
        return self.dev[:VALIDATION_PAIRS]


def require_text(corpus: Corpus) -> None:
    for name in chain.from_iterable((corpus.mirror_files or {}).values()):
        if not _in_mirror(name).is_file():
            raise UserError(
                f"{corpus.name} needs {name}, which no address serves. Set AIAYN_MIRROR to a "
                "folder that holds it (see docs/time-to-quality.md), or leave that corpus out."
            )


def load_text(trial: Trial, cache: Path) -> Text:
    corpus, size = trial.corpus, trial.settings["vocab_size"]
    folder = cache / corpus.name
    subwords = folder / f"subwords-{size}"
    with file_lock(folder / "lock", f"Waiting for another process to prepare {corpus.name}"):
        if not (folder / "complete").exists():
            _write_text(corpus, folder)
            (folder / "complete").touch()
        if not (subwords / paths.VOCABULARY).exists():
            say(f"{corpus.name}: learning {size:,} subword tokens")
            sentences = chain.from_iterable(read_split(folder, corpus.pair, "train"))
            Vocabulary.learn(sentences, size).save(subwords)
    train = islice(read_split(folder, corpus.pair, "train"), trial.settings["train_pairs"])
    dev = read_split(folder, corpus.pair, "dev")
    return Text(Vocabulary.load(subwords), list(train), list(dev))


def _write_text(corpus: Corpus, folder: Path) -> None:
    if corpus.dataset:
        prepare_corpus(corpus.pair, CorpusSettings(corpus.dataset), folder, paths.downloads())
    for split, names in (corpus.mirror_files or {}).items():
        pairs = read_pairs(*map(_in_mirror, names))
        write_split(drop_blank(pairs, Counter()), folder, corpus.pair, split)
    # Eole reads a corpus in its order, and `train_pairs` takes the first so many.
    train = list(read_split(folder, corpus.pair, "train"))
    random.Random(0).shuffle(train)
    write_split(train, folder, corpus.pair, "train")


def _in_mirror(name: str) -> Path:
    return Path(os.environ.get("AIAYN_MIRROR", ""), name).absolute()
