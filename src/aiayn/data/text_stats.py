"""Ratios that a model folder notes of its training text, and the tests of a pair behind them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from unicodedata import decimal

import regex

from aiayn.base.errors import require_at_least
from aiayn.data.vocabulary import Vocabulary

SAMPLE_PAIRS = 2_000
LETTERS_IN_PROSE = 0.7  # of the characters other than spaces
COMMON_SCRIPT = 0.001  # of the sources' characters
# The scripts that have no spaces between words, for a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_UNSPACED_WORDS = regex.compile(f"[{UNSPACED}]{{2}}")
_INNER_STOP = regex.compile(r"\p{Sentence_Terminal}\p{P}{0,2} \p{P}?\w|[。！？]\p{P}?\w")

SPELT_OUT = 12  # Numbers up to this are often written as words.
_THOUSANDS = re.compile(r"(?<=\d)[,.'’\s](?=\d{3}(?!\d))")
# Chinese, Japanese and Korean have digits where other languages have a word, as for a month.
_SMALL_NUMBER = "|".join([r"\d", *map(str, range(10, SPELT_OUT + 1))])
_BEFORE_CJK = re.compile(rf"(?<!\d)(?:{_SMALL_NUMBER})(?=[\u3040-\ud7af])")
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class TextStats:
    """The defaults are those of prose with one sentence a line."""

    length_ratio: float = 1.0  # target tokens for each source token
    prose: float = 1.0  # the share of pairs that have running words on both sides
    paragraphs: float = 0.0  # the share of sources that have several sentences
    capitals: float = 0.0  # the share of sources that are all in capitals
    numbers_kept: float = 1.0  # of the sources with digits, the share whose target has the same
    # The shares of the sources' characters that are spelt in bytes, by `script_name`.
    byte_scripts: dict[str, float] | None = None

    def __post_init__(self) -> None:
        require_at_least(0, self, "length_ratio", "prose", "paragraphs", "capitals", "numbers_kept")
        if not isinstance(self.byte_scripts, dict | None):
            raise TypeError(f"byte_scripts is {self.byte_scripts!r}")


def measure_text(pairs: Sequence[tuple[str, str]], vocabulary: Vocabulary) -> TextStats:
    sources, targets = zip(*pairs, strict=True)
    source_tokens = sum(map(len, vocabulary.encode(sources)))
    target_tokens = sum(map(len, vocabulary.encode(targets)))
    return TextStats(
        length_ratio=round(target_tokens / max(source_tokens, 1), 3),
        prose=_share([_is_prose(source) and _is_prose(target) for source, target in pairs]),
        paragraphs=_share([bool(_INNER_STOP.search(source)) for source in sources]),
        capitals=_share([source.isupper() for source in sources]),
        numbers_kept=_share([same_numbers(*pair) for pair in pairs if has_digits(pair[0])]),
        byte_scripts=_byte_scripts("".join(sources), vocabulary),
    )


def script_name(character: str) -> str:
    """The first word of its name in Unicode, as in CYRILLIC, CJK or DIGIT."""
    return unicodedata.name(character, "UNNAMED").partition(" ")[0]


def _share(flags: list[bool]) -> float:
    return round(fmean(flags), 3) if flags else 1.0


def _is_prose(text: str) -> bool:
    """Code, formulas, digits, a row of symbols and a single word are not."""
    words = _WORD.findall(text)
    if sum(map(len, words)) < LETTERS_IN_PROSE * len(text.replace(" ", "")):
        return False
    several_words = " " in text and sum(len(word) > 1 for word in words) > len(words) / 2
    return several_words or bool(_UNSPACED_WORDS.search(text))


def _byte_scripts(text: str, vocabulary: Vocabulary) -> dict[str, float]:
    """A fine-tuned model may have learnt a whole script that its vocabulary lacks."""
    known = vocabulary.characters()
    counts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if character not in known:
            counts[script_name(character)] += count
    shares = {script: count / len(text) for script, count in sorted(counts.items())}
    return {script: round(share, 3) for script, share in shares.items() if share >= COMMON_SCRIPT}


def has_digits(text: str) -> bool:
    return bool(_DIGITS.search(text))


def without_digits(text: str) -> str:
    return " ".join(_DIGITS.sub("", text).split()).replace(" .", ".").replace(" ,", ",")


def same_numbers(source: str, target: str) -> bool:
    """However they are grouped. A small one may become a word, but no other may come or go."""
    added = _numbers(_BEFORE_CJK.sub("", target)) - _numbers(source)
    lost = _numbers(source) - _numbers(target)
    return not added and all(len(number) <= 2 and int(number) <= SPELT_OUT for number in lost)


def lost_numbers(source: str, target: str) -> list[re.Match[str]]:
    """Where the source has a run of digits that the target lacks."""
    lost = _numbers(source) - _numbers(target)
    return [run for run in _DIGITS.finditer(source) if _in_ascii(run[0]) in lost]


def _numbers(text: str) -> Counter[str]:
    """They stay strings, since `int` refuses a very long one."""
    return Counter(map(_in_ascii, _DIGITS.findall(_THOUSANDS.sub("", text))))


def _in_ascii(run: str) -> str:
    """A day or an hour is the same with a leading zero. A longer run, as in 007, is not."""
    digits = "".join(str(decimal(digit)) for digit in run)
    return digits.removeprefix("0") if len(digits) == 2 else digits
