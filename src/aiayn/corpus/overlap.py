"""What training text gives away of the dev and test sets."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from aiayn.corpus.lines import Pair

LEAKING = "with a dev or test source"  # why a training pair is dropped


class _Ignored(dict[int, int | None]):
    """A table for `str.translate`, which fills as characters are met."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        self[code] = None if category[0] in "PZ" or category == "Cf" else code
        return self[code]


# A grave accent is typed for an apostrophe, and Turkish has other cases for i than `casefold`.
_IGNORED = _Ignored(str.maketrans({"`": None, "ı": ord("i"), "\N{COMBINING DOT ABOVE}": None}))


def folded(text: str) -> str:
    """Equal for sentences that differ only in case, punctuation and spaces."""
    return unicodedata.normalize("NFKC", text).casefold().translate(_IGNORED) or text


def without_sources(
    pairs: Iterable[Pair], sets: Mapping[str, list[Pair]], dropped: Counter[str]
) -> Iterator[Pair]:
    """Leave out the pairs whose source is in any of the `sets`."""
    sources = {folded(source) for evaluated in sets.values() for source, _ in evaluated}
    for pair in pairs:
        if folded(pair[0]) in sources:
            dropped[LEAKING] += 1
        else:
            yield pair


class Overlap:
    """Counts what the training pairs share with the `sets`, and those that copy their source."""

    def __init__(self, sets: Mapping[str, list[Pair]]) -> None:
        self.copies = 0
        self.pairs = dict.fromkeys(sets, 0)
        self.sources: dict[str, set[str]] = {split: set() for split in sets}
        self._targets: dict[str, dict[str, set[str]]] = {}  # by source, and then by split
        for split, pairs in sets.items():
            for source, target in pairs:
                by_split = self._targets.setdefault(folded(source), {})
                by_split.setdefault(split, set()).add(folded(target))

    def counting(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        for source, target in pairs:
            self.copies += source == target
            self._count(folded(source), target)
            yield source, target

    def _count(self, source: str, target: str) -> None:
        for split, targets in self._targets.get(source, {}).items():
            if folded(target) in targets:
                self.pairs[split] += 1
            else:
                self.sources[split].add(source)
