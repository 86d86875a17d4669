"""What each stage needs, and which starts next, on which GPU. Nothing here starts a process.

On a CPU, small models train faster side by side, as one thread each, than in turn on all cores.
On a GPU a small model waits for its host, so several share a card.
"""

import heapq
import math
import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import mean
from typing import Literal

import networkx as nx

from aiayn.base import paths
from aiayn.base.files import locate, read_json
from aiayn.base.resources import cores
from aiayn.corpus.catalogue import find_dataset
from aiayn.experiment.plan import Plan, Run
from aiayn.experiment.schema import Entries
from aiayn.runner.steps import Step, Steps
from aiayn.training.memory import BYTES_A_PAIR, PROCESS_BYTES, Size, training_bytes

MAX_DEFAULT_JOBS = 8  # More cores go to each job's threads.
BPE_BYTES = 2_000_000_000  # at most, since the vocabulary is learnt from a sample
SEARCH_BYTES = 600_000_000  # for a small model's largest batches
UPDATE_WORK = 5e7  # what an update of any size costs, in parameters × tokens
OTHER_WORK = 1e10  # what any other stage costs, in the same unit
EVALUATION_SHARE = 0.1  # of a usual training, at most: long trainings dwarf their evaluations
SEARCH_TOKENS = 100_000  # in the largest batch of beams, each with about a byte a kept number
CARD_MARGIN = 2  # over a stage's estimate, since the allocator keeps what it has once had
LARGEST_SHARE = 0.25  # of a GPU, for a stage that shares it

Place = Literal["cpu", "gpu", "cluster"]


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


def gpu_jobs(jobs: int | None, cards: int) -> int:
    """A small run on a GPU waits for its host, so each gets a core."""
    return jobs or max(min(cores(), MAX_DEFAULT_JOBS * cards), cards)


def card_share(estimated_bytes: float, free_bytes: int) -> float:
    """How much of a GPU a stage takes. A large one keeps it busy alone, and takes all."""
    share = CARD_MARGIN * estimated_bytes / max(free_bytes, 1)
    return share if share <= LARGEST_SHARE else 1.0


@dataclass(frozen=True)
class Capacity:
    """What an executor can run at once."""

    cpu_jobs: int
    memory_bytes: int
    gpus: dict[str, int] = field(default_factory=dict)  # with the bytes that runs may share
    gpu_jobs: int = 0  # on all of them together
    cluster_jobs: int = 0
    jobs_have_gpus: bool = False

    @property
    def has_gpus(self) -> bool:
        return bool(self.gpus) or self.jobs_have_gpus


@dataclass(frozen=True)
class Demand:
    """What a stage needs of that, and how much of the whole work it is. Both are rough."""

    work: float = OTHER_WORK
    memory_bytes: int = PROCESS_BYTES  # of the host
    heavy: bool = False  # It runs a model, and so gets a GPU or a cluster's job where there is one.
    gpu_bytes: float = math.inf
    alone: bool = False  # on this machine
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
            systems = self._plan.ensembles(step.subject)
            memory = max((sum(map(self._search_bytes, seeds)) for seeds in systems), default=0)
            return Demand(memory_bytes=memory or PROCESS_BYTES, heavy=bool(systems), tolerant=True)
        if step.study:  # `table1` measures time.
            memory = self._search_bytes(self._plan.base)
            return Demand(memory_bytes=memory, heavy=True, alone=step.study == "table1")
        return Demand(tolerant=step.script == "report")

    def shared_trainings(self, steps: Steps) -> list[tuple[str, str]]:
        """Each stage that does a training, with one that will take it over and so must wait."""
        stages = {
            step.run: stage for stage, step in steps.items() if step and step.script == "train"
        }
        firsts = {name: self._plan.trained_as(run).name for name, run in self._runs.items()}
        return [
            (stages[first], stages[name])
            for name, first in firsts.items()
            if name != first and {name, first} <= stages.keys()
        ]

    def _of_run(self, script: str, run: Run) -> Demand:
        size, train = self._sizes[run.name], run.training.train
        on_card = training_bytes(size, train, 0, gpu=True, tokens=train.tokens_at_once(True))
        if script == "train":
            work = OTHER_WORK + (0 if self._shares_training(run) else self._training_work(run))
            return Demand(work, self._training_bytes(run), True, on_card, trains=True)
        if script == "average" and run.paper_method:
            return Demand(memory_bytes=self._training_bytes(run))
        # Otherwise averaging translates too, to choose between the average and a checkpoint.
        on_card += SEARCH_TOKENS * size.kept_a_token
        return Demand(OTHER_WORK + self._evaluation_work, self._search_bytes(run), True, on_card)

    def _search_bytes(self, run: Run) -> int:
        return max(self._training_bytes(run), PROCESS_BYTES + SEARCH_BYTES)

    def _shares_training(self, run: Run) -> bool:
        """Whether an earlier run with identical settings does the work, or has done it."""
        first = self._plan.trained_as(run).name
        return first != run.name and (first in self._runs or (paths.CHECKPOINTS / first).exists())

    def _training_work(self, run: Run) -> float:
        train = run.training.train
        return train.steps * (UPDATE_WORK + self._sizes[run.name].params * train.batch_tokens)

    def _training_bytes(self, run: Run) -> int:
        train = run.training.train
        size = self._sizes[run.name]
        pairs = 0 if run.training.data else self._corpora[run.pair][0]
        if self._with_gpu:  # A checkpoint passes through the host, with Adam's state.
            return 4 * PROCESS_BYTES + BYTES_A_PAIR * pairs + 12 * size.params
        return training_bytes(size, train, pairs, gpu=False, tokens=train.tokens_at_once(False))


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
    """`graph` has the stages to run. Those that lead to `first` go before all others, but for those
    that are `under_way` on a cluster.
    """

    def __init__(
        self,
        graph: "nx.DiGraph[str]",
        demands: dict[str, Demand],
        capacity: Capacity,
        first: str,
        under_way: Collection[str] = (),
    ) -> None:
        self._graph = graph
        self._demands = demands
        self._capacity = capacity
        self._urgent = nx.ancestors(graph, first) | {first} if first in graph else set()
        self._under_way = under_way
        self._unmet = dict(graph.in_degree)
        # For each place, a heap of (priority, stage).
        self._ready: dict[Place, list[tuple[tuple[int, float], str]]] = defaultdict(list)
        self._ready_alone: list[str] = []
        self.running: dict[str, str | None] = {}  # with the GPU of each
        self.dropped: set[str] = set()  # They need a stage that failed.
        for stage in [stage for stage, count in self._unmet.items() if not count]:
            self._make_ready(stage)

    def take(self) -> str | None:
        """A stage that can start now. It counts as running until `finish`."""
        queues = [queue for queue in self._ready.values() if queue and self._fits(queue[0][1])]
        if queues:
            stage = heapq.heappop(min(queues, key=lambda queue: queue[0]))[1]
        elif self._ready_alone and not self._running_here():
            stage = self._ready_alone.pop()
        else:
            return None
        self.running[stage] = self._gpu_for(stage) if self._place(stage) == "gpu" else None
        return stage

    def finish(self, stage: str) -> None:
        del self.running[stage]
        self._pass_on(stage)

    def fail(self, stage: str, spare_tables: bool) -> list[str]:
        """Drop what needs this stage, and return that. The tables may do without it."""
        del self.running[stage]
        needing = nx.descendants(self._graph, stage) - self.dropped
        if spare_tables:
            needing = {later for later in needing if not self._demands[later].tolerant}
        dropped = sorted(needing)
        self.dropped.update(dropped)
        for ended in (stage, *dropped):
            self._pass_on(ended)
        return dropped

    def _pass_on(self, stage: str) -> None:
        for later in self._graph.successors(stage):
            self._unmet[later] -= 1
            if not self._unmet[later] and later not in self.dropped:
                self._make_ready(later)

    def _make_ready(self, stage: str) -> None:
        """Short stages go first, since they give results or let others start. Of the trainings,
        the longest go first, so that none is left to run alone at the end.
        """
        demand, place = self._demands[stage], self._place(stage)
        if demand.alone and place != "cluster":
            self._ready_alone.append(stage)
            return
        rank = 2 if demand.trains else 1
        if stage in self._urgent:
            rank = 0
        if stage in self._under_way:
            rank = -1
        heapq.heappush(self._ready[place], ((rank, -demand.work), stage))

    def _place(self, stage: str) -> Place:
        if not self._demands[stage].heavy:
            return "cpu"
        if self._capacity.cluster_jobs:
            return "cluster"
        return "gpu" if self._capacity.gpus else "cpu"

    def _running_here(self) -> list[Demand]:
        return [self._demands[one] for one in self.running if self._place(one) != "cluster"]

    def _fits(self, stage: str) -> bool:
        """A stage that is too large even alone starts all the same, and says what it lacks."""
        capacity, place = self._capacity, self._place(stage)
        beside = sum(self._place(one) == place for one in self.running)
        if place == "cluster":
            return beside < capacity.cluster_jobs
        here = self._running_here()
        memory = sum(demand.memory_bytes for demand in (self._demands[stage], *here))
        if any(demand.alone for demand in here) or (here and memory > capacity.memory_bytes):
            return False
        if place == "gpu":
            return beside < capacity.gpu_jobs and self._gpu_for(stage) is not None
        return beside < capacity.cpu_jobs

    def _gpu_for(self, stage: str) -> str | None:
        """The one that would be least full with it, if it fits on any."""
        fills = {}
        for gpu, free in self._capacity.gpus.items():
            stages = [stage, *(one for one, taken in self.running.items() if taken == gpu)]
            fills[gpu] = sum(card_share(self._demands[one].gpu_bytes, free) for one in stages)
        emptiest = min(fills, key=fills.__getitem__)
        return emptiest if fills[emptiest] <= 1 else None
