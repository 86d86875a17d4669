"""Which stage starts next, and on which GPU. Nothing here starts a process or asks DVC."""

import heapq
from dataclasses import dataclass

import networkx as nx

from aiayn.runner.demands import Demand
from aiayn.runner.names import kind_of


@dataclass(frozen=True)
class Capacity:
    cpu_jobs: int
    gpu_jobs: list[str]  # the GPU of each
    memory_bytes: int


class Schedule:
    """`graph` has the stages to run. Those that lead to `first` go before all others."""

    def __init__(
        self, graph: "nx.DiGraph[str]", demands: dict[str, Demand], capacity: Capacity, first: str
    ) -> None:
        self._graph, self._demands, self._capacity = graph, demands, capacity
        self._urgent = nx.ancestors(graph, first) | {first} if first in graph else set()
        self._unmet = dict(graph.in_degree)
        self._free_gpus = list(capacity.gpu_jobs)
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
        dropped = sorted(n for n in needing if not (spare_tables and self._demands[n].tolerant))
        self.dropped.update(dropped)
        for ended in (stage, *dropped):
            self._pass_on(ended)
        return dropped

    def _release(self, stage: str) -> None:
        if (gpu := self.running.pop(stage)) is not None:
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
        if self._demands[stage].alone:
            self._ready_alone.append(stage)
            return
        rank = 0 if stage in self._urgent else 2 if kind_of(stage) == "train" else 1
        demand = self._demands[stage]
        heapq.heappush(self._ready[demand.gpu], ((rank, -demand.work), stage))

    def _fits(self, stage: str) -> bool:
        """A stage that is too large even alone starts all the same, and says what it lacks."""
        memory = sum(self._demands[one].memory_bytes for one in (stage, *self.running))
        if self.running and memory > self._capacity.memory_bytes:
            return False
        if self._demands[stage].gpu:
            return bool(self._free_gpus)
        return [*self.running.values()].count(None) < self._capacity.cpu_jobs
