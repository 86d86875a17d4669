"""The results in work/. Only the plan says which runs count, never what lies on disk."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json
from aiayn.base.skipping import SKIPPED, setback
from aiayn.experiment.plan import PlannedRun, read_plan
from aiayn.experiment.record import is_of
from aiayn.experiment.results import Results, Run
from aiayn.training.checkpoints import kept_steps


def load_results() -> Results:
    plan, runs, setbacks = read_plan(), [], []
    for run in plan["runs"]:
        if found := setback(paths.result("evaluation", run["name"])):
            setbacks.append((run, found))
            continue
        runs.append(read_run(run))
        if not is_current(runs[-1]):  # `dvc commit` can pass stale results off as current.
            raise UserError(
                f"The results of {run['name']} come from other settings than those in "
                f"{paths.PARAMS}. Remake its stages with `dvc repro --force`."
            )
    corpora = {pair: read_json(paths.result("corpus", pair)) for pair in plan["pairs"]}
    encodings = {pair: read_json(paths.result("bpe", pair)) for pair in plan["pairs"]}
    return Results(plan, runs, corpora, encodings, setbacks)


def read_run(planned: PlannedRun) -> Run:
    name, steps = planned["name"], ("training", "evaluation", "averaging")
    records = [read_json(paths.result(step, name)) for step in steps]
    if any(SKIPPED in record for record in records):
        raise UserError(f"{name} has no result. `aiayn repro` makes it.")
    training, evaluation, averaging = records
    return Run(
        **planned,
        training=training,
        evaluation=evaluation,
        averaged_steps=averaging["steps"],
        sentences=paths.sentences(name).absolute(),
    )


def is_current(run: Run, config: Callable[[Path], Any] = read_json) -> bool:
    """`config` gives the content of a settings file."""
    wanted = config(paths.config("average", run.name))["last_checkpoints"]
    return (
        run.training["settings"] == config(paths.config("train", run.name))
        and run.evaluation["search"] == config(paths.config("decode", run.name))
        and len(run.averaged_steps)
        == min(wanted, len(kept_steps(run.trained_with.train, run.training)))
        and is_of(run.evaluation, run.training)
    )
