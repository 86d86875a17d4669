"""Exact match and word error rate, as transliteration and pronunciation are scored."""

from collections.abc import Sequence

Words = Sequence[str]


def exact_match(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """The percentage of outputs that equal their line in one of the references."""
    rows = zip(outputs, *references, strict=True)
    return 100 * sum(output in right for output, *right in rows) / max(len(outputs), 1)


def word_error_rate(outputs: Sequence[Words], references: Sequence[Sequence[Words]]) -> float:
    """Edits for each 100 reference words. Each output counts against its nearest reference."""
    nearest = [
        min((edit_distance(output, one), len(one)) for one in right)
        for output, *right in zip(outputs, *references, strict=True)
    ]
    return 100 * sum(edits for edits, _ in nearest) / max(sum(words for _, words in nearest), 1)


def edit_distance(a: Words, b: Words) -> int:
    """Levenshtein's, by the bit-parallel method of Myers (1999).

    A column of the table is held as two integers, whose bits mark where it rises and falls.
    """
    places: dict[str, int] = {}
    for place, word in enumerate(a):
        places[word] = places.get(word, 0) | 1 << place
    column = (1 << len(a)) - 1
    rises, falls = column, 0
    for word in b:
        matches = places.get(word, 0) | falls
        same_as_diagonal = (((matches & rises) + rises) ^ rises) | matches
        rises_across = (falls | ~(same_as_diagonal | rises)) << 1 | 1
        falls_across = (rises & same_as_diagonal) << 1
        rises = (falls_across | ~(same_as_diagonal | rises_across)) & column
        falls = rises_across & same_as_diagonal & column
    return len(b) + rises.bit_count() - falls.bit_count()
