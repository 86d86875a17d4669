"""`aiayn compare`: finding two rows' current runs, and putting their difference in words."""

from dataclasses import dataclass
from textwrap import fill

from aiayn.base import paths
from aiayn.base.digests import code_digests
from aiayn.base.errors import UserError
from aiayn.base.files import read_json
from aiayn.base.progress import warn
from aiayn.base.skipping import setback
from aiayn.experiment.compare import Difference, compare_runs
from aiayn.experiment.plan import Plan, PlannedRun, runs_named
from aiayn.experiment.reading import is_current, read_run
from aiayn.experiment.record import DEV_LAST, POOLED
from aiayn.experiment.results import Run, name_test_sets
from aiayn.experiment.runs import Files
from aiayn.project.configure import resolve_file
from aiayn.runner.stage import params_changed
from aiayn.report.differences import LEVEL
from aiayn.report.fitting import TERMINAL_WIDTH
from aiayn.report.health import unequal_precisions
from aiayn.scoring.verdict import MARGIN, PPL_MARGIN
from aiayn.training.resuming import fingerprint

_METRICS = {"sacrebleu": "sacreBLEU", "chrf": "chrF", "ppl": "perplexity"}


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    seeds: tuple[int, int]
    conditions: str
    differences: dict[str, Difference]
    noise_is_known: bool


def compare_rows(row: str, other: str | None, split: str) -> Comparison:
    files = resolve_file(paths.PARAMS)
    plan: Plan = files[paths.PLAN]
    ours = runs_named(row, plan)
    pair = ours[0]["pair"]
    other = other or ("base" if pair == plan["pairs"][0] else f"base-{pair}")
    theirs = runs_named(other, plan)
    if theirs[0]["pair"] != pair:
        raise UserError(f"{row} translates {pair} and {other} {theirs[0]['pair']}. Name one pair.")
    if ours == theirs:
        raise UserError(f"{row} and {other} are the same row. Name two, as in `heads_1 base`.")
    # As a target, a name such as big-en-fr is one run.
    targets = [
        " ".join(run["name"] for run in runs) if name != runs[0]["row"] else name
        for name, runs in ((row, ours), (other, theirs))
    ]
    cure = f"Run `aiayn repro {' '.join(targets)}`."
    sides = [_current_runs(planned, files, cure) for planned in (ours, theirs)]
    runs = [run for side in sides for run in side]
    if any(run.training["data_sha256"] != runs[0].training["data_sha256"] for run in runs):
        raise UserError(f"{row} and {other} were not all trained on the same data. {cure}")
    if params_changed():
        warn(f"{paths.PARAMS} has changed since the pipeline ran. If its data did: {cure}")
    for warning in unequal_precisions(runs):
        warn(warning)
    corpus = read_json(paths.result("corpus", pair))
    data = "synthetic data" if corpus["synthetic"] else corpus["title"]
    kinds = {"best" if run.settings["patience"] else "last" for run in runs}
    scored = f"dev set, {' or '.join(sorted(kinds))} checkpoint"
    if split == "test":
        scored = f"{name_test_sets(corpus)}, averaged checkpoints"
    return Comparison(
        (row, other),
        (len(sides[0]), len(sides[1])),
        f"{pair}, {scored}, {data}",
        compare_runs(sides[0], sides[1], DEV_LAST if split == "dev" else POOLED, MARGIN),
        noise_is_known=len(runs) > 2 or len({run.training["id"] for run in runs}) == 1,
    )


def _current_runs(planned: list[PlannedRun], files: Files, cure: str) -> list[Run]:
    code, runs = code_digests(paths.STAGES / "train.py", paths.SOURCE), []
    for one in planned:
        name, result = one["name"], paths.result("evaluation", one["name"])
        if note := setback(result):
            warn(f"{name} has no score, and is left out. {note.reason}")
            continue
        try:
            run = read_run(one)
        except UserError:
            raise UserError(f"{name} has not been trained and scored yet. {cure}") from None
        record = run.training
        trained_so = fingerprint(record["settings"], record["data_sha256"], code)
        if not (is_current(run, files.__getitem__) and record["fingerprint"] == trained_so):
            raise UserError(f"{name} was trained or scored with other settings or code. {cure}")
        runs.append(run)
    if not runs:
        raise UserError(f"No run of {planned[0]['row']} has a score.")
    return runs


def columns(found: Comparison) -> list[list[str]]:
    lines = [["", *found.names, "difference", f"{LEVEL} interval", "verdict"]]
    for key, one in found.differences.items():
        places = 3 if key == "ppl" else 2
        scores = [f"{score:.{places}f}" for score in (one.row, one.other)]
        gap, low, high = (
            f"{x / one.other:+.1%}" if key == "ppl" else f"{x:+.2f}"
            for x in (one.gap, one.low, one.high)
        )
        lines.append([_METRICS[key], *scores, gap, f"{low} to {high}", one.verdict])
    return [*lines, ["seeds", *map(str, found.seeds), "", "", ""]]


def in_words(found: Comparison) -> str:
    row, other = found.names
    if not found.noise_is_known:
        needed = found.differences["sacrebleu"].seeds_to_decide
        sentences = [
            "With one seed each, the noise between runs is unknown, so nothing is decided: the "
            "intervals allow only for the choice of sentences.",
            f"Start with `aiayn seeds {needed} {row} {other}`.",
        ]
    else:
        sentences = [_sentence(key, one, row, other) for key, one in found.differences.items()]
    return "\n".join(
        fill(sentence, TERMINAL_WIDTH, break_on_hyphens=False) for sentence in sentences
    )


def _sentence(key: str, one: Difference, row: str, other: str) -> str:
    start = f"By {_METRICS[key]},"
    if one.verdict == "equal":
        margin = f"{PPL_MARGIN:.0%}" if key == "ppl" else MARGIN
        return f"{start} {row} equals {other}, to within {margin}."
    if one.verdict != "undecided":
        return f"{start} {row} is {one.verdict} than {other}."
    if one.seeds_to_decide:
        return (
            f"{start} it is undecided. About {one.seeds_to_decide} seeds of each would decide it."
        )
    return f"{start} it is undecided, and more seeds would not help: the set has too few sentences."
