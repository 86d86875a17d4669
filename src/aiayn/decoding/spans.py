"""Protected spans and numbers: taking them out of a sentence, and their place in its translation.

Both only ask the model for scores, and so serve any architecture.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import regex
from torch import Tensor

from aiayn.data.text_stats import SPELT_OUT, UNSPACED, lost_numbers
from aiayn.data.vocabulary import Vocabulary
from aiayn.decoding.ensemble import Ensemble, token_scores

MOST_TO_ALIGN = 12  # spans in a sentence. Each has the translation scored again.
# These three are in nats, and were chosen on Multi30k's dev set.
SMALL_LOSS = 1.0  # A token that loses less without the source's rest comes from its start.
LARGEST_LOSS = 4.0  # No token counts for more.
DISTANCE_COST = 0.05  # for each character between a place and the one that proportion would give
_WORD_CHARACTER = regex.compile(r"\w")
_SPACED_WORD = regex.compile(rf"[\w--[_{UNSPACED}]]", regex.V1)
_WORD_END = regex.compile(r"(?<=\w)(?![\w'’-])")
_LAST_WORD_END = regex.compile(r"(?r)\w")

Gains = dict[int, float]  # how well a span fits at each offset in the translation

RIVALS = (-1, 1, 5)  # the other numbers, as distances from the source's
MARGIN = 3.5  # nats, over their mean
MOST_WORDS = 8  # in a sentence. Each has the translation scored again for each rival.


@dataclass(frozen=True)
class Span:
    text: str  # with the space before it, if it had one
    offset: int  # in the text that is left
    joins_next: bool  # whether a word follows it with no space, as after an opening tag


class Lifted(NamedTuple):
    """A sentence without its spans, and the translation of that."""

    source: str
    spans: Sequence[Span]
    translation: str


def lift(parts: Sequence[str]) -> tuple[str, list[Span]]:
    """The text without the spans, which are every second part. Neighbouring spans become one."""
    kept = [parts[0].rstrip()]
    offset = len(kept[0])
    lifted = [parts[0][offset:]]  # the parts of the next span
    spans = []
    for number in range(1, len(parts), 2):
        span, after = parts[number : number + 2]
        lifted.append(span)
        if not after.strip() and number + 2 < len(parts):
            lifted.append(after)
            continue
        joins_next = after[:1].isalnum()
        spans.append(Span("".join(lifted), offset, joins_next))
        space = " " if offset and (joins_next or after.startswith(" ")) else ""
        kept.append((space + after.strip()).rstrip())
        offset += len(kept[-1])
        lifted = [after[len(after.rstrip()) :]]
    return "".join(kept), spans


def put_back(ensemble: Ensemble, sentences: Sequence[Lifted]) -> Iterator[list[str]]:
    """Each translation, with its spans as every second part. Their order stays, so tags nest."""
    spaced = bool(sentences and ensemble.target_space)
    for sentence, gains in zip(sentences, _gains(ensemble, sentences), strict=True):
        source, spans, translation = sentence
        if spans[-1].offset == len(source) and source[-1].isalnum():
            translation = translation.removesuffix(".")  # The model ended what goes on.
        places = _places(Lifted(source, spans, translation), gains, spaced)
        parts = [translation[: places[0]]]
        for span, (place, end) in zip(spans, pairwise([*places, len(translation)]), strict=True):
            after = translation[place:end]
            if span.joins_next:
                after = after.lstrip()
            elif after and not place:
                after = f" {after}"
            runs_together = _SPACED_WORD.match(span.text) and _SPACED_WORD.match(parts[-1][-1:])
            parts += [f" {span.text}" if runs_together else span.text, after]
        yield parts


def _places(sentence: Lifted, gains: dict[int, Gains], spaced: bool) -> list[int]:
    """For each span, an offset in the translation."""
    source, spans, translation = sentence
    word_ends = [found.start() for found in _WORD_END.finditer(translation)] or [len(translation)]
    if not spaced:
        word_ends = list(range(min(1, word_ends[-1]), word_ends[-1] + 1))
    inner = _inner_offsets(source)
    places = []

    def fit(span: Span, place: int) -> float:
        distance = abs(place - span.offset / len(source) * len(translation))
        return gains.get(span.offset, {}).get(place, 0) - DISTANCE_COST * distance

    for span in spans:
        if span.offset < inner.start:
            places.append(0)
        elif span.offset >= inner.stop:
            places.append(len(translation) if span.offset == len(source) else word_ends[-1])
        elif span.offset in gains:
            places.append(max(word_ends, key=partial(fit, span)))
        else:
            places.append(word_ends[int(span.offset / len(source) * len(word_ends))])
    places.sort()
    for number, (opening, closing) in enumerate(pairwise(spans)):
        place = places[number]
        if not (opening.joins_next and place == places[number + 1]):
            continue
        # A pair encloses a word: the one before this place, or the one after it.
        word = bisect_left(word_ends, place)
        start = max(word_ends[word - 1] if word else 0, places[number - 1] if number else 0)
        following = word_ends[word + 1 : word + 2] if place else word_ends[:1]
        end = min([*following, *places[number + 2 : number + 3]], default=place)
        by_before = fit(opening, start) + fit(closing, place)
        by_after = fit(opening, place) + fit(closing, end)
        is_first = not start and opening.offset in inner
        if end > place and (start == place or is_first or by_after > by_before):
            places[number + 1] = end
        else:
            places[number] = start
    return places


def _inner_offsets(source: str) -> range:
    """Those with words on both sides."""
    first, last = _WORD_CHARACTER.search(source), _LAST_WORD_END.search(source)
    return range(first.end(), last.end())


def _gains(ensemble: Ensemble, sentences: Sequence[Lifted]) -> list[dict[int, Gains]]:
    """For each sentence, by its spans' offsets.

    A span belongs where the translation starts to need the source after it.
    """
    vocabulary = ensemble.vocabulary
    sources, targets, offsets_of_each = [], [], []
    for source, spans, translation in sentences:
        whole, target = vocabulary.encode([source, translation])
        inner = _inner_offsets(source)
        fits = len(spans) <= MOST_TO_ALIGN and max(len(whole), len(target)) <= ensemble.max_tokens
        offsets = [span.offset for span in spans if fits and span.offset in inner]
        offsets_of_each.append(offsets)
        if offsets:
            sources += [whole, *vocabulary.encode([source[:offset] for offset in offsets])]
            targets += [target] * (1 + len(offsets))
    scored = zip(targets, token_scores(ensemble, sources, targets), strict=True)
    found: list[dict[int, Gains]] = [{} for _ in sentences]
    for gains, offsets in zip(found, offsets_of_each, strict=True):
        if offsets:
            target, by_whole = next(scored)
            for offset, (_, by_start) in zip(offsets, scored, strict=False):
                gains[offset] = _summed(by_whole - by_start, target, vocabulary)
    return found


def _summed(losses: Tensor, target: list[int], vocabulary: Vocabulary) -> Gains:
    ends = (len(vocabulary.decode(target[: count + 1])) for count in range(len(target)))
    gains = SMALL_LOSS - losses.clamp(0, LARGEST_LOSS)
    return dict(zip(ends, gains.cumsum(0).tolist(), strict=False))


def have_number_words(ensemble: Ensemble, pairs: Sequence[tuple[str, str]]) -> list[bool]:
    """For each source and translation, whether every number that lost its digits is a word.

    No list of number words covers every language, so the model is asked. It has written the number
    if it finds the translation far less likely for a source with another number in that place.
    """
    verdicts = []
    doubtful = {}  # how many words to look for, by the pair's number
    sources, targets = [], []
    for number, (source, translation) in enumerate(pairs):
        rivals = _with_other_numbers(source, translation)
        verdicts.append(not rivals)
        if 0 < len(rivals) <= MOST_WORDS * len(RIVALS):
            target, *encoded = ensemble.vocabulary.encode([translation, source, *rivals])
            if max(map(len, [target, *encoded])) <= ensemble.max_tokens:
                doubtful[number] = len(rivals) // len(RIVALS)
                sources += encoded
                targets += [target] * len(encoded)
    scores = (float(by_token.sum()) for by_token in token_scores(ensemble, sources, targets))
    for number, words in doubtful.items():
        as_given = next(scores)
        for_each_word = [[next(scores) for _ in RIVALS] for _ in range(words)]
        verdicts[number] = all(
            as_given > max(others) and as_given - fmean(others) >= MARGIN
            for others in for_each_word
        )
    return verdicts


def _with_other_numbers(source: str, translation: str) -> list[str]:
    sources = []
    for lost in lost_numbers(source, translation):
        for distance in RIVALS:
            other = (int(lost[0]) + distance - 1) % SPELT_OUT + 1
            sources.append(f"{source[: lost.start()]}{other}{source[lost.end() :]}")
    return sources
