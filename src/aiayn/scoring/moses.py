"""Moses' tokeniser and punctuation normaliser, in a time that grows only as the line does."""

import re
from collections.abc import Callable
from functools import cache, partial

from sacremoses import MosesPunctNormalizer, MosesTokenizer

from aiayn.corpus.languages import has_spaces, language_of

# Some of Moses' patterns take a time that grows with the square of a word's length.
LONGEST_WORD = 1_000
_OVERLONG = re.compile(rf"(?<!\S)(\S{{{LONGEST_WORD + 1},}})")


@cache
def _characters(text: str) -> frozenset[str]:
    return frozenset(text)


class _Tokenizer(MosesTokenizer):  # type: ignore[misc]
    """The library makes these two sets anew for each word that ends in a full stop."""

    def islower(self, text: str) -> bool:
        return _characters(self.IsLower).issuperset(text)

    def isanyalpha(self, text: str) -> bool:
        return not _characters(self.IsAlpha).isdisjoint(text)


def tokenizer(language: str) -> Callable[[str], str]:
    moses = _Tokenizer(language_of(language))
    return _sparing_overlong_words(partial(moses.tokenize, return_str=True))


def normalizer(language: str) -> Callable[[str], str]:
    normalize: Callable[[str], str] = MosesPunctNormalizer(language_of(language)).normalize
    # A script without spaces has none of those patterns, and a whole line of it looks like a word.
    return _sparing_overlong_words(normalize) if has_spaces(language) else normalize


def _sparing_overlong_words(change: Callable[[str], str]) -> Callable[[str], str]:
    def changed(line: str) -> str:
        parts = _OVERLONG.split(line)
        parts[::2] = map(change, parts[::2])
        return " ".join(filter(None, parts))

    return changed
