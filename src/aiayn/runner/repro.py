"""`aiayn repro`: check the settings, take the project's lock, and choose where the stages run.

A mistyped key is to be refused within a second, so the slow imports come after that check.
"""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import SettingError
from aiayn.base.progress import say
from aiayn.base.resources import file_lock
from aiayn.experiment.migration import migrate_params
from aiayn.experiment.params import read_params
from aiayn.experiment.schema import Entries, read_entries
from aiayn.experiment.values import Values
from aiayn.runner.cluster import Cluster, ClusterExecutor, refuse_living_jobs
from aiayn.runner.executor import Executor
from aiayn.runner.schedule import default_jobs
from aiayn.runner.stage import params_changed
from aiayn.runner.trials import remove_trials, trials_have_jobs
from aiayn.runner.workspace import prepare_workspace
from aiayn.tracking.store import set_login_apart

_LOCK = Path(".dvc/tmp/aiayn.lock")
_HOLDER = Path(".dvc/tmp/aiayn.pid")


def reproduce(
    targets: Sequence[str], jobs: int | None, skip_recorded: bool, cluster: Cluster | None
) -> None:
    """Bring the targets up to date, or else every stage.

    With `skip_recorded`, the records in the report's folder stand in for the runs that they match.
    """
    entries = checked_entries()
    with open_executor(jobs if cluster else jobs or default_jobs(entries), cluster) as executor:
        from aiayn.runner.session import bring_up_to_date

        bring_up_to_date(targets, executor, skip_recorded)


@contextmanager
def open_executor(
    jobs: int | None, cluster: Cluster | None, tuning: bool = False
) -> Iterator[Executor]:
    """Hold the project for one command. Check params.yaml first: this may be the wrong folder."""
    prepare_workspace()
    set_login_apart()  # Or each stage would get the address back with its password.
    with (
        _alone_in_the_project(),
        closing(_executor(jobs, cluster)) as executor,
        executor.stopping(),
    ):
        if not (tuning and trials_have_jobs()) and remove_trials():
            say("The trials of a killed `aiayn tune` are put away. That command takes them up.")
        if params_changed():  # There is work, so torch may as well load while DVC does.
            executor.warm_up()
        yield executor


def _executor(jobs: int | None, cluster: Cluster | None) -> Executor:
    if not cluster:
        refuse_living_jobs()
        return Executor(jobs)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # and not under nohup
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))  # So dvc.lock is written.
    return ClusterExecutor(cluster, jobs)


def checked_entries() -> Entries:
    """Only the keys and the sections' types: the whole plan takes hashing a user's corpus."""
    migrate_params(paths.PARAMS)
    params = read_params(paths.PARAMS)
    try:
        entries = read_entries(params)
        Values.from_sections(params)
    except SettingError as error:
        raise error.in_file(paths.PARAMS) from None
    return entries


@contextmanager
def _alone_in_the_project() -> Iterator[None]:
    holder = "another process"
    with suppress(OSError):
        holder = f"process {_HOLDER.read_text()}"
    waiting = f"`aiayn repro` or `tune` is running in this folder, as {holder}. Waiting for it."
    with file_lock(_LOCK, waiting):
        _HOLDER.write_text(str(os.getpid()))
        yield
