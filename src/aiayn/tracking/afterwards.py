"""Logging a stage's results, without the wait for MLflow's import."""

import multiprocessing
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from aiayn.tracking.store import Store, forgiving, import_mlflow


@contextmanager
def logging_afterwards(run: str | None = None) -> Iterator[None]:
    """Once the block has succeeded, log this run, or else everything.

    DVC runs one stage at a time, so a fork has a core on which to import MLflow meanwhile. Enter
    this before torch has started a thread or CUDA.
    """
    if "mlflow" in sys.modules:  # as under `aiayn repro`
        yield
        _log(run)
        return
    forks = multiprocessing.get_context("fork")
    theirs, ours = forks.Pipe(duplex=False)
    helper = forks.Process(target=_log_when_told, args=(run, theirs, ours))
    helper.start()
    try:
        yield
        ours.send(True)
        helper.join()
    finally:
        helper.kill()


def _log_when_told(run: str | None, parent: Connection, parents_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    parents_end.close()  # So that the pipe ends if the parent is killed.
    with suppress(Exception):  # Logging will say what is wrong.
        import_mlflow()
    with suppress(EOFError):
        parent.recv()
        _log(run)


def _log(run: str | None) -> None:
    from aiayn.tracking.results import log_everything, log_run

    with forgiving():
        if run:
            log_run(Store(), run)
        else:
            log_everything(Store())
