"""Which stages are ours, what each of those works on, and which stages a target stands for.

That is read from a stage's command. Its name says nothing, since users add stages of their own.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from aiayn.base import paths
from aiayn.base.errors import UserError, hint
from aiayn.base.skipping import failure_at
from aiayn.experiment.code import SCRIPTS
from aiayn.experiment.plan import Plan
from aiayn.experiment.studies import MEASURED, STUDIES

_COMMAND = re.compile(rf"python {paths.STAGES}/(\w+)\.py((?: [\w./-]+)*)")
_OUR_SCRIPTS = (*SCRIPTS, "configure", "study")
_RUN_SCRIPTS = ("train", "average", "evaluate")


@dataclass(frozen=True)
class Step:
    """The command `python stages/<script>.py <arguments>`."""

    script: str
    arguments: tuple[str, ...] = ()

    @property
    def subject(self) -> str:
        """Its run, its pair or its study."""
        return self.arguments[0] if self.arguments else ""

    @property
    def run(self) -> str | None:
        return self.subject if self.script in _RUN_SCRIPTS else None

    @property
    def study(self) -> str | None:
        """The one that it measures."""
        return self.subject if self.script == "study" and not self._study_data else None

    def is_idle(self) -> bool:
        """Whether all that it does is to pass on a note that it was left out."""
        if self.script == "study":
            task = paths.config("studies", self._study_data or self.subject)
        else:
            task = paths.config(self.script, self.subject)
        return failure_at(task) is not None

    @property
    def _study_data(self) -> str | None:
        """The folder in work/data/ that it writes for a study's trainings."""
        return self.arguments[2] if self.arguments[1:2] == ("--data",) else None


CONFIGURE = Step("configure")
REPORT = Step("report")
Steps = Mapping[str, Step | None]  # by the stage's name; None for a user's own


def step_of(command: object) -> Step | None:
    """`command` is a stage's `cmd`, which may also be a list, or absent."""
    match = _COMMAND.fullmatch(command) if isinstance(command, str) else None
    if not match or match[1] not in _OUR_SCRIPTS:
        return None
    return Step(match[1], tuple(match[2].split()))


def stage_of(step: Step, steps: Steps) -> str:
    for stage, found in steps.items():
        if found == step:
            return stage
    command = " ".join([f"{paths.STAGES}/{step.script}.py", *step.arguments])
    raise UserError(
        f"dvc.yaml has no stage that runs `python {command}`. Restore it, from git or with "
        "`aiayn init .`."
    )


def stages_for(target: str, steps: Steps, plan: Plan) -> list[str]:
    """A target is a stage, a group of stages, a run, a row with all its seeds, or a study."""
    groups = {stage: stage.partition("@")[0] for stage in steps}
    if named := [stage for stage, group in groups.items() if target in (stage, group)]:
        return named
    runs = {stage: step.run for stage, step in steps.items() if step and step.run}
    meant = _runs_for(target, plan)
    if named := [stage for stage, run in runs.items() if run in meant]:
        return named
    if target in plan.rows:
        plan.row_named(target)  # It has no run, and this says why.
    if target in STUDIES and target not in MEASURED:  # It is worked out with the report.
        return [stage_of(REPORT, steps)]
    choices = [*runs.values(), *plan.rows, *groups.values(), *STUDIES]
    if "@" in target:
        choices = _stages_like(target, steps)
    raise UserError(f"{target} is neither a run nor a stage. {hint(target, choices)}")


def _stages_like(target: str, steps: Steps) -> list[str]:
    """Those with the same name before or after the @, if any. All of them can be hundreds."""
    group, _, member = target.partition("@")
    alike = [one for one in steps if one.startswith(f"{group}@") or one.endswith(f"@{member}")]
    return alike or list(steps)


def _runs_for(target: str, plan: Plan) -> set[str]:
    """`big-en-fr` is one run, though `compare` takes it for that row on that pair."""
    run = plan.by_name.get(target)
    if run and plan.is_system(run):
        return {target}
    try:
        row, pair = plan.row_named(target)
    except UserError:  # It may be one seed, a study's run, or a run that is left out.
        return {target}
    return {target, *(seed.name for seed in plan.seeds_of(row, pair))}
