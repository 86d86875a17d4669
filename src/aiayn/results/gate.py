"""The gate before every verdict: what makes it unfair to judge rows, whatever their scores say.

Figures and intervals are shown all the same. report/fairness.py has the reasons in words.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from aiayn.results.record import Record, mean_score
from aiayn.training.checkpoints import is_out_of_patience
from aiayn.training.record import LEAST_BLEU

# A run has not converged if the end of its training still lowered its dev perplexity by over 10%.
MOST_FALL = 0.1
# That end is the last fifth of its steps. But a rate that falls to zero flattens any curve, however
# early the run stops, so the end reaches back until it holds a twentieth of the summed learning
# rate. A larger share would hold against a run what the falling rate itself gains.
LAST_STEPS, LAST_RATES = 0.2, 0.05
EQUAL_SIZE = 0.15  # Two architectures' parameters or FLOPs count as equal within this share.

# The reasons for which a verdict is withheld, as CSV files and --json give them.
NOT_CONVERGED = "not converged"
TOO_FEW_VALIDATIONS = "too few validations"
LEARNT_NOTHING = "learnt next to nothing"
MIXED_PRECISIONS = "mixed precisions"

Obstacles = dict[str, list[Record]]  # the runs that each reason holds for


def obstacles(rows: Iterable[Sequence[Record]], at_a_budget: Collection[str] = ()) -> Obstacles:
    """To a verdict among these rows, each with all its seeds. Without any, it may be given.

    The rows named in `at_a_budget` ask who is ahead at that cost, and need not have converged.
    """
    rows = [seeds for seeds in rows if seeds]
    records = [record for seeds in rows for record in seeds]
    unconverged = [one for one in records if not (one.row in at_a_budget or has_converged(one))]
    untrained = [seeds for seeds in rows if mean_score(seeds, "sacrebleu") < LEAST_BLEU]
    # Records of several projects can be copied together, and each has settled its own `auto`.
    in_auto = [record for record in records if record.auto_precision]
    is_mixed = len({record.auto_precision for record in in_auto}) > 1
    found = {
        NOT_CONVERGED: [record for record in unconverged if late_fall(record) is not None],
        TOO_FEW_VALIDATIONS: [record for record in unconverged if late_fall(record) is None],
        LEARNT_NOTHING: [record for seeds in untrained for record in seeds],
        MIXED_PRECISIONS: in_auto if is_mixed else [],
    }
    return {reason: runs for reason, runs in found.items() if runs}


def has_converged(record: Record) -> bool:
    fall = late_fall(record)
    return fall is not None and fall <= MOST_FALL


def late_fall(record: Record) -> float | None:
    """The share by which the end of its training lowered its best dev perplexity.

    None if no validation came before that end.
    """
    if is_out_of_patience(record.run.training.train, record.training["curve"]):
        return 0
    steps = list(record.dev_perplexities)
    start = start_of_end(record)
    if steps[0] > start:
        return None
    best_so_far = np.log(np.fmin.accumulate(list(record.dev_perplexities.values())))
    return float(-np.expm1(best_so_far[-1] - np.interp(start, steps, best_so_far)))


def start_of_end(record: Record) -> int:
    """The step from which `late_fall` is measured."""
    curve = record.training["curve"]
    steps = np.array([0, *(point["step"] for point in curve)])
    rates = np.array([point["learning_rate"] for point in curve])
    summed = np.cumsum([0, *(np.diff(steps) * rates)])
    by_steps = (1 - LAST_STEPS) * steps[-1]
    by_rates = np.interp((1 - LAST_RATES) * summed[-1], summed, steps)
    return round(min(by_steps, by_rates))
