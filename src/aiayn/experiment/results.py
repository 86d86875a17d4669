"""The runs' scores, and the gaps between rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiayn.base.skipping import Setback
from aiayn.corpus.prepare import CorpusRecord
from aiayn.data.prepare import EncodingRecord
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.plan import Plan, PlannedRun
from aiayn.experiment.record import (
    BLEU_COUNTS,
    CHRF_COUNTS,
    DEV_LAST,
    LOSSES,
    POOLED,
    TEST,
    EvaluationRecord,
)
from aiayn.models.settings import ModelSettings
from aiayn.scoring.bootstrap import Draws, draws
from aiayn.scoring.metrics import chrf_of_each, paper_bleu, sacrebleu_of_each
from aiayn.scoring.noise import Gap, SeedNoise
from aiayn.training.record import TrainingRecord
from aiayn.training.settings import BOOKKEEPING, RunSettings, TrainingSettings

SACREBLEU, CHRF, LOG_PPL = "sacreBLEU", "chrF", "ln PPL"
_FROM_SUMS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    SACREBLEU: (BLEU_COUNTS, sacrebleu_of_each),
    CHRF: (CHRF_COUNTS, chrf_of_each),
    LOG_PPL: (LOSSES, lambda sums: sums[:, 0] / sums[:, 1]),
}


@dataclass(frozen=True)
class Scored:
    name: str
    row: str
    pair: str
    evaluation: EvaluationRecord
    sentences: Path  # of the arrays with each sentence's share in the scores

    def scores(self, evaluation: str) -> dict[str, Any]:
        found = self.evaluation["evaluations"][evaluation]
        paper_kind = paper_bleu(found["scores"], language=self.pair.split("-")[1])
        return {"ppl": found["ppl"], "bleu_paper_kind": paper_kind, **found["scores"]}

    @property
    def tests(self) -> list[str]:
        return [name for name in self.evaluation["evaluations"] if name.startswith(TEST)]

    def array(self, evaluation: str, kind: str) -> NDArray[np.float64]:
        names = self.tests if evaluation == POOLED else [evaluation]
        with np.load(self.sentences) as arrays:
            return np.concatenate([arrays[f"{name}.{kind}"] for name in names], dtype=np.float64)

    def draws(self, metric: str, evaluation: str = DEV_LAST) -> Draws:
        if (metric, evaluation) not in self._draws:
            kind, score = _FROM_SUMS[metric]
            self._draws[metric, evaluation] = draws([self.array(evaluation, kind)], score)
        return self._draws[metric, evaluation]

    @cached_property
    def _draws(self) -> dict[tuple[str, str], Draws]:
        return {}


@dataclass(frozen=True)
class EnsembleResult(Scored):
    members: list[str]  # the hashes of their weights


@dataclass(frozen=True)
class Run(Scored):
    """A `PlannedRun` with its records."""

    seed: int
    system: str | None
    group: str
    study: str | None
    same_as: str | None
    training: TrainingRecord
    averaged_steps: list[int]

    @cached_property
    def trained_with(self) -> RunSettings:
        return RunSettings.from_json(self.training["settings"])

    @cached_property
    def search(self) -> SearchSettings:
        return SearchSettings(**self.evaluation["search"])

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that can change the scores, in one table, to set beside another run's."""
        sections = self.trained_with.model, self.trained_with.train, self.search
        return {k: v for one in sections for k, v in asdict(one).items() if k not in BOOKKEEPING}

    @property
    def flops(self) -> int:
        return self.training["flops"]


def draws_of(runs: Sequence[Scored], metric: str, evaluation: str = DEV_LAST) -> Draws:
    return np.vstack([run.draws(metric, evaluation) for run in runs])


def shared(rows: Sequence[Sequence[Run]]) -> list[list[Run]]:
    """Each row's runs. Rows that share trainings, and differ only in their search, keep just the
    shared ones: another seed on one side would pass for an effect of the search.
    """
    ids, found = [{run.training["id"] for run in runs} for runs in rows], []
    for runs, own in zip(rows, ids, strict=True):
        common = own.intersection(*(other for other in ids if other & own)) or own
        found.append([run for run in runs if run.training["id"] in common])
    return found


def seed_noise_of(rows: Iterable[Sequence[Run]], metric: str, evaluation: str) -> SeedNoise:
    """From the rows with several seeds. Rows that share their trainings count once."""
    distinct = {frozenset(run.training["id"] for run in runs): runs for runs in rows if runs[1:]}
    return SeedNoise.pooled(draws_of(runs, metric, evaluation) for runs in distinct.values())


def gap_of(
    terms: Sequence[tuple[float, Sequence[Run]]], noise: SeedNoise, metric: str, evaluation: str
) -> Gap:
    """A weighted sum of rows' means."""
    by_training = defaultdict[str, float](float)
    for weight, runs in terms:
        for run in runs:
            by_training[run.training["id"]] += weight / len(runs)
    factor = sum(weight**2 for weight in by_training.values())  # Shared seeds cancel.
    systems = [(weight, draws_of(runs, metric, evaluation)) for weight, runs in terms]
    return replace(Gap.of(systems, noise), runs_factor=factor)


@dataclass(frozen=True)
class Results:
    plan: Plan
    runs: list[Run]
    corpora: dict[str, CorpusRecord]
    encodings: dict[str, EncodingRecord]
    setbacks: list[tuple[PlannedRun, Setback]]  # the runs that have no result
    ensembles: list[EnsembleResult] = field(default_factory=list)

    @property
    def is_own(self) -> bool:
        return self.plan.get("own", False)

    @property
    def label(self) -> str:
        return self.plan["label"]

    @property
    def pairs(self) -> list[str]:
        """Those that have results."""
        return [pair for pair in self.plan["pairs"] if pair in self.corpora]

    @property
    def base(self) -> Run:
        """The base model of Table 3."""
        return self.runs[0]

    @property
    def systems(self) -> list[Run]:
        """Table 2's runs: the first seed of each system."""
        return [run for run in self.runs if run.system]

    def seeds_of(self, row: str, pair: str) -> list[Run]:
        return [run for run in self.runs if (run.row, run.pair) == (row, pair)]

    def systems_noise(self, pair: str, metric: str, evaluation: str) -> SeedNoise:
        """From those of the pair's systems that have several seeds."""
        systems = (self.seeds_of(run.row, pair) for run in self.systems if run.pair == pair)
        return seed_noise_of(systems, metric, evaluation)

    def test_sets(self) -> str:
        return name_test_sets(self.corpora[self.pairs[0]])

    @cached_property
    def all_rows(self) -> dict[str, list[Run]]:
        """Table 3's and the studies', from base to big, each with one run for each seed."""
        rows: dict[str, list[Run]] = {}
        for run in self.runs:
            if run.pair == self.pairs[0] and run.row not in self.plan["baselines"]:
                rows.setdefault(run.row, []).append(run)
        return dict(sorted(rows.items(), key=lambda item: item[0] == "big"))

    @cached_property
    def rows(self) -> dict[str, list[Run]]:
        """Table 3's."""
        return {row: runs for row, runs in self.all_rows.items() if not runs[0].study}

    def compared(self, rows: Collection[str]) -> dict[str, list[Run]]:
        return dict(zip(rows, shared([self.all_rows[row] for row in rows]), strict=True))

    def seed_noise(self, metric: str = SACREBLEU, evaluation: str = DEV_LAST) -> SeedNoise:
        return seed_noise_of(self.all_rows.values(), metric, evaluation)

    def gap(
        self, weights: dict[str, float], metric: str = SACREBLEU, evaluation: str = DEV_LAST
    ) -> Gap:
        """A weighted sum of rows, such as {"heads_1": 1, "base": -1}."""
        terms = [(weights[row], runs) for row, runs in self.compared(weights).items()]
        return gap_of(terms, self.seed_noise(metric, evaluation), metric, evaluation)

    def allowed_for(self) -> str:
        """What a gap's interval allows for, in words."""
        if self.seed_noise().degrees:
            return "both the seeds' spread and the choice of sentences"
        return "the choice of sentences alone, as no row has several seeds"

    def caveat(self, pair: str | None = None) -> str:
        """What must stand beside our figures, such as "synthetic data, scaled down"."""
        corpus = self.corpora[pair or self.pairs[0]]
        if self.is_own:
            return corpus["title"]
        data = "synthetic data" if corpus["synthetic"] else corpus["title"]
        paper = asdict(ModelSettings()) | asdict(TrainingSettings())
        sizes = ("N", "d_model", "d_ff", "steps", "batch_tokens")
        smaller = any(self.base.settings[key] < paper[key] for key in sizes)
        return f"{data}, scaled down" if smaller else data


def mean_score(runs: Sequence[Scored], score: str, evaluation: str = DEV_LAST) -> float:
    return float(np.mean([run.scores(evaluation)[score] for run in runs]))


def name_test_sets(corpus: CorpusRecord) -> str:
    """In words, so that pooling is never silent."""
    *names, last = (name for split, name in corpus["names"].items() if split.startswith(TEST))
    return f"the pooled sets {', '.join(names)} and {last}" if names else f"the {last} set"
