"""How far a gap between systems can be trusted, given both the seeds and the test sentences.

A measured gap is off for two independent reasons. Another seed gives another score on the same
sentences; that variance is estimated from few runs, so it takes Student's t. And other sentences
would favour the systems differently; that variance comes from a paired bootstrap, and is well
known. The two half-widths add in quadrature, which keeps the level whatever their ratio
(Banerjee 1961). Welch's test does not, with so few runs.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from aiayn.scoring.bootstrap import Draws

# Where seeds are the only noise, false findings come at exactly ALPHA, so it stays clear of 5%.
ALPHA, POWER = 0.045, 0.8


@dataclass(frozen=True)
class SeedNoise:
    """Of one run's score. All systems are taken to have the same."""

    variance: float = 0.0
    degrees: int = 0  # of freedom; without any, the noise is unknown
    by_sentence: float = 0.0  # the part of `variance` that a bootstrap sees as well

    @classmethod
    def pooled(cls, systems: Iterable[Draws]) -> Self:
        deviations = [system - system.mean(axis=0) for system in systems]
        if not (degrees := sum(len(runs) - 1 for runs in deviations)):
            return cls()
        real, resampled = np.split(np.vstack(deviations), [1], axis=1)
        by_sentence = ((resampled - real) ** 2).mean(axis=1).sum()
        return cls(float((real**2).sum() / degrees), degrees, float(by_sentence / degrees))


@dataclass(frozen=True)
class Gap:
    value: float
    bootstrap_variance: float
    seeds: SeedNoise
    runs_factor: float  # the gap's seed variance, as a multiple of one run's

    @classmethod
    def of(cls, terms: Sequence[tuple[float, Draws]], seeds: SeedNoise) -> Self:
        """A weighted sum of systems' means, such as [(1, ours), (-1, theirs)]."""
        total = np.sum([weight * system.mean(axis=0) for weight, system in terms], axis=0)
        factor = sum(weight**2 / len(system) for weight, system in terms)
        return cls(float(total[0]), float(total[1:].var(ddof=1)), seeds, factor)

    def half_width(self, alpha: float = ALPHA) -> float:
        return self._quantile(1 - alpha / 2)

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        return self.value - self.half_width(alpha), self.value + self.half_width(alpha)

    def detectable(self) -> float:
        """About the smallest true gap whose interval leaves out zero four times in five."""
        return self.half_width() + self._quantile(POWER)

    def p_value(self) -> float:
        """The alpha at which the interval just reaches zero."""
        low, high = 1e-12, 1.0
        for _ in range(40):
            middle = math.sqrt(low * high)
            clear = self.half_width(middle) < abs(self.value)
            low, high = (low, middle) if clear else (middle, high)
        return high

    def _quantile(self, p: float) -> float:
        z, t = ndtri(p), stdtrit(self.seeds.degrees or 1, p)
        seeds = self.runs_factor * self.seeds.variance
        sentences = max(self.bootstrap_variance - self.runs_factor * self.seeds.by_sentence, 0)
        # Seeds that agree by luck must not make it narrower than the bootstrap's own.
        return math.sqrt(max(t**2 * seeds + z**2 * sentences, z**2 * self.bootstrap_variance))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them all is at most alpha."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(np.argsort(p_values)):
        highest = max(highest, (len(p_values) - rank) * p_values[place])
        corrected[place] = min(highest, 1.0)
    return corrected
