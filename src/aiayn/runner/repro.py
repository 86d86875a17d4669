"""`aiayn repro`: resolve the settings, find what is stale, run it, and say what came of it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import networkx as nx

from aiayn.base import paths
from aiayn.base.digests import make_configure_stale
from aiayn.base.errors import UserError
from aiayn.base.files import read_json
from aiayn.base.progress import say
from aiayn.base.resources import file_lock
from aiayn.experiment.exporting import Exporter
from aiayn.experiment.params import read_params
from aiayn.experiment.plan import read_plan
from aiayn.runner import links, worker
from aiayn.runner.graph import Pipeline, open_pipeline
from aiayn.runner.job import Job
from aiayn.runner.names import CONFIGURE, REPORT, is_idle, run_of, stages_for
from aiayn.runner.parallel import Session, default_jobs, threads_a_job
from aiayn.runner.recorded import export_after, unrecorded
from aiayn.project.scaffold import require_repository
from aiayn.runner.stage import all_digests, params_changed
from aiayn.runner.summary import report_summary, score_line
from aiayn.tracking.address import set_login_apart
from aiayn.training.resuming import remove_recorded

_LOCK, _HOLDER = Path(".dvc/tmp/aiayn.lock"), Path(".dvc/tmp/aiayn.pid")


def reproduce(targets: Sequence[str], jobs: int | None, skip_recorded: bool = False) -> None:
    """Bring the targets up to date, or else every stage.

    With `skip_recorded`, the records in the report's folder stand in for the runs that they match.
    """
    # Read before anything is written into what may be the wrong folder.
    params = read_params(paths.PARAMS)
    require_repository(Path())
    # DVC would stumble over a broken link before `configure` can explain it.
    for link in paths.WATCHED.glob("*"):
        if not link.exists():
            link.unlink()
    if links.STAGE_FILE.exists() and not paths.SOURCE.exists():  # A clone, or a venv that moved.
        links.make_links(Path())
    set_login_apart()  # Or each stage would get the address back with its password.
    jobs = jobs or default_jobs(params)
    os.environ["OMP_NUM_THREADS"] = threads_a_job(jobs)
    with _alone_in_the_project(), worker.ending_all():
        with _configured() as pipeline:
            wanted = _wanted(pipeline.graph, targets)
            exporter, with_report = Exporter(read_plan()), REPORT in wanted
            if skip_recorded:
                wanted = unrecorded(wanted, pipeline.graph, exporter)
            failed, unmade = _run_stale(pipeline, wanted, jobs)
            made = wanted - unmade
            for stage in sorted(made) if skip_recorded else ():  # Some were up to date in work/.
                export_after(stage, exporter)
        remove_recorded(paths.resume_root())
        if skip_recorded and with_report:
            _report_from_records(exporter)
    if with_report and REPORT not in unmade:
        print(report_summary(read_plan()))
    else:
        for stage in sorted(stage for stage in made if stage.startswith("evaluate")):
            print(score_line(run_of(stage) or ""))
    if failed:
        raise UserError(
            f"{', '.join(failed)} failed; the cause is above, and in {paths.LOGS}/. "
            "What is finished is kept, so mend it and run again."
        )


def _report_from_records(exporter: Exporter) -> None:
    from aiayn.report.reporting import rebuild

    exporter.settings()
    rebuild(exporter.folder.parent, exporter.folder.parent)


@contextmanager
def _alone_in_the_project() -> Iterator[None]:
    holder = "another process"
    with suppress(OSError):
        holder = f"process {_HOLDER.read_text()}"
    with file_lock(_LOCK, f"`aiayn repro` is running in this folder, as {holder}. Waiting for it."):
        _HOLDER.write_text(str(os.getpid()))
        yield


@contextmanager
def _configured() -> Iterator[Pipeline]:
    """The pipeline, with DVC and `configure` agreed on what params.yaml holds."""
    while True:
        text = paths.PARAMS.read_bytes()
        with open_pipeline(explain=_check_settings) as pipeline:
            if links.STAGE_NAME in pipeline.graph and pipeline.is_stale(links.STAGE_NAME):
                _run_alone(pipeline, links.STAGE_NAME)
            if not pipeline.is_stale(CONFIGURE) and _missed_an_edit():
                make_configure_stale()
            if pipeline.is_stale(CONFIGURE):
                say("Checking the settings.")
                _run_alone(pipeline, CONFIGURE)
            if paths.PARAMS.read_bytes() == text:
                yield pipeline
                return


def _check_settings() -> None:
    from aiayn.project.configure import resolve_file

    resolve_file(paths.PARAMS)


def _missed_an_edit() -> bool:
    """One that was saved after `configure` had read the file, and before DVC hashed it."""
    digests = all_digests(paths.STAGES, paths.SOURCE).items()
    return params_changed() or any(not p.exists() or read_json(p) != now for p, now in digests)


def _run_alone(pipeline: Pipeline, stage: str) -> None:
    worker.warm_up()
    if command := pipeline.begin(stage):
        job = Job(stage, command, None)
        job.process.join()
        for notice in job.new_notices():
            say(notice)
        failure = job.failure()
        pipeline.end(stage, succeeded=failure is None)
        if failure is not None:
            raise UserError(failure)


def _wanted(graph: "nx.DiGraph[str]", targets: Sequence[str]) -> set[str]:
    named = {stage for target in targets for stage in stages_for(target, graph, read_plan())}
    return named.union(*(nx.ancestors(graph, stage) for stage in named)) or set(graph)


def _run_stale(
    pipeline: Pipeline, wanted: set[str], jobs: int | None
) -> tuple[list[str], set[str]]:
    """Return the stages that failed, and all that were therefore not made."""
    graph, stale = pipeline.graph.subgraph(wanted - {CONFIGURE}), list[str]()
    behind: set[str] = set()
    for stage in nx.lexicographical_topological_sort(graph):
        if stage in behind or pipeline.is_stale(stage):
            stale.append(stage)
            behind.update(graph.successors(stage))
    if not stale:
        say("Everything is up to date.")
        return [], set()
    plan = read_plan()
    if count := sum(not is_idle(stage, plan) for stage in stale):
        say(f"{count} stage(s) to bring up to date. Their output goes to {paths.LOGS}/.")
    session = Session(pipeline, nx.DiGraph(graph.subgraph(stale)), jobs)
    session.run()
    return session.failed, {*session.failed, *session.dropped}
