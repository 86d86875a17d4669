"""The schedule, what surrounds an optimizer's step, and saving its state."""

import copy
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from aiayn.base.errors import UserError
from aiayn.base.user_code import NO_CODE, UserCode
from aiayn.training.checkpoints import read_state, write_state
from aiayn.training.optimizer import FIRST_LOSS_SCALE, Updater
from aiayn.training.settings import TrainingSettings
from small import IDEAS, RECIPE, SHAPE, plain_model


def updater(settings, **shape):
    return Updater(plain_model(**shape), settings, NO_CODE)


def test_the_papers_learning_rates():
    papers = updater(TrainingSettings(), d_model=512, N=1)
    rates = [papers.rates(step)[0] for step in (1, 4000, 100_000)]
    assert rates == pytest.approx([1.7469e-7, 6.9877e-4, 1.3975e-4], rel=1e-4)


def test_a_cooldown_takes_the_rate_linearly_towards_zero():
    cooled, plain = updater(replace(RECIPE, cooldown_steps=3)), updater(RECIPE)
    shares = [cooled.rates(step)[0] / plain.rates(step)[0] for step in range(8, 13)]
    assert shares == pytest.approx([1, 1, 0.75, 0.5, 0.25])


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("clip_norm", [None, 2.5])
def test_a_step_is_that_of_a_plain_loop_which_leaves_bad_gradients_out(fused, precision, clip_norm):
    ours = torch.nn.Linear(3, 2)
    ours.settings = SHAPE
    theirs = copy.deepcopy(ours)
    settings = replace(RECIPE, precision=precision, clip_norm=clip_norm, warmup_steps=1)
    optimizer = "adam" if fused else f"{IDEAS}:adam"
    settings = replace(settings, optimizer=optimizer, learning_rate=0.1, lr_scale=1.0)
    updater = Updater(ours, settings, UserCode.read(IDEAS))
    reference = torch.optim.Adam(theirs.parameters(), betas=(0.9, 0.98), eps=1e-9)
    for step, bad in enumerate((0.0, math.inf, 0.0, math.nan, 0.0), start=1):
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            b.grad = 2 * torch.randn_like(b)
            a.grad = updater.scaler.scale(b.grad.clone())
        ours.bias.grad[0] += bad
        assert updater.step(step) == (bad != 0)
        if bad == 0:
            torch.nn.utils.clip_grad_norm_(theirs.parameters(), clip_norm or math.inf)
            reference.param_groups[0]["lr"] = 0.1 / step**0.5
            reference.step()
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert updater.scaler.get_scale() == (FIRST_LOSS_SCALE / 4 if precision == "fp16" else 1)


@pytest.mark.parametrize(
    ("before", "now", "scale"),
    [("fp16", "fp16", 8), ("fp16", "bf16", 1), ("bf16", "fp16", FIRST_LOSS_SCALE)],
)
def test_resuming_in_another_precision_takes_the_right_loss_scale(tmp_path, before, now, scale):
    old = updater(replace(RECIPE, precision=before))
    old.scaler.scale(torch.ones(()))
    old.scaler.update(8.0)
    write_state(tmp_path / "state", old.state_dict())
    new = updater(replace(RECIPE, precision=now))
    new.load_state_dict(read_state(tmp_path / "state"))
    assert new.scaler.get_scale() == scale


def test_a_state_comes_back_with_its_types(tmp_path):
    counts = torch.tensor([1, 2**40])
    state = {
        0: {"step": 3, "moments": [torch.ones(2, dtype=torch.bfloat16), None], "counts": counts},
        "tensor": {"betas": (0.9, 0.98), "limit": math.inf, "name": "muon", "again": counts},
    }
    write_state(tmp_path / "state", state | {"rate": np.float32(0.5)})
    assert repr(read_state(tmp_path / "state")) == repr(state | {"rate": 0.5})


def test_a_state_that_would_need_pickle_is_refused(tmp_path):
    with pytest.raises(UserError, match="holds a function, which a checkpoint cannot save"):
        write_state(tmp_path / "state", {"schedule": updater})
