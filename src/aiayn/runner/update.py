"""Bringing targets up to date: configure, find what is stale, run it, and say what came of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import networkx as nx

from aiayn.base import paths
from aiayn.base.digests import make_configure_stale
from aiayn.base.errors import UserError
from aiayn.base.files import read_json
from aiayn.base.progress import say
from aiayn.experiment.code import all_digests
from aiayn.experiment.plan import Plan, read_plan
from aiayn.experiment.resolve import load_plan
from aiayn.results.store import current_results, report_records
from aiayn.runner import workspace
from aiayn.runner.executor import Executor
from aiayn.runner.graph import Pipeline, open_pipeline
from aiayn.runner.records import recorded_results, score_line, unrecorded
from aiayn.runner.session import Session, run_alone
from aiayn.runner.stage import params_changed
from aiayn.runner.steps import CONFIGURE, REPORT, stage_of, stages_for
from aiayn.training.resuming import remove_recorded


def update(targets: Sequence[str], executor: Executor, skip_recorded: bool) -> None:
    with _configured(executor) as pipeline:
        plan = read_plan()
        wanted = _wanted(targets, pipeline, plan)
        report = stage_of(REPORT, pipeline.steps)
        with_report = report in wanted
        if skip_recorded:
            wanted = unrecorded(wanted, pipeline.graph, pipeline.steps, recorded_results(plan))
        failed: list[str] = []
        unmade: set[str] = set()
        if stale := _stale(wanted, pipeline):
            session = Session(stale, pipeline, plan, executor)
            session.run()
            failed = session.failed
            unmade = session.unmade
        else:
            say("Everything is up to date.")
    remove_recorded(paths.resume_root())
    if skip_recorded:  # Some records were up to date in work/, and so no stage has exported them.
        report_records(plan.label).save_results(current_results(plan))
    if with_report and report not in unmade:
        _print_summary(plan, rebuild_report=skip_recorded)
    else:
        steps = [pipeline.steps[stage] for stage in sorted(wanted - unmade)]
        for step in steps:
            if step and step.script == "evaluate":
                print(score_line(step.subject, plan))
    if failed:
        raise UserError(
            f"{', '.join(failed)} failed; the cause is above, and in {paths.LOGS}/. "
            "What is finished is kept, so mend it and run again."
        )


@contextmanager
def _configured(executor: Executor) -> Iterator[Pipeline]:
    """The pipeline, with DVC and `configure` agreed on what params.yaml holds."""
    while True:
        text = paths.PARAMS.read_bytes()
        with open_pipeline(explain=load_plan) as pipeline:
            links = workspace.STAGE_NAME
            if links in pipeline.graph and pipeline.is_stale(links):
                run_alone(links, pipeline, executor)
            configure = stage_of(CONFIGURE, pipeline.steps)
            if pipeline.is_stale(configure) or _missed_an_edit():
                say("Checking the settings.")
                make_configure_stale()
                run_alone(configure, pipeline, executor)
            if paths.PARAMS.read_bytes() == text:
                yield pipeline
                return


def _missed_an_edit() -> bool:
    """One that was saved after `configure` had read the file, and before DVC hashed it."""
    if params_changed():
        return True
    return any(not path.exists() or read_json(path) != now for path, now in all_digests().items())


def _wanted(targets: Sequence[str], pipeline: Pipeline, plan: Plan) -> set[str]:
    if not targets:
        return set(pipeline.graph)
    named = {stage for target in targets for stage in stages_for(target, pipeline.steps, plan)}
    return named.union(*(nx.ancestors(pipeline.graph, stage) for stage in named))


def _stale(wanted: set[str], pipeline: Pipeline) -> list[str]:
    """With all that needs them, of which DVC cannot tell before they have run."""
    graph = pipeline.graph.subgraph(wanted - {stage_of(CONFIGURE, pipeline.steps)})
    stale = []
    behind: set[str] = set()
    for stage in nx.lexicographical_topological_sort(graph):
        if stage in behind or pipeline.is_stale(stage):
            stale.append(stage)
            behind.update(graph.successors(stage))
    return stale


def _print_summary(plan: Plan, rebuild_report: bool) -> None:
    from aiayn.studies.report import rebuild, summary_text  # slow to import

    if rebuild_report:
        folder = paths.REPORTS / plan.label
        rebuild(folder, folder)
    print(summary_text(current_results(plan)))
