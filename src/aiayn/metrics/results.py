"""The configured runs' records. Only the plan says which runs count, never what lies on disk."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json
from aiayn.base.plan import PlannedRun, read_plan
from aiayn.base.skipping import Setback, setback
from aiayn.corpus.prepare import CorpusRecord
from aiayn.data.prepare import EncodingRecord
from aiayn.metrics.bleu import paper_bleu
from aiayn.metrics.bootstrap import Draws
from aiayn.metrics.flops import recorded_flops
from aiayn.metrics.noise import Gap, SeedNoise
from aiayn.metrics.record import BLEU_DRAWS, DEV_LAST, LOSS_DRAWS, EvaluationRecord, is_of
from aiayn.model.settings import ModelSettings
from aiayn.training.record import TrainingRecord
from aiayn.training.settings import BOOKKEEPING, TrainingSettings

SACREBLEU, LOG_PPL = "sacreBLEU", "ln PPL"


@dataclass(frozen=True)
class Run:
    name: str
    pair: str
    system: str | None
    row: str | None
    group: str
    study: str | None
    same_as: str | None
    training: TrainingRecord
    evaluation: EvaluationRecord
    averaged_steps: list[int]

    @property
    def settings(self) -> dict[str, Any]:
        """Those that can change the scores."""
        config = self.training["settings"]
        both = config["model"] | config["train"] | self.evaluation["search"]
        return {key: value for key, value in both.items() if key not in BOOKKEEPING}

    @property
    def flops(self) -> int:
        return recorded_flops(self.training)

    def scores(self, evaluation: str) -> dict[str, Any]:
        found = self.evaluation["evaluations"][evaluation]
        paper_kind = paper_bleu(found["scores"], language=self.pair.split("-")[1])
        return {"ppl": found["ppl"], "bleu_paper_kind": paper_kind, **found["scores"]}

    def array(self, evaluation: str, suffix: str) -> NDArray[Any]:
        return np.load(paths.translations(self.name) / f"{evaluation}{suffix}")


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
            if run.row:
                rows.setdefault(run.row, []).append(run)
        return dict(sorted(rows.items(), key=lambda item: item[0] == "big"))

    @cached_property
    def rows(self) -> dict[str, list[Run]]:
        """Table 3's."""
        return {row: runs for row, runs in self.all_rows.items() if not runs[0].study}

    def compared(self, rows: Collection[str]) -> dict[str, list[Run]]:
        """Each row's runs. Rows that share trainings, and differ only in their search, keep just
        the shared ones: another seed on one side would pass for an effect of the search.
        """
        ids = [{run.training["id"] for run in self.all_rows[row]} for row in rows]
        found = {}
        for row, own in zip(rows, ids, strict=True):
            shared = own.intersection(*(other for other in ids if other & own)) or own
            found[row] = [run for run in self.all_rows[row] if run.training["id"] in shared]
        return found

    @cached_property
    def draws(self) -> dict[str, dict[str, Draws]]:
        """By metric and by row."""
        return {
            metric: {
                row: np.vstack([run.array(DEV_LAST, suffix) for run in runs])
                for row, runs in self.all_rows.items()
            }
            for metric, suffix in {SACREBLEU: BLEU_DRAWS, LOG_PPL: LOSS_DRAWS}.items()
        }

    def seed_noise(self, metric: str = SACREBLEU) -> SeedNoise:
        """From the rows with several seeds. Rows that share their trainings count once."""
        distinct = {
            frozenset(run.training["id"] for run in runs): self.draws[metric][row]
            for row, runs in self.all_rows.items()
            if runs[1:]
        }
        return SeedNoise.pooled(distinct.values())

    def gap(self, weights: dict[str, float], metric: str = SACREBLEU) -> Gap:
        """A weighted sum of rows, such as {"heads_1": 1, "base": -1}."""
        terms, by_training = [], defaultdict[str, float](float)
        for row, runs in self.compared(weights).items():
            places = [self.all_rows[row].index(run) for run in runs]
            terms.append((weights[row], self.draws[metric][row][places]))
            for run in runs:
                by_training[run.training["id"]] += weights[row] / len(runs)
        factor = sum(weight**2 for weight in by_training.values())  # Shared seeds cancel.
        return replace(Gap.of(terms, self.seed_noise(metric)), runs_factor=factor)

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
        runs.append(
            Run(
                **run,
                training=read_json(paths.result("training", name)),
                evaluation=read_json(paths.result("evaluation", name)),
                averaged_steps=(
                    read_json(paths.result("averaging", name))["steps"] if run["system"] else []
                ),
            )
        )
        _require_current(runs[-1])
    corpora = {pair: read_json(paths.result("corpus", pair)) for pair in plan["pairs"]}
    encodings = {pair: read_json(paths.result("bpe", pair)) for pair in plan["pairs"]}
    return Results(
        plan["label"], plan["pairs"], runs, corpora, encodings, plan["example"], setbacks
    )


def _require_current(run: Run) -> None:
    """`dvc commit` can pass stale results off as current. They must not reach a table."""
    if (
        run.training["settings"] != read_json(paths.config("train", run.name))
        or run.evaluation["search"] != read_json(paths.config("decode", run.name))
        or not is_of(run.evaluation, run.training)
    ):
        raise UserError(
            f"The results of {run.name} come from other settings than those in {paths.PARAMS}. "
            "Remake its stages with `dvc repro --force`."
        )
