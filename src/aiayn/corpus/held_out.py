"""Choosing dev and test pairs from training text, in one pass and bounded memory."""

import hashlib
from collections.abc import Iterable, Sequence

from aiayn.base.errors import UserError
from aiayn.corpus.lines import Pair

LARGEST_SHARE = 10  # A split takes at most one pair in so many.


def hold_out(
    pairs: Iterable[Pair], splits: Sequence[str], size: int, seed: int
) -> dict[str, list[Pair]]:
    """The pairs whose sources have the lowest seeded hashes, one pair for each source.

    The choice therefore depends little on the corpus's order, or on pairs that are added later.
    """
    enough, salt = LARGEST_SHARE * size, f"{seed} "
    lowest: dict[bytes, Pair] = {}
    for pair in pairs:
        lowest.setdefault(hashlib.blake2b((salt + pair[0]).encode(), digest_size=8).digest(), pair)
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
