"""The mean of a run's last checkpoints, or of those around its best."""

from pathlib import Path

import torch

from aiayn.base.errors import SettingError
from aiayn.models.folder import (
    BEST,
    WEIGHTS,
    checkpoint_path,
    checkpoint_steps,
    chosen_checkpoint,
    load_description,
    read_tensors,
    write_tensors,
)
from aiayn.training.checkpoints import around
from aiayn.training.settings import AveragingSettings


def average_checkpoints(checkpoints: Path, settings: AveragingSettings, out: Path) -> list[int]:
    """Write the averaged model folder, reading one checkpoint at a time. Return their steps."""
    steps = checkpoint_steps(checkpoints)
    if len(steps) < settings.last_checkpoints and not (checkpoints / BEST).exists():
        problem = f"is {settings.last_checkpoints}, but {checkpoints} holds only {len(steps)}"
        raise SettingError("average.last_checkpoints", problem)
    steps = list(around(steps, chosen_checkpoint(checkpoints), settings.last_checkpoints))
    sums: dict[str, torch.Tensor] = {}
    for step in steps:
        for name, tensor in read_tensors(checkpoint_path(checkpoints, step)).items():
            sums[name] = sums[name].add_(tensor) if name in sums else tensor.double()
    load_description(checkpoints).save(out)
    # Each sum is freed as its mean is made.
    means = {name: (sums.pop(name) / len(steps)).float() for name in list(sums)}
    write_tensors(out / WEIGHTS, means)
    return steps
