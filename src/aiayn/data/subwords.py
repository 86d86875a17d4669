"""Learning a pair's vocabulary from a seeded sample of its training text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from aiayn.base.errors import require_at_least
from aiayn.data.vocabulary import Vocabulary

SAMPLE_SEED = 0


@dataclass(frozen=True)
class SubwordSettings:
    vocab_size: int = 37_000
    sample_pairs: int = 1_000_000
    max_length: int = 250

    def __post_init__(self) -> None:
        require_at_least(1, self, "sample_pairs", "max_length")
        require_at_least(260, self, "vocab_size")  # 256 bytes, 3 markers and a character


def learn_vocabulary(
    pairs: Iterable[tuple[str, str]], count: int, settings: SubwordSettings, whole: Sequence[str]
) -> Vocabulary:
    """`pairs` is a stream of `count` pairs. Each word in `whole` becomes one piece."""
    chosen = np.arange(count) < settings.sample_pairs
    np.random.default_rng(SAMPLE_SEED).shuffle(chosen)
    sample = compress(pairs, chosen)
    return Vocabulary.learn(chain.from_iterable(sample), settings.vocab_size, whole)
