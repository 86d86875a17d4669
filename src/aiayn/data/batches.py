"""Batches by token count, from sentences of similar length (section 5.1).

A batch is an array of pair numbers. `lengths` is (pairs, 2): source and target, EOS included.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import TypeVar

import numpy as np

from aiayn.data.encoded import Integers

T = TypeVar("T")

# Lengths are blurred by this share before sorting. A batch of exactly equal lengths teaches that
# every sentence ends at one position, and would hold the same sentences in every epoch.
LENGTH_BLUR = 0.1


def cut_by_tokens(lengths: Integers, order: Integers, max_tokens: int) -> list[Integers]:
    """Cut `order` into runs with at most `max_tokens` on each side; a longer pair stands alone."""
    totals = [np.concatenate([[0], lengths[order, side].cumsum()]) for side in (0, 1)]
    batches = []
    start = 0
    while start < len(order):
        fits = min(int(t.searchsorted(t[start] + max_tokens, side="right")) - 1 for t in totals)
        end = max(fits, start + 1)
        batches.append(order[start:end])
        start = end
    return batches


def sorted_batches(lengths: Integers, max_tokens: int) -> list[Integers]:
    """Every pair once, shortest first."""
    return cut_by_tokens(lengths, lengths.max(axis=1).argsort(kind="stable"), max_tokens)


def epoch_batches(lengths: Integers, max_tokens: int, seed: int, epoch: int) -> list[Integers]:
    """Every pair once, in an order that depends on the seed and the epoch alone."""
    rng = np.random.default_rng([seed, epoch])
    blurred = lengths.max(axis=1) * rng.uniform(1 - LENGTH_BLUR, 1 + LENGTH_BLUR, len(lengths))
    batches = cut_by_tokens(lengths, blurred.argsort(kind="stable"), max_tokens)
    return [batches[number] for number in rng.permutation(len(batches))]


def batch_stream(
    lengths: Integers, max_tokens: int, seed: int, pairs_seen: int = 0
) -> Iterator[Integers]:
    """Epoch after epoch without end, starting after the first `pairs_seen` pairs."""
    first_epoch, skip = divmod(pairs_seen, len(lengths))
    for epoch in count(first_epoch):
        for batch in epoch_batches(lengths, max_tokens, seed, epoch):
            if skip > 0:
                skip -= len(batch)
            else:
                yield batch


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """An endless stream, whose next item is made in another thread while this one is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(items.__next__)
        while True:
            ready = coming.result()
            coming = pool.submit(items.__next__)
            yield ready
