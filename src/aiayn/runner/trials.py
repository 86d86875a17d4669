"""Running the trials of `aiayn tune` as stages, and clearing them away afterwards.

DVC's run cache keeps a finished trial, and .resume/ an unfinished one. So a trial that is added
again under its name goes on from where it was.
"""

from typing import Any

from aiayn.base import paths
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import write_params
from aiayn.experiment.tuned import trial_names, without_trials
from aiayn.runner.executor import Executor
from aiayn.runner.outputs import remove_outputs
from aiayn.runner.steps import Step
from aiayn.training.resuming import remove_recorded

TrialEntries = dict[str, dict[str, Any]]  # of `seeds` in params.yaml


def run_trials(entries: TrialEntries, executor: Executor) -> None:
    """Add these to params.yaml, and train and score them side by side."""
    from aiayn.runner.session import run_steps  # slow to import

    params = read_params(paths.PARAMS)
    write_params(paths.PARAMS, params | {"seeds": params["seeds"] | entries})
    run_steps([Step("evaluate", (name,)) for name in entries], executor)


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
