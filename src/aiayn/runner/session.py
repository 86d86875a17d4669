"""One call's work: configure, find what is stale, run that side by side, and sum it up.

It goes on past a row that fails. Where the stages run is the executor's business alone.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from urllib.parse import quote

import networkx as nx

from aiayn.base import paths
from aiayn.base.digests import make_configure_stale
from aiayn.base.errors import UserError
from aiayn.base.events import EVENTS_FOLDER, EventReader, Status
from aiayn.base.files import read_json, without_home, write_bytes, write_json
from aiayn.base.progress import REDRAW_SECONDS, notice_once, say
from aiayn.base.skipping import FAILED, Failure
from aiayn.experiment.code import all_digests
from aiayn.experiment.plan import Plan, read_plan
from aiayn.experiment.resolve import load_plan
from aiayn.experiment.studies import ATTENTION
from aiayn.results.store import current_results, report_records
from aiayn.runner import workspace
from aiayn.runner.display import Display
from aiayn.runner.executor import Command, Executor
from aiayn.runner.graph import Pipeline, open_pipeline
from aiayn.runner.outputs import cleared_folders, refuse_strangers
from aiayn.runner.records import Exporter, recorded_results, score_line, unrecorded
from aiayn.runner.schedule import Demand, DemandEstimator, Schedule
from aiayn.runner.stage import params_changed
from aiayn.runner.steps import CONFIGURE, REPORT, Step, stage_of, stages_for
from aiayn.training.resuming import remove_recorded

SHOWN_LINES = 30  # of the log of a stage that crashed


def bring_up_to_date(targets: Sequence[str], executor: Executor, skip_recorded: bool) -> None:
    with _configured(executor) as pipeline:
        plan = read_plan()
        wanted = _wanted(targets, pipeline, plan)
        report = stage_of(REPORT, pipeline.steps)
        with_report = report in wanted
        if skip_recorded:
            wanted = unrecorded(wanted, pipeline.graph, pipeline.steps, recorded_results(plan))
        failed: list[str] = []
        unmade: set[str] = set()
        if stale := _stale(wanted, pipeline, executor):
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
    _require_none_failed(failed)


def run_steps(steps: Sequence[Step], executor: Executor) -> None:
    """Bring these up to date with all that they need, and sum nothing up."""
    failed: list[str] = []
    with _configured(executor) as pipeline:
        plan = read_plan()
        wanted = _wanted([stage_of(step, pipeline.steps) for step in steps], pipeline, plan)
        if stale := _stale(wanted, pipeline, executor):
            session = Session(stale, pipeline, plan, executor)
            session.run()
            failed = session.failed
    remove_recorded(paths.resume_root())
    _require_none_failed(failed)


def _require_none_failed(failed: list[str]) -> None:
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
                _run_alone(links, pipeline, executor)
            configure = stage_of(CONFIGURE, pipeline.steps)
            is_stale = pipeline.is_stale(configure)
            if not is_stale and _missed_an_edit():
                make_configure_stale()
                is_stale = True
            if is_stale:
                say("Checking the settings.")
                _run_alone(configure, pipeline, executor)
            if paths.PARAMS.read_bytes() == text:
                executor.earlier_jobs()  # It cancels those for other settings.
                yield pipeline
                return


def _missed_an_edit() -> bool:
    """One that was saved after `configure` had read the file, and before DVC hashed it."""
    if params_changed():
        return True
    return any(not path.exists() or read_json(path) != now for path, now in all_digests().items())


def _run_alone(stage: str, pipeline: Pipeline, executor: Executor) -> None:
    """For the stages that come before there is a plan. If one fails, so does the command."""
    command = pipeline.begin(stage)
    if not command:
        return
    running = RunningStage(stage, pipeline)
    running.clear()
    running.start(command, executor, Demand())
    ended: dict[str, str | None] = {}
    while not ended:
        ended = executor.wait(REDRAW_SECONDS)
        running.follow()
    if failure := running.end(ended[stage]):
        raise UserError(failure)


def _wanted(targets: Sequence[str], pipeline: Pipeline, plan: Plan) -> set[str]:
    if not targets:
        return set(pipeline.graph)
    named = {stage for target in targets for stage in stages_for(target, pipeline.steps, plan)}
    return named.union(*(nx.ancestors(pipeline.graph, stage) for stage in named))


def _stale(wanted: set[str], pipeline: Pipeline, executor: Executor) -> list[str]:
    """With all that needs them, of which DVC cannot tell before they have run."""
    graph = pipeline.graph.subgraph(wanted - {stage_of(CONFIGURE, pipeline.steps)})
    stale = []
    behind: set[str] = set()
    for stage in nx.lexicographical_topological_sort(graph):
        if stage in behind or pipeline.is_stale(stage):
            stale.append(stage)
            behind.update(graph.successors(stage))
        else:
            executor.release(stage)
    return stale


def _print_summary(plan: Plan, rebuild_report: bool) -> None:
    from aiayn.studies.report import report_from_records, summary_text  # slow to import

    results = current_results(plan, with_report=rebuild_report)
    if rebuild_report:
        report_from_records(results)
    print(summary_text(results))


class RunningStage:
    """It is known by its log and its events."""

    def __init__(self, stage: str, pipeline: Pipeline) -> None:
        self.stage = stage
        self.status: Status | None = None
        self._pipeline = pipeline
        self._log = paths.LOGS / f"{quote(stage, safe='@')}.log"
        self._events = EventReader(self._log.with_suffix(".events").absolute())
        self._error: str | None = None

    def clear(self) -> None:
        """What an earlier run of the stage has told."""
        shutil.rmtree(self._events.folder, ignore_errors=True)
        write_bytes(self._log, b"")

    def start(
        self, command: Command, executor: Executor, demand: Demand, gpu: str | None = None
    ) -> None:
        self._events.folder.mkdir(parents=True, exist_ok=True)
        self._log.touch()
        environment = command.environment | {EVENTS_FOLDER: str(self._events.folder)}
        command = replace(command, environment=environment)
        executor.start(self.stage, command, self._log, demand, gpu)

    def follow(self) -> None:
        """Pass on what it has told. Several ranks, or several stages, may tell the same."""
        for event in self._events.new_events():
            if isinstance(event, Status):
                self.status = event
            elif event.level == "error":
                self._error = self._error or event.text  # The others follow from the first.
            else:
                notice_once(str(event))

    def end(self, failure: str | None) -> str | None:
        """Tell DVC. Given the executor's word on it, return why it failed, if it did."""
        self.follow()
        shutil.rmtree(self._events.folder, ignore_errors=True)
        missing = [path for path in self._pipeline.outputs(self.stage) if not path.exists()]
        if missing and not failure:  # DVC would stop the whole pipeline.
            failure = f"It ended with status 0, but did not write {missing[0]}."
        self._pipeline.end(self.stage, succeeded=not failure)
        if not failure:
            return None
        lines = self._log.read_text("utf-8", "replace").splitlines()
        return self._error or "\n".join([f"{failure} See {self._log}.", *lines[-SHOWN_LINES:]])


class Session:
    """Runs `stages`: those that are stale, and those that need them."""

    def __init__(
        self, stages: list[str], pipeline: Pipeline, plan: Plan, executor: Executor
    ) -> None:
        self._pipeline = pipeline
        self._plan = plan
        self._executor = executor
        self._exporter = Exporter(plan)
        self._cleared = set(cleared_folders(plan))
        self._running: dict[str, RunningStage] = {}
        self.failed: list[str] = []

        steps = {stage: pipeline.steps[stage] for stage in stages}
        capacity = executor.capacity()
        estimator = DemandEstimator(steps, plan, capacity.has_gpus)
        self._demands = {stage: estimator.demand(step) for stage, step in steps.items()}
        first = stage_of(Step("evaluate", (plan.base.name,)), pipeline.steps)
        graph = nx.DiGraph(pipeline.graph.subgraph(stages))
        graph.add_edges_from(estimator.shared_trainings(steps))
        under_way = executor.earlier_jobs(set(stages))
        self._schedule = Schedule(graph, self._demands, capacity, first, under_way)
        self._leading_to_base = nx.ancestors(pipeline.graph, first) | {first}

        self._shown = [stage for stage, step in steps.items() if not (step and step.is_idle())]
        self._display = Display({stage: self._demands[stage].work for stage in self._shown})

    @property
    def unmade(self) -> set[str]:
        """The stages that failed, and those that needed them."""
        return {*self.failed, *self._schedule.dropped}

    def run(self) -> None:
        if count := len(self._shown):
            say(f"{count} stage(s) to bring up to date. Their output goes to {paths.LOGS}/.")
        with closing(self._display), self._executor.stopping():
            self._start_stages()
            while self._running:
                self._tick()

    def _tick(self) -> None:
        for stage, failure in self._executor.wait(REDRAW_SECONDS).items():
            self._end(self._running.pop(stage), failure)
        self._start_stages()
        for running in self._running.values():
            running.follow()
        self._pipeline.write_lock_file_if_due()
        statuses = {stage: running.status for stage, running in self._running.items()}
        self._display.show(statuses, self._executor.places())

    def _start_stages(self) -> None:
        while stage := self._schedule.take():
            running = RunningStage(stage, self._pipeline)
            if command := self._begin(running):
                self._running[stage] = running
                gpu = self._schedule.running[stage]
                running.start(command, self._executor, self._demands[stage], gpu)
            else:
                self._display.count(stage, ran=False)
                self._finish(stage)

    def _begin(self, running: RunningStage) -> Command | None:
        stage = running.stage
        if self._executor.earlier_jobs([stage]):
            return self._pipeline.go_on(stage)
        if not self._pipeline.is_stale(stage):
            return None
        # `configure` has looked too, but that may have been hours ago.
        refuse_strangers(self._cleared.intersection(self._pipeline.outputs(stage)))
        command = self._pipeline.begin(stage)
        if command:
            running.clear()
        return command

    def _end(self, running: RunningStage, failure: str | None) -> None:
        self._display.count(running.stage, ran=True)
        cause = running.end(failure)
        self._executor.release(running.stage)
        if cause:
            self._go_on_without(running.stage, cause)
            return
        self._finish(running.stage)
        step = self._pipeline.steps[running.stage]
        run = self._plan.by_name.get(step.subject) if step and step.script == "evaluate" else None
        if run and self._plan.is_system(run):
            say(score_line(run.name, self._plan))

    def _finish(self, stage: str) -> None:
        self._schedule.finish(stage)
        if step := self._pipeline.steps[stage]:
            self._exporter.export(step)

    def _go_on_without(self, stage: str, cause: str) -> None:
        say(f"error: {stage} failed. {cause}")
        self.failed.append(stage)
        spare_tables = self._tables_can_do_without(stage)
        dropped = self._schedule.fail(stage, spare_tables)
        for name in dropped:
            self._display.count(name, ran=False)
        if spare_tables:
            reason = f"The stage {stage} failed. {without_home(cause.splitlines()[0])}"
            ours = [name for name in (stage, *dropped) if self._pipeline.steps[name]]
            for name in ours:
                self._leave_note(name, Failure(FAILED, reason))

    def _tables_can_do_without(self, stage: str) -> bool:
        step = self._pipeline.steps[stage]
        if step is None or step == REPORT or stage in self._leading_to_base:
            return False
        return step.script not in ("download", "bpe") and step.study != ATTENTION

    def _leave_note(self, stage: str, failure: Failure) -> None:
        """The tables find it in place of the result. DVC has not recorded it, so the stage stays
        stale and is tried again next time.
        """
        for path in self._pipeline.outputs(stage):
            if path.is_relative_to(paths.RESULTS) and path.suffix == ".json":
                write_json(path, failure.note())
