"""Trying a user's functions before step 1, for mistakes that training would hide or find late."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from aiayn.base.errors import SettingError, UserError
from aiayn.base.user_code import UserCode
from aiayn.data.encoded import EncodedSplit, Integers
from aiayn.kernels.dropout import seeded_draws
from aiayn.models.build import rebuilt
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.training.checkpoints import read_state, write_state
from aiayn.training.loss import Objective, Pairs, build_loss, pack_pairs
from aiayn.training.optimizer import Updater
from aiayn.training.schedule import build_schedule
from aiayn.training.settings import TrainingSettings

TRIED_PAIRS = 4
STEPS_BEFORE_SAVING, STEPS_AFTER_LOADING = 13, 12  # Some do more at every fifth or tenth step.
# A sum doubles with its batch. If it draws at random, it is only told from a mean.
LEAST_GROWTH, LEAST_RANDOM_GROWTH = 1.998, 1.2


def tried_pairs(data: EncodedSplit) -> Integers:
    return np.arange(min(TRIED_PAIRS, len(data.lengths)))


def try_own_functions(
    model: Seq2Seq, data: EncodedSplit, s: TrainingSettings, code: UserCode
) -> None:
    """On copies of the model."""
    if "schedule" in s.own_functions:
        schedule = build_schedule(s, model.settings.d_model, code)
        for step in range(1, s.steps + 1):
            schedule(step)
    copy = partial(rebuilt, model, data.vocab_size, code)
    numbers = tried_pairs(data)
    batch = pack_pairs(*data.take(numbers), model)
    if "loss" in s.own_functions:
        doubled = pack_pairs(*data.take(np.tile(numbers, 2)), model)
        _require_sum(copy().eval(), batch, doubled, s, code)
    if "optimizer" in s.own_functions:
        # Only the optimizer is tried, so it gets plain gradients and a rate that is never zero.
        peak = s.for_functions(model.settings.d_model).peak_rate
        plain = replace(s, precision="fp32", learning_rate=peak, schedule=TrainingSettings.schedule)
        plain = replace(plain, warmup_steps=STEPS_BEFORE_SAVING)
        _require_following_rate(copy, batch, plain, code)
        _require_resumable(copy, batch, plain, code)


def _require_sum(
    model: Seq2Seq, batch: Pairs, doubled: Pairs, s: TrainingSettings, code: UserCode
) -> None:
    """A mean would weigh a token by the size of the part of the batch that it happens to be in."""
    loss = build_loss(s, model.settings.d_model, code)
    assert loss

    def value(pairs: Pairs, seed: int) -> float:
        with seeded_draws([seed], device_of(model)):
            return loss(model, pairs).item()

    once, *with_other_draws = (value(batch, seed) for seed in range(3))
    is_random = any(not math.isclose(other, once, rel_tol=1e-5) for other in with_other_draws)
    growth = value(doubled, 0) / once if once > 0 else 2
    if growth < (LEAST_RANDOM_GROWTH if is_random else LEAST_GROWTH):
        raise SettingError(
            "loss",
            f"is {s.loss}, which grows {growth:.3g} times when its batch is doubled, not twice. "
            'Sum over the target\'s tokens, as with reduction="sum". Multiply any other term, such '
            "as a mean or a penalty on the weights, by len(batch.gold).",
        )


def _require_following_rate(
    copy: Callable[[], Seq2Seq], batch: Pairs, s: TrainingSettings, code: UserCode
) -> None:
    """Or the schedule and `lr_scale` would do nothing."""
    models = copy(), copy()
    for model, scale in zip(models, (1, 0.5), strict=True):
        updater = Updater(model, replace(s, lr_scale=scale * s.lr_scale), code)
        _train(model, updater, batch)
    if _have_equal_weights(*models):
        raise SettingError(
            "optimizer",
            f"is {s.optimizer}, which takes the same steps at any learning rate. At each step, "
            'read the rate as group["lr"] from self.param_groups, where the schedule sets it.',
        )


def _require_resumable(
    copy: Callable[[], Seq2Seq], batch: Pairs, s: TrainingSettings, code: UserCode
) -> None:
    unbroken = copy()
    first = Updater(unbroken, s, code)
    _train(unbroken, first, batch, STEPS_BEFORE_SAVING)

    resumed = copy()
    second = Updater(resumed, s, code)
    resumed.load_state_dict(unbroken.state_dict())
    with tempfile.TemporaryDirectory() as folder:
        try:
            write_state(Path(folder, "state"), first.state_dict())
        except UserError as error:
            raise SettingError("optimizer", f"is {s.optimizer}. {error}") from None
        second.load_state_dict(read_state(Path(folder, "state")))

    pairs = list(zip(unbroken.parameters(), resumed.parameters(), strict=True))
    for step in range(STEPS_BEFORE_SAVING + 1, STEPS_BEFORE_SAVING + STEPS_AFTER_LOADING + 1):
        _backward(unbroken, batch, step)
        _backward(resumed, batch, step)  # The optimizer may have hooks on the pass.
        for ours, theirs in pairs:  # On a GPU, two passes need not round alike.
            theirs.grad = None if ours.grad is None else ours.grad.clone()
        first.step(step)
        second.step(step)
    if not _have_equal_weights(unbroken, resumed):
        raise SettingError(
            "optimizer",
            f"is {s.optimizer}, which goes on differently after it is saved and loaded, so a "
            "stopped training could not resume. Keep what it remembers in its attributes, as "
            "tensors and numbers in lists and dicts, or else return that from its `state_dict`.",
        )


def _train(model: Seq2Seq, updater: Updater, batch: Pairs, steps: int = 3) -> None:
    for step in range(1, steps + 1):
        _backward(model, batch, step)
        updater.step(step)


def _have_equal_weights(one: Seq2Seq, other: Seq2Seq) -> bool:
    pairs = zip(one.parameters(), other.parameters(), strict=True)
    return all(torch.allclose(*pair, rtol=0, atol=0, equal_nan=True) for pair in pairs)


def _backward(model: Seq2Seq, batch: Pairs, step: int) -> None:
    with seeded_draws([step], device_of(model)):
        loss, _ = Objective(model, 0.0, "fp32")(*batch)
    (loss / len(batch.gold)).backward()
