"""The tables printed in the paper (arXiv:1706.03762, the revision with 41.8 BLEU for en-fr)."""

import csv
import math
from collections.abc import Set
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from aiayn.base.settings import OPTIONS
from aiayn.experiment.plan import BASE, BIG, Run
from aiayn.models.settings import ModelSettings
from aiayn.results.record import Rows
from aiayn.results.results import Results
from aiayn.training.settings import TrainingSettings

FOLDER = Path(__file__).parent / "paper"
PAPER_PAIRS = ("en-de", "en-fr")
PAPER_BASE, PAPER_BIG = "Transformer (base model)", "Transformer (big)"  # in its Table 2
_SCALED_SETTINGS = ("N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout", "label_smoothing")
_RECIPE = ("decoder_N", "optimizer", "learning_rate", "weight_decay", "schedule", "loss")


class PaperSystem(NamedTuple):
    """A line of its Table 2, with the pairs for which it has a figure."""

    kind: str  # single, ensemble or transformer
    bleu: dict[str, str]  # as text, to keep the digits that were printed
    flops: dict[str, float]


class PaperRow(NamedTuple):
    """A line of its Table 3."""

    settings: dict[str, Any]  # under our names
    steps: int
    ppl: float
    bleu: float
    params_millions: float


@cache
def paper_table(number: int) -> Rows:
    """Every cell is text."""
    with (FOLDER / f"table{number}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def paper_systems() -> dict[str, PaperSystem]:
    systems = {}
    for line in paper_table(2):
        system = PaperSystem(line["kind"], bleu={}, flops={})
        for pair in PAPER_PAIRS:
            suffix = pair.replace("-", "_")
            if bleu := line[f"bleu_{suffix}"]:
                system.bleu[pair] = bleu
            if flops := line[f"flops_{suffix}"]:
                system.flops[pair] = float(flops)
        systems[line["model"]] = system
    return systems


@cache
def paper_rows() -> dict[str, PaperRow]:
    """By our names for them."""
    rows = {}
    for line in paper_table(3):
        sizes = {key: int(line[key]) for key in ("N", "d_model", "d_ff", "h", "d_k", "d_v")}
        rows[line["row"]] = PaperRow(
            settings={
                **sizes,
                "dropout": float(line["P_drop"]),
                "label_smoothing": float(line["eps_ls"]),
                "positions": line["positional"],
            },
            steps=int(line["train_steps"]),
            ppl=float(line["ppl_dev"]),
            bleu=float(line["bleu_dev"]),
            params_millions=float(line["params_millions"]),
        )
    return rows


def recipe_of(run: Run) -> dict[str, Any]:
    """The choices that no table of the paper has a column for, with the user's options."""
    keys = [key for key in run.settings if key in _RECIPE or key.startswith(f"{OPTIONS}.")]
    return {key: run.settings[key] for key in keys}


def departures_of(run: Run) -> dict[str, Any]:
    """Those of them that are not the paper's, which our defaults are."""
    papers = asdict(ModelSettings()) | asdict(TrainingSettings())
    return {key: value for key, value in recipe_of(run).items() if value != papers.get(key)}


def counterpart_in(results: Results, row: str) -> PaperRow | None:
    settings = results.seeds_of(row)[0].run.settings
    return counterpart(row, settings, results.plan.base.settings, results.tuned_keys([row, BASE]))


def counterpart(
    row: str, ours: dict[str, Any], our_base: dict[str, Any], tuned: Set[str] = frozenset()
) -> PaperRow | None:
    """None if the paper has no such row, or if ours varies something else than the `tuned` keys."""
    found = paper_rows().get(row)
    if found is None or row in (BASE, BIG):  # Big's dropout and steps are its own at every scale.
        return found
    theirs = found.settings
    their_base = paper_rows()[BASE].settings
    same_ratios = all(
        math.isclose(ours[key] * their_base[key], theirs[key] * our_base[key])
        for key in _SCALED_SETTINGS
    )
    same_keys = _varied(ours, our_base) - tuned == _varied(theirs, their_base) - tuned
    same_positions = ours["positions"] == theirs["positions"]
    return found if same_ratios and same_keys and same_positions else None


def _varied(settings: dict[str, Any], base: dict[str, Any]) -> set[str]:
    """Table 3 scores one checkpoint, so how many are averaged is no part of a variation."""
    return {key for key in settings if settings[key] != base.get(key)} - {"last_checkpoints"}
