"""A measured system's side of the benchmark. It needs only the standard library.

Every system warms up and then stays alive, taking short turns with the others, so that a change in
the machine's speed falls on all of them alike. A turn starts with a line on stdin, and ends with a
line of JSON on stdout.
"""

import json
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

TASK: dict[str, Any] = json.loads(sys.argv[1])

# The peers log to stdout, so the results get a copy of it to themselves.
_results = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


class Turns:
    def __init__(self) -> None:
        self._steps_left = TASK["warm_up_steps"]
        self._amount = self._flops = 0
        self._started = time.perf_counter()

    def count(self, amount: int, flops: int = 0, outputs: list[str] | None = None) -> None:
        """Call after each step, with its real target tokens or its sentences."""
        self._amount += amount
        self._flops += flops
        self._steps_left -= 1
        if self._steps_left:
            return
        if TASK.get("gpu"):
            sys.modules["torch"].cuda.synchronize()
        seconds = time.perf_counter() - self._started
        result = {
            "per_second": self._amount / seconds,
            "per_step": self._amount / TASK["steps"],
            "gflops": self._flops / seconds / 1e9,
            "seconds": seconds,
            "peak_mb": _peak_mb(),
            "outputs": outputs,
        }
        print(json.dumps(result), file=_results, flush=True)
        if not sys.stdin.readline():
            os._exit(0)  # From deep inside a peer's training loop.
        self._steps_left, self._amount, self._flops = TASK["steps"], 0, 0
        self._started = time.perf_counter()


def read_ids(name: str) -> list[list[int]]:
    """A file of the shared data: a sentence a line, as token ids without EOS."""
    lines = Path(TASK["data"], name).read_text().splitlines()
    return [[int(token) for token in line.split()] for line in lines]


def source_batches() -> list[list[list[int]]]:
    """One turn's sentences to translate, in batches of similar length."""
    size = TASK["batch_sentences"]
    sentences = sorted(read_ids("test.source")[: size * TASK["steps"]], key=len)
    return [sentences[start : start + size] for start in range(0, len(sentences), size)]


def _peak_mb() -> float | None:
    """Of the GPU if the task has one. macOS and some sandboxes do not tell the host's."""
    if TASK.get("gpu"):
        return sys.modules["torch"].cuda.max_memory_allocated() / 2**20
    status = Path("/proc/self/status")  # Not `ru_maxrss`, which starts from the parent's.
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) / 1024 if found else None
