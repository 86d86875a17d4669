"""The difference between rows, its interval, and its verdict.

A measured difference is off for two independent reasons. Another seed gives another score on the
same sentences; that variance is estimated from few runs, so it takes Student's t. And other
sentences would favour the systems differently; that variance comes from a paired bootstrap, and is
well known. The two half-widths add in quadrature, which keeps the level whatever their ratio
(Banerjee 1961). Welch's test does not, with so few runs.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from aiayn.results.record import CHRF, LOG_PPL, SACREBLEU, Record, draws_of
from aiayn.scoring.bootstrap import Draws

# Where seeds are the only noise, false findings come at exactly ALPHA, so it stays clear of 5%.
ALPHA, POWER = 0.045, 0.8
SMALLEST_P = 1e-12
MARGIN, PPL_MARGIN = 0.5, 0.01  # of BLEU and chrF, and as a share of perplexity
MARGINS = {SACREBLEU: MARGIN, CHRF: MARGIN, LOG_PPL: math.log1p(PPL_MARGIN)}
USUAL_SEEDS, MOST_SEEDS = 3, 100

Verdict = Literal["equal", "better", "worse", "undecided"]  # on a row
# On a claim:
SUPPORTED = "supported"
CONTRADICTED = "contradicted"
NEGLIGIBLE = "negligible"
UNDECIDED = "undecided"
CLAIM_VERDICTS = (SUPPORTED, CONTRADICTED, NEGLIGIBLE, UNDECIDED)

Side = Literal["below 0", "above 0", "near 0"]  # where a claim expects a difference
BELOW: Side = "below 0"
ABOVE: Side = "above 0"
NEAR: Side = "near 0"


@dataclass(frozen=True)
class SeedNoise:
    """Of one run's score. All rows are taken to have the same."""

    variance: float = 0.0
    degrees: int = 0  # of freedom; without any, the noise is unknown
    by_sentence: float = 0.0  # the part of `variance` that a bootstrap sees as well

    @classmethod
    def pooled(cls, rows: Iterable[Draws]) -> Self:
        deviations = [row - row.mean(axis=0) for row in rows]
        degrees = sum(len(runs) - 1 for runs in deviations)
        if not degrees:
            return cls()
        real, resampled = np.split(np.vstack(deviations), [1], axis=1)
        by_sentence = ((resampled - real) ** 2).mean(axis=1).sum()
        return cls(float((real**2).sum() / degrees), degrees, float(by_sentence / degrees))


@dataclass(frozen=True)
class Difference:
    value: float
    bootstrap_variance: float
    seeds: SeedNoise
    runs_factor: float  # its variance between seeds, as a multiple of one run's

    @classmethod
    def of(cls, terms: Sequence[tuple[float, Draws]], seeds: SeedNoise) -> Self:
        """A weighted sum of means, such as [(1, ours), (-1, theirs)]."""
        total = np.sum([weight * runs.mean(axis=0) for weight, runs in terms], axis=0)
        factor = sum(weight**2 / len(runs) for weight, runs in terms)
        return cls(float(total[0]), float(total[1:].var(ddof=1)), seeds, factor)

    def __neg__(self) -> Self:
        return replace(self, value=-self.value)

    @property
    def noise_is_known(self) -> bool:
        """From a second seed, or because both sides share their trainings."""
        return bool(self.seeds.degrees) or not self.runs_factor

    def half_width(self, alpha: float = ALPHA) -> float:
        return self._quantile(1 - alpha / 2)

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        return self.value - self.half_width(alpha), self.value + self.half_width(alpha)

    def detectable(self) -> float:
        """About the smallest true difference whose interval leaves out zero four times in five."""
        return self.half_width() + self._quantile(POWER)

    def p_value(self) -> float:
        """The alpha at which the interval just reaches zero."""
        from scipy.optimize import brentq  # slow to import

        def overlap(log_alpha: float) -> float:
            return self.half_width(math.exp(log_alpha)) - abs(self.value)

        if overlap(0) >= 0:
            return 1.0
        if overlap(math.log(SMALLEST_P)) <= 0:
            return SMALLEST_P
        return math.exp(brentq(overlap, math.log(SMALLEST_P), 0))

    @property
    def sentence_variance(self) -> float:
        """What no number of seeds would take away."""
        return max(self.bootstrap_variance - self.runs_factor * self.seeds.by_sentence, 0)

    def _quantile(self, p: float) -> float:
        z = ndtri(p)
        t = stdtrit(self.seeds.degrees or 1, p)
        both = t**2 * self.runs_factor * self.seeds.variance + z**2 * self.sentence_variance
        # Seeds that agree by luck must not make it narrower than the bootstrap's own.
        return math.sqrt(max(both, z**2 * self.bootstrap_variance))


def difference(
    terms: Sequence[tuple[float, Sequence[Record]]], noise: SeedNoise, metric: str, evaluation: str
) -> Difference:
    """A weighted sum of rows' means. Every interval of a difference between runs comes from here.

    `Results.difference` takes the rows by name, and chooses the noise.
    """
    weights = [weight for weight, _ in terms]
    rows = with_shared_trainings([records for _, records in terms])
    by_training = defaultdict[str, float](float)
    for weight, records in zip(weights, rows, strict=True):
        for record in records:
            by_training[record.training["weights_sha256"]] += weight / len(records)
    factor = sum(weight**2 for weight in by_training.values())  # Shared seeds cancel.
    draws = [draws_of(records, metric, evaluation) for records in rows]
    return replace(Difference.of(list(zip(weights, draws, strict=True)), noise), runs_factor=factor)


def with_shared_trainings(rows: Sequence[Sequence[Record]]) -> list[list[Record]]:
    """Rows that share trainings, and differ only in averaging or search, keep just the shared
    ones: another seed on one side would pass for an effect of the search.
    """
    trainings = [_trainings(records) for records in rows]
    kept = []
    for records, own in zip(rows, trainings, strict=True):
        common = own.intersection(*(other for other in trainings if other & own)) or own
        kept.append([one for one in records if one.training["weights_sha256"] in common])
    return kept


def seed_noise(rows: Iterable[Sequence[Record]], metric: str, evaluation: str) -> SeedNoise:
    """From the rows with several seeds. Rows that share their trainings count once."""
    repeated = {_trainings(records): records for records in rows if len(records) > 1}
    return SeedNoise.pooled(draws_of(records, metric, evaluation) for records in repeated.values())


def _trainings(records: Sequence[Record]) -> frozenset[str]:
    return frozenset(record.training["weights_sha256"] for record in records)


def verdict_on(found: Difference, metric: str) -> Verdict:
    """On a row minus another, by the interval alone. gate.py says whether it may be given."""
    if not found.noise_is_known:
        return "undecided"
    low, high = (-found if metric == LOG_PPL else found).interval()
    if -MARGINS[metric] <= low and high <= MARGINS[metric]:
        return "equal"
    if low > 0:
        return "better"
    return "worse" if high < 0 else "undecided"


def seeds_to_decide(found: Difference, metric: str, fewest: int) -> int | None:
    """For each of two rows, if the difference and the seeds' spread stay as they were measured.

    None if it is decided, or if the choice of sentences alone leaves it open.
    """
    if not found.noise_is_known:
        return USUAL_SEEDS
    if verdict_on(found, metric) != "undecided" or not found.runs_factor:
        return None
    for count in range(max(fewest, 2), MOST_SEEDS + 1):
        factor = 2 / count
        seeds = replace(found.seeds, degrees=2 * (count - 1))
        variance = found.sentence_variance + factor * seeds.by_sentence
        if verdict_on(Difference(found.value, variance, seeds, factor), metric) != "undecided":
            return count
    return None


def claim_verdict(found: Difference, expected: Side, margin: float) -> str:
    """On the claim that it lies there. Within the margin, a difference is near zero."""
    if not found.seeds.degrees:
        return UNDECIDED
    low, high = (-found if expected == BELOW else found).interval()
    if -margin < low and high < margin:
        return SUPPORTED if expected == NEAR else NEGLIGIBLE
    if expected == NEAR:
        return CONTRADICTED if high < -margin or low > margin else UNDECIDED
    if low > 0:
        return SUPPORTED
    return CONTRADICTED if high < 0 else UNDECIDED


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them all is at most alpha."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, place in enumerate(np.argsort(p_values)):
        highest = max(highest, (len(p_values) - rank) * p_values[place])
        corrected[place] = min(highest, 1.0)
    return corrected
