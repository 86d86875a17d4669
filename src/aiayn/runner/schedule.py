"""What each stage needs, and which starts next, on which GPU. Nothing here starts a process.

On a CPU, small models train faster side by side, as one thread each, than in turn on all cores.
"""

import heapq
import os
from dataclasses import dataclass
from statistics import mean

import networkx as nx

from aiayn.base import paths
from aiayn.base.files import locate, read_json
from aiayn.base.resources import cores
from aiayn.corpus.catalogue import find_dataset
from aiayn.experiment.plan import Plan, Run
from aiayn.experiment.schema import Entries
from aiayn.runner.steps import Step, Steps
from aiayn.training.memory import PROCESS_BYTES, Size, training_bytes

MAX_DEFAULT_JOBS = 8  # More cores go to each job's threads.
BPE_BYTES = 2_000_000_000  # at most, since the vocabulary is learnt from a sample
SEARCH_BYTES = 600_000_000  # for a small model's largest batches
UPDATE_WORK = 5e7  # what an update of any size costs, in parameters × tokens
OTHER_WORK = 1e10  # what any other stage costs, in the same unit
EVALUATION_SHARE = 0.1  # of a usual training, at most: long trainings dwarf their evaluations


def default_jobs(entries: Entries) -> int | None:
    """A project's only run gets all the cores. None leaves the number to the machine."""
    left_out = [name for name, row in entries.rows.items() if row.changes is None]
    runs = [run for run in entries.runs.values() if run.row not in left_out and not run.trial]
    return 1 if len(runs) == 1 else None


def cpu_jobs(jobs: int | None) -> int:
    return jobs or min(cores(), MAX_DEFAULT_JOBS)


def threads_a_job(jobs: int | None) -> str:
    """Threads change the weights, so they must not depend on free memory or on what is stale."""
    return os.environ.get("OMP_NUM_THREADS") or str(max(cores() // cpu_jobs(jobs), 1))


@dataclass(frozen=True)
class Capacity:
    """What an executor can run at once."""

    cpu_jobs: int
    gpu_jobs: list[str]  # the GPU of each
    memory_bytes: int


@dataclass(frozen=True)
class Demand:
    """What a stage needs of that, and how much of the whole work it is. Both are rough."""

    work: float = OTHER_WORK
    memory_bytes: int = PROCESS_BYTES  # of the host
    gpu: bool = False
    alone: bool = False
    trains: bool = False
    tolerant: bool = False  # It makes do with the rows that have results.


class DemandEstimator:
    """For the stages in `steps`, which are those that will run."""

    def __init__(self, steps: Steps, plan: Plan, with_gpu: bool) -> None:
        self._plan = plan
        self._with_gpu = with_gpu
        self._sizes = {name: Size(**size) for name, size in read_json(paths.SIZES).items()}
        self._corpora = {pair: _corpus_size(plan, pair) for pair in plan.pairs}
        named = {step.run for step in steps.values() if step}
        self._runs = {run.name: run for run in plan.runs if run.name in named}
        usual = mean([self._training_work(run) for run in self._runs.values()] or [0])
        self._evaluation_work = min(EVALUATION_SHARE * usual, 20 * OTHER_WORK)

    def demand(self, step: Step | None) -> Demand:
        if step is None:  # As under `dvc repro`, a user's stage has the machine to itself.
            return Demand(alone=True)
        if step.run in self._runs:
            return self._of_run(step.script, self._runs[step.subject])
        if step.is_idle():
            return Demand(tolerant=step.script == "ensembles")
        if step.script == "bpe" and step.subject in self._corpora:
            _, text_bytes = self._corpora[step.subject]
            return Demand(memory_bytes=PROCESS_BYTES + min(BPE_BYTES, 2 * text_bytes))
        if step.script == "ensembles":
            return Demand(gpu=self._with_gpu, tolerant=True)
        if step.study:  # `table1` measures time.
            return Demand(gpu=self._with_gpu, alone=step.study == "table1")
        return Demand(tolerant=step.script == "report")

    def _of_run(self, script: str, run: Run) -> Demand:
        memory = 4 * PROCESS_BYTES if self._with_gpu else self._training_bytes(run)
        if script == "train":
            work = 0 if self._shares_training(run) else self._training_work(run)
            return Demand(OTHER_WORK + work, memory, self._with_gpu, trains=True)
        if script == "average" and run.paper_method:
            return Demand(memory_bytes=memory)
        # Otherwise averaging translates too, to choose between the average and a checkpoint.
        memory = max(memory, PROCESS_BYTES + SEARCH_BYTES)
        return Demand(OTHER_WORK + self._evaluation_work, memory, self._with_gpu)

    def _shares_training(self, run: Run) -> bool:
        """Whether an earlier run with identical settings does the work, or has done it."""
        first = self._plan.trained_as(run).name
        return first != run.name and (first in self._runs or (paths.CHECKPOINTS / first).exists())

    def _training_work(self, run: Run) -> float:
        train = run.training.train
        return train.steps * (UPDATE_WORK + self._sizes[run.name].params * train.batch_tokens)

    def _training_bytes(self, run: Run) -> int:
        train = run.training.train
        pairs = 0 if run.training.data else self._corpora[run.pair][0]
        tokens = train.tokens_at_once(False)
        return training_bytes(self._sizes[run.name], train, pairs, gpu=False, tokens=tokens)


def _corpus_size(plan: Plan, pair: str) -> tuple[int, int]:
    """Its sentence pairs and their bytes, before it has been fetched."""
    settings = plan.data(pair).corpus
    dataset = find_dataset(settings.dataset)
    own = sum(
        locate(name).stat().st_size for name in (*settings.train_files, *settings.extra_files)
    )
    pairs = dataset.lines(pair, settings.train_limit) + own // dataset.bytes_per_pair
    return pairs, pairs * dataset.bytes_per_pair


class Schedule:
    """`graph` has the stages to run. Those that lead to `first` go before all others."""

    def __init__(
        self, graph: "nx.DiGraph[str]", demands: dict[str, Demand], capacity: Capacity, first: str
    ) -> None:
        self._graph = graph
        self._demands = demands
        self._capacity = capacity
        self._urgent = nx.ancestors(graph, first) | {first} if first in graph else set()
        self._unmet = dict(graph.in_degree)
        self._free_gpus = list(capacity.gpu_jobs)
        # Two heaps of (priority, stage), by whether the stage needs a GPU.
        self._ready: dict[bool, list[tuple[tuple[int, float], str]]] = {False: [], True: []}
        self._ready_alone: list[str] = []
        self.running: dict[str, str | None] = {}  # with the GPU of each
        self.dropped: set[str] = set()  # They need a stage that failed.
        for stage in [stage for stage, count in self._unmet.items() if not count]:
            self._make_ready(stage)

    def take(self) -> str | None:
        """A stage that can start now. It counts as running until `finish`."""
        if any(self._demands[stage].alone for stage in self.running):
            return None
        queues = [queue for queue in self._ready.values() if queue and self._fits(queue[0][1])]
        if queues:
            stage = heapq.heappop(min(queues, key=lambda queue: queue[0]))[1]
        elif self._ready_alone and not self.running:
            stage = self._ready_alone.pop()
        else:
            return None
        self.running[stage] = self._free_gpus.pop() if self._demands[stage].gpu else None
        return stage

    def finish(self, stage: str) -> None:
        self._release(stage)
        self._pass_on(stage)

    def fail(self, stage: str, spare_tables: bool) -> list[str]:
        """Drop what needs this stage, and return that. The tables may do without it."""
        self._release(stage)
        needing = nx.descendants(self._graph, stage) - self.dropped
        if spare_tables:
            needing = {later for later in needing if not self._demands[later].tolerant}
        dropped = sorted(needing)
        self.dropped.update(dropped)
        for ended in (stage, *dropped):
            self._pass_on(ended)
        return dropped

    def _release(self, stage: str) -> None:
        gpu = self.running.pop(stage)
        if gpu is not None:
            self._free_gpus.append(gpu)

    def _pass_on(self, stage: str) -> None:
        for later in self._graph.successors(stage):
            self._unmet[later] -= 1
            if not self._unmet[later] and later not in self.dropped:
                self._make_ready(later)

    def _make_ready(self, stage: str) -> None:
        """Short stages go first, since they give results or let others start. Of the trainings,
        the longest go first, so that none is left to run alone at the end.
        """
        demand = self._demands[stage]
        if demand.alone:
            self._ready_alone.append(stage)
            return
        rank = 2 if demand.trains else 1
        if stage in self._urgent:
            rank = 0
        heapq.heappush(self._ready[demand.gpu], ((rank, -demand.work), stage))

    def _fits(self, stage: str) -> bool:
        """A stage that is too large even alone starts all the same, and says what it lacks."""
        memory = sum(self._demands[one].memory_bytes for one in (stage, *self.running))
        if self.running and memory > self._capacity.memory_bytes:
            return False
        if self._demands[stage].gpu:
            return bool(self._free_gpus)
        return [*self.running.values()].count(None) < self._capacity.cpu_jobs
