"""The configured runs' records. Only the plan says which runs count, never what lies on disk."""

import shutil
from dataclasses import asdict, dataclass
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json
from aiayn.corpus.prepare import CorpusRecord
from aiayn.data.prepare import EncodingRecord
from aiayn.metrics.bleu import paper_bleu
from aiayn.metrics.flops import recorded_flops
from aiayn.metrics.record import EvaluationRecord, is_of
from aiayn.model.settings import ModelSettings
from aiayn.settings.plan import Plan
from aiayn.training.record import TrainingRecord
from aiayn.training.settings import TrainingSettings

_BOOKKEEPING = ("validate_every", "checkpoint_every", "keep_checkpoints")


@dataclass(frozen=True)
class Run:
    name: str
    pair: str
    system: str | None
    row: str | None
    group: str
    training: TrainingRecord
    evaluation: EvaluationRecord
    averaged_steps: list[int]

    @property
    def settings(self) -> dict[str, Any]:
        """Those that can change the weights."""
        both = self.training["settings"]["model"] | self.training["settings"]["train"]
        return {key: value for key, value in both.items() if key not in _BOOKKEEPING}

    @property
    def flops(self) -> int:
        return recorded_flops(self.training)

    def scores(self, evaluation: str) -> dict[str, Any]:
        found = self.evaluation["evaluations"][evaluation]
        paper_kind = paper_bleu(found["scores"], language=self.pair.split("-")[1])
        return {"ppl": found["ppl"], "bleu_paper_kind": paper_kind, **found["scores"]}


@dataclass(frozen=True)
class Results:
    label: str
    pairs: list[str]
    runs: list[Run]
    corpora: dict[str, CorpusRecord]
    encodings: dict[str, EncodingRecord]
    example: str | None

    @property
    def base(self) -> Run:
        """The base model of Table 3."""
        return self.runs[0]

    @property
    def systems(self) -> list[Run]:
        """Table 2's runs."""
        return [run for run in self.runs if run.system]

    @property
    def rows(self) -> dict[str, list[Run]]:
        """Table 3's rows, from base to big, each with one run for each seed."""
        rows: dict[str, list[Run]] = {}
        for run in self.runs:
            if run.row:
                rows.setdefault(run.row, []).append(run)
        rows["big"] = rows.pop("big")
        return rows

    def caveat(self, pair: str | None = None) -> str:
        """What must stand beside our figures, such as "synthetic data, scaled down"."""
        corpus = self.corpora[pair or self.pairs[0]]
        data = "synthetic data" if corpus["synthetic"] else corpus["title"]
        paper = asdict(ModelSettings()) | asdict(TrainingSettings())
        sizes = ("N", "d_model", "d_ff", "steps", "batch_tokens")
        smaller = any(self.base.settings[key] < paper[key] for key in sizes)
        return f"{data}, scaled down" if smaller else data


def load_results() -> Results:
    plan: Plan = read_json(paths.PLAN)
    runs = []
    for run in plan["runs"]:
        name = run["name"]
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
    return Results(plan["label"], plan["pairs"], runs, corpora, encodings, plan["example"])


def _require_current(run: Run) -> None:
    """`dvc commit` can pass stale results off as current. They must not reach a table."""
    if (
        run.training["settings"] != read_json(paths.config("train", run.name))
        or run.evaluation["search"] != read_json(paths.config("decode", "all"))
        or not is_of(run.evaluation, run.training)
    ):
        raise UserError(
            f"The results of {run.name} come from other settings than those in {paths.PARAMS}. "
            "Remake its stages with `dvc repro --force`."
        )


def remove_leftovers(results: Results) -> None:
    """Remove the records of runs and pairs that are no longer configured; DVC's cache has them.

    No stage owns them, so a clone could not pull them, and would find the report stale.
    """
    names = {*results.pairs, *(run.name for run in results.runs)}
    for path in list(paths.RESULTS.glob("*/*")):
        if path.stem not in names:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
