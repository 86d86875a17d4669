"""Whether a translation has its source's numbers, however each language groups their digits."""

import re
from collections import Counter
from unicodedata import decimal

SPELT_OUT = 12  # Numbers up to this are often written as words.
_THOUSANDS = re.compile(r"(?<=\d)[,.'’\s](?=\d{3}(?!\d))")
# Chinese, Japanese and Korean have digits where other languages have a word, as for a month.
_COUNTED = re.compile(r"(?<!\d)(?:1[0-2]|\d)(?=[\u3040-\ud7af])")
_DIGITS = re.compile(r"\d+")


def has_digits(text: str) -> bool:
    return bool(_DIGITS.search(text))


def without_digits(text: str) -> str:
    return " ".join(_DIGITS.sub("", text).split()).replace(" .", ".").replace(" ,", ",")


def same_numbers(source: str, target: str) -> bool:
    """A small number may become a word. No other may go, and none may be added."""
    added = _numbers(_COUNTED.sub("", target)) - _numbers(source)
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
