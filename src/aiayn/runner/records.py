"""The runner's use of records: copying them into the report's runs/, and skipping by them."""

from typing import cast

import networkx as nx

from aiayn.base import paths
from aiayn.base.skipping import Failure
from aiayn.base.terminal import paragraph_text
from aiayn.experiment.plan import Plan, Run
from aiayn.results.record import DEV, DEV_LAST, TEST, Record, StudyRecord
from aiayn.results.results import Results
from aiayn.results.store import STUDIES, RecordFolder, current_results, report_records
from aiayn.runner.steps import Step, Steps
from aiayn.training.precision import settle_precision, settled_precision
from aiayn.training.settings import Precision

_SET_NAMES = {TEST: "test", DEV: "dev", DEV_LAST: "dev, one checkpoint"}


class Exporter:
    """So that a machine that is lost takes only its unfinished runs with it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._work = RecordFolder(paths.RESULTS)
        self._report = report_records(plan.label)
        self._has_plan = False

    def export(self, step: Step) -> None:
        """Whatever record this step has just made, or DVC has restored for it."""
        if step.script not in ("evaluate", "study", "ensembles") or step.is_idle():
            return
        if step.run in self._plan.trials:
            return
        if not self._has_plan:
            self._report.save_plan(self._plan)
            self._has_plan = True
        if step.script == "evaluate":
            self._save(step.subject, self._work.record(step.subject, self._plan))
        elif step.study:
            self._save(step.study, self._work.study(step.study, self._plan), STUDIES)
        elif step.script == "ensembles":
            for ensemble in self._work.ensembles(self._plan):
                if ensemble.pair == step.subject:
                    self._report.save(ensemble)

    def _save(
        self, name: str, found: Record | StudyRecord | Failure | None, folder: str = ""
    ) -> None:
        if isinstance(found, Failure):
            self._report.save_failure(name, found, folder)
        elif found:
            self._report.save(found)


def score_line(run: str, plan: Plan) -> str:
    """Of a run whose evaluation is up to date in work/."""
    record = RecordFolder(paths.RESULTS).record(run, plan)
    if not isinstance(record, Record):
        return f"{run}: {record.outcome if record else 'not trained'}"
    # A row of Table 3 shows no test score, so that nobody tunes on it.
    shown = [TEST, DEV] if record.has(DEV) else [DEV_LAST]
    scores = [f"{record.score('sacrebleu', name):.1f} ({_SET_NAMES[name]})" for name in shown]
    data = " on synthetic data" if record.corpus["synthetic"] else ""
    return paragraph_text(f"{run}: sacreBLEU {', '.join(scores)}{data}, in {paths.MODELS / run}")


def recorded_results(plan: Plan) -> Results:
    """The current ones. The runs that are still to be trained will get their precision."""
    results = current_results(plan)
    precisions = [record.auto_precision for record in results.records if record.auto_precision]
    if not precisions or settled_precision():
        return results
    settle_precision(cast(Precision, precisions[0]))
    return current_results(plan)  # Those in another precision are stale now.


def unrecorded(
    wanted: set[str], graph: "nx.DiGraph[str]", steps: Steps, results: Results
) -> set[str]:
    """Of the `wanted` stages, those that lead to a record that `results` lacks."""
    ours = {stage: step for stage in wanted if (step := steps[stage])}
    ends = {stage for stage, step in ours.items() if _lacks_record(step, results)}
    named = {step.subject for step in ours.values() if step.script == "evaluate"}
    # An ensemble is wanted with all its seeds. No run is trained again for it, so it comes without
    # the stages that lead to it.
    ensembles = set()
    for stage, step in steps.items():
        if step and step.script == "ensembles":
            systems = results.plan.ensembles(step.subject)
            if any(_can_add_ensemble(seeds, named, results) for seeds in systems):
                ensembles.add(stage)
    return ends.union(*(nx.ancestors(graph, stage) for stage in ends), ensembles)


def _lacks_record(step: Step, results: Results) -> bool:
    if step.script == "evaluate":
        return step.subject in results.failures
    return step.study is not None and isinstance(results.studies.get(step.study), Failure)


def _can_add_ensemble(seeds: list[Run], named: set[str], results: Results) -> bool:
    """Whether there is no record of all these seeds, and their models are here or will be."""
    names = {run.name for run in seeds}
    to_train = names.intersection(results.failures)
    recorded = {(ensemble.row, ensemble.pair) for ensemble in results.ensembles}
    if (seeds[0].row, seeds[0].pair) in recorded and not to_train:
        return False
    return names <= named and all((paths.MODELS / name).exists() for name in names - to_train)
