"""What evaluating a run leaves behind besides its translations."""

from typing import Any, NotRequired, TypedDict

from aiayn.scoring.metrics import Scores
from aiayn.training.record import TrainingRecord

# The evaluations of a run. Table 2 takes the first, and Table 3 the last.
TEST = "test"  # averaged checkpoints, test set
DEV = "dev"  # averaged checkpoints, dev set: the one to tune on; only for Table 2's runs
DEV_LAST = "dev_last"  # last checkpoint, dev set
POOLED = "pooled"  # not one itself: `test` and any further test sets, end to end
# An evaluation's arrays, which have a line for each sentence.
BLEU_COUNTS, CHRF_COUNTS, LOSSES = "bleu", "chrf", "loss"


class Evaluation(TypedDict):
    split: str
    weights_sha256: str
    scores: Scores
    ppl: float | None  # unless every pair is too long to score
    cut: NotRequired[int]  # the outputs that reached the length limit


class Sample(TypedDict):
    source: str
    reference: str
    translation: str


class EvaluationRecord(TypedDict):
    search: dict[str, Any]
    evaluations: dict[str, Evaluation]
    samples: NotRequired[list[Sample]]  # of the project's own sentences, and never a corpus's


def headline(record: EvaluationRecord) -> dict[str, dict[str, float]]:
    """The few figures that DVC shows and compares. A row's test score is not among them."""
    figures = {}
    for name, evaluation in record["evaluations"].items():
        if name.startswith(TEST) and DEV not in record["evaluations"]:
            continue
        figures[name] = {"sacrebleu": round(evaluation["scores"]["sacrebleu"], 2)}
        if evaluation["split"] == "dev" and evaluation["ppl"] is not None:
            figures[name]["ppl"] = round(evaluation["ppl"], 3)
    return figures


def is_of(record: EvaluationRecord, training: TrainingRecord) -> bool:
    """Whether these scores come from this training, and not from an earlier one."""
    return record["evaluations"][DEV_LAST]["weights_sha256"] == training["weights_sha256"]
