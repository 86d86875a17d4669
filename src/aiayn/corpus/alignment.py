"""Signs that a file's pairs are not what they seem: shifted, swapped, or already processed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from aiayn.base.errors import UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.formats.columns import Request
from aiayn.corpus.languages import is_known, script_of
from aiayn.corpus.lines import Pair, chunks, pair_size

SHORTEST, WINDOW, STRIDE = 16, 40, 10  # in pairs, of the search for a shift
LARGEST_OFFSET = 50
# Crawled corpora have short shifted stretches. So many pairs, or this share, are a fault.
MOST_SHIFTED, MOST_SHIFTED_SHARE = 200, 0.01
_SIGMAS = 5.3  # that a correlation must reach, since a great many are tried
_LEAST_GAIN, _LEAST_LEAD = 0.4, 0.2  # in correlation: over no shift, and over any other
_USUAL_SPREAD = 0.2  # of the log of a translation's length over its source's
_FEWEST_WINDOWS = 2
# A stretch is unrelated if sentences of varied lengths correlate less than this. Translations
# reach about 0.9.
STRETCH, _LEAST_CORRELATION, MOST_UNRELATED_SHARE = 50, 0.3, 0.1
_SHORTEST_SENTENCES = 25  # characters on average. A term's length says little of its translation's.
_SAMPLE_PAIRS, _SWAPPED_SHARE, _PROCESSED_SHARE = 100, 0.4, 0.05
_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}
_PROCESSED = re.compile(
    r"@@ | @[-,.]@ |▁|￭| ##\w|&(?:[A-Za-z]{2,8}|#\d+|#x[\dA-Fa-f]+);|(?<=\w) \.(?=\n.*\w \.$)"
)
_OVERRULE = "If the pairs are right, set data.check_alignment to false (--no-check-alignment)."

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Shift:
    """From about the pair `start`, counted from 0, each target is `offset` pairs further on."""

    start: int
    offset: int
    pairs: int


def checked(pairs: Iterable[Pair], where: str, unit: str, request: Request) -> Iterator[Pair]:
    """The same pairs. A shift is refused at the end, when its share is known.

    `unit` is what a message counts in: lines, or pairs.
    """
    first = None  # the first shift
    shifted = count = 0
    unrelated: list[int] = []
    # In another task, such as summarising, the lengths need not go together.
    is_translation = all(map(is_known, request.languages))
    for chunk in chunks(pairs, pair_size):
        sample = chunk[:: max(len(chunk) // _SAMPLE_PAIRS, 1)]
        if not count:
            _warn_if_processed(sample, where)
        if request.settings.check_alignment:
            _require_direction(sample, f"{where}, from about {unit} {count + 1:,}", request)
            if shift := find_shift(chunk):
                first = first or Shift(count + shift.start, shift.offset, shift.pairs)
                shifted += shift.pairs
            if is_translation:
                unrelated += [count + start for start in find_unrelated(chunk)]
        count += len(chunk)
        yield from chunk
    if first and shifted >= min(MOST_SHIFTED, MOST_SHIFTED_SHARE * count):
        way = "later" if first.offset > 0 else "earlier"
        raise UserError(
            f"{where}: the sides are out of step from about {unit} {first.start + 1:,}. By their "
            f"lengths, a source's translation stands {abs(first.offset)} {unit}(s) {way} there. "
            f"Look for a sentence that one side lacks, or has split. {_OVERRULE}"
        )
    if len(unrelated) >= max(_FEWEST_WINDOWS, MOST_UNRELATED_SHARE * count / STRETCH):
        raise UserError(
            f"{where}: from about {unit} {unrelated[0] + 1:,}, the sides' lengths have nothing to "
            "do with each other, so they are no translations. Look for a passage that one side "
            f"lacks, or for a side that was sorted on its own. {_OVERRULE}"
        )


def find_unrelated(pairs: Sequence[Pair]) -> list[int]:
    """The starts of the stretches in which a source's length says nothing of its target's."""
    whole = pairs[: len(pairs) - len(pairs) % STRETCH]
    lengths = np.array([(len(source), len(target)) for source, target in whole], dtype=np.int64)
    lengths = lengths.reshape(-1, STRETCH, 2)  # (stretches, pairs, sides)
    logs = np.log1p(lengths)
    are_sentences = lengths.mean(axis=1).max(axis=-1) >= _SHORTEST_SENTENCES
    are_varied = logs.std(axis=1).min(axis=-1) > _USUAL_SPREAD
    are_unrelated = _correlations(logs[..., 0], logs[..., 1]) < _LEAST_CORRELATION
    return (STRETCH * np.flatnonzero(are_sentences & are_varied & are_unrelated)).tolist()


def find_shift(pairs: Sequence[Pair]) -> Shift | None:
    """Where the sources' lengths go with other targets' lengths far better than with their own."""
    if len(pairs) < SHORTEST:
        return None
    width = min(WINDOW, len(pairs))
    lengths = np.array([(len(source), len(target)) for source, target in pairs])
    sources = _ranks(lengths[:, 0])
    targets = np.pad(_ranks(lengths[:, 1]), LARGEST_OFFSET, constant_values=0.5)
    source_windows = sliding_window_view(sources, width)  # (starts, width)
    target_windows = sliding_window_view(targets, width)  # (starts + 2 * LARGEST_OFFSET, width)
    starts = np.unique([*range(0, len(source_windows), STRIDE), len(source_windows) - 1])
    in_step = _correlations(source_windows[starts], target_windows[starts + LARGEST_OFFSET])
    # Fisher's transform of a chance correlation has a deviation of 1 / √(width − 3).
    needed = np.maximum(np.tanh(_SIGMAS / np.sqrt(width - 3)), in_step + _LEAST_GAIN)
    log_ratios = np.log1p(lengths[:, 1]) - np.log1p(lengths[:, 0])
    spreads = sliding_window_view(log_ratios, width)[starts].std(axis=-1)
    doubtful = (needed < 1) & (spreads > _USUAL_SPREAD)
    found = []
    for start, least in zip(starts[doubtful], needed[doubtful], strict=True):
        nearby = target_windows[start : start + 2 * LARGEST_OFFSET + 1]
        by_offset = _correlations(source_windows[start], nearby)
        second, best = np.sort(by_offset)[-2:]
        # Text from templates has a rhythm, and so matches at several offsets.
        if best > least and best - second > _LEAST_LEAD:
            found.append((int(start), int(by_offset.argmax()) - LARGEST_OFFSET))
    # A lone window is chance, unless there are hardly any others.
    votes = Counter(offset for _, offset in found)
    found = [one for one in found if votes[one[1]] >= min(_FEWEST_WINDOWS, len(starts) // 2)]
    if not found:
        return None
    start, offset = found[0]
    around = slice(max(start - 2 * width, 0), start + width)
    turn = around.start + _turning_point(np.log1p(lengths[around]), offset)
    return Shift(turn, offset, STRIDE * (len(found) - 1) + width)


def _turning_point(log_lengths: Floats, offset: int) -> int:
    """The pair from which on the shift gains most. `log_lengths` is (pairs, 2)."""
    sources, targets = (log_lengths - log_lengths.mean(axis=0)).T
    gains = abs(sources - targets) - abs(sources - np.roll(targets, -offset))
    gains_to_the_end = gains[::-1].cumsum()[::-1]
    # Where targets stand earlier, the sources before the turn have none.
    return max(int(gains_to_the_end.argmax()) + min(offset, 0), 0)


def _ranks(lengths: NDArray[np.int64]) -> Floats:
    """From 0 to 1, so that no single long line makes a correlation."""
    return np.searchsorted(np.sort(lengths), lengths) / len(lengths)


def _correlations(first: Floats, second: Floats) -> Floats:
    """Along the last axis, and 0 where either does not vary."""
    first = first - first.mean(axis=-1, keepdims=True)
    second = second - second.mean(axis=-1, keepdims=True)
    scale = np.sqrt((first**2).sum(axis=-1) * (second**2).sum(axis=-1))
    return (first * second).sum(axis=-1) / np.maximum(scale, 1e-9)


def _require_direction(sample: list[Pair], where: str, request: Request) -> None:
    source, target = request.languages
    scripts = script_of(source), script_of(target)
    if not all(scripts) or scripts[0] == scripts[1]:
        return
    sources, targets = (" ".join(side) for side in zip(*sample, strict=True))
    as_named = _share_in(scripts[0], sources) + _share_in(scripts[1], targets)
    swapped = _share_in(scripts[1], sources) + _share_in(scripts[0], targets)
    if swapped - as_named > _SWAPPED_SHARE:
        raise UserError(
            f"{where}: the sides are swapped. The {source} text is in the script of {target}, and "
            f"the {target} text in that of {source}. Exchange the files' or the columns' names. "
            f"{_OVERRULE}"
        )


def _share_in(script: str, text: str) -> float:
    """Of the text's letters. A script that Unicode does not name has none."""
    classes = "".join(rf"\p{{Script={name}}}" for name in _SCRIPTS.get(script, script).split())
    letters = "".join(filter(str.isalpha, text))
    try:
        return sum(map(len, regex.findall(f"[{classes}]+", letters))) / max(len(letters), 1)
    except regex.error:
        return 0


def _warn_if_processed(sample: list[Pair], where: str) -> None:
    marks = [found[0] for pair in sample if (found := _PROCESSED.search("\n".join(pair)))]
    if len(marks) >= _PROCESSED_SHARE * len(sample):
        warn_once(
            f"{where}: the text is already processed, since it has marks such as "
            f"{marks[0]!r} from tokenising, subwords or HTML. The model will expect and "
            "write them, and its scores will not compare with others'. Use the raw text."
        )
