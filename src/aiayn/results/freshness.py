"""Whether a result is current: made with the settings, data, code and precision of a plan."""

from aiayn.base import paths
from aiayn.base.skipping import Failure
from aiayn.experiment.plan import RUNS, Plan, Run
from aiayn.results.record import Record, Scored, StudyRecord
from aiayn.training.settings import RunSettings


def why_stale(
    record: Scored | StudyRecord, plan: Plan, any_code: bool = False, auto: str | None = None
) -> str | None:
    """What the record was made with that the plan no longer has. None if it is current.

    `auto` is the precision that the project has settled on.
    """
    if isinstance(record, StudyRecord):
        wanted = plan.study_inputs(record.name)
        if record.inputs.settings != wanted.settings:
            return "other settings"
        cause = _first_difference(record.inputs.runs, wanted.runs)
        code = plan.code.get(record.name)
    else:
        planned = plan.by_name.get(record.run.name)
        cause = _first_difference([record.run], [planned] if planned else [])
        code = plan.code.get(RUNS)
    if cause:
        return cause
    if auto and isinstance(record, Record) and record.auto_precision not in (None, auto):
        # No stage depends on precision.json, so DVC alone would not train it anew.
        cure = f"first restore {paths.PRECISION}, or set train.precision to {auto}"
        return f"precision {record.auto_precision}, and not the project's {auto} ({cure})"
    return None if any_code or record.code == code else "other code"


def diverged_with_other_settings(failure: Failure, run: Run) -> bool:
    """Such a run has no record, but its note has the settings of its training."""
    return failure.settings is not None and RunSettings.from_json(failure.settings) != run.training


def same_own_code(one: Run, other: Run) -> bool:
    """That which `Plan.code` leaves out: of a baseline, and of a user's model and functions."""
    digests = [(run.training.code_digest, run.training.function_digests) for run in (one, other)]
    return digests[0] == digests[1]


def _first_difference(made: list[Run], planned: list[Run]) -> str | None:
    if len(made) != len(planned):
        return "other settings"
    for old, new in zip(made, planned, strict=True):
        if old.data != new.data:
            return "other data"
        if not same_own_code(old, new) and not old.changes_from(new):
            return "other code"
        if old != new:
            return "other settings"
    return None
