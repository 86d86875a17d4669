"""Whether a translation has, as a word, a small number that its source has in digits.

No list of number words covers every language, so the model is asked. It has written the number
if it finds the translation far less likely for a source with another number in that place.
"""

from collections.abc import Sequence
from statistics import fmean

from aiayn.data.numerals import SPELT_OUT, lost_numbers
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.likelihood import token_scores

RIVALS = (-1, 1, 5)  # the other numbers, as distances from the source's
MARGIN = 3.5  # nats, over their mean
MOST_WORDS = 8  # in a sentence. Each has the translation scored again for each rival.


def have_number_words(ensemble: Ensemble, pairs: Sequence[tuple[str, str]]) -> list[bool]:
    """For each source and translation, whether every number that lost its digits is a word."""
    verdicts, doubtful = list[bool](), dict[int, int]()
    sources, targets = list[list[int]](), list[list[int]]()
    for number, (source, translation) in enumerate(pairs):
        rivals = _with_other_numbers(source, translation)
        verdicts.append(not rivals)
        if 0 < len(rivals) <= MOST_WORDS * len(RIVALS):
            target, *encoded = ensemble.vocabulary.encode([translation, source, *rivals])
            if max(map(len, [target, *encoded])) <= ensemble.max_pieces:
                doubtful[number] = len(rivals) // len(RIVALS)
                sources += encoded
                targets += [target] * len(encoded)
    scores = (float(by_token.sum()) for by_token in token_scores(ensemble, sources, targets))
    for number, words in doubtful.items():
        own = next(scores)
        for_each_word = [[next(scores) for _ in RIVALS] for _ in range(words)]
        verdicts[number] = all(
            own > max(others) and own - fmean(others) >= MARGIN for others in for_each_word
        )
    return verdicts


def _with_other_numbers(source: str, translation: str) -> list[str]:
    sources = []
    for lost in lost_numbers(source, translation):
        for distance in RIVALS:
            other = (int(lost[0]) + distance - 1) % SPELT_OUT + 1
            sources.append(f"{source[: lost.start()]}{other}{source[lost.end() :]}")
    return sources
