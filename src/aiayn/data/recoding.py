"""Encoded text in another vocabulary, for a row that fine-tunes a model of its own."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aiayn.base.errors import UserError
from aiayn.base.progress import warn
from aiayn.data.encoded import EncodedSplit, encode_split
from aiayn.data.vocabulary import Vocabulary


def recode(folder: Path, vocabulary: Vocabulary, max_length: int, out: Path) -> None:
    """Any vocabulary spells any text, so the tokens in `folder` give theirs back whole."""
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
