"""`aiayn.load_results`: every run's scores, costs and settings, for a user's own analysis."""

from __future__ import annotations

import os
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import warn
from aiayn.base.skipping import STALE
from aiayn.experiment.plan import Run
from aiayn.experiment.resolve import load_plan
from aiayn.results.gate import has_converged
from aiayn.results.record import Record
from aiayn.results.results import Results
from aiayn.results.store import current_results, read_report_in_progress
from aiayn.training.settings import BOOKKEEPING

if TYPE_CHECKING:
    from pandas import DataFrame

_COSTS = ("params", "flops", "seconds", "epochs")


def load_results(folder: str | os.PathLike[str]) -> DataFrame:
    """One line for each run and evaluation set, of a report's folder or of a project's.

    A project gives the results that are current, whether or not it has written its report.
    """
    from pandas import DataFrame  # slow to import

    results = _read(Path(folder).expanduser())
    if stale := [name for name, failure in results.failures.items() if failure.outcome == STALE]:
        warn(f"These runs are stale, and left out: {', '.join(stale)}. `aiayn repro` renews them.")
    if not results.records:
        raise UserError(f"{folder} has no current result. `aiayn repro` makes them.")
    lines = [
        _line(results, record, name) for record in results.records for name in record.evaluations
    ]
    return DataFrame(lines)


def _read(folder: Path) -> Results:
    if not (folder / paths.PARAMS).is_file():
        return read_report_in_progress(folder)
    with chdir(folder):  # A project's paths are relative to it.
        return current_results(load_plan())


def _line(results: Results, record: Record, evaluation: str) -> dict[str, Any]:
    tuning = results.plan.tuning(record.row, record.pair)
    training: dict[str, Any] = dict(record.training)
    return {
        "run": record.name,
        "row": record.row,
        "pair": record.pair,
        "seed": record.run.seed,
        "set": evaluation,
        **{key: record.score(key, evaluation) for key in ("sacrebleu", "chrf", "ppl")},
        **{key: training[key] for key in _COSTS},
        "steps_trained": record.training["step"],
        "converged": has_converged(record),
        "tuning_trials": tuning.trials if tuning else 0,
        **all_settings(record.run),
    }


def all_settings(run: Run) -> dict[str, Any]:
    """`Run.settings`, when it validates and saves, and its data's as `data.KEY` and `bpe.KEY`."""
    settings = run.settings | {key: getattr(run.training.train, key) for key in BOOKKEEPING}
    for section, values in (("data", run.data.corpus), ("bpe", run.data.subwords)):
        settings |= {f"{section}.{key}": value for key, value in asdict(values).items()}
    return settings
