"""The list of runs, as `configure` leaves it for the later stages and for MLflow."""

import shutil
from typing import TypedDict

from aiayn.base import paths
from aiayn.base.files import read_json

_BY_RUN_OR_PAIR = ("corpus", "bpe", "training", "averaging", "evaluation", "translations")


class PlannedRun(TypedDict):
    name: str
    pair: str
    system: str | None  # "base" or "big" in Table 2
    row: str | None  # runs that differ only in their seed share one
    group: str
    study: str | None  # the row is this study's, and not in Table 3
    same_as: str | None  # an earlier run, which trains the same weights


class Plan(TypedDict):
    label: str
    pairs: list[str]
    example: str | None
    runs: list[PlannedRun]  # those that translate a pair's own dev set
    study_runs: list[str]  # those that train on a study's data
    skipped: list[str]  # entries of `ablations` that are not trained


def read_plan() -> Plan:
    return read_json(paths.PLAN)


def remove_leftovers() -> None:
    """Remove the records of runs and pairs that are no longer configured; DVC's cache has them.

    No stage owns them, so a clone could not pull them, and would find the report stale.
    """
    plan = read_plan()
    names = {*plan["pairs"], *plan["skipped"], *(run["name"] for run in plan["runs"])}
    for path in [path for step in _BY_RUN_OR_PAIR for path in paths.RESULTS.glob(f"{step}/*")]:
        if path.stem not in names and not path.name.startswith("."):  # Those are being written.
            shutil.rmtree(path, ignore_errors=True)
            path.unlink(missing_ok=True)
