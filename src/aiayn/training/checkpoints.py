"""Saving a run as it goes, and taking it up again.

A checkpoint is three files: the weights, Adam's state and the history. The last two checkpoints
stay whole, in case the newer one proves damaged. Older weights stay only if averaging needs them.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from aiayn.base.errors import UserError
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import notice, warn
from aiayn.models.folder import checkpoint_path, checkpoint_steps, read_tensors, write_tensors
from aiayn.training.record import History, Point, new_history
from aiayn.training.settings import TrainingSettings

if TYPE_CHECKING:  # The runner and the report ask which steps are kept, without torch.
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
            notice(f"{run}: resuming from the checkpoint at step {step}")
        return history
    return new_history()


def state_paths(folder: Path, step: int) -> tuple[Path, Path]:
    return folder / f"adam-{step}.safetensors", folder / f"history-{step}.json"


def best_step(curve: Sequence[Point]) -> int | None:
    """The first with the lowest dev perplexity."""
    validated = (point for point in curve if "dev_ppl" in point)
    best = min(validated, key=lambda point: point["dev_ppl"], default=None)
    return best["step"] if best else None


def is_out_of_patience(s: TrainingSettings, curve: Sequence[Point]) -> bool:
    best = best_step(curve) or 0
    since = sum("dev_ppl" in point and point["step"] > best for point in curve)
    return s.patience is not None and since >= s.patience


def chosen_step(s: TrainingSettings, history: History) -> int:
    """The checkpoint that stands for a run: with patience its best, and otherwise its last."""
    return (s.patience and best_step(history["curve"])) or history["step"]


def saved_steps(s: TrainingSettings) -> Sequence[int]:
    """With patience, any validation may prove the best, so each has a checkpoint."""
    if not s.patience:
        return s.checkpoint_steps()
    return sorted({*s.checkpoint_steps(), *range(s.validate_every, s.steps, s.validate_every)})


def around(steps: Sequence[int], centre: int, count: int) -> Sequence[int]:
    """`count` of `steps` in a row, with `centre` as near their middle as the ends allow."""
    start = max(min(steps.index(centre) - count // 2, len(steps) - count), 0)
    return steps[start : start + count]


def kept_steps(s: TrainingSettings, history: History) -> Sequence[int]:
    """Those that a finished run leaves for averaging."""
    reached = [step for step in saved_steps(s) if step <= history["step"]]
    return around(reached, chosen_step(s, history), s.keep_checkpoints)


def needed_steps(s: TrainingSettings, history: History) -> set[int]:
    """Of the checkpoints up to the history's step, those that may yet be kept in the end."""
    if not s.patience:
        return {step for step in s.kept_steps() if step <= history["step"]}
    reached, best = (
        [step for step in saved_steps(s) if step <= history["step"]],
        best_step(history["curve"]),
    )
    return {
        *reached[-s.keep_checkpoints :],
        *(around(reached, best, s.keep_checkpoints) if best else ()),
    }
