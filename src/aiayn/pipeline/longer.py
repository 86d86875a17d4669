"""Going on from a finished training when `train.steps` is raised.

Its last state waits in `.resume/finished/<run>/`, outside DVC's outputs, under a hash of all that
decides its weights but its length.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from aiayn.base.digests import Digests
from aiayn.base.errors import UserError
from aiayn.base.files import link_or_copy, read_json, visible, write_json
from aiayn.base.progress import say, warn
from aiayn.models.folder import checkpoint_path, checkpoint_steps
from aiayn.pipeline.resume import START, fingerprint
from aiayn.training.checkpoints import state_paths
from aiayn.training.record import History
from aiayn.training.settings import RunSettings, TrainingSettings
from aiayn.training.stopping import needed_steps

FINISHED = "finished"
STATES_A_RUN = 3  # so that an experiment or two do not displace the run's own


def state_folder(
    root: Path, run: str, config: RunSettings, data_sha256: dict[str, str], code: Digests | None
) -> Path:
    s = config.train
    validations = s.validate_every if s.patience else 1  # They decide where patience ends.
    endless = replace(
        s, steps=1, checkpoint_every=1, keep_checkpoints=1, validate_every=validations
    )
    key = fingerprint(replace(config, train=endless).to_json(), data_sha256, code)
    return root / FINISHED / run / key[:16]


def keep_state(folder: Path, step: int, state: Path) -> None:
    """`folder` holds a training that has just ended at `step`."""
    shutil.rmtree(state, ignore_errors=True)
    state.mkdir(parents=True)
    weights = (checkpoint_path(folder, saved) for saved in checkpoint_steps(folder))
    for path in (*weights, *state_paths(folder, step), folder / START):
        link_or_copy(path, state / path.name)
    newest_first = sorted(visible(state.parent.iterdir()), key=lambda one: -one.stat().st_mtime_ns)
    for old in newest_first[STATES_A_RUN:]:
        shutil.rmtree(old, ignore_errors=True)


def take_up_state(run: str, state: Path, s: TrainingSettings, folder: Path) -> None:
    """Put a shorter run's end into `folder` as a checkpoint, if a longer one would pass it."""
    if not (saved := checkpoint_steps(state)) or (last := saved[-1]) >= s.steps:
        return
    adam_path, history_path = state_paths(state, last)
    try:
        history: History = read_json(history_path)
        start = read_json(state / START)
    except UserError as error:
        warn(f"{run} starts afresh, and not from step {last:,}: {error}")
        return
    if last % s.validate_every:  # It was validated only for being the last.
        history["curve"][-1].pop("dev_ppl", None)
    if obstacle := _obstacle(s, history, saved, adam_path):
        warn(f"{run} starts afresh, and not from its finished step {last:,}: {obstacle}.")
        return
    say(f"{run}: taking the finished training of {last:,} steps, to go on to {s.steps:,}")
    write_json(folder / START, start | {"id": read_json(folder / START)["id"]})
    write_json(folder / history_path.name, history)
    steps = sorted({*needed_steps(s, history), last})
    for path in (adam_path, *(checkpoint_path(state, step) for step in steps)):
        (folder / path.name).unlink(missing_ok=True)
        link_or_copy(path, folder / path.name)


def _obstacle(s: TrainingSettings, history: History, saved: list[int], adam: Path) -> str | None:
    if s.cooldown_steps:
        return "its learning rate had cooled down, as a longer run's would not have"
    if missing := sorted(needed_steps(s, history) - set(saved)):
        return f"averaging may need a checkpoint at step {missing[0]:,}, which was not kept"
    return None if adam.exists() else f"{adam} is missing"
