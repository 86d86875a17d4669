"""A run's score on resampled sets of sentences."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from sacrebleu.significance import estimate_ci

from aiayn.scoring.metrics import sacrebleu_of_each

RESAMPLES = 1_000
_SACREBLEU_SEED = 12345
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


class Comparison(TypedDict):
    half_interval: float  # sacreBLEU ± this is a 95% interval
    p_value: float | None  # of the difference from the first output


def paired_bootstrap(outputs: Sequence[NDArray[np.int64]]) -> list[Comparison]:
    """The test of Koehn (2004), of each output's sacreBLEU against the first's, from their counts.

    It has the resamples and the figures of `sacrebleu --paired-bs`, which holds all its resamples
    in memory at once.
    """
    counts = np.hstack(outputs).astype(np.float64)
    sentences = len(counts)
    generator = np.random.default_rng(_SACREBLEU_SEED)
    sums = [counts.sum(axis=0)]
    for _ in range(RESAMPLES):
        chosen = generator.choice(sentences, sentences)
        sums.append(np.bincount(chosen, minlength=sentences) @ counts)
    first, *others = map(sacrebleu_of_each, np.hsplit(np.array(sums), len(outputs)))
    p_values = [None, *(_p_value(np.abs(other - first)) for other in others)]
    return [
        Comparison(half_interval=float(estimate_ci(scores[1:])[1]), p_value=p_value)
        for scores, p_value in zip([first, *others], p_values, strict=True)
    ]


def _p_value(distances: NDArray[np.float64]) -> float:
    """From the distance of two scores on the real set, and then on the resampled ones."""
    real, resampled = distances[0], distances[1:]
    # SacreBLEU counts the resamples that differ by strictly more, so a tie looks significant.
    if real == 0:
        return 1.0
    return float((np.sum(resampled - resampled.mean() > real) + 1) / (RESAMPLES + 1))
