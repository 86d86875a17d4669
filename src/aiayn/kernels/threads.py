"""Two worker threads side by side on a CPU, each with half of torch's threads.

Most of a small Transformer's operations are too short to share between threads, and while Python
prepares the next one the other threads idle. Two independent streams of operations leave no gaps.
"""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import Barrier
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

WORKERS = 2
_OMP_PAUSE_SOFT = 1  # from omp.h

# A forked child has none of OpenMP's threads, and GNU's library would wait for them for ever. So
# they end before a fork, and each process starts its own when it next needs them.
if _end_threads := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None):
    os.register_at_fork(before=partial(_end_threads, _OMP_PAUSE_SOFT))


def worker_thread_count(device: torch.device) -> int:
    """For large operations only: with small ones, workers mostly wait for Python's lock."""
    return WORKERS if device.type == "cpu" and torch.get_num_threads() % WORKERS == 0 else 1


def in_worker_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` for each item, in order. A single item gets all the threads."""
    if len(items) == 1:
        return [work(items[0])]
    return list(_pool(torch.get_num_threads(), os.getpid()).map(work, items))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has a pool of its own."""
    pool = ThreadPoolExecutor(WORKERS, "worker")
    all_started = Barrier(WORKERS)

    def start(_: int) -> None:
        torch.get_num_threads()  # A thread's first call takes the process's count.
        torch.set_num_threads(threads // WORKERS)
        all_started.wait()

    list(pool.map(start, range(WORKERS)))
    torch.set_num_threads(threads)  # The workers also changed the count for threads yet to start.
    return pool
