"""The list of runs, as `configure` leaves it for the later stages and for MLflow."""

from typing import Literal, NotRequired, TypedDict

from aiayn.base import paths
from aiayn.base.errors import UserError, hint
from aiayn.base.files import read_json
from aiayn.training.settings import RunSettings

SYSTEMS = ("base", "big")  # the rows of Table 2, besides the baselines
WorksOn = Literal["results", "models", "time"]  # the runs' scores, a device, or one all to itself


class PlannedRun(TypedDict):
    """One row, trained on one pair with one seed."""

    name: str
    row: str
    pair: str
    seed: int
    system: str | None  # the row again, for the first seed of a system of Table 2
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
    studies: dict[str, WorksOn]  # in the report's order
    runs_of_studies: dict[str, list[str]]
    baselines: list[str]
    own: NotRequired[bool]  # a user's text and no big model, so nothing to set beside the paper


def read_plan() -> Plan:
    return read_json(paths.PLAN)


def run_settings(run: str) -> RunSettings:
    return RunSettings.from_json(read_json(paths.config("train", run)))


def runs_of_row(name: str, plan: Plan) -> list[PlannedRun]:
    """All seeds of a row on the first pair, or of a system on any pair, as in `big-en-fr`."""
    return [run for run in plan["runs"] if name in _row_names(run, plan)]


def runs_named(name: str, plan: Plan) -> list[PlannedRun]:
    """As `runs_of_row`, but a name without runs is refused."""
    if runs := runs_of_row(name, plan):
        return runs
    if name in plan["skipped"]:
        raise UserError(
            f"{name} is not trained, since {paths.PARAMS} leaves it out or its study is off."
        )
    if rows := [_row_names(run, plan)[0] for run in plan["runs"] if run["name"] == name]:
        raise UserError(f"{name} is one seed of a row. Name the row, which is {rows[0]}.")
    choices = (row for run in plan["runs"] for row in _row_names(run, plan))
    raise UserError(f"{name} is not a row. {hint(name, choices)}")


def _row_names(run: PlannedRun, plan: Plan) -> list[str]:
    row, pair = run["row"], run["pair"]
    names = [row] if pair == plan["pairs"][0] else []
    return [*names, f"{row}-{pair}"] if row in (*SYSTEMS, *plan["baselines"]) else names
