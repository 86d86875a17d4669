"""Running the trials of `aiayn tune` as stages, and clearing them away afterwards.

DVC's run cache keeps a finished trial, and .resume/ an unfinished one. So a trial that is added
again under its name goes on from where it was.
"""

import shutil
from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import link_or_copy, visible
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import write_params
from aiayn.experiment.plan import read_plan
from aiayn.experiment.tuned import TrialEntries, trial_names, with_trials, without_trials
from aiayn.runner.executor import Executor
from aiayn.runner.job import saved_tickets
from aiayn.runner.outputs import remove_outputs
from aiayn.runner.steps import Step
from aiayn.training.resuming import FINISHED, remove_recorded


def run_trials(entries: TrialEntries, executor: Executor) -> None:
    """Add these to params.yaml, and train and score them side by side."""
    from aiayn.runner.session import run_steps  # slow to import

    write_params(paths.PARAMS, with_trials(read_params(paths.PARAMS), entries))
    run_steps([Step("evaluate", (name,)) for name in entries], executor)


def take_trainings(trials: dict[str, str], executor: Executor) -> None:
    """Give each run the training of its trial, whose settings it now has in params.yaml.

    It is not scored, as that would translate the test set.
    """
    from aiayn.runner.session import run_steps  # slow to import

    run_steps([Step("train", (run,)) for run in trials], executor)
    # With its last state, from which the run goes on if `steps` is raised.
    plan = read_plan()
    finished = paths.resume_root() / FINISHED
    for run, trial in trials.items():
        source, target = (plan.trained_as(plan.by_name[name]).name for name in (trial, run))
        for state in visible((finished / source).glob("*")):
            _link_folder(state, finished / target / state.name)


def _link_folder(source: Path, target: Path) -> None:
    if not target.exists():
        draft = target.with_name(f".{target.name}")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for file in source.iterdir():
            link_or_copy(file, draft / file.name)
        draft.rename(target)


def trials_have_jobs() -> bool:
    """On a cluster. They then stay in params.yaml, for the next `aiayn tune` to take up."""
    names = trial_names(read_params(paths.PARAMS))
    return any(ticket.step.run in names for ticket in saved_tickets())


def remove_trials() -> bool:
    """From params.yaml, dvc.lock, work/ and metrics/. Return whether there were any."""
    names = trial_names(read_params(paths.PARAMS))
    if not names:
        return False
    from aiayn.runner.graph import forget_runs  # slow to import

    remove_recorded(paths.resume_root())  # It goes by dvc.lock.
    forget_runs(names)
    for name in names:
        remove_outputs(name)
    # Last, so that the next command still finds them if this one is killed.
    write_params(paths.PARAMS, without_trials(read_params(paths.PARAMS)))
    return True
