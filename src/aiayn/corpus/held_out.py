"""Dev and test sets out of training text: drawing them, and finding them again by their hashes.

Also what training text gives away of those sets. Each takes one pass and bounded memory.
"""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import locate, read_json
from aiayn.base.progress import warn
from aiayn.corpus.lines import Pair
from aiayn.corpus.settings import CorpusSettings

LARGEST_SHARE = 10  # A split takes at most one pair in so many.
LEAKING = "with a dev or test source"  # why a training pair is dropped
LEAKING_TARGET = "with a dev or test target"  # why an extra pair may be
SHORTEST_GIVEN_AWAY = 20  # bytes of a target. A shorter one, such as "Yes.", is in any text.
DRAW_ANEW = "To draw new sets, whose scores do not compare with the old, change data.split_seed."

Sets = dict[str, list[Pair]]  # by split
Hashes = dict[str, list[str]]  # the same, with "<hash of the source> <hash of the target>"


def draw(pairs: Iterable[Pair], splits: Sequence[str], size: int, seed: int) -> Sets:
    """The pairs whose sources have the lowest seeded hashes, one pair for each source."""
    enough = LARGEST_SHARE * size
    lowest: dict[str, Pair] = {}
    for pair in pairs:
        lowest.setdefault(_hash(f"{seed} {pair[0]}"), pair)
        if len(lowest) > 2 * enough:
            lowest = dict(sorted(lowest.items())[:enough])
    if len(lowest) <= len(splits):
        raise UserError(
            f"The training text has {len(lowest)} different source sentence(s), too few to hold "
            "any out. Check data.train_files, or name data.dev_files and data.test_files."
        )
    size = max(min(size, len(lowest) // LARGEST_SHARE), 1)
    chosen = [lowest[key] for key in sorted(lowest)[: size * len(splits)]]
    return {split: chosen[number :: len(splits)] for number, split in enumerate(splits)}


def hashes_file(pair: str, settings: CorpusSettings) -> Path:
    """Within the project. Each seed and size has its own, which is never drawn again."""
    return paths.HELD_OUT / pair / f"seed-{settings.split_seed}-size-{settings.held_out}.json"


def hashes_of(sets: Sets) -> Hashes:
    return {split: list(map(_pair_hash, pairs)) for split, pairs in sets.items()}


def read_hashes(pair: str, settings: CorpusSettings) -> Hashes:
    """Empty until the sets have been drawn."""
    try:
        path = locate(str(hashes_file(pair, settings)))
    except UserError:
        return {}
    hashes = read_json(path)
    if not (isinstance(hashes, dict) and all(map(_are_hashes, hashes.values()))):
        raise UserError(f"{path} is damaged. Restore it from git.")
    return hashes


def outside(pairs: Iterable[Pair], hashes: Hashes) -> Iterable[Pair]:
    """The pairs whose source is in none of these sets."""
    taken = {line.split()[0] for lines in hashes.values() for line in lines}
    return (pair for pair in pairs if _hash(pair[0]) not in taken) if taken else pairs


def find(pairs: Iterable[Pair], hashes: Hashes, where: Path) -> Sets:
    """The pairs with these hashes, from the file `where`. One whose target was edited stays."""
    wanted = dict(line.split() for lines in hashes.values() for line in lines)
    found: dict[str, Pair] = {}
    for pair in pairs:
        source = _hash(pair[0])
        if source in wanted and (source not in found or _hash(pair[1]) == wanted[source]):
            found[source] = pair
    sets: Sets = {}
    for split, lines in hashes.items():
        sources = (line.split()[0] for line in lines)
        sets[split] = [found[source] for source in sources if source in found]
        _report_losses(split, lines, sets[split], where)
    return sets


def _report_losses(split: str, lines: list[str], found: list[Pair], where: Path) -> None:
    gone = len(lines) - len(found)
    edited = len(set(map(_pair_hash, found)) - set(lines))
    problem = f"Of the {len(lines):,} {split} pairs that {where} fixes, data.train_files has lost"
    if gone > len(found):
        raise UserError(f"{problem} {gone:,}. Put that text back. {DRAW_ANEW}")
    if gone or edited:
        warn(
            f"{problem} {gone:,}, and has another target for {edited:,}. Until they are put back, "
            "scores do not compare with earlier ones."
        )


def _are_hashes(lines: object) -> bool:
    if not isinstance(lines, list):
        return False
    return all(re.fullmatch("[0-9a-f]{16} [0-9a-f]{16}", str(line)) for line in lines)


def _pair_hash(pair: Pair) -> str:
    return " ".join(map(_hash, pair))


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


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


def without_targets(
    pairs: Iterable[Pair], sets: Mapping[str, list[Pair]], dropped: Counter[str]
) -> Iterator[Pair]:
    """The same by targets. Back-translating a reference gives it a source that no set has."""
    targets = {folded(target) for evaluated in sets.values() for _, target in evaluated}
    sentences = {target for target in targets if len(target.encode()) >= SHORTEST_GIVEN_AWAY}
    for pair in pairs:
        if folded(pair[1]) in sentences:
            dropped[LEAKING_TARGET] += 1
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
            key = folded(source)
            for split, targets in self._targets.get(key, {}).items():
                if folded(target) in targets:
                    self.pairs[split] += 1
                else:
                    self.sources[split].add(key)
            yield source, target
