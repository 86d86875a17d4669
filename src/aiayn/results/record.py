"""The records: what evaluation writes, and every table, comparison and summary reads.

A record holds the settings that it was made with, and no path under work/. Its place in a table
is not among them: that comes from the plan.
"""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from aiayn.corpus.prepare import CorpusRecord
from aiayn.data.prepare import EncodingRecord
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.plan import RUNS, Plan, Run, StudyInputs
from aiayn.scoring.bootstrap import Draws, draws
from aiayn.scoring.metrics import Scores, chrf_of_each, paper_bleu, sacrebleu_of_each
from aiayn.training.checkpoints import is_out_of_patience
from aiayn.training.record import TrainingRecord

# The evaluations of a run. Table 2 takes the first, and Table 3 the last.
TEST = "test"  # the run's model, on the test set
DEV = "dev"  # the run's model, on the dev set: the one to tune on; only for Table 2's runs
DEV_LAST = "dev_last"  # its last checkpoint, on the dev set
POOLED = "pooled"  # not one itself: `test` and any further test sets, end to end
# An evaluation's arrays, which have a line for each sentence.
BLEU_COUNTS, CHRF_COUNTS, LOSSES = "bleu", "chrf", "loss"
# The metrics that have an interval, each with its array and its score from that array's sums.
SACREBLEU, CHRF, LOG_PPL = "sacreBLEU", "chrF", "ln PPL"
FROM_SUMS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    SACREBLEU: (BLEU_COUNTS, sacrebleu_of_each),
    CHRF: (CHRF_COUNTS, chrf_of_each),
    LOG_PPL: (LOSSES, lambda sums: sums[:, 0] / sums[:, 1]),
}
# A run has not converged if its dev perplexity fell by over 1% in the last fifth of its steps.
STILL_FALLING, LAST_SHARE = 0.01, 0.2


@dataclass(frozen=True)
class Evaluation:
    split: str
    weights_sha256: str
    scores: Scores
    ppl: float | None  # unless every pair is too long to score
    cut: int | None  # the outputs that reached the length limit; None if they were not counted


class Sample(TypedDict):
    source: str
    reference: str
    translation: str


@dataclass(frozen=True)
class Scored:
    """What a run's record and an ensemble's share."""

    name: str
    row: str
    pair: str
    evaluations: dict[str, Evaluation]
    samples: list[Sample]  # of the project's own sentences, and never a corpus's
    sentences: bytes = field(repr=False)  # an .npz file, with each sentence's share in the scores

    @property
    def tests(self) -> list[str]:
        return [name for name in self.evaluations if name.startswith(TEST)]

    def has(self, evaluation: str) -> bool:
        return evaluation == POOLED or evaluation in self.evaluations

    def score(self, key: str, evaluation: str = DEV_LAST) -> float:
        """`key` is one of `Scores`, `ppl`, or `paper_bleu` for the paper's kind of BLEU."""
        found = self.evaluations[evaluation]
        if key == "ppl":
            return np.nan if found.ppl is None else found.ppl
        if key == "paper_bleu":
            return paper_bleu(found.scores, language=self.pair.split("-")[1])
        return dict[str, Any](found.scores)[key]

    def array(self, evaluation: str, kind: str) -> NDArray[np.float64]:
        names = self.tests if evaluation == POOLED else [evaluation]
        with np.load(io.BytesIO(self.sentences)) as arrays:
            return np.concatenate([arrays[f"{name}.{kind}"] for name in names], dtype=np.float64)

    def draws(self, metric: str, evaluation: str) -> Draws:
        if (metric, evaluation) not in self._draws:
            kind, score = FROM_SUMS[metric]
            self._draws[metric, evaluation] = draws([self.array(evaluation, kind)], score)
        return self._draws[metric, evaluation]

    @cached_property
    def _draws(self) -> dict[tuple[str, str], Draws]:
        return {}


@dataclass(frozen=True)
class Record(Scored):
    """Of one run."""

    run: Run
    code: str  # `Plan.code`, when it was made
    corpus: CorpusRecord
    encoding: EncodingRecord
    training: TrainingRecord
    averaged_steps: list[int]  # the checkpoints that make its model

    @property
    def dev_perplexities(self) -> dict[int, float]:
        """By step."""
        return {p["step"]: p["dev_ppl"] for p in self.training["curve"] if "dev_ppl" in p}

    @property
    def auto_precision(self) -> str | None:
        """What `precision: auto` stood for, if it has that."""
        is_auto = self.run.training.train.precision == "auto"
        return self.training["runtime"]["precision"] if is_auto else None

    @property
    def late_fall(self) -> float:
        """The share by which the last fifth of its steps lowered its best dev perplexity."""
        ppl = self.dev_perplexities
        late = (1 - LAST_SHARE) * self.training["step"]
        earlier = [value for step, value in ppl.items() if step <= late]
        if not earlier or is_out_of_patience(self.run.training.train, self.training["curve"]):
            return 0
        return 1 - min(ppl.values()) / min(earlier)

    @property
    def has_converged(self) -> bool:
        return self.late_fall <= STILL_FALLING

    def metrics(self) -> dict[str, dict[str, float]]:
        """The few figures that DVC shows. Outside Table 2 it gets no test score to tune on."""
        shown = self.evaluations if DEV in self.evaluations else [DEV_LAST]
        figures = {}
        for name in shown:
            evaluation = self.evaluations[name]
            figures[name] = {"sacrebleu": round(evaluation.scores["sacrebleu"], 2)}
            if evaluation.split == "dev" and evaluation.ppl is not None:
                figures[name]["ppl"] = round(evaluation.ppl, 3)
        return figures


@dataclass(frozen=True)
class EnsembleRecord(Scored):
    """Of all seeds of a system, with their probabilities averaged."""

    members: list[str]  # the hashes of their weights
    decode: SearchSettings

    def is_of(self, records: Sequence[Record]) -> bool:
        weights = [record.evaluations[TEST].weights_sha256 for record in records]
        return sorted(weights) == sorted(self.members) and self.decode == records[0].run.decode


class NothingToMeasure(Exception):
    """The data or the rows do not allow a study. The report says why, and the pipeline goes on."""


Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Measured:
    """A study's figures."""

    tables: dict[str, Rows] = field(default_factory=dict)  # each becomes a CSV file of its name
    metrics: dict[str, float] = field(default_factory=dict)  # the few that MLflow shows
    facts: dict[str, Any] = field(default_factory=dict)  # what else its section says


@dataclass(frozen=True)
class StudyRecord:
    """Of a study that has a stage of its own."""

    name: str
    inputs: StudyInputs
    code: str
    measured: Measured
    trainings: dict[str, TrainingRecord]  # of the models on its own data


def why_stale(
    record: Record | StudyRecord, plan: Plan, any_code: bool = False, auto: str | None = None
) -> str | None:
    """What the record was made with that the plan no longer has. None if it is current.

    `auto` is the precision that the project has settled on.
    """
    if isinstance(record, StudyRecord):
        wanted = plan.study_inputs(record.name)
        if record.inputs.settings != wanted.settings or len(record.inputs.runs) != len(wanted.runs):
            return "other settings"
        made, planned, code = record.inputs.runs, wanted.runs, plan.code.get(record.name)
    else:
        made, planned, code = [record.run], [plan.by_name[record.name]], plan.code.get(RUNS)
    for old, new in zip(made, planned, strict=True):
        if old.data != new.data:
            return "other data"
        if old.training.code_digest != new.training.code_digest and not old.changes_from(new):
            return "other code"
        if old != new:
            return "other settings"
    if auto and isinstance(record, Record) and record.auto_precision not in (None, auto):
        # No stage depends on precision.json, so DVC alone would not train it anew.
        cure = f"set train.precision to {auto} first"
        return f"precision {record.auto_precision}, and not the project's {auto} ({cure})"
    return None if any_code or record.code == code else "other code"


def mean_score(records: Sequence[Scored], key: str, evaluation: str = DEV_LAST) -> float:
    return float(np.mean([record.score(key, evaluation) for record in records]))


def draws_of(records: Sequence[Scored], metric: str, evaluation: str) -> Draws:
    return np.vstack([record.draws(metric, evaluation) for record in records])
