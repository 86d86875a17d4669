"""A split as token ids on disk, read through a memory map.

`<split>.tokens` holds each pair's source and then its target, both ending in EOS.
`<split>.lengths.npy` holds their lengths, shape (pairs, 2).
"""

import math
from array import array
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiayn.base.errors import UserError
from aiayn.base.files import atomic_file
from aiayn.base.progress import Progress, warn
from aiayn.data.vocabulary import EOS, Vocabulary

Integers = NDArray[np.int64]
PAIRS_AT_ONCE = 10_000
MAX_SCORED_TOKENS = 4_096  # on a side; no sentence is this long, and attention is quadratic


class Side(NamedTuple):
    """Some sentences of one language, end to end."""

    tokens: Integers  # (sum of lengths,)
    lengths: Integers  # (sentences,)


class EncodedSplit:
    def __init__(self, folder: Path, split: str, vocab_size: int) -> None:
        self.vocab_size = vocab_size
        self.lengths = np.load(folder / f"{split}.lengths.npy").astype(np.int64)
        self._starts = (self.lengths.cumsum() - self.lengths.ravel()).reshape(-1, 2)
        self._tokens = np.memmap(folder / f"{split}.tokens", _token_type(vocab_size), mode="r")

    def take(self, pairs: Integers) -> tuple[Side, Side]:
        """The source and the target sentences of the pairs with these numbers."""
        return self._take_side(pairs, 0), self._take_side(pairs, 1)

    def _take_side(self, pairs: Integers, side: int) -> Side:
        lengths = self.lengths[pairs, side]
        shifts = self._starts[pairs, side] - (lengths.cumsum() - lengths)
        places = np.arange(lengths.sum()) + shifts.repeat(lengths)
        return Side(np.asarray(self._tokens[places], dtype=np.int64), lengths)


def encode_split(
    pairs: Iterable[tuple[str, str]],
    vocabulary: Vocabulary,
    folder: Path,
    split: str,
    max_length: int | None = None,
) -> tuple[Integers, int]:
    """Write one split. Return its lengths, and how many pairs had a side over `max_length`."""
    lengths = array("i")
    too_long = 0
    rest = iter(pairs)
    with (
        atomic_file(folder / f"{split}.tokens") as file,
        Progress(f"encoding {split}", "pairs") as progress,
    ):
        while chunk := list(islice(rest, PAIRS_AT_ONCE)):
            sources, targets = (vocabulary.encode(side) for side in zip(*chunk, strict=True))
            tokens: list[int] = []
            for source, target in zip(sources, targets, strict=True):
                if max_length is not None and max(len(source), len(target)) > max_length:
                    too_long += 1
                    continue
                tokens += [*source, EOS, *target, EOS]
                lengths.extend((len(source) + 1, len(target) + 1))
            file.write(np.array(tokens, _token_type(len(vocabulary))).tobytes())
            progress.advance(len(chunk))
    table = np.asarray(lengths).reshape(-1, 2)
    with atomic_file(folder / f"{split}.lengths.npy") as file:
        np.save(file, table)
    return table.astype(np.int64), too_long


def _token_type(vocab_size: int) -> str:
    return "<u2" if vocab_size <= 1 << 16 else "<u4"


def reencode(folder: Path, vocabulary: Vocabulary, max_length: int, out: Path) -> None:
    """For fine-tuning. Any vocabulary spells any text, so the tokens in `folder` lose none."""
    for split in ("train", "dev"):
        text = decoded_pairs(folder, split)
        lengths, too_long = encode_split(text, vocabulary, out, split, max_length)
        problem = f"{too_long:,} {split} pair(s) are too long for the model of train.init_from"
        if not len(lengths):
            raise UserError(f"All {problem}. Give each sentence a line of its own.")
        if too_long:
            warn(f"{problem}, and are left out.")


def decoded_pairs(folder: Path, split: str, most: int | None = None) -> Iterator[tuple[str, str]]:
    """All of a split, or `most` pairs that are spread evenly over it."""
    vocabulary = Vocabulary.load(folder)
    encoded = EncodedSplit(folder, split, len(vocabulary))
    count = len(encoded.lengths)
    for number in range(0, count, math.ceil(count / most) if most else 1):
        source, target = (side.tokens[:-1].tolist() for side in encoded.take(np.array([number])))
        yield vocabulary.decode(source), vocabulary.decode(target)
