"""The demo corpus's three splits, which share no English sentence."""

from collections.abc import Iterator
from itertools import islice

from aiayn.corpus.demo.grammar import Sentence, sentence
from aiayn.corpus.demo.words import Chance

SEED = 2017
SPLITS = {"dev": (0, 500), "test": (500, 1000), "train": (1000, 13_000)}


def demo_split(
    split: str, words: int | None = None, longest: int | None = None, evaluated: int | None = None
) -> Iterator[Sentence]:
    """With only the commonest `words` of each kind, and at most `longest` English words.

    The dev and test sets have at most `evaluated` sentences.
    """
    sentences = islice(_distinct_sentences(words, longest), *SPLITS[split])
    return islice(sentences, None if split == "train" else evaluated)


def _distinct_sentences(words: int | None, longest: int | None) -> Iterator[Sentence]:
    rng, seen = Chance(SEED), set()
    rng.words = words
    while True:
        drawn = sentence(rng)
        english = drawn.text["en"]
        if english not in seen and (longest is None or len(english.split()) <= longest):
            seen.add(english)
            yield drawn
