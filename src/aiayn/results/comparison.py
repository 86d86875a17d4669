"""One row against another: their scores, the differences with intervals, and the verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from aiayn.experiment.plan import Tuning
from aiayn.results.difference import (
    Difference,
    Verdict,
    difference,
    seed_noise,
    seeds_to_decide,
    verdict_on,
    with_shared_trainings,
)
from aiayn.results.gate import Obstacles
from aiayn.results.record import CHRF, LOG_PPL, SACREBLEU, Record, draws_of

METRICS = {"sacrebleu": SACREBLEU, "chrf": CHRF, "ppl": LOG_PPL}  # by their keys in --json


@dataclass(frozen=True)
class Side:
    name: str  # as the user gave it
    seeds: list[Record]
    tuning: Tuning | None
    changes: dict[str, object]  # from the base

    def score(self, key: str, evaluation: str) -> float:
        """The mean of its seeds, which for perplexity is geometric."""
        mean = float(draws_of(self.seeds, METRICS[key], evaluation)[:, 0].mean())
        return math.exp(mean) if key == "ppl" else mean


@dataclass(frozen=True)
class Figures:
    """For one metric. The fields are keys of --json."""

    row: float
    other: float
    gap: float  # row minus other
    low: float
    high: float
    verdict: Verdict
    seeds_to_decide: int | None  # for each row; None if it is decided, or if seeds cannot help


@dataclass(frozen=True)
class Comparison:
    row: Side
    other: Side
    differences: dict[str, Difference]  # by the keys of METRICS
    figures: dict[str, Figures]
    obstacles: Obstacles


@dataclass(frozen=True)
class Comparisons:
    """Of some rows with one other."""

    each: list[Comparison]
    other: Side  # with all its seeds, of which one comparison may take only some
    evaluation: str
    conditions: str
    source: str | None  # the label of the report that the other side was taken from
    source_differs: dict[str, str]  # how its runs were made, by what differs, such as "threads"

    @property
    def sides(self) -> list[Side]:
        return [self.other, *(one.row for one in self.each)]

    @property
    def obstacles(self) -> Obstacles:
        found: Obstacles = {}
        for one in self.each:
            for reason, records in one.obstacles.items():
                known = found.setdefault(reason, [])
                known += [record for record in records if record not in known]
        return found


def compare_sides(
    row: Side,
    other: Side,
    evaluation: str,
    noise_rows: Sequence[Sequence[Record]],
    obstacles: Obstacles,
) -> Comparison:
    """`noise_rows` are those whose seeds tell of the noise between runs."""
    ours, theirs = with_shared_trainings([row.seeds, other.seeds])
    row = replace(row, seeds=ours)
    other = replace(other, seeds=theirs)
    differences = {}
    figures = {}
    for key, metric in METRICS.items():
        noise = seed_noise(noise_rows, metric, evaluation)
        found = difference([(1, ours), (-1, theirs)], noise, metric, evaluation)
        scores = row.score(key, evaluation), other.score(key, evaluation)
        gap, low, high = found.value, *found.interval()
        if metric == LOG_PPL:  # From logarithms to perplexities.
            gap, low, high = (scores[1] * math.expm1(figure) for figure in (gap, low, high))
        verdict: Verdict = "undecided"
        needed = None
        if not obstacles:
            verdict = verdict_on(found, metric)
            needed = seeds_to_decide(found, metric, fewest=min(len(ours), len(theirs)) + 1)
        differences[key] = found
        figures[key] = Figures(*scores, gap, low, high, verdict, needed)
    return Comparison(row, other, differences, figures, obstacles)
