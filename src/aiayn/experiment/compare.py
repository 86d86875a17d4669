"""One row minus another, from those two rows' runs alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from aiayn.experiment.results import CHRF, LOG_PPL, SACREBLEU, Run, gap_of, seed_noise_of, shared
from aiayn.scoring.verdict import PPL_MARGIN, Verdict, seeds_to_decide, verdict_on

USUAL_SEEDS = 3  # to advise while the seeds' spread is unknown


@dataclass(frozen=True)
class Difference:
    row: float
    other: float
    gap: float  # row minus other
    low: float
    high: float
    verdict: Verdict
    seeds_to_decide: int | None  # for each row; None if it is decided, or if seeds cannot help


def compare_runs(
    row: Sequence[Run], other: Sequence[Run], evaluation: str, margin: float
) -> dict[str, Difference]:
    """By metric. Each side has one run for each seed, and `margin` is for BLEU and chrF."""
    sides, found = shared([row, other]), {}
    for key, metric in {"sacrebleu": SACREBLEU, "chrf": CHRF, "ppl": LOG_PPL}.items():
        noise = seed_noise_of([row, other], metric, evaluation)
        gap = gap_of(list(zip((1, -1), sides, strict=True)), noise, metric, evaluation)
        means = [sum(r.draws(metric, evaluation)[0, 0] for r in side) / len(side) for side in sides]
        figures, judged, within = [gap.value, *gap.interval()], gap, (-margin, margin)
        if metric == LOG_PPL:  # Lower is better, and the means are geometric.
            judged = replace(gap, value=-gap.value)
            within = -math.log1p(PPL_MARGIN), -math.log1p(-PPL_MARGIN)
            means = [math.exp(mean) for mean in means]
            figures = [means[1] * math.expm1(figure) for figure in figures]
        verdict, needed = verdict_on(judged, within), None
        if verdict == "undecided" and gap.runs_factor and not noise.degrees:
            needed = USUAL_SEEDS
        elif verdict == "undecided":
            needed = seeds_to_decide(judged, within, min(map(len, sides)) + 1)
        (value, low, high), (ours, theirs) = figures, map(float, means)
        found[key] = Difference(ours, theirs, value, low, high, verdict, needed)
    return found
