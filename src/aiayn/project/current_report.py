"""For `aiayn tables`: the records of the project's report, and whether they are still current."""

from contextlib import suppress

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.skipping import STALE
from aiayn.experiment.params import read_params
from aiayn.experiment.plan import Plan, read_plan
from aiayn.experiment.resolve import load_plan
from aiayn.report.section import listed
from aiayn.results.freshness import why_stale
from aiayn.results.record import Record, StudyRecord
from aiayn.results.results import Results
from aiayn.results.store import PLAN, read_report_in_progress
from aiayn.training.precision import settled_precision


def read_current_report() -> Results:
    folder = paths.REPORTS / _label()
    if not (folder / paths.REPORT_RECORDS / PLAN).exists():
        raise UserError(f"{folder} holds no records. `aiayn repro` writes them.")
    return read_report_in_progress(folder)


def _label() -> str:
    """While params.yaml is broken: the one that was last configured, or else last reported on."""
    with suppress(UserError):
        label = read_params(paths.PARAMS).get("label")
        if isinstance(label, str):
            return label
    with suppress(UserError):
        return read_plan().label
    plans = list(paths.REPORTS.glob(f"*/{paths.REPORT_RECORDS}/{PLAN}"))
    if not plans:
        return load_plan().label  # This says what is wrong.
    newest = max(plans, key=lambda path: path.stat().st_mtime)
    return newest.relative_to(paths.REPORTS).parts[0]


def staleness_warning(report: Results) -> str | None:
    """None if the project as it is now would give this report."""
    folder = paths.REPORTS / report.plan.label
    try:
        plan = load_plan()
    except UserError as error:
        return f"{folder} may be stale, which cannot be checked: {error}"
    causes = dict.fromkeys([*_record_causes(report, plan), *_plan_causes(report.plan, plan)])
    if not causes:
        return None
    return f"{folder} is stale: it was made with {listed(causes)}. Run `aiayn repro`."


def _record_causes(report: Results, plan: Plan) -> list[str]:
    records: list[Record | StudyRecord] = []
    records += [record for record in report.records if record.name in plan.by_name]
    records += [
        record
        for name, record in report.studies.items()
        if isinstance(record, StudyRecord) and name not in plan.studies_left_out
    ]
    precision = settled_precision()
    causes = [why_stale(record, plan, auto=precision) for record in records]
    # A run that diverged has no record to say what it was made with.
    unscored = [name for name in report.failures if name in plan.by_name]
    if any(report.plan.by_name[name].changes_from(plan.by_name[name]) for name in unscored):
        causes.append("other settings")
    if any(failure.outcome == STALE for failure in report.failures.values()):
        causes.append("other settings")
    return [cause for cause in causes if cause]


def _plan_causes(old: Plan, new: Plan) -> list[str]:
    """What shapes a report besides its records."""
    causes = []
    if old.by_name.keys() != new.by_name.keys():
        causes.append("other runs")
    rows = {run.row for run in old.runs} & {run.row for run in new.runs}
    if old.pairs != new.pairs or any(old.rows[row] != new.rows[row] for row in rows):
        causes.append("other places in its tables")
    if old.studies != new.studies or (new.studies.grids and old.grids != new.grids):
        causes.append("other settings of the studies")
    return causes
