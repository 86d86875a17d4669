"""Between the names of runs and those of dvc.yaml's stages."""

from collections.abc import Collection

from aiayn.base import paths
from aiayn.base.errors import UserError, hint
from aiayn.base.skipping import why_skipped
from aiayn.experiment.ensembles import planned_ensembles
from aiayn.experiment.plan import Plan, runs_of_row

CONFIGURE, REPORT = "configure", "ablation-table"
ATTENTION, ENSEMBLES = "attention", "ensembles"
_STUDY_DATA = {"short-data": "short", "treebank": "trees"}  # by the stages that write them


def kind_of(stage: str) -> str:
    """`train`, `average` or `evaluate` for a run's stages, or else the stage's group."""
    group = stage.partition("@")[0]
    return (
        group.partition("-")[0] if group.startswith(("train-", "average-", "evaluate-")) else group
    )


def run_of(stage: str) -> str | None:
    group, _, key = stage.partition("@")
    if group in ("train-base", "train-big"):
        return f"{group.removeprefix('train-')}-{key}"
    return key if kind_of(stage) in ("train", "average", "evaluate") else None


def is_idle(stage: str, plan: Plan) -> bool:
    """Whether all that it does is to pass on a note that it was left out."""
    if run := run_of(stage):
        return bool(why_skipped(paths.config("train", run)))
    if kind_of(stage) == ENSEMBLES:
        return all(one.pair != stage.partition("@")[2] for one in planned_ensembles(plan))
    name = _STUDY_DATA.get(stage, stage if stage in plan["studies"] else None)
    return bool(name and why_skipped(paths.config("studies", name)))


def first_result(plan: Plan) -> str:
    """The stage that scores the base model, on which every table rests."""
    return f"evaluate@base-{plan['pairs'][0]}"


def stages_for(target: str, stages: Collection[str], plan: Plan) -> list[str]:
    """A target is a stage, a group of stages, a run, or a row with all its seeds."""
    if named := [stage for stage in stages if target in (stage, stage.partition("@")[0])]:
        return named
    is_run = any(run["name"] == target and run["system"] for run in plan["runs"])
    runs = {target, *(run["name"] for run in runs_of_row(target, plan) if not is_run)}
    if named := [stage for stage in stages if run_of(stage) in runs]:
        return named
    choices = [*filter(None, map(run_of, stages)), *(stage.partition("@")[0] for stage in stages)]
    cure = hint(target, stages if "@" in target else choices)
    raise UserError(f"{target} is neither a run nor a stage. {cure}")
