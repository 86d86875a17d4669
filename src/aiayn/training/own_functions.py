"""Trying a user's functions before step 1, for mistakes that training would hide or find late."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from aiayn.base.errors import SettingError, UserError
from aiayn.base.user_code import UserCode, explained_errors
from aiayn.data.encoded import EncodedSplit
from aiayn.kernels.dropout import seeded_draws
from aiayn.models.build import rebuilt
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.training.checkpoints import read_state, write_state
from aiayn.training.loss import Objective, Pairs, build_loss, pack_pairs
from aiayn.training.optimizer import Updater
from aiayn.training.schedule import build_schedule
from aiayn.training.settings import TrainingSettings

TRIED_PAIRS = 4
STEPS_BEFORE_SAVING, STEPS_AFTER_LOADING = 3, 2
MEAN_TOLERANCE = 0.2  # A sum doubles with its batch, and a mean stays within this share.


def try_own_functions(
    model: Seq2Seq, data: EncodedSplit, s: TrainingSettings, code: UserCode
) -> None:
    """On copies of the model."""
    if "schedule" in s.own_functions:
        schedule = build_schedule(s, model.settings.d_model, code)
        for step in range(1, s.steps + 1):
            schedule(step)
    copy = partial(rebuilt, model, data.vocab_size, code)
    numbers = np.arange(min(TRIED_PAIRS, len(data.lengths)))
    batch = pack_pairs(*data.take(numbers), model)
    if "loss" in s.own_functions:
        doubled = pack_pairs(*data.take(np.tile(numbers, 2)), model)
        _require_sum(copy().eval(), batch, doubled, s, code)
    if "optimizer" in s.own_functions:
        # Only the optimizer is tried, so it gets plain gradients and a rate that is never zero.
        plain = replace(s, precision="fp32", schedule=TrainingSettings.schedule, warmup_steps=1)
        peak = s.for_functions(model.settings.d_model).peak_rate
        _require_resumable(copy, batch, replace(plain, learning_rate=peak), code)


def _require_sum(
    model: Seq2Seq, batch: Pairs, doubled: Pairs, s: TrainingSettings, code: UserCode
) -> None:
    """A mean would weigh a token by the size of the part of the batch that it happens to be in."""
    loss = build_loss(s, model.settings.d_model, code)
    assert loss
    with seeded_draws([0], device_of(model)):
        once = loss(model, batch).item()
        twice = loss(model, doubled).item()
    if abs(twice - once) < MEAN_TOLERANCE * abs(once):
        raise SettingError(
            "loss",
            f"is {s.loss}, which stays the same when its batch is doubled, as a mean does. Return "
            'the sum over the target\'s tokens, as with reduction="sum".',
        )


def _require_resumable(
    copy: Callable[[], Seq2Seq], batch: Pairs, s: TrainingSettings, code: UserCode
) -> None:
    unbroken = copy()
    first = Updater(unbroken, s, code)
    for step in range(1, STEPS_BEFORE_SAVING + 1):
        _backward(unbroken, batch, step)
        first.step(step)

    resumed = copy()
    second = Updater(resumed, s, code)
    resumed.load_state_dict(unbroken.state_dict())
    with tempfile.TemporaryDirectory() as folder:
        try:
            write_state(Path(folder, "state"), first.state_dict())
        except UserError as error:
            raise SettingError("optimizer", f"is {s.optimizer}. {error}") from None
        with explained_errors("optimizer", s.own_functions["optimizer"]):
            second.load_state_dict(read_state(Path(folder, "state")))

    pairs = list(zip(unbroken.parameters(), resumed.parameters(), strict=True))
    for step in range(STEPS_BEFORE_SAVING + 1, STEPS_BEFORE_SAVING + STEPS_AFTER_LOADING + 1):
        _backward(unbroken, batch, step)
        _backward(resumed, batch, step)  # The optimizer may have hooks on the pass.
        for ours, theirs in pairs:  # On a GPU, two passes need not round alike.
            theirs.grad = None if ours.grad is None else ours.grad.clone()
        first.step(step)
        second.step(step)
    if not all(torch.allclose(*pair, rtol=0, atol=0, equal_nan=True) for pair in pairs):
        raise SettingError(
            "optimizer",
            f"is {s.optimizer}, which goes on differently after its `state_dict` is saved and "
            "loaded, so a stopped training could not resume. Keep all that it remembers in "
            "`self.state` or `self.param_groups`.",
        )


def _backward(model: Seq2Seq, batch: Pairs, step: int) -> None:
    with seeded_draws([step], device_of(model)):
        loss, _ = Objective(model, 0.0, "fp32")(*batch)
    (loss / len(batch.gold)).backward()
