"""A run's score on resampled sets of sentences."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1_000
# (seeds, 1 + RESAMPLES): each run's score on the real set, and then on the resampled ones.
Draws = NDArray[np.float64]


def draws(runs: Iterable[NDArray[Any]], score: Callable[[Any], NDArray[np.float64]]) -> Draws:
    """Each run has a line for each sentence, and `score` takes a line of sums for each set.

    Sets of one size are always resampled alike, so any two systems' draws are paired.
    """
    return np.array([score(_weights(len(run)) @ run) for run in runs])


@cache
def _weights(sentences: int) -> NDArray[np.float64]:
    even = np.full(sentences, 1 / sentences)
    resampled = np.random.default_rng(0).multinomial(sentences, even, RESAMPLES)
    return np.vstack([np.ones(sentences), resampled])


def bootstrap_interval(system: Draws) -> tuple[float, float]:
    """95%, of the mean of these runs, for the choice of sentences alone."""
    low, high = np.quantile(system.mean(axis=0)[1:], [0.025, 0.975])
    return float(low), float(high)
