"""File locks that say when they have to wait."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from aiayn.base.progress import say


@contextmanager
def holding(
    path: Path, waiting: str, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """`meanwhile` is called once a second during a wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    for second in count():
        with suppress(Timeout):
            held = lock.acquire(timeout=1)
            break
        if not second:
            say(waiting)
        meanwhile()
    with held:
        yield
