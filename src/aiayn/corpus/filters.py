"""Finding the pairs that `data.filters` drops: duplicates, copied sources and unequal lengths.

What is unequal depends on the whole corpus, so one pass notes a few bytes of each pair in a
temporary file, and the pairs are judged from that. Only the hashes for duplicates are held whole.
"""

import hashlib
import math
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from aiayn.corpus.lines import Pair, chunks, pair_size
from aiayn.corpus.settings import FILTERS, Filter

# Why a filter drops a pair, and what to call one such pair and several.
REASONS: dict[Filter, str] = {
    "duplicates": "duplicate",
    "copies": "copied source",
    "length_ratio": "unequal length",
}
_NOUNS: dict[Filter, tuple[str, str]] = {
    "duplicates": ("duplicate", "duplicates"),
    "copies": ("copied source", "copied sources"),
    "length_ratio": ("pair of very unequal length", "pairs of very unequal length"),
}

LEAST_FACTOR = 3  # by which a pair's ratio must differ from the usual one
DEVIATIONS = 5  # The factor is larger where the ratios vary this widely, as those of summaries do.
PADDING = 10  # added to both lengths, since "FAQ" may well be "Häufig gestellte Fragen"
_DEVIATION_PER_MAD = 1.4826  # in a normal distribution
_SAMPLE_PAIRS = 100_000  # for the usual ratio
_BLOCK_PAIRS = 1 << 16
_LONGEST = np.iinfo(np.uint16).max
# `lengths` is (characters and UTF-8 bytes, source and target).
_NOTE = np.dtype([("hash", np.uint64), ("is_copy", np.bool_), ("lengths", np.uint16, (2, 2))])

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]


class FilterRecord(TypedDict):
    kept: int
    dropped: int


@dataclass(frozen=True)
class FaultCounts:
    """The pairs, by the set of filters that would drop them."""

    pairs: Counter[frozenset[Filter]] = field(default_factory=Counter)

    def dropped_by(self, filters: Collection[Filter]) -> int:
        return sum(count for faults, count in self.pairs.items() if faults.intersection(filters))

    def in_turn(self, filters: Collection[Filter]) -> dict[Filter, FilterRecord]:
        """Each filter gets the pairs that those before it have kept."""
        records: dict[Filter, FilterRecord] = {}
        given = self.pairs.total()
        for name in (name for name in FILTERS if name in filters):
            kept = self.pairs.total() - self.dropped_by([*records, name])
            records[name] = {"kept": kept, "dropped": given - kept}
            given = kept
        return records

    def text(self, name: Filter) -> str:
        count = self.dropped_by([name])
        one, several = _NOUNS[name]
        return f"{count:,} {one if count == 1 else several}"

    def summary(self) -> str:
        """A pair with several faults counts for each."""
        *first, last = map(self.text, FILTERS)
        return f"Found {', '.join(first)} and {last}."


def filters_text(pair: str, records: dict[Filter, FilterRecord]) -> str:
    steps = [
        f"{name} dropped {records[name]['dropped']:,} and kept {records[name]['kept']:,}"
        for name in FILTERS
        if name in records
    ]
    return f"The filters on the {pair} training pairs, in turn: {'; '.join(steps)}."


class _LengthRule(NamedTuple):
    """Each field has a line for lengths in characters, and one for lengths in bytes."""

    scales: Floats  # (2, source and target): they bring the usually shorter side up to the other
    limits: Floats  # (2,): of the log of the ratio, after that

    @classmethod
    def usual_in(cls, lengths: NDArray[np.uint16]) -> Self:
        """`lengths` is (pairs, 2, 2). Medians, so that the faulty pairs have no say."""
        ratios = np.median(lengths[..., 1] / lengths[..., 0], axis=0)
        scales = np.maximum(np.stack([ratios, 1 / ratios], axis=-1), 1)
        deviations = _DEVIATION_PER_MAD * np.median(_imbalance(lengths * scales), axis=0)
        return cls(scales, np.maximum(DEVIATIONS * deviations, math.log(LEAST_FACTOR)))

    def broken_by(self, lengths: NDArray[np.uint16]) -> Flags:
        """In both measures. A name in Latin letters upsets the ratio of characters in Chinese,
        and that of bytes in Thai.
        """
        return np.all(_imbalance(lengths * self.scales) > self.limits, axis=-1)


def _imbalance(lengths: NDArray[Any]) -> Floats:
    return np.abs(np.log((lengths[..., 1] + PADDING) / (lengths[..., 0] + PADDING)))


class FaultFinder:
    """Pass the pairs through `noting`, and then ask about them. No side may be blank."""

    def __init__(self, notes: IO[bytes]) -> None:
        self._notes = notes
        self._count = 0

    def noting(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        for chunk in chunks(pairs, pair_size):
            self._notes.write(_notes_on(chunk).tobytes())
            self._count += len(chunk)
            yield from chunk

    def counts(self) -> FaultCounts:
        pairs: Counter[frozenset[Filter]] = Counter()
        for faults in self._faults():
            codes = sum(flags * 2**place for place, flags in enumerate(faults.values()))
            for code, count in enumerate(np.bincount(codes).tolist()):
                names = (name for place, name in enumerate(faults) if code & 2**place)
                pairs[frozenset(names)] += count
        return FaultCounts(+pairs)

    def passes(self, filters: Collection[Filter]) -> bytearray:
        """For each pair, 1 if all these filters keep it."""
        passes = bytearray()
        for faults in self._faults():
            is_dropped = np.any([faults[name] for name in filters], axis=0)
            passes += np.logical_not(is_dropped).tobytes()
        return passes

    def _faults(self) -> Iterator[dict[Filter, Flags]]:
        """Block by block."""
        if not self._count:
            return
        rule = _LengthRule.usual_in(self._sampled_lengths())
        repeated = self._repeated_hashes()
        was_met = np.zeros(len(repeated), np.bool_)
        for notes in self._blocks():
            yield {
                "duplicates": _met_before(notes["hash"], repeated, was_met),
                "copies": notes["is_copy"],
                "length_ratio": rule.broken_by(notes["lengths"]),
            }

    def _sampled_lengths(self) -> NDArray[np.uint16]:
        """From all over the corpus. Copies say nothing of the usual ratio, unless all are."""
        stride = math.ceil(self._count / _SAMPLE_PAIRS)
        sample = np.concatenate([notes[::stride].copy() for notes in self._blocks()])
        others = sample[~sample["is_copy"]]
        return (others if len(others) else sample)["lengths"]

    def _repeated_hashes(self) -> NDArray[np.uint64]:
        """In order. A set of Python's would take eight times the memory."""
        hashes = np.empty(self._count, np.uint64)
        for number, notes in enumerate(self._blocks()):
            hashes[number * _BLOCK_PAIRS :][: len(notes)] = notes["hash"]
        hashes.sort()
        repeats = hashes[1:] == hashes[:-1]
        repeats[1:] &= ~repeats[:-1]  # Once is enough.
        return hashes[1:][repeats]

    def _blocks(self) -> Iterator[NDArray[Any]]:
        self._notes.seek(0)
        while block := self._notes.read(_BLOCK_PAIRS * _NOTE.itemsize):
            yield np.frombuffer(block, _NOTE)


@contextmanager
def finding_faults(scratch: Path | None = None) -> Iterator[FaultFinder]:
    with tempfile.TemporaryFile(dir=scratch) as notes:
        yield FaultFinder(notes)


def _notes_on(pairs: list[Pair]) -> NDArray[Any]:
    encoded = [(source.encode(), target.encode()) for source, target in pairs]
    hashes = (hashlib.blake2b(b"\n".join(pair), digest_size=8).digest() for pair in encoded)
    characters = np.array([len(side) for pair in pairs for side in pair]).reshape(-1, 2)
    sizes = np.array([len(side) for pair in encoded for side in pair]).reshape(-1, 2)
    notes = np.empty(len(pairs), _NOTE)
    notes["hash"] = np.frombuffer(b"".join(hashes), np.uint64)
    notes["is_copy"] = [source == target for source, target in pairs]
    notes["lengths"] = np.minimum(np.stack([characters, sizes], axis=1), _LONGEST)
    return notes


def _met_before(hashes: NDArray[np.uint64], repeated: NDArray[np.uint64], was_met: Flags) -> Flags:
    """In this block or an earlier one. It updates `was_met`, which goes with `repeated`."""
    found = np.zeros(len(hashes), np.bool_)
    if not len(repeated):
        return found
    places = np.searchsorted(repeated, hashes).clip(max=len(repeated) - 1)
    for number in np.flatnonzero(repeated[places] == hashes).tolist():
        found[number] = was_met[places[number]]
        was_met[places[number]] = True
    return found
