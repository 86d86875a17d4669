"""Python code on several cores."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

T = TypeVar("T")

_inherited: list[Callable[[], Any]] = []


def forked_results(tasks: Sequence[Callable[[], T]], processes: int) -> Iterator[T]:
    """What each task returns, in their order. With fewer than two processes, this one runs them."""
    processes = min(processes, len(tasks))
    if processes < 2:
        yield from (task() for task in tasks)
        return
    # Closures cannot be pickled, but a forked process inherits its initializer's arguments.
    with ProcessPoolExecutor(processes, get_context("fork"), _inherit, (tasks,)) as pool:
        yield from pool.map(_run_inherited, range(len(tasks)))


def _inherit(tasks: Sequence[Callable[[], Any]]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends the pool.
    _inherited[:] = tasks


def _run_inherited(number: int) -> Any:
    return _inherited[number]()
