"""Stale stages side by side, going on past a row that fails.

On a CPU, small models train faster as one thread each than as several threads in turn.
"""

import os
from multiprocessing.connection import wait
from typing import Any

import networkx as nx

from aiayn.base import paths
from aiayn.base.files import without_home, write_json
from aiayn.base.resources import cores, memory_limit
from aiayn.base.skipping import FAILED, note_of
from aiayn.experiment.exporting import Exporter
from aiayn.experiment.plan import read_plan
from aiayn.runner import worker
from aiayn.runner.demands import demands
from aiayn.runner.display import Display
from aiayn.runner.graph import Pipeline
from aiayn.runner.job import Job
from aiayn.runner.names import ATTENTION, REPORT, first_result, is_idle, run_of
from aiayn.runner.outputs import cleared_folders, refuse_strangers
from aiayn.runner.recorded import export_after
from aiayn.runner.schedule import Capacity, Schedule
from aiayn.runner.summary import score_line

MAX_DEFAULT_JOBS = 8  # More cores go to each job's threads.
TICK_SECONDS = 0.25


def default_jobs(params: dict[str, Any]) -> int | None:
    """A project's only run gets all the cores. None leaves the number to the machine."""
    others = any(params.get(section) for section in ("baselines", "ablations", "seeds"))
    pairs = params.get("pairs")
    one_pair = isinstance(pairs, list) and not pairs[1:]
    return 1 if one_pair and params.get("big", {}) is None and not others else None


def cpu_jobs(jobs: int | None) -> int:
    return jobs or min(cores(), MAX_DEFAULT_JOBS)


def threads_a_job(jobs: int | None) -> str:
    """Threads change the weights, so they must not depend on free memory or on what is stale."""
    return os.environ.get("OMP_NUM_THREADS") or str(max(cores() // cpu_jobs(jobs), 1))


class Session:
    """Runs the stages of `graph`: those that are stale, and those that need them."""

    def __init__(self, pipeline: Pipeline, graph: "nx.DiGraph[str]", jobs: int | None) -> None:
        memory, gpus = memory_limit(), worker.usable_gpus()
        places = [gpus[n % len(gpus)] for n in range(jobs or len(gpus))] if gpus else []
        needs, plan = demands(list(graph), with_gpu=bool(gpus)), read_plan()
        first = first_result(plan)
        self._pipeline, self._jobs = pipeline, list[Job]()
        self._schedule = Schedule(graph, needs, Capacity(cpu_jobs(jobs), places, memory), first)
        self._display = Display(
            {s: demand.work for s, demand in needs.items() if not is_idle(s, plan)}
        )
        # No table can be made without these.
        corpora = {f"{step}@{pair}" for step in ("download", "bpe") for pair in plan["pairs"]}
        self._vital = nx.ancestors(pipeline.graph, first) | {first, ATTENTION} | corpora
        self._exporter, self._cleared = Exporter(plan), set(cleared_folders(plan))
        self.failed: list[str] = []
        self.dropped = self._schedule.dropped

    def run(self) -> None:
        with self._display:
            try:
                self._start_stages()
                while self._jobs:
                    wait([job.process.sentinel for job in self._jobs], TICK_SECONDS)
                    for job in list(self._jobs):
                        self._attend_to(job)
                    self._start_stages()
                    self._pipeline.write_lock_file_if_due()
                    self._display.show({job.stage: job.status() for job in self._jobs})
            finally:
                worker.stop([job.process for job in self._jobs])

    def _start_stages(self) -> None:
        while stage := self._schedule.take():
            if command := self._begin(stage):
                self._jobs.append(Job(stage, command, self._schedule.running[stage] or ""))
            else:
                self._schedule.finish(stage)
                export_after(stage, self._exporter)
                self._display.count(stage, ran=False)

    def _begin(self, stage: str) -> worker.Command | None:
        if not self._pipeline.is_stale(stage):
            return None
        # `configure` has looked too, but that may have been hours ago.
        outputs = self._pipeline.outputs(stage)
        refuse_strangers([folder for folder in outputs if folder in self._cleared])
        return self._pipeline.begin(stage)

    def _attend_to(self, job: Job) -> None:
        ended = not job.process.is_alive()
        for notice in job.new_notices():
            self._display.say(notice)
        if not ended:
            return
        self._jobs.remove(job)
        self._display.count(job.stage, ran=True)
        failure = job.failure()
        self._pipeline.end(job.stage, succeeded=failure is None)
        if failure is not None:
            self._go_on_without(job.stage, failure)
            return
        self._schedule.finish(job.stage)
        export_after(job.stage, self._exporter)
        if job.stage.startswith("evaluate@") and not is_idle(job.stage, self._exporter.plan):
            self._display.say(score_line(run_of(job.stage) or ""))

    def _go_on_without(self, stage: str, cause: str) -> None:
        self._display.say(f"error: {stage} failed. {cause}")
        self.failed.append(stage)
        dropped = self._schedule.fail(stage, spare_tables=stage not in self._vital)
        for name in dropped:
            self._display.count(name, ran=False)
        if stage in self._vital or stage == REPORT:
            return
        # The tables find these notes in place of the results. DVC has not recorded them, so the
        # stages stay stale and are tried again next time.
        note = note_of(f"The stage {stage} failed. {without_home(cause.splitlines()[0])}", FAILED)
        for path in (path for name in (stage, *dropped) for path in self._pipeline.outputs(name)):
            if path.is_relative_to(paths.RESULTS) and path.suffix == ".json":
                write_json(path, note)
