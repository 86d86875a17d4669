"""The records: what evaluation writes, and every table, comparison and summary reads.

A record holds the settings that it was made with, and no path under work/. Its place in a table
is not among them: that comes from the plan.

Evaluation imports this module, so an edit here makes every record stale. What only reads or judges
records belongs in the package's other modules.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from aiayn.base.files import json_sha256, write_bytes, write_text
from aiayn.corpus.prepare import CorpusRecord
from aiayn.data.prepare import EncodingRecord
from aiayn.experiment.plan import Run, StudyInputs
from aiayn.results.sentence_file import BLEU_COUNTS, CHRF_COUNTS, LOSSES, read_array
from aiayn.scoring.bootstrap import Draws, draws
from aiayn.scoring.metrics import Scores, chrf_of_each, paper_bleu, sacrebleu_of_each
from aiayn.training.record import TrainingRecord

FORMAT_VERSION = 2
# The evaluations of a run. Table 2 takes the first, and Table 3 the last.
TEST = "test"  # the run's model, on the test set
DEV = "dev"  # the run's model, on the dev set: the one to tune on; only for Table 2's runs
DEV_LAST = "dev_last"  # its last checkpoint, on the dev set
POOLED = "pooled"  # not one itself: `test` and any further test sets, end to end
# The metrics that have an interval, each with its array and its score from that array's sums.
SACREBLEU, CHRF, LOG_PPL = "sacreBLEU", "chrF", "ln PPL"
FROM_SUMS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    SACREBLEU: (BLEU_COUNTS, sacrebleu_of_each),
    CHRF: (CHRF_COUNTS, chrf_of_each),
    LOG_PPL: (LOSSES, lambda sums: sums[:, 0] / sums[:, 1]),
}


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
    run: Run  # of an ensemble, its first member
    code: str  # `Plan.code`, when it was made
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
        return np.concatenate([read_array(self.sentences, name, kind) for name in names])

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

    def is_of(self, records: Sequence[Record]) -> bool:
        weights = [record.evaluations[TEST].weights_sha256 for record in records]
        return sorted(weights) == sorted(self.members)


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


def save_record(record: Record | EnsembleRecord | StudyRecord, path: Path) -> None:
    """On one line: reports are committed, and indentation would add over a third to the JSON."""
    body = asdict(record)
    sentences = body.pop("sentences", b"")
    if sentences:
        write_bytes(path.with_suffix(".npz"), sentences)
    sealed = {"format_version": FORMAT_VERSION, "sha256": checksum(body, sentences), **body}
    finite = json.loads(json.dumps(sealed), parse_constant=lambda _: None)
    write_text(path, json.dumps(finite, ensure_ascii=False, separators=(",", ":")) + "\n")


def checksum(body: dict[str, Any], sentences: bytes) -> str:
    """It is the same however the JSON is laid out and spells its numbers."""
    plain = json.loads(json.dumps(body), parse_int=float, parse_constant=lambda _: None)
    return json_sha256([plain, hashlib.sha256(sentences).hexdigest()])


def mean_score(records: Sequence[Scored], key: str, evaluation: str = DEV_LAST) -> float:
    return float(np.mean([record.score(key, evaluation) for record in records]))


def draws_of(records: Sequence[Scored], metric: str, evaluation: str) -> Draws:
    return np.vstack([record.draws(metric, evaluation) for record in records])
