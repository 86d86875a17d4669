"""Saving a run as it goes, and taking it up again.

A checkpoint is three files: the weights, Adam's state and the history. The last two checkpoints
stay whole, in case the newer one proves damaged. Older weights stay only if averaging needs them.
"""

import time
from collections.abc import Collection, Iterable
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import say, warn
from aiayn.models.folder import checkpoint_path, checkpoint_steps, read_tensors, write_tensors
from aiayn.training.record import History, new_history
from aiayn.training.stopping import needed_steps
from aiayn.training.trainer import Trainer

SLOW_SAVE_SECONDS, SECONDS_BETWEEN_SLOW_SAVES = 1, 600


class Saver:
    """Saves each checkpoint that averaging needs. The others serve only for resuming, so where
    saving is slow, as for the paper's models, they are left to the clock.
    """

    def __init__(self, folder: Path, trainer: Trainer) -> None:
        self._folder, self._trainer, self._not_before = folder, trainer, time.monotonic()

    def offer(self, history: History) -> None:
        started = time.monotonic()
        if started >= self._not_before or history["step"] in needed_steps(
            self._trainer.settings, history
        ):
            save_checkpoint(self._folder, self._trainer, history)
            if time.monotonic() - started >= SLOW_SAVE_SECONDS:
                self._not_before = started + SECONDS_BETWEEN_SLOW_SAVES


def save_checkpoint(folder: Path, trainer: Trainer, history: History) -> None:
    step = history["step"]
    adam_path, history_path = state_paths(folder, step)
    write_tensors(adam_path, trainer.optimizer.state())
    write_json(history_path, history)
    write_tensors(checkpoint_path(folder, step), trainer.model.state_dict())
    older = [saved for saved in checkpoint_steps(folder) if saved < step]
    if older:  # The newest of them must still serve for resuming.
        curve = [point for point in history["curve"] if point["step"] <= older[-1]]
        before = history | {"step": older[-1], "curve": curve}
        needed = needed_steps(trainer.settings, history) | needed_steps(trainer.settings, before)
        drop_resume_state(folder, needed, older[:-1])


def drop_resume_state(folder: Path, kept: Collection[int], steps: Iterable[int]) -> None:
    """Of the checkpoints at `steps`, leave only the weights of those that are `kept`."""
    for step in steps:
        for path in state_paths(folder, step):
            path.unlink(missing_ok=True)
        if step not in kept:
            checkpoint_path(folder, step).unlink()


def check_weights(folder: Path, steps: Iterable[int]) -> None:
    """Raise if any of these is missing or cut short."""
    for step in steps:
        read_tensors(checkpoint_path(folder, step))


def restore_checkpoint(folder: Path, trainer: Trainer, run: str) -> History:
    """Load the newest whole checkpoint into `trainer`, or return an empty history."""
    for step in reversed(checkpoint_steps(folder)):
        adam_path, history_path = state_paths(folder, step)
        try:
            weights, adam = read_tensors(checkpoint_path(folder, step)), read_tensors(adam_path)
            history: History = read_json(history_path)
            check_weights(folder, needed_steps(trainer.settings, history) - {step})
        except UserError as error:
            warn(f"{run} cannot resume from step {step}: {error}")
            continue
        trainer.model.load_state_dict(weights)
        trainer.optimizer.load(adam)
        if trainer.ranks.leads:
            say(f"{run}: resuming from the checkpoint at step {step}")
        return history
    return new_history()


def state_paths(folder: Path, step: int) -> tuple[Path, Path]:
    return folder / f"adam-{step}.safetensors", folder / f"history-{step}.json"
