"""The configured runs' records. Only the plan says which runs count, never what lies on disk."""

from dataclasses import asdict, dataclass
from typing import Any

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.corpus.prepare import CorpusRecord
from aiayn.data.prepare import EncodingRecord
from aiayn.metrics.bleu import paper_bleu
from aiayn.metrics.flops import training_flops
from aiayn.metrics.record import EvaluationRecord
from aiayn.model.settings import ModelSettings
from aiayn.settings.plan import Plan
from aiayn.training.record import TrainingRecord
from aiayn.training.settings import TrainingSettings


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
        return {**self.training["settings"]["model"], **self.training["settings"]["train"]}

    @property
    def flops(self) -> int:
        shape = ModelSettings(**self.training["settings"]["model"])
        return training_flops(shape, self.training["vocab_size"], self.training["tally"])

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
    corpora = {pair: read_json(paths.result("corpus", pair)) for pair in plan["pairs"]}
    encodings = {pair: read_json(paths.result("bpe", pair)) for pair in plan["pairs"]}
    return Results(plan["label"], plan["pairs"], runs, corpora, encodings)
