"""Whether one system is better than another, and if that is open, what would settle it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from aiayn.scoring.noise import ALPHA, Gap

Verdict = Literal["equal", "better", "worse", "undecided"]
VERDICTS = SUPPORTED, CONTRADICTED, NEGLIGIBLE, UNDECIDED = (
    "supported",
    "contradicted",
    "negligible",
    "undecided",
)
MARGIN, PPL_MARGIN = 0.5, 0.01  # of BLEU and chrF, and as a share of perplexity
LOG_PPL_MARGIN = math.log1p(PPL_MARGIN)
MOST_SEEDS = 100
LEAST_BLEU = 5  # Models that have learnt next to nothing are all alike, which shows nothing.


def verdict_on(gap: Gap, margin: tuple[float, float]) -> Verdict:
    """Higher is better. Without a second seed the noise is unknown, unless the seeds cancel."""
    if gap.runs_factor and not gap.seeds.degrees:
        return "undecided"
    low, high = gap.interval()
    if margin[0] <= low and high <= margin[1]:
        return "equal"
    return "better" if low > 0 else "worse" if high < 0 else "undecided"


def seeds_to_decide(gap: Gap, margin: tuple[float, float], fewest: int) -> int | None:
    """For each of two systems, if the gap and the seeds' spread stay as they were measured.

    None if no number would do, since the choice of sentences alone leaves it open.
    """
    by_sentence = gap.seeds.by_sentence
    sentences = max(gap.bootstrap_variance - gap.runs_factor * by_sentence, 0)
    for count in range(max(fewest, 2), MOST_SEEDS + 1) if gap.runs_factor else ():
        factor, seeds = 2 / count, replace(gap.seeds, degrees=2 * (count - 1))
        expected = Gap(gap.value, sentences + factor * by_sentence, seeds, factor)
        if verdict_on(expected, margin) != "undecided":
            return count
    return None


def claim_verdict(gaps: Sequence[Gap], margin: float, equal: bool = False) -> str:
    """On the claim that all these gaps are above zero, or if `equal` that they are negligible.

    Support needs every gap, and so no correction. One gap is enough to contradict, so they share
    the chance of doing so falsely.
    """
    if not all(gap.seeds.degrees for gap in gaps):
        return UNDECIDED
    intervals = [gap.interval() for gap in gaps]
    if all(-margin < low and high < margin for low, high in intervals):
        return SUPPORTED if equal else NEGLIGIBLE
    if not equal and all(low > 0 for low, _ in intervals):
        return SUPPORTED
    least, most = (-margin, margin) if equal else (0, math.inf)
    wide = (gap.interval(ALPHA / len(gaps)) for gap in gaps)
    return CONTRADICTED if any(high < least or low > most for low, high in wide) else UNDECIDED
