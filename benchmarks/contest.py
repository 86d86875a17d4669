"""Running several systems on one task, in alternating turns. See systems/turns.py."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import IO, Any

from aiayn.base.errors import UserError
from aiayn.base.progress import say

SYSTEMS = Path(__file__).parent / "systems"
ENVIRONMENT = {
    # What `tune_process` does to the allocator, for every system.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "MALLOC_ARENA_MAX": "1",
    "HF_HUB_OFFLINE": "1",
}


@dataclass(frozen=True)
class Entrant:
    system: str
    script: str
    precision: str = "fp32"
    setting: str = ""  # A system may enter with several, and its best one counts.
    python: str = sys.executable


@dataclass(frozen=True)
class Result:
    entrant: Entrant
    warm_up_seconds: float
    turns: list[dict[str, Any]]

    def median(self, key: str) -> float:
        return median(turn[key] for turn in self.turns)

    def figures(self) -> dict[str, Any]:
        speeds = [turn["per_second"] for turn in self.turns]
        return {
            "system": self.entrant.system,
            "precision": self.entrant.precision,
            "per_second": round(median(speeds), 1),
            "slowest": round(min(speeds), 1),
            "fastest": round(max(speeds), 1),
            "peak_mb": (peak := self.turns[-1]["peak_mb"]) and round(peak),
            "per_step": round(mean(turn["per_step"] for turn in self.turns)),
            "setting": self.entrant.setting,
        }


def contest(title: str, task: dict[str, Any], entrants: list[Entrant], turns: int) -> list[Result]:
    """The result of each system and precision, at its best setting."""
    with ExitStack() as stack:
        workers, results = {}, []
        for entrant in entrants:
            say(f"{title}: warming up {entrant.system} {entrant.precision} {entrant.setting}")
            process, log = stack.enter_context(_running(entrant, task))
            results.append(Result(entrant, _end_of_turn(entrant, process, log)["seconds"], []))
            workers[entrant] = process, log
        for turn in range(turns):
            for result in results[:: -1 if turn % 2 else 1]:
                process, log = workers[result.entrant]
                print(file=process.stdin, flush=True)
                result.turns.append(_end_of_turn(result.entrant, process, log))
            speeds = (f"{r.entrant.system} {r.turns[-1]['per_second']:.1f}" for r in results)
            say(f"{title}, turn {turn + 1} of {turns}: {', '.join(speeds)}")
    best: dict[tuple[str, str], Result] = {}
    for result in results:
        key = result.entrant.system, result.entrant.precision
        best[key] = max(best.get(key, result), result, key=lambda r: r.median("per_second"))
    return list(best.values())


def together(task: dict[str, Any], entrant: Entrant, counts: list[int]) -> dict[int, float]:
    """For each count, the summed speed of so many copies of a system that work at the same time."""
    with ExitStack() as stack:
        copies = [stack.enter_context(_running(entrant, task)) for _ in range(max(counts))]
        for copy in copies:
            _end_of_turn(entrant, *copy)
        speeds = {}
        for count in counts:
            for process, _ in copies[:count]:
                print(file=process.stdin, flush=True)
            turns = [_end_of_turn(entrant, *copy) for copy in copies[:count]]
            amount = sum(turn["per_second"] * turn["seconds"] for turn in turns)
            speeds[count] = amount / max(turn["seconds"] for turn in turns)
    return speeds


@contextmanager
def _running(
    entrant: Entrant, task: dict[str, Any]
) -> "Iterator[tuple[subprocess.Popen[str], IO[str]]]":
    """A system's process, and its log."""
    task = task | {"precision": entrant.precision, "setting": entrant.setting}
    environment = os.environ | ENVIRONMENT | {"OMP_NUM_THREADS": str(task["threads"])}
    environment["AIAYN_COMPILE"] = str(int(entrant.setting == "compiled"))
    if not task.get("gpu"):
        environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [entrant.python, str(SYSTEMS / f"{entrant.script}.py"), json.dumps(task)]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, env=environment, stdin=pipe, stdout=pipe, stderr=log, text=True
        ) as process,
    ):
        try:
            yield process, log
        finally:
            process.kill()


def _end_of_turn(entrant: Entrant, process: "subprocess.Popen[str]", log: IO[str]) -> Any:
    if process.stdout and (line := process.stdout.readline()):
        return json.loads(line)
    log.seek(0)
    raise UserError(f"{entrant.system} stopped. It last said:\n{log.read()[-3000:]}")
