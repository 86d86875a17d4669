"""The configured runs' records. Only the plan says which runs count, never what lies on disk."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json
from aiayn.base.skipping import SKIPPED, Setback, setback
from aiayn.corpus.prepare import CorpusRecord
from aiayn.data.prepare import EncodingRecord
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.plan import PlannedRun, read_plan
from aiayn.experiment.record import (
    BLEU_DRAWS,
    CHRF_COUNTS,
    DEV_LAST,
    LOSS_DRAWS,
    EvaluationRecord,
    is_of,
)
from aiayn.models.settings import ModelSettings
from aiayn.scoring.bleu import chrf_of, paper_bleu
from aiayn.scoring.bootstrap import Draws, draws
from aiayn.scoring.noise import Gap, SeedNoise
from aiayn.training.record import TrainingRecord
from aiayn.training.settings import BOOKKEEPING, RunSettings, TrainingSettings

SACREBLEU, CHRF, LOG_PPL = "sacreBLEU", "chrF", "ln PPL"


@dataclass(frozen=True)
class Run:
    """A `PlannedRun` with its records."""

    name: str
    row: str
    pair: str
    seed: int
    system: str | None
    group: str
    study: str | None
    same_as: str | None
    training: TrainingRecord
    evaluation: EvaluationRecord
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

    def scores(self, evaluation: str) -> dict[str, Any]:
        found = self.evaluation["evaluations"][evaluation]
        paper_kind = paper_bleu(found["scores"], language=self.pair.split("-")[1])
        return {"ppl": found["ppl"], "bleu_paper_kind": paper_kind, **found["scores"]}

    def array(self, evaluation: str, suffix: str) -> NDArray[Any]:
        return np.load(paths.translations(self.name) / f"{evaluation}{suffix}")

    def draws(self, metric: str, evaluation: str = DEV_LAST) -> Draws:
        if metric == CHRF:  # Only `aiayn compare` asks for these.
            return draws([self.array(evaluation, CHRF_COUNTS)], chrf_of)
        return self.array(evaluation, BLEU_DRAWS if metric == SACREBLEU else LOSS_DRAWS)


def draws_of(runs: Sequence[Run], metric: str, evaluation: str = DEV_LAST) -> Draws:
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
    label: str
    pairs: list[str]
    runs: list[Run]
    corpora: dict[str, CorpusRecord]
    encodings: dict[str, EncodingRecord]
    example: str | None
    setbacks: list[tuple[PlannedRun, Setback]]  # the runs that have no result

    @property
    def base(self) -> Run:
        """The base model of Table 3."""
        return self.runs[0]

    @property
    def systems(self) -> list[Run]:
        """Table 2's runs."""
        return [run for run in self.runs if run.system]

    @cached_property
    def all_rows(self) -> dict[str, list[Run]]:
        """Table 3's and the studies', from base to big, each with one run for each seed."""
        rows: dict[str, list[Run]] = {}
        for run in self.runs:
            if run.pair == self.pairs[0]:
                rows.setdefault(run.row, []).append(run)
        return dict(sorted(rows.items(), key=lambda item: item[0] == "big"))

    @cached_property
    def rows(self) -> dict[str, list[Run]]:
        """Table 3's."""
        return {row: runs for row, runs in self.all_rows.items() if not runs[0].study}

    def compared(self, rows: Collection[str]) -> dict[str, list[Run]]:
        return dict(zip(rows, shared([self.all_rows[row] for row in rows]), strict=True))

    def seed_noise(self, metric: str = SACREBLEU) -> SeedNoise:
        return seed_noise_of(self.all_rows.values(), metric, DEV_LAST)

    def gap(self, weights: dict[str, float], metric: str = SACREBLEU) -> Gap:
        """A weighted sum of rows, such as {"heads_1": 1, "base": -1}."""
        terms = [(weights[row], runs) for row, runs in self.compared(weights).items()]
        return gap_of(terms, self.seed_noise(metric), metric, DEV_LAST)

    def allowed_for(self) -> str:
        """What a gap's interval allows for, in words."""
        if self.seed_noise().degrees:
            return "both the seeds' spread and the choice of sentences"
        return "the choice of sentences alone, as no row has several seeds"

    def caveat(self, pair: str | None = None) -> str:
        """What must stand beside our figures, such as "synthetic data, scaled down"."""
        corpus = self.corpora[pair or self.pairs[0]]
        data = "synthetic data" if corpus["synthetic"] else corpus["title"]
        paper = asdict(ModelSettings()) | asdict(TrainingSettings())
        sizes = ("N", "d_model", "d_ff", "steps", "batch_tokens")
        smaller = any(self.base.settings[key] < paper[key] for key in sizes)
        return f"{data}, scaled down" if smaller else data


def mean_score(runs: Sequence[Run], score: str) -> float:
    return float(np.mean([run.scores(DEV_LAST)[score] for run in runs]))


def load_results() -> Results:
    plan, runs, setbacks = read_plan(), [], []
    for run in plan["runs"]:
        name = run["name"]
        if found := setback(paths.result("evaluation", name)):
            setbacks.append((run, found))
            continue
        runs.append(read_run(run))
        if not is_current(runs[-1]):  # `dvc commit` can pass stale results off as current.
            raise UserError(
                f"The results of {name} come from other settings than those in {paths.PARAMS}. "
                "Remake its stages with `dvc repro --force`."
            )
    corpora = {pair: read_json(paths.result("corpus", pair)) for pair in plan["pairs"]}
    encodings = {pair: read_json(paths.result("bpe", pair)) for pair in plan["pairs"]}
    return Results(
        plan["label"], plan["pairs"], runs, corpora, encodings, plan["example"], setbacks
    )


def read_run(planned: PlannedRun) -> Run:
    steps = ("training", "evaluation", "averaging")
    records = [read_json(paths.result(step, planned["name"])) for step in steps]
    if any(SKIPPED in record for record in records):
        raise UserError(f"{planned['name']} has no result. `aiayn repro` makes it.")
    training, evaluation, averaging = records
    return Run(
        **planned, training=training, evaluation=evaluation, averaged_steps=averaging["steps"]
    )


def is_current(run: Run, config: Callable[[Path], Any] = read_json) -> bool:
    """`config` gives the content of a settings file."""
    return (
        run.training["settings"] == config(paths.config("train", run.name))
        and run.evaluation["search"] == config(paths.config("decode", run.name))
        and len(run.averaged_steps) == config(paths.config("average", run.name))["last_checkpoints"]
        and is_of(run.evaluation, run.training)
    )
