"""From a pair's clean text to its vocabulary and its encoded training and dev sets."""

import math
import random
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path

import numpy as np
from typing_extensions import TypedDict

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import Progress, warn
from aiayn.corpus.filters import FaultCounts, finding_faults
from aiayn.corpus.lines import Pair
from aiayn.corpus.prepare import read_split
from aiayn.data.encoded import MAX_SCORED_TOKENS, Integers, encode_split
from aiayn.data.settings import SubwordSettings
from aiayn.data.vocabulary import Vocabulary

SAMPLE_SEED = 0

SURVEYED_PAIRS = 100_000
THINNED_PAIRS = 10_000


class EncodingRecord(TypedDict):
    vocab_size: int
    pairs: int
    too_long: int
    source_tokens: int
    target_tokens: int


def prepare_data(
    pair: str,
    settings: SubwordSettings,
    corpus: Path,
    out: Path,
    whole_words: Sequence[str] = (),
    vocabulary: Vocabulary | None = None,
) -> EncodingRecord:
    """A vocabulary is learnt, unless one is given."""
    try:
        vocabulary = vocabulary or _learn_vocabulary(pair, settings, corpus, whole_words)
    except SettingError as error:
        raise error.under("bpe", pair) from None
    train = read_split(corpus, pair, "train")
    lengths, too_long = encode_split(train, vocabulary, out, "train", settings.max_length)
    if not len(lengths):
        problem = (
            f"is {settings.max_length}, which drops all {too_long:,} training pairs. Raise it."
        )
        raise SettingError("bpe.max_length", problem, pair)
    dev = read_split(corpus, pair, "dev")
    dev_lengths, left_out = encode_split(dev, vocabulary, out, "dev", MAX_SCORED_TOKENS)
    if left_out:
        problem = f"{left_out:,} {pair} dev pair(s) have over {MAX_SCORED_TOKENS:,} tokens"
        if not len(dev_lengths):
            raise UserError(f"All {problem} on a side. Give each sentence a line of its own.")
        warn(f"{problem} on a side, and are left out of perplexity.")
    vocabulary.save(out)
    return {
        "vocab_size": len(vocabulary),
        "pairs": len(lengths),
        "too_long": too_long,
        "source_tokens": int(lengths[:, 0].sum()),
        "target_tokens": int(lengths[:, 1].sum()),
    }


def _learn_vocabulary(
    pair: str, settings: SubwordSettings, corpus: Path, whole_words: Sequence[str]
) -> Vocabulary:
    """From a seeded sample of the training text. Each of `whole_words` becomes one token."""
    count = sum(1 for _ in read_split(corpus, pair, "train"))
    chosen = np.arange(count) < settings.sample_pairs
    np.random.default_rng(SAMPLE_SEED).shuffle(chosen)
    sample = compress(read_split(corpus, pair, "train"), chosen)
    return Vocabulary.learn(chain.from_iterable(sample), settings.vocab_size, whole_words)


@dataclass(frozen=True)
class Survey:
    """A corpus's size and a sample of it, by which settings are suggested and costs estimated."""

    pairs: int
    sample: list[Pair]
    faults: FaultCounts = field(default_factory=FaultCounts)
    seconds: float = field(default=0.0, compare=False)  # that reading it took

    def thinned(self) -> "Survey":
        """With a sample from which a vocabulary is soon learnt, for the sentences' lengths."""
        return replace(self, sample=self.sample[:: math.ceil(len(self.sample) / THINNED_PAIRS)])

    def words(self) -> Counter[str]:
        return Counter(word for pair in self.sample for text in pair for word in text.split())

    def vocabulary(self, size: int) -> Vocabulary:
        """Of at most `size` subword tokens."""
        return Vocabulary.learn(chain.from_iterable(self.sample), size, exact=False)

    def lengths(self, vocabulary: Vocabulary) -> Integers:
        """(sample, 2): each side's subword tokens, with EOS."""
        sides = (vocabulary.encode(side) for side in zip(*self.sample, strict=True))
        return np.array([[len(tokens) + 1 for tokens in side] for side in sides]).T


def survey(pairs: Iterable[Pair]) -> Survey:
    """In one pass, by reservoir sampling."""
    started = time.perf_counter()
    sample = []
    rng = random.Random(SAMPLE_SEED)
    with Progress("reading", "pairs") as progress, finding_faults() as finder:
        for number, pair in enumerate(finder.noting(pairs)):
            if number < SURVEYED_PAIRS:
                sample.append(pair)
            elif (place := rng.randrange(number + 1)) < SURVEYED_PAIRS:
                sample[place] = pair
            progress.advance()
        return Survey(progress.done, sample, finder.counts(), time.perf_counter() - started)
