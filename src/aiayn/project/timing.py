"""How long updates take on this machine, from a few real ones on made-up tokens."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from aiayn.base.errors import SettingError
from aiayn.data.batches import sorted_batches
from aiayn.data.encoded import EncodedSplit, Integers
from aiayn.models.build import build_model
from aiayn.models.devices import precision_on
from aiayn.models.settings import ModelSettings
from aiayn.training.memory import Size, fit_micro_batch
from aiayn.training.ranks import Ranks
from aiayn.training.settings import TrainingSettings
from aiayn.training.trainer import Trainer

BATCHES = 4  # from short sentences to long ones


class Speed(NamedTuple):
    seconds_a_token: float  # of the passes, by the target's tokens
    seconds_a_step: float  # of the optimizer
    fill: float  # a batch's target tokens over `batch_tokens`. The source side may fill it first.

    def times(self, work: float) -> "Speed":
        """Of a model with so many times the work."""
        return Speed(work * self.seconds_a_token, work * self.seconds_a_step, self.fill)


def on_device(s: TrainingSettings, size: Size, device: torch.device) -> TrainingSettings:
    try:
        precision = precision_on(device, s.precision)
    except SettingError:
        precision = "fp32"  # A plan may be made on a device that cannot run the precision.
    return fit_micro_batch(size, replace(s, precision=precision), device)


def measure_speed(
    shape: ModelSettings,
    s: TrainingSettings,
    vocab_size: int,
    lengths: Integers,
    device: torch.device,
    seconds: float,
) -> Speed:
    """On batches of pairs with such `lengths`, for about so many `seconds` after a warm-up."""
    batches = sorted_batches(lengths, s.batch_tokens)
    fill = lengths[:, 1].sum() / len(batches) / s.batch_tokens
    batches = batches[:-1] or batches  # The last is not full.
    count = min(BATCHES, len(batches))
    chosen = [batches[int((number + 0.5) / count * len(batches))] for number in range(count)]
    rounds: list[np.ndarray] = []  # each (batches, passes and step)
    with tempfile.TemporaryDirectory() as folder:
        data = _made_up_pairs(Path(folder), lengths, vocab_size)
        trainer = Trainer(build_model(shape, vocab_size).to(device), data, s, Ranks())
        while np.sum(rounds[1:]) < seconds:
            first = len(rounds) * count + 1
            timed = [_timed(trainer, batch, step) for step, batch in enumerate(chosen, first)]
            rounds.append(np.array(timed))
    passes, steps = np.median(rounds[1:], axis=0).T
    tokens = float(np.mean([lengths[batch, 1].sum() for batch in chosen]))
    return Speed(float(passes.mean()) / tokens, float(np.median(steps)), float(fill))


def _timed(trainer: Trainer, numbers: Integers, step: int) -> tuple[float, float]:
    """Reading each result waits for a GPU."""
    started = time.perf_counter()
    trainer.accumulate(trainer.prepare(numbers), step).tolist()
    passed = time.perf_counter()
    trainer.updater.step(step).item()
    return passed - started, time.perf_counter() - passed


def _made_up_pairs(folder: Path, lengths: Integers, vocab_size: int) -> EncodedSplit:
    (np.arange(lengths.sum()) % vocab_size).astype("<u2").tofile(folder / "train.tokens")
    np.save(folder / "train.lengths.npy", lengths)
    return EncodedSplit(folder, "train", vocab_size)
