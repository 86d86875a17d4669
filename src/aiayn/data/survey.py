"""A corpus's counts, from one pass and a sample of bounded size."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from aiayn.base.progress import Progress
from aiayn.corpus.lines import Pair
from aiayn.data.encoded import Integers
from aiayn.data.vocabulary import Vocabulary

SAMPLE_PAIRS = 100_000


@dataclass(frozen=True)
class Survey:
    pairs: int
    sample: list[Pair]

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
    sample, draw = list[Pair](), random.Random(0)
    with Progress("reading", "pairs") as progress:
        for number, pair in enumerate(pairs):
            if number < SAMPLE_PAIRS:
                sample.append(pair)
            elif (place := draw.randrange(number + 1)) < SAMPLE_PAIRS:
                sample[place] = pair
            progress.advance()
    return Survey(progress.done, sample)
