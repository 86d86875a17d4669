"""A run's checkpoints: which steps have one, which are kept, and saving and restoring them.

A checkpoint is three files: the weights, the optimizer's state and the history. The last two stay
whole, in case the newer one proves damaged. Older weights stay only if averaging needs them.
"""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiayn.base.errors import UserError
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import notice, warn
from aiayn.models.folder import checkpoint_path, checkpoint_steps, read_tensors, write_tensors
from aiayn.training.record import LEAST_BLEU, History, Point, new_history
from aiayn.training.settings import BY_BLEU, TrainingSettings

if TYPE_CHECKING:  # The runner and the report ask which steps are kept, without torch.
    from torch import Tensor

    from aiayn.training.trainer import Trainer

SLOW_SAVE_SECONDS = 1
SECONDS_BETWEEN_SLOW_SAVES = 600


def best_step(s: TrainingSettings, curve: Sequence[Point]) -> int | None:
    """The first with the best dev score. Where BLEU is equal or too low, perplexity decides."""

    def badness(point: Point) -> tuple[float, float]:
        bleu = point.get("dev_bleu", 0) if s.patience_metric == BY_BLEU else 0
        return -bleu if bleu >= LEAST_BLEU else 0, point["dev_ppl"]

    validated = (point for point in curve if "dev_ppl" in point)
    best = min(validated, key=badness, default=None)
    return best["step"] if best else None


def is_out_of_patience(s: TrainingSettings, curve: Sequence[Point]) -> bool:
    best = best_step(s, curve) or 0
    since = sum("dev_ppl" in point and point["step"] > best for point in curve)
    return s.patience is not None and since >= s.patience


def chosen_step(s: TrainingSettings, history: History) -> int:
    """The checkpoint that stands for a run: with patience its best, and otherwise its last."""
    best = best_step(s, history["curve"]) if s.patience else None
    return best or history["step"]


def saved_steps(s: TrainingSettings) -> Sequence[int]:
    """With patience, any validation may prove the best, so each has a checkpoint."""
    if not s.patience:
        return s.checkpoint_steps()
    return sorted({*s.checkpoint_steps(), *range(s.validate_every, s.steps, s.validate_every)})


def around(steps: Sequence[int], centre: int, count: int) -> Sequence[int]:
    """`count` of `steps` in a row, with `centre` as near their middle as the ends allow."""
    centred = steps.index(centre) - count // 2
    start = max(min(centred, len(steps) - count), 0)
    return steps[start : start + count]


def kept_steps(s: TrainingSettings, history: History) -> Sequence[int]:
    """Those that a finished run leaves for averaging."""
    reached = [step for step in saved_steps(s) if step <= history["step"]]
    return around(reached, chosen_step(s, history), s.keep_checkpoints)


def needed_steps(s: TrainingSettings, history: History) -> set[int]:
    """Of the checkpoints up to the history's step, those that may yet be kept in the end."""
    if not s.patience:
        return {step for step in s.kept_steps() if step <= history["step"]}
    reached = [step for step in saved_steps(s) if step <= history["step"]]
    needed = set(reached[-s.keep_checkpoints :])
    if best := best_step(s, history["curve"]):
        needed.update(around(reached, best, s.keep_checkpoints))
    return needed


class Saver:
    """Saves each checkpoint that averaging needs. The others serve only for resuming, so where
    saving is slow, as for the paper's models, they are left to the clock.
    """

    def __init__(self, folder: Path, trainer: Trainer) -> None:
        self._folder = folder
        self._trainer = trainer
        self._not_before = time.monotonic()

    def offer(self, history: History) -> None:
        started = time.monotonic()
        is_needed = history["step"] in needed_steps(self._trainer.settings, history)
        if is_needed or started >= self._not_before:
            save_checkpoint(self._folder, self._trainer, history)
            if time.monotonic() - started >= SLOW_SAVE_SECONDS:
                self._not_before = started + SECONDS_BETWEEN_SLOW_SAVES


def state_paths(folder: Path, step: int) -> tuple[Path, Path]:
    """The two files that only resuming needs."""
    return folder / f"optimizer-{step}.safetensors", folder / f"history-{step}.json"


def save_checkpoint(folder: Path, trainer: Trainer, history: History) -> None:
    step = history["step"]
    optimizer_path, history_path = state_paths(folder, step)
    write_state(optimizer_path, trainer.updater.state_dict())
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
        optimizer_path, history_path = state_paths(folder, step)
        try:
            weights = read_tensors(checkpoint_path(folder, step))
            state = read_state(optimizer_path)
            history: History = read_json(history_path)
            check_weights(folder, needed_steps(trainer.settings, history) - {step})
        except UserError as error:
            warn(f"{run} cannot resume from step {step}: {error}")
            continue
        trainer.model.load_state_dict(weights)
        trainer.updater.load_state_dict(state)
        if trainer.ranks.leads:
            notice(f"{run}: resuming from the checkpoint at step {step}")
        return history
    return new_history()


def write_state(path: Path, state: dict[str, Any]) -> None:
    """Any optimizer's state, without pickle: its tensors by number, and the rest as JSON."""
    import numpy as np
    import torch

    tensors: dict[str, Tensor] = {}
    names: dict[int, str] = {}

    def encode(value: Any) -> Any:
        """Containers are tagged, as JSON knows neither tuples nor keys that are numbers."""
        if isinstance(value, torch.Tensor):
            name = names.setdefault(id(value), str(len(names)))  # One that recurs is saved once.
            tensors[name] = value
            return {"tensor": name}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": [encode(item) for item in value]}
        if isinstance(value, list):
            return [encode(item) for item in value]
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, int | float | str):
            return value
        raise UserError(
            f"The optimizer's state holds a {type(value).__name__}, which a checkpoint cannot "
            "save. Keep to tensors, numbers and strings, in lists, tuples and dicts."
        )

    outline = json.dumps(encode(state))
    write_tensors(path, tensors, {"outline": outline})


def read_state(path: Path) -> dict[str, Any]:
    from safetensors import safe_open

    tensors = read_tensors(path)

    def decode(tagged: dict[str, Any]) -> Any:
        [(tag, content)] = tagged.items()
        if tag == "tensor":
            return tensors[content].clone()  # or it would keep the file mapped once that is deleted
        return dict(content) if tag == "dict" else tuple(content)

    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["outline"], object_hook=decode)
