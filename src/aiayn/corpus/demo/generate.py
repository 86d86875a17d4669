"""The demo corpus's three splits, which share no English sentence."""

import random
from collections.abc import Iterator
from itertools import islice

from aiayn.corpus.demo.grammar import Sentence, sentence

SEED = 2017
SPLITS = {"dev": (0, 500), "test": (500, 1000), "train": (1000, 13_000)}


def demo_split(split: str) -> Iterator[Sentence]:
    return islice(_distinct_sentences(), *SPLITS[split])


def _distinct_sentences() -> Iterator[Sentence]:
    rng = random.Random(SEED)
    seen = set()
    while True:
        drawn = sentence(rng)
        if drawn.text["en"] not in seen:
            seen.add(drawn.text["en"])
            yield drawn
