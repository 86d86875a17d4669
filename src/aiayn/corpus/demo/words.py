"""The grammar's words: a written core, then a long tail of invented nouns and names."""

import random
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import yaml

T = TypeVar("T")
Forms = tuple[str, ...]

INVENTED_NOUNS = 100  # each of beings and things
INVENTED_NAMES = 30
ZIPF_EXPONENT = 1.5


@dataclass(frozen=True)
class Word:
    """The forms of one word in each language, in the order that lexicon.yaml gives them."""

    en: Forms
    de: Forms
    fr: Forms


class Chance(random.Random):
    """A source of random numbers, which also says how far into each list of words to reach."""

    words: int | None = None


def choose(rng: random.Random, options: list[T]) -> T:
    # Only `random()` is promised to give the same numbers in every version of Python.
    return options[int(rng.random() * len(options))]


def draw(rng: Chance, kind: str) -> Word:
    """Draw a word by Zipf's law, then one of its right translations into each language."""
    entries = _lexicon()[kind][: rng.words]
    point = rng.random() * _cumulative_weights(len(entries))[-1]
    entry = entries[bisect_left(_cumulative_weights(len(entries)), point)]
    return Word(*(choose(rng, alternatives) for alternatives in entry))


@cache
def _cumulative_weights(count: int) -> list[float]:
    return list(accumulate((rank + 3) ** -ZIPF_EXPONENT for rank in range(count)))


@cache
def _lexicon() -> dict[str, list[list[list[Forms]]]]:
    lines = yaml.safe_load((Path(__file__).parent / "lexicon.yaml").read_bytes())
    rng = random.Random(0)
    for kind in ("beings", "things"):
        lines[kind] += [_invent_noun(rng) for _ in range(INVENTED_NOUNS)]
    names = (_invent_stem(rng).capitalize() + "a" for _ in range(INVENTED_NAMES))
    lines["names"] = [f"{name} | {name} | {name}" for name in names]
    return {kind: [_parse(line) for line in lines[kind]] for kind in lines}


def _parse(line: str) -> list[list[Forms]]:
    return [[tuple(forms.split()) for forms in side.split("/")] for side in line.split("|")]


def _invent_stem(rng: random.Random) -> str:
    consonants, vowels = list("bdfgklmnprtv"), list("aeiou")
    return "".join(choose(rng, letters) for letters in (consonants, vowels) * 2 + (consonants,))


def _invent_noun(rng: random.Random) -> str:
    """Half are cognates, which a model can learn to spell; the others it has to remember."""
    en = de = fr = _invent_stem(rng)
    if rng.random() < 0.5:
        de, fr = _invent_stem(rng), _invent_stem(rng)
    de = de.capitalize()
    german = choose(rng, [f"m {de} {de}e", f"f {de}e {de}en", f"n {de} {de}er"])
    return f"{en} {en}s | {german} | {choose(rng, [f'm {fr}', f'f {fr}e'])}"
